"""Sigma on the three gCICYs of the tensor-network paper, one job for each process, with compilation.

python benchmarks/ansatze.py x21                 the default ansatz, until it meets the target
python benchmarks/ansatze.py x21 tensor-network  the paper's shape, for a fixed time; so too the controls
"""

import argparse
import time
import warnings

BEGAN = time.monotonic()

import hymkit as hk  # noqa: E402

# geometry: (target on 2 cores, target on a GPU, the paper's tensor network)
GEOMETRIES = {
    "x11": (0.0148, 0.005, {"degree": 2, "sites": 3, "bond": 5}),
    "x21": (0.0057, 0.002, {"degree": 1, "sites": 8, "bond": 8}),
    "x22": (0.025, 0.008, {"degree": 1, "sites": 4, "bond": 5}),
}
# ansatz: (its options, given the shape of that network; seconds)
JOBS = {
    "auto": (lambda shape: "auto", 1200),
    "tensor-network": (lambda shape: hk.TensorNetwork(**shape), 240),
    "adam": (lambda shape: hk.TensorNetwork(**shape, optimiser="adam"), 240),
    "network": (lambda shape: hk.Network(degree=shape["degree"]), 60),
    "balanced": (lambda shape: hk.Balanced(degree=2), 60),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("geometry", choices=GEOMETRIES)
    parser.add_argument("job", choices=JOBS, nargs="?", default="auto")
    parser.add_argument("--gpu-target", action="store_true", help="aim at the finer target, for 540 s")
    parser.add_argument("--seconds", type=float, help="a limit in place of the job's own")
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    (target, finer, shape), (ansatz, seconds) = GEOMETRIES[given.geometry], JOBS[given.job]
    target, seconds = (finer, 540) if given.gpu_target else (target, seconds)
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    model = getattr(hk.examples, given.geometry)().compile()
    left = max((given.seconds or seconds) - (time.monotonic() - BEGAN), 0)
    metric = model.ricci_flat(tol=target, seconds=left, seed=given.seed, ansatz=ansatz(shape))
    verdict, spent = "met" if metric.converged else "MISSED", time.monotonic() - BEGAN
    print(f"{given.geometry} {given.job}: {target} {verdict}, {spent:.0f} s, sigma {metric.sigma}")
    print(*metric.history, sep="\n")
    print(metric.measures(model.sample(32768, seed=given.seed)))


if __name__ == "__main__":
    main()
