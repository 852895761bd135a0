"""All the differentials of the Koszul spectral sequence at once, by homological perturbation.

The Cech complex of O(k) on P^n splits by Laurent monomial, and retracts onto its cohomology: the homotopy h
removes from an open set's indices the first coordinate whose exponent is not negative. The differential d
of a complex then induces  D = d + d h d + d h d h d + ...  on the first page, whose cohomology is exactly
the hypercohomology. (Signs that depend only on the position rescale rows and columns, and are left out.)

Only cochains on the open sets {z_0 ... z_l != 0} ever contribute; l is the factor's level. A factor starts
at level n (all exponents negative) or 0 (none negative). h acts on the first factor that is in neither
of these states: it lowers the level if the exponent of z_l is not negative, and gives zero otherwise.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.coefficients import PrimeField
from hymkit.algebra.complexes import Complex, koszul_sign
from hymkit.algebra.elimination import modular_rank
from hymkit.algebra.errors import SizeError
from hymkit.algebra.first_page import Cell
from hymkit.algebra.polynomials import Terms

MAX_SOURCE_DIMENSION = 300_000
MAX_PRODUCT_TERMS = 10_000_000  # held at once
MAX_STEP_TERMS = 100_000_000  # formed in one step of D
MAX_CELL_PAIRS = 5_000_000
_CALL_OVERHEAD = 1000  # one multiplication costs about as much as this many terms


class Cochains(NamedTuple):
    """Terms value * z^exponents, each in the image of the basis vector `column`."""

    columns: np.ndarray
    exponents: np.ndarray  # (terms, coordinates)
    values: np.ndarray

    def select(self, which: np.ndarray) -> "Cochains":
        return Cochains(self.columns[which], self.exponents[which], self.values[which])


class Place(NamedTuple):
    """Where cochains live: in e_equations * summand, on the open set with these levels."""

    summand: int
    equations: int
    levels: tuple[int, ...]


class Transfer:
    """The induced differential of `complex_` on the manifold with these equations, modulo a prime."""

    def __init__(self, ambient: Ambient, equations: Sequence[Terms], complex_: Complex) -> None:
        self.ambient, self.equations, self.complex = ambient, equations, complex_
        self.dimensions = np.array(ambient.dimensions)
        self.starts = np.cumsum(self.dimensions + 1) - self.dimensions - 1
        self.factor_of = np.repeat(np.arange(len(self.dimensions)), self.dimensions + 1)
        self.offsets = np.arange(len(self.factor_of)) - self.starts[self.factor_of]
        self._reduced: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._downstream = cache(self._find_downstream)

    @cached_property
    def field(self) -> PrimeField:
        polynomials = {id(terms): terms for terms in (*self.equations, *self.complex.arrows.values())}
        return PrimeField({value for terms in polynomials.values() for value in terms.values()})

    def place(self, cell: Cell) -> Place:
        levels = tuple(n if k < 0 else 0 for n, k in zip(self.ambient.dimensions, cell.degree, strict=True))
        return Place(cell.summand, cell.equations, levels)

    def within_reach(self, place: Place, targets: Sequence[Place]) -> list[Place]:
        """The targets that the shape of the complex does not cut off from `place`."""
        summands, added = self._downstream(place.summand)
        missing = ~(place.equations | added)
        return [
            target
            for target in targets
            if not target.equations & missing
            and target.summand in summands
            and all(map(int.__le__, target.levels, place.levels))
        ]

    def linked(self, sources: Sequence[Cell], targets: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
        """The sources that may reach a target, and the targets that may be reached."""
        _require_at_most(len(sources) * len(targets), MAX_CELL_PAIRS, "maps between Koszul terms")
        by_place = {self.place(cell): cell for cell in targets}
        places = list(by_place)
        reach = {cell: self.within_reach(self.place(cell), places) for cell in sources}
        reached = {target for found in reach.values() for target in found}
        return [cell for cell in sources if reach[cell]], [by_place[p] for p in places if p in reached]

    def rank(self, sources: Sequence[Cell], targets: Sequence[Cell]) -> int:
        """The rank of D from the cells of one total degree to those of the next."""
        width = sum(cell.size for cell in sources)
        if width > MAX_SOURCE_DIMENSION:
            raise SizeError(
                f"This needs the rank of a {sum(cell.size for cell in targets):,} x {width:,} matrix, and "
                f"the limit is {MAX_SOURCE_DIMENSION:,} columns. Use smaller degrees."
            )
        blocks, height = [], 0
        for image in self._images(sources, [self.place(cell) for cell in targets]):
            monomials, rows = np.unique(_sort_keys(image.exponents), return_inverse=True)
            blocks.append((rows + height, image.columns, image.values))
            height += len(monomials)
        if not blocks:
            return 0
        rows, columns, values = map(np.concatenate, zip(*blocks, strict=True))
        return modular_rank(rows, columns, values, self.field.prime)

    def _images(self, sources: Sequence[Cell], targets: list[Place]) -> Iterator[Cochains]:
        """The part of D(sources) in each target. Every step raises the position by one."""
        pending: dict[int, dict[Place, list[Cochains]]] = defaultdict(lambda: defaultdict(list))
        first_column = 0
        for cell in sources:
            columns = np.arange(first_column, first_column + cell.size)
            pending[cell.position][self.place(cell)].append(
                Cochains(columns, self._basis(cell), np.ones_like(columns))
            )
            first_column += cell.size
        wanted = set(targets)
        while pending:
            position = min(pending)
            for place, product in self._apply_differential(pending.pop(position), targets):
                for lowered, part in self._apply_homotopy(place, product):
                    if lowered != place:
                        pending[position + 1][lowered].append(part)
                    elif place in wanted:
                        yield part

    def _apply_differential(
        self, states: dict[Place, list[Cochains]], targets: list[Place]
    ) -> Iterator[tuple[Place, Cochains]]:
        """d(states) at each place from which a target is within reach."""
        arriving, ahead = defaultdict(list), {}
        for place, parts in states.items():
            if near := self.within_reach(place, targets):
                cochains = self._add(parts)
                for after, sign, terms in self._arrows(place):
                    if after not in ahead:
                        ahead[after] = self.within_reach(after, near)
                    if ahead[after]:
                        arriving[after].append((cochains, sign, terms))
        counts = [
            sum(_CALL_OVERHEAD + len(cochains.values) * len(terms) for cochains, _, terms in steps)
            for steps in arriving.values()
        ]
        _require_at_most(max(counts, default=0), MAX_PRODUCT_TERMS, "products of terms at once")
        _require_at_most(sum(counts), MAX_STEP_TERMS, "products of terms in one step")
        for after, steps in arriving.items():
            negative = self._must_be_negative(after, ahead[after])
            yield after, self._add([self._multiply(*step, negative) for step in steps])

    def _arrows(self, place: Place) -> Iterator[tuple[Place, int, Terms]]:
        """The terms of d, as in `Complex.total`, without writing out all the subsets."""
        summand, mask, levels = place
        present = tuple(a for a in range(len(self.equations)) if mask >> a & 1)
        for slot, a in enumerate(present):
            yield Place(summand, mask ^ 1 << a, levels), (-1) ** slot, self.equations[a]
        for (target, _, added), terms in self.complex.outgoing[summand]:
            if not mask & _mask(added):
                yield Place(target, mask | _mask(added), levels), koszul_sign(present, added), terms

    def _must_be_negative(self, place: Place, targets: list[Place]) -> np.ndarray:
        """Exponents only grow, so those before the level, or of a factor that stays on top, must be < 0."""
        stays_on_top = np.array(
            [reduce(and_, levels) for levels in zip(*(t.levels for t in targets), strict=True)]
        )
        bound = np.array(place.levels) + (stays_on_top > 0)
        return np.flatnonzero(self.offsets < bound[self.factor_of])

    def _multiply(self, cochains: Cochains, sign: int, terms: Terms, negative: np.ndarray) -> Cochains:
        if id(terms) not in self._reduced:
            residues = np.array([self.field(value) for value in terms.values()], np.int64)
            self._reduced[id(terms)] = np.array(list(terms), cochains.exponents.dtype), residues
        exponents, values = self._reduced[id(terms)]
        left, right = np.nonzero((cochains.exponents[:, None, negative] < -exponents[:, negative]).all(2))
        return Cochains(
            cochains.columns[left],
            cochains.exponents[left] + exponents[right],
            cochains.values[left] * (sign * values)[right] % self.field.prime,
        )

    def _apply_homotopy(self, place: Place, cochains: Cochains) -> Iterator[tuple[Place, Cochains]]:
        """Yield h(cochains) at lower levels, and at `place` itself the terms that are cohomology classes."""
        levels = np.array(place.levels)
        regular = cochains.exponents[:, self.starts + levels] >= 0
        unsettled = np.where(regular, levels > 0, levels < self.dimensions)
        first = unsettled.argmax(axis=1)
        terms = np.arange(len(first))
        moving = unsettled[terms, first]
        if not moving.all():
            yield place, cochains.select(~moving)
        moving &= regular[terms, first]
        for i in set(first[moving].tolist()):
            part = cochains.select(moving & (first == i))
            if sum(place.levels[: i + 1]) % 2:
                part = part._replace(values=-part.values % self.field.prime)
            lower = (*place.levels[:i], place.levels[i] - 1, *place.levels[i + 1 :])
            yield place._replace(levels=lower), part

    def _add(self, parts: list[Cochains]) -> Cochains:
        """The sum, with equal monomials of one column collected."""
        terms = Cochains(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
        if len(terms.values) <= 1:
            return terms
        keys = _sort_keys(terms.exponents, terms.columns)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        values = np.add.reduceat(terms.values[order], starts) % self.field.prime
        kept = order[starts[values != 0]]
        return Cochains(terms.columns[kept], terms.exponents[kept], values[values != 0])

    def _basis(self, cell: Cell) -> np.ndarray:
        """The Laurent monomials of a cell in lexicographic order, shape (size, coordinates)."""
        pairs = zip(self.ambient.dimensions, cell.degree, strict=True)
        monomials = self.ambient.monomials(tuple(k if k >= 0 else -k - n - 1 for n, k in pairs))
        exponents = np.array(monomials, np.int32)
        exponents = np.where(np.array(cell.degree)[self.factor_of] < 0, -1 - exponents, exponents)
        return exponents[np.argsort(_sort_keys(exponents))]

    def _find_downstream(self, summand: int) -> tuple[frozenset[int], int]:
        """The summands that arrows lead to from this one, and the equations that they may add."""
        summands, added = {summand}, 0
        for arrow, _ in self.complex.outgoing[summand]:
            further, more = self._downstream(arrow.target)
            summands |= further
            added |= more | _mask(arrow.equations)
        return frozenset(summands), added


def _require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SizeError(
            f"A differential needs {count:,} {what}, and the limit is {limit:,}. Use smaller degrees."
        )


def _mask(equations: Sequence[int]) -> int:
    return sum(1 << a for a in equations)


def _sort_keys(exponents: np.ndarray, leading: np.ndarray | None = None) -> np.ndarray:
    """Non-negative integers that are ordered as the rows (leading, exponents) are lexicographically."""
    keys = np.zeros(len(exponents), np.int64) if leading is None else leading
    low = exponents.min(axis=0)
    spans = (exponents.max(axis=0) - low + 1).tolist()
    bound = int(keys.max()) + 1
    for j, span in enumerate(spans):
        if span > 1:
            if bound * span >= 2**63:
                keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
            keys, bound = keys * span + (exponents[:, j] - low[j]), bound * span
    return keys
