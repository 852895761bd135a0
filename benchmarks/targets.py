"""Time to a stated accuracy on unseen points, from a fresh process, so with imports and compilation.

python benchmarks/targets.py                 every job for 2 cores
python benchmarks/targets.py symmetric       one group: symmetric, cicy, generic or gpu
python benchmarks/targets.py fermat bicubic  some jobs
"""

import argparse
import resource
import time
import warnings

BEGAN = time.monotonic()

from problems import ONE_ROW, THREE_ROWS, gepner, hidden, in_fresh_processes, squares  # noqa: E402

import hymkit as hk  # noqa: E402
from hymkit import examples  # noqa: E402


def left(seconds):
    return max(seconds - (time.monotonic() - BEGAN), 0)


def sigma(manifold, kahler=None):
    def run(tol, seconds, seed, backend):
        metric = manifold(seed).compile(backend).ricci_flat(kahler, tol=tol, seconds=left(seconds), seed=seed)
        return metric.sigma.value, f"sigma {metric.sigma}, degree {metric.history[-1][0]}"

    return run


def epsilon(bundle):
    def run(tol, seconds, seed, backend):
        model = bundle(seed).compile(backend)
        metric = model.ricci_flat(tol=tol / 2, seconds=left(seconds) / 10, seed=seed)
        hym = model.hym(metric, tol=tol, seconds=left(seconds), seed=seed)
        return hym.error.value, f"epsilon {hym.error}, degree {hym.history[0][-1][0]}"

    return run


def couplings(bundle, exact=None):
    def run(tol, seconds, seed, backend):
        result = bundle(seed).compile(backend).yukawas(tol=tol, seconds=left(seconds), seed=seed)
        text = f"error {result.error:.2%}, sum |Y|^2 = {squares(result)}"
        if exact:
            values = exact(result.classes)
            text += f", off by {abs(abs(result.normalised.value) - values).max() / values.max():.3%}"
        return result.error, text

    return run


def generic(*configuration):
    return lambda seed: hk.CalabiYau.generic(configuration, seed=seed)


FERMAT, BUMPY = sigma(lambda _: examples.fermat(5)), sigma(examples.bumpy_quintic)
SU3, HIDDEN = (
    couplings(lambda _: examples.su3_quintic()),
    couplings(lambda s: hidden(examples.su3_quintic(), s)),
)
# group: {job: (what to run, target, seconds)}
GROUPS = {
    "symmetric": {
        "fermat": (FERMAT, 1e-4, 20),
        "fermat-fine": (FERMAT, 1e-5, 90),
        "quartic": (sigma(lambda _: examples.dwork(4, 0.5)), 1e-5, 30),
        "bundle-3.1": (epsilon(lambda _: examples.rank3_quintic()), 2e-3, 60),
        "bundle-3.2": (epsilon(lambda _: examples.su2_quartic()), 2e-3, 60),
        "bundle-3.3": (epsilon(lambda _: examples.su3_quintic()), 5e-3, 120),
        "couplings-3.3": (SU3, 3e-3, 300),
    },
    "cicy": {
        "two-cubics": (sigma(lambda _: examples.two_cubics(0.5)), 1e-3, 180),
        "tetraquadric": (sigma(lambda _: examples.tetraquadric(2)), 2e-3, 180),
        "tetraquadric-uneven": (sigma(lambda _: examples.tetraquadric(2), [1, 0.7, 1.3, 1]), 2e-3, 180),
    },
    "generic": {
        "bumpy": (BUMPY, 6e-3, 180),
        "bicubic": (sigma(generic([2, 3], [2, 3])), 1e-2, 300),
        "generic-tetraquadric": (sigma(generic([1, 2], [1, 2], [1, 2], [1, 2])), 1e-2, 300),
        "generic-cubics": (sigma(generic([5, 3, 3])), 1e-2, 300),
        "one-row": (epsilon(ONE_ROW), 5e-2, 600),
        "three-rows": (epsilon(THREE_ROWS), 5e-2, 600),
        "couplings-hidden": (HIDDEN, 2e-2, 1200),
        "couplings-three-rows": (couplings(THREE_ROWS), 3e-2, 1200),
    },
    "gpu": {
        "gpu-couplings-3.3": (SU3, 5e-4, 120),
        "gpu-standard": (couplings(lambda _: examples.fermat(5).tangent_bundle, gepner), 5e-4, 120),
        "gpu-hidden": (HIDDEN, 5e-3, 480),
        "gpu-bumpy": (BUMPY, 1e-3, 300),
    },
}
JOBS = {name: job for group in GROUPS.values() for name, job in group.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="group or job")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--backend", default="jax")
    parser.add_argument("--seconds", type=float, help="a limit in place of each job's own")
    given = parser.parse_args()
    names = [
        job for name in given.names or ("symmetric", "cicy", "generic") for job in GROUPS.get(name, [name])
    ]
    if unknown := set(names) - set(JOBS):
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join([*GROUPS, *JOBS])}")
    if len(names) > 1:
        options = [
            f"--{key}={value}" for key, value in vars(given).items() if key != "names" and value is not None
        ]
        in_fresh_processes([name, *options] for name in names)
    run, target, seconds = JOBS[names[0]]
    seconds = given.seconds or seconds
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    error, text = run(target, 0.95 * seconds, given.seed, given.backend)
    spent, memory = time.monotonic() - BEGAN, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    verdict = "met" if error <= target and spent <= seconds else "MISSED"
    print(
        f"{names[0]:22} {target:.0e} in {seconds:.0f} s {verdict:6} {spent:5.0f} s {memory:4.1f} GB  {text}",
        flush=True,
    )


if __name__ == "__main__":
    main()
