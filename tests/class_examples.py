"""Bundles that the tests of classes, sections and residues share. Each is built once."""

from functools import cache

import sympy

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import dwork, fermat, tetraquadric
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad

z = Ambient([7]).coordinates
quintic = cache(lambda: fermat(5))
quartic = cache(lambda: dwork(4, 0.5))
four_lines = cache(lambda: tetraquadric(2))
wall_manifold = cache(lambda: CalabiYau.generic([[1, 2], [3, 4]]))
two_equations = cache(lambda: CalabiYau.generic([[1, 1, 1], [1, 1, 1], [3, 2, 2]]))


@cache
def cubes(extra=0):
    """Bundle 3.3 of the HYM paper, with `extra` added to the first entry of the map."""
    return Monad(quintic(), B=[1] * 4, C=[4], f=[[z[0] ** 3 + extra, z[1] ** 3, z[2] ** 3, z[3] ** 3]])


@cache
def banded():
    f = sympy.Matrix(3, 6, lambda i, j: z[j - i] if 0 <= j - i < 4 else 0)
    return Monad(quintic(), B=[1] * 6, C=[2] * 3, f=f)


@cache
def generic_kernel():
    return Monad(CalabiYau.generic([[4, 5]]), B=[1] * 4, C=[4])


@cache
def wall_bundle():
    return Monad(wall_manifold(), B=[(1, 0), (1, -1), (0, 1), (0, 1)], C=[(2, 1)])


def as_kernel(line):
    """A line bundle as the kernel of (z0, z1), on a manifold whose first factor is P^1."""
    (k, *rest), X = line.B[0], line.manifold
    return Monad(X, B=[(k + 1, *rest)] * 2, C=[(k + 2, *rest)], f=[[z[0], z[1]]])


def as_cokernel(line):
    return as_kernel(line.dual).dual


@cache
def up_quark(first=None, second=None):
    """The three line bundles of the up-type coupling. Functions may present the first two in other ways."""
    lines = [four_lines().O(*k) for k in [(-1, -3, 2, 2), (1, 1, 0, -2), (0, 2, -2, 0)]]
    return (first(lines[0]) if first else lines[0]) + (second(lines[1]) if second else lines[1]) + lines[2]
