"""Problems that several benchmarks share, and the exact couplings of some."""

import os
import subprocess
import sys
from functools import partial
from math import gamma

import numpy as np
import sympy

import hymkit as hk

# Times include compilation.
os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")


def on_bumpy(B, C, seed: int) -> hk.Monad:
    return hk.Monad(hk.examples.bumpy_quintic(seed), B=B, C=C, seed=seed)


ONE_ROW, THREE_ROWS = partial(on_bumpy, [1] * 4, [4]), partial(on_bumpy, [1] * 6, [2] * 3)


def in_fresh_processes(argument_lists) -> None:
    """Run this script again with each list of arguments, and exit."""
    runs = [subprocess.run([sys.executable, sys.argv[0], *map(str, words)]) for words in argument_lists]
    sys.exit(max(run.returncode for run in runs))


def hidden(bundle: hk.Monad, seed: int) -> hk.Monad:
    """A kernel after a random complex linear change of coordinates, which leaves it no monomial symmetry."""
    ambient = bundle.manifold.ambient
    z = ambient.coordinates
    parts = np.round(10 * np.random.default_rng(seed).standard_normal((2, len(z), len(z)))).astype(int)
    change = (sympy.Matrix(parts[0]) + sympy.I * sympy.Matrix(parts[1])) / 20
    moved = dict(zip(z, change * sympy.Matrix(z), strict=True))
    manifold = hk.CalabiYau(ambient, [p.xreplace(moved) for p in bundle.manifold.equations])
    return hk.Monad(manifold, B=bundle.B, C=bundle.C, f=bundle.f.xreplace(moved).tolist())


def squares(couplings) -> hk.Estimate:
    """The sum of |Y|^2 over ordered triples, which depends on no basis."""
    return couplings.derived(lambda values: (abs(values) ** 2).sum())


def gepner(classes) -> np.ndarray:
    """|Y| of monomial classes in the tangent bundle of the Fermat quintic, from the Gepner model."""
    powers = np.array(
        [sympy.Poly(c.polynomial, *c.bundle.manifold.ambient.coordinates).monoms()[0] for c in classes]
    )
    a, b, c = powers[:, None, None], powers[None, :, None], powers[None, None, :]
    factor = np.sqrt(gamma(3 / 5) ** 3 * gamma(1 / 5) / (gamma(2 / 5) ** 3 * gamma(4 / 5)))
    return (a + b + c == 3).all(-1) * factor ** ((a == 1) & (b == 1) & (c == 1)).sum(-1)
