"""Harmonic forms by networks on bundle 3.3 of the HYM paper, one job for each process.

python benchmarks/network_forms.py rate       training points a second, with 4 families
python benchmarks/network_forms.py coupling   Y by networks alone, against the algebraic 0.980(2)
python benchmarks/network_forms.py excess     a network's estimate of its excess, against the true one
"""

import argparse
import resource
import time
import warnings

import numpy as np

import hymkit as hk

V = hk.examples.su3_quintic()
z = V.manifold.ambient.coordinates
PAPER = [z[4] ** 4, z[3] ** 2 * z[4] ** 2, z[2] ** 2 * z[3] ** 2, z[0] ** 2 * z[1] ** 2]


def verdict(is_met):
    return "met" if is_met else "MISSED"


def algebraic_hym(model, seed):
    return model.hym(model.ricci_flat(tol=2e-3, seed=seed), tol=2e-2, seed=seed)


def rate(model, seconds, seed):
    """Of a whole call, with sampling and validation, after one that compiled its kernels."""
    hym = algebraic_hym(model, seed)
    model.harmonic_forms(hym, PAPER, ansatz="network", tol=1, seed=seed)
    began = time.monotonic()
    forms = model.harmonic_forms(hym, PAPER, ansatz="network", tol=0, seconds=seconds, seed=seed)
    found = forms.training["points"][-1] / (time.monotonic() - began)
    return f"5,000 points/s {verdict(found >= 5000)}: {found:,.0f}, to an excess of {forms.error:.1e}"


def coupling(model, seconds, seed):
    """The fit of examples/section_4_networks.py."""
    networks = hk.Network(twist=2, head="ldl")
    couplings = model.yukawas(classes=PAPER, ansatz=networks, tol=2e-3, seconds=seconds, seed=seed)
    size = abs(couplings.normalised[0, 2, 3])
    off = size.value / 0.980 - 1
    return f"1% {verdict(abs(off) <= 0.01)}: |Y| = {size}, off by {off:.2%}; {couplings.error_budget}"


def excess(model, seconds, seed):
    hym, points = algebraic_hym(model, seed), model.sample(4096, seed)
    tangents = model.tangents(points.z)
    tangents = np.linalg.solve(np.linalg.cholesky(hym.metric.gram(points.z, tangents)), tangents)

    def squared_norms(values):
        grams = (hym.gram(points.z, values[:, mu]) for mu in range(3))
        return points.mean(sum(np.einsum("paa->pa", gram).real for gram in grams)).value

    forms = model.harmonic_forms(hym, PAPER, ansatz="network", tol=0, seconds=seconds, seed=seed)
    harmonic = model.harmonic_forms(hym, PAPER, tol=2e-4, seed=seed).values(points.z, tangents)
    true = squared_norms(forms.values(points.z, tangents) - harmonic) / squared_norms(harmonic)
    return (
        f"estimated {forms.error:.1e}, true {true.max():.1e}, after {forms.training['points'][-1]:,} points"
    )


JOBS = {"rate": (rate, 30), "coupling": (coupling, 330), "excess": (excess, 120)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--seconds", type=float, help="a limit in place of the job's own")
    parser.add_argument("--seed", type=int, default=7)
    given, began = parser.parse_args(), time.monotonic()
    run, seconds = JOBS[given.job]
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    text = run(V.compile(), given.seconds or seconds, given.seed)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{given.job}: {text}; {time.monotonic() - began:.0f} s in all, {memory:.1f} GB")


if __name__ == "__main__":
    main()
