"""The up-type masses of the tetraquadric model of arXiv:2402.01615, to 1% in 10 minutes.

python benchmarks/quotients.py [--seed N]
"""

import argparse
import time

BEGAN = time.monotonic()

import numpy as np  # noqa: E402

import hymkit as hk  # noqa: E402


def report(result):
    print(f"{time.monotonic() - BEGAN:4.0f} s  {result!r}".splitlines()[0], flush=True)


def tetraquadric(seed):
    E = hk.examples.tetraquadric_model(2)
    legs = E.classes([1, -1]), E.classes([1, 1]), E.quotient.O(0, 2, -2, 0).classes([1, -1])
    model = E.bundle.compile()
    couplings = model.yukawas(*legs, tol=0.01, seconds=560, seed=seed, on_stage=report)
    masses, spent = hk.mass_matrix(couplings), time.monotonic() - BEGAN
    verdict = "met" if masses.error <= 0.01 and spent <= 600 else "MISSED"
    print(f"1% in 600 s {verdict}: {masses.masses}, {masses.error:.2%} in {spent:.0f} s")
    print(f"errors of G: {couplings.error_budget}", flush=True)
    exact = np.array(E.bundle.holomorphic_yukawas(*legs).tolist(), complex)
    integrals = model.integrated_residues(*couplings.legs, tol=0.01, seconds=10, seed=seed)
    print(f"residues {exact[exact != 0].real}, integrated {integrals[exact != 0]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=7)
    tetraquadric(parser.parse_args().seed)
