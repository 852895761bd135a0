"""Masses on quotients.

python benchmarks/quotients.py tetraquadric  the up-type masses of arXiv:2402.01615, to 1% in 10 minutes
python benchmarks/quotients.py quintic       on the quintic over Z5 x Z5, against exact couplings
"""

import argparse
import time

BEGAN = time.monotonic()

import numpy as np  # noqa: E402
import sympy  # noqa: E402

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


def quintic(seed):
    """Special geometry does not see the group: the Kähler modulus has 2 / sqrt(3) on every threefold."""
    turn = sympy.exp(2 * sympy.pi * sympy.I / 5)
    generators = [sympy.diag(*(turn**k for k in range(5))), np.roll(np.eye(5, dtype=int), 1, 1)]
    E = hk.examples.dwork(5, 0.5).quotient(generators).tangent_bundle.dual
    couplings = E.bundle.compile().yukawas(
        classes=E.classes(), tol=3e-3, seconds=60, seed=seed, on_stage=report
    )
    print(f"{hk.mass_matrix(couplings).masses}, exactly {2 / np.sqrt(3):.5f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (tetraquadric, quintic)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    jobs[given.job](given.seed)
