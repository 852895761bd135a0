"""Are the error bars true? Couplings with known values, over several problems, budgets and seeds.

python benchmarks/calibration.py [numbers of runs]

The pull is (value - truth) / error. About 95% should lie within 2, and their root mean square near 1.
"""

import sys
import time
import warnings

import numpy as np
import sympy
from problems import gepner, hidden, squares

import hymkit as hk
from hymkit import examples

SU3_SQUARES = 1050.6  # From the symmetric run, less its estimated excess; good to 0.1%.


def one_class(bundle, name, truth):
    def run(**options):
        classes = name and [name(bundle.manifold.ambient.coordinates)]
        return abs(bundle.compile().yukawas(classes=classes, **options).normalised[0, 0, 0]), truth

    return run


def dwork(psi, truth):
    return one_class(examples.dwork(5, psi).tangent_bundle, sympy.prod, truth)


def cotangent(manifold):
    """The Kähler modulus has 2 / sqrt(3) at every point of moduli space."""
    return one_class(manifold.tangent_bundle.dual, None, 2 / np.sqrt(3))


def fermat(**options):
    manifold = examples.fermat(5)
    z = manifold.ambient.coordinates
    classes = [z[0] ** 3 * z[1] * z[2], z[1] * z[2] * z[3] ** 3, z[1] * z[2] * z[4] ** 3]
    result = manifold.tangent_bundle.compile().yukawas(classes=classes, **options)
    by_name = {basis.polynomial: basis for basis in manifold.tangent_bundle.h1_basis()}
    return abs(result.normalised[0, 1, 2]), gepner([by_name[name] for name in classes])[0, 1, 2]


def hidden_su3(**options):
    return squares(hidden(examples.su3_quintic(), options["seed"]).compile().yukawas(**options)), SU3_SQUARES


PSI_CLASS = one_class(
    examples.two_cubics(0.5).tangent_bundle, lambda z: [sympy.prod(z[3:]), sympy.prod(z[:3])], 1.04629345
)
# (name, problem, tol, seconds)
RUNS = [
    *(("Dwork 0.5", dwork(0.5, 1.713092984), tol, 60) for tol in (3e-2, 2e-3)),
    *(("Dwork 2", dwork(2, 1.48522087), tol, 60) for tol in (3e-2, 2e-3)),
    *(("Dwork 0", dwork(0, 1.555318990), tol, 60) for tol in (0.1, 5e-3)),
    *(("Fermat, three classes", fermat, tol, 60) for tol in (3e-2, 2e-3)),
    *(("two cubics", PSI_CLASS, tol, 60) for tol in (3e-2, 3e-3)),
    *(("Fermat, cotangent", cotangent(examples.fermat(5)), tol, 60) for tol in (3e-2, 2e-3)),
    *(
        ("bumpy, cotangent", cotangent(examples.bumpy_quintic(seed)), tol, 60)
        for seed, tol in ((3, 0.1), (4, 1e-2))
    ),
    *(
        ("generic P5[3,3], cotangent", cotangent(hk.CalabiYau.generic([[5, 3, 3]])), tol, 60)
        for tol in (0.1, 2e-2)
    ),
    *(("hidden 3.3, sum of squares", hidden_su3, 1e-2, seconds) for seconds in (40, 60, 90, 150)),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    pulls = []
    for seed in map(int, sys.argv[1:]) if sys.argv[1:] else range(len(RUNS)):
        name, problem, tol, seconds = RUNS[seed]
        began = time.monotonic()
        found, truth = problem(tol=tol, seconds=seconds, seed=seed)
        pulls.append((found.value - truth) / found.error)
        spent = time.monotonic() - began
        print(
            f"{name:28} {tol:6.0e} {spent:4.0f} s {found!s:>14} {truth:10.6g} {pulls[-1]:+6.2f}", flush=True
        )
    covered, spread = np.sum(np.abs(pulls) < 2), np.sqrt(np.mean(np.square(pulls)))
    print(f"{covered} of {len(pulls)} within 2 errors; rms pull {spread:.2f}")
