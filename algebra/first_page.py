"""The first page of the Koszul spectral sequence: the ambient cohomology of every e_S * summand.

By Bott and Kuenneth, O(k) on a product of projective spaces has cohomology in at most one degree. It is
spanned by the Laurent monomials whose exponents, on each factor, are all non-negative or all negative.
"""

from collections.abc import Sequence
from math import comb, prod
from typing import NamedTuple

import numpy as np

from hymkit.algebra.ambient import Degree
from hymkit.algebra.complexes import Summand
from hymkit.algebra.errors import SizeError

MAX_KOSZUL_TERMS = 1_000_000


class Cell(NamedTuple):
    """The cohomology of e_S * summand. The set S of equations is the bit mask `equations`."""

    summand: int
    equations: int
    degree: Degree
    position: int
    total_degree: int
    size: int


def first_page(
    dimensions: Sequence[int], degrees: Sequence[Degree], summands: Sequence[Summand]
) -> list[Cell]:
    """The non-zero cells, for equations of these `degrees`."""
    cells = []
    for summand, equations, degree in _surviving_terms(dimensions, degrees, summands):
        position = summands[summand].position - equations.bit_count()
        pairs = list(zip(dimensions, degree, strict=True))
        size = prod(comb(n + k, n) if k >= 0 else comb(-k - 1, n) for n, k in pairs if k)
        total_degree = position + sum(n for n, k in pairs if k < 0)
        cells.append(Cell(summand, equations, tuple(degree), position, total_degree, size))
    return cells


def _surviving_terms(
    dimensions: Sequence[int], degrees: Sequence[Degree], summands: Sequence[Summand]
) -> list[tuple[int, int, list[int]]]:
    """Choose the equations one by one, and drop a choice once a factor is stuck between -n and -1."""
    lowering = np.array(degrees, np.int64).reshape(len(degrees), len(dimensions))
    current = np.array([summand.degree for summand in summands], np.int64).reshape(-1, len(dimensions))
    if len(degrees) > 62:
        raise SizeError(f"Cohomology is limited to 62 equations, but there are {len(degrees)}.")
    origin, mask = np.arange(len(summands)), np.zeros(len(summands), np.int64)
    # From `floor` up a degree cannot fall to -n-1, and below `ceiling` it cannot rise to 0.
    falls, rises = np.maximum(lowering, 0), np.minimum(lowering, 0)
    floor, ceiling = falls.sum(axis=0) - np.array(dimensions), rises.sum(axis=0)
    alive = ((current >= ceiling) | (current < floor)).all(axis=1)
    for a in _closing_order(lowering):
        current, origin, mask = current[alive], origin[alive], mask[alive]
        if 2 * len(mask) > MAX_KOSZUL_TERMS:
            raise SizeError(
                f"The Koszul complex has up to {len(summands) * 2 ** len(degrees):,} terms with cohomology, "
                f"and the limit is {MAX_KOSZUL_TERMS:,}. Use a configuration with fewer equations."
            )
        current = np.concatenate([current, current - lowering[a]])
        origin, mask = np.concatenate([origin, origin]), np.concatenate([mask, mask | 1 << a])
        floor, ceiling = floor - falls[a], ceiling - rises[a]
        alive = ((current >= ceiling) | (current < floor)).all(axis=1)
    return list(zip(origin[alive].tolist(), mask[alive].tolist(), current[alive].tolist(), strict=True))


def _closing_order(lowering: np.ndarray) -> list[int]:
    """The equations in an order that keeps few factors half decided, so that dead choices show early."""
    touched = [set(np.flatnonzero(row).tolist()) for row in lowering]
    waiting, opened, order = set(range(len(lowering))), set[int](), []
    while waiting:
        best = min(waiting, key=lambda a: (len(touched[a] - opened) - len(touched[a] & opened), a))
        waiting.remove(best)
        opened |= touched[best]
        order.append(best)
    return order
