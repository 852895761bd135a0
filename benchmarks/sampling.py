"""Time the sampler on JAX's default device, and check its points against exact intersection numbers.

Usage: python benchmarks/sampling.py [--list cicylist.txt] [--entries 30] [--seconds 1] [--only NAME ...]
"""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

import jax
import numpy as np

from hymkit.algebra.catalogue import fermat
from hymkit.bridge.lowering import lower_manifold
from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.device import device_name, on_cpu
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sampler

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import sampling_checks as checks  # noqa: E402

FIRST_POINTS, CHECKED_POINTS = 2500, 10_000
MANIFOLDS = {
    "fermat": lambda: lower_manifold(fermat(5)),
    "dense": lambda: checks.generic([[4, 5]]),
    "disguised": lambda: checks.disguised(lower_manifold(fermat(5)), 10),
    "tetraquadric": lambda: checks.generic([[1, 2]] * 4),
    "P5[3,3]": lambda: checks.generic([[5, 3, 3]]),
    "P5[2,4]": lambda: checks.generic([[5, 2, 4]]),
    "schoen": lambda: checks.generic([[1, 1, 1], [2, 3, 0], [2, 0, 3]]),
    "P7[2,2,2,2]": lambda: checks.generic([[7, 2, 2, 2, 2]]),
}


def seconds(sampler: Sampler, count: int, seed: int) -> float:
    start = time.perf_counter()
    jax.block_until_ready(sampler.draw(count, seed))
    return time.perf_counter() - start


def report(name: str, manifold: ManifoldData, budget: float) -> np.ndarray:
    """Print one row, and return the pulls of the intersection numbers."""
    start = time.perf_counter()
    sampler = Sampler(manifold)
    set_up = time.perf_counter() - start
    first = seconds(sampler, FIRST_POINTS, 0)
    small = min(seconds(sampler, 256, seed) for seed in range(3))
    count = FIRST_POINTS if on_cpu() else 2**20  # A GPU computes whole blocks in any case.
    while (taken := seconds(sampler, count, 1)) < budget / 4 and count < 10**7:
        count *= 4
    if taken < 10 * budget:  # now without what a new count compiles
        taken = seconds(sampler, count, 2)
    sample = sampler.draw(CHECKED_POINTS, 3)
    pulls = checks.pulls(manifold, sample)
    shape = f"{len(manifold.dimensions)} x {len(manifold.degrees)}"
    print(
        f"{name:14}{shape:>8}{count / taken:13,.0f}{set_up:9.2f}{first:9.2f}{1000 * small:9.1f}"
        f"{Points(sample).effective_size / CHECKED_POINTS:7.2f}{np.abs(pulls).max():7.1f}"
        f"{checks.distance_from(manifold, np.asarray(sample.z)):10.0e}",
        flush=True,
    )
    return pulls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", type=Path, default=checks.OXFORD_LIST, help="the Oxford list of CICYs")
    parser.add_argument("--entries", type=int, default=30, help="entries of the list; the largest come first")
    parser.add_argument("--seconds", type=float, default=1.0, help="rough time for each rate")
    parser.add_argument("--only", nargs="*", choices=MANIFOLDS, default=MANIFOLDS)
    arguments = parser.parse_args()
    print(f"Device: {device_name()}. Pull: the largest (measured - exact) / error of an intersection number.")
    print(f"{'':14}{'shape':>8}{'points/s':>13} set-up s  first s   256 ms  ESS/N   pull  |p|/|dp|")
    pulls = [report(name, MANIFOLDS[name](), arguments.seconds) for name in arguments.only]
    if not arguments.list.exists():
        print(f"Skipped the Oxford list: {arguments.list} is absent.")
    elif arguments.entries:
        for entry in checks.list_entries(arguments.list, arguments.entries):
            pulls.append(report(f"CICY {entry.number}", lower_manifold(entry.manifold()), arguments.seconds))
    every = np.concatenate(pulls)
    print(f"{len(every)} intersection numbers: rms pull {np.sqrt(np.mean(every**2)):.2f}.")
    if np.abs(every).max() > 5:
        sys.exit("An intersection number is more than 5 errors from its exact value.")


if __name__ == "__main__":
    main()
