"""A basis of H^q(X, V), named by Laurent monomials.

The monomials of the finite complex in degree q fall into three sets. Boundaries can cancel the `killed`
ones, the cocycle condition fixes the `solved` ones, and the rest are `free`. Basis class k is the cocycle
with no killed monomial whose only free monomial is the k-th. This fixes it in every field at once.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import lru_cache, reduce

import numpy as np
import sympy

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.cochains import Cochain
from hymkit.algebra.errors import UndeterminedError
from hymkit.algebra.monad import Monad
from hymkit.algebra.products import factors
from hymkit.algebra.scalars import Exact, Floats, Residues
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.zigzag import Chase, coefficients_of, own_columns

_PIVOT_SLACK = 0.5  # a preferred pivot will do if its squared length is this fraction of the largest
_PIVOT_FLOOR = 1e-12  # below this, floats cannot tell a pivot from rounding


def require_monad(bundle: Bundle, what: str) -> Monad:
    if not isinstance(bundle, Monad):
        raise UndeterminedError(
            f"Expected a monad or a sum of line bundles for {what}, found {bundle!r}. "
            "Its dimensions come from .cohomology()."
        )
    return bundle


@lru_cache(maxsize=64)
def cohomology_basis(bundle: Bundle, degree: int) -> Basis:
    return Basis(bundle, degree)


class Basis:
    """The basis of H^degree(X, bundle): summand by summand, polynomial classes first.

    The bundle is a monad, or a product of exterior powers of monads. `monad` is then their direct sum, and
    `grading` has their powers. `space` holds the powers of all the monomials, and `free`, `killed` and
    `solved` are indices into it.
    """

    def __init__(self, bundle: Bundle, degree: int) -> None:
        bases, powers = zip(*factors(bundle), strict=True)
        monads = [require_monad(base, f"classes in H^{degree}") for base in bases]
        self.bundle, self.monad = bundle, (monad := reduce(operator.add, monads))
        modular = Residues(coefficients_of(monad))
        chases = Chase(monad, modular), Chase(monad, Floats())
        self.variables = v = chases[0].variables
        self.grading = list(zip(own_columns(v, monads), powers, strict=True))
        self.space = chases[0].space(degree, self.grading)
        self._before, self._after = (
            chases[0].space(degree + step, self.grading) if len(self.space) else self.space
            for step in (-1, 1)
        )
        norms = chases[0].norms(self.space)
        q, level = self.space[:, v.dw].sum(axis=1), self.space[:, v.e].sum(axis=1)
        purity = -(self.space[:, v.z].astype(int) ** 2).sum(axis=1)

        # High form degrees are killed first and solved last, so polynomial classes are named by monomials.
        incoming = [chase.matrix(self._before, self.space).T for chase in chases]
        everything = np.arange(len(self.space))
        self.killed = _pivots(modular, incoming, everything, -q * (len(v.e) + 1) - level, purity, norms)
        rest = np.setdiff1d(everything, self.killed)
        outgoing = [chase.matrix(self.space, self._after) for chase in chases]
        self.solved = _pivots(modular, outgoing, rest, q * (len(v.e) + 1) - level, purity, 1 / norms)
        free = np.setdiff1d(rest, self.solved)

        content = self.space[free][:, v.summands] @ np.eye(len(monad.summands), dtype=int)[summand_of(monad)]
        order = np.lexsort([q[free], *-content.T[::-1]])
        self.free, self.summand = free[order], content[order].argmax(axis=1)
        self._closed = ~np.isin(self.free, outgoing[0].columns)

    def __len__(self) -> int:
        return len(self.free)

    @property
    def leading(self) -> np.ndarray:
        """The powers of the monomial that names each class."""
        return self.space[self.free]

    def exact_chase(self, coefficients: Iterable[sympy.Expr] = ()) -> tuple[Chase, Exact]:
        """The complex in exact arithmetic, with room for more coefficients."""
        exact = Exact({*coefficients_of(self.monad), *coefficients})
        return Chase(self.monad, exact), exact

    def cocycles(self, chase: Chase, chosen: np.ndarray | None = None) -> Cochain:
        """Smooth cocycles for all basis classes, or the chosen ones, labelled by their place in the basis."""
        chosen = np.arange(len(self)) if chosen is None else chosen
        laurent = chase.variables.monomials(self.leading[chosen]).with_labels(chosen)
        if len(unclosed := chosen[~self._closed[chosen]]):
            right = chase.matrix(self.leading[unclosed], self._after)
            solution = chase.scalars.solve(chase.matrix(self.space[self.solved], self._after), right)
            rest = chase.vectors(self.space[self.solved], solution.with_columns(unclosed[solution.columns]))
            laurent = chase.variables.sum([laurent, -rest])
        return chase.lift(laurent)

    def coordinates(self, chase: Chase, cocycles: Cochain) -> SparseMap:
        """The classes of smooth cocycles: a row for each basis class, and a column for each label."""
        rows, scalars = np.concatenate([self.free, self.killed]), chase.scalars
        boundaries = chase.matrix(self._before, self.space).take_rows(rows)
        system = SparseMap.units(np.arange(len(self)), scalars)
        system |= boundaries.with_columns(boundaries.columns + len(self))
        solution = scalars.solve(system, chase.descend(cocycles, self.space).take_rows(rows))
        return solution[solution.rows < len(self)]


def summand_of(monad: Monad) -> np.ndarray:
    """The direct summand of V to which each line bundle of A, B and C belongs."""
    of_b = np.zeros(len(monad.B), int)
    for number, (_, positions) in enumerate(monad.summands):
        of_b[list(positions)] = number
    columns = zip(*monad.g_terms, strict=True)
    of_a, of_c = (
        [of_b[np.argmax(list(map(bool, line)))] for line in lines] for lines in (columns, monad.f_terms)
    )
    return np.array([*of_a, *of_b, *of_c])


def _pivots(
    modular: Residues,
    matrices: list[SparseMap],
    candidates: np.ndarray,
    tiers: np.ndarray,
    preference: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    """Columns among `candidates` that are a basis of their span, with as many as possible from low tiers.

    `matrices` holds one matrix in residues and in floats. The residues give the number from each tier. The
    floats, with scaled columns, then pick a well-conditioned set.
    """
    candidates = candidates[np.lexsort([preference[candidates], tiers[candidates]])]
    residues, floats = (matrix.take_columns(candidates) for matrix in matrices)
    chosen = np.zeros(len(candidates), bool)
    chosen[modular.pivots(residues)] = True
    for rows, columns, _ in residues.blocks():
        if not chosen[columns].all():
            block = floats.take_columns(columns).take_rows(rows).dense(len(rows), len(columns))
            tier = tiers[candidates[columns]]
            better = _stable_pivots(block * scales[candidates[columns]], tier, tier[chosen[columns]])
            if better is not None:
                chosen[columns] = np.isin(np.arange(len(columns)), better)
    return np.sort(candidates[chosen])


def _stable_pivots(block: np.ndarray, tiers: np.ndarray, wanted: np.ndarray) -> list[int] | None:
    """One column from each tier in `wanted`, or None if floats cannot separate them.

    This is a pivoted Cholesky factorisation of the projector on the row space.
    """
    block = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), np.finfo(float).tiny)
    _, singular, directions = np.linalg.svd(block, full_matrices=False)
    if singular[len(wanted) - 1] < _PIVOT_FLOOR * singular[0]:
        return None
    span = directions[: len(wanted)]
    remaining = np.linalg.norm(span, axis=0) ** 2
    factor = np.zeros_like(span)
    chosen = []
    for k, tier in enumerate(wanted):
        lengths = np.where(tiers == tier, remaining, 0)
        j = int(np.argmax(lengths >= _PIVOT_SLACK * lengths.max()))
        if lengths[j] <= _PIVOT_FLOOR:
            return None
        factor[k] = (span[:, j].conj() @ span - factor[:k, j].conj() @ factor[:k]) / np.sqrt(lengths[j])
        remaining -= np.abs(factor[k]) ** 2
        chosen.append(j)
    return chosen
