"""Products of projective spaces."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import sympy

from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.validation import as_integer, as_list, is_sequence

Degree = tuple[int, ...]
Exponent = tuple[int, ...]

MAX_COORDINATES = 64
MAX_DEGREE = 10**12
MAX_MONOMIALS = 2_000_000


@lru_cache(maxsize=256)
def _compositions(total: int, parts: int) -> tuple[Exponent, ...]:
    if parts == 1:
        return ((total,),)
    return tuple(
        (first, *rest) for first in range(total, -1, -1) for rest in _compositions(total - first, parts - 1)
    )


class Ambient:
    """P^{n_1} x ... x P^{n_m}, from the dimensions n_i.

    The homogeneous coordinates are z0, z1, ..., factor by factor, unless `coordinates` gives other symbols.

    >>> Ambient([1, 2]).factors
    ((z0, z1), (z2, z3, z4))
    """

    def __init__(self, dimensions: Iterable[int], coordinates: Iterable[sympy.Symbol] | None = None) -> None:
        listed = as_list(dimensions, "the dimensions of the projective factors, such as [4]")
        if not listed:
            raise InputError("Expected at least one projective factor, found none.")
        self.dimensions = tuple(as_integer(n, "the dimension of a factor", minimum=1) for n in listed)
        ends = list(itertools.accumulate(n + 1 for n in self.dimensions))
        if ends[-1] > MAX_COORDINATES:
            raise SizeError(f"This space has {ends[-1]} coordinates; the limit is {MAX_COORDINATES}.")
        self.coordinates: tuple[sympy.Symbol, ...] = _checked_coordinates(coordinates, ends[-1])
        self.slices = tuple(slice(start, end) for start, end in itertools.pairwise([0, *ends]))
        self.factors = tuple(self.coordinates[part] for part in self.slices)
        self.factor_of = tuple(i for i, factor in enumerate(self.factors) for _ in factor)

    @property
    def dimension(self) -> int:
        return sum(self.dimensions)

    def as_degree(self, degree: Any, what: str = "a degree") -> Degree:
        """A degree as one integer per factor. With one factor, or for 0, a bare integer will do."""
        entries = list(degree) if is_sequence(degree) else [degree]
        if not is_sequence(degree) and degree == 0:
            entries *= len(self.dimensions)
        if len(entries) != len(self.dimensions):
            raise InputError(
                f"Expected {what} to have one integer for each of the {len(self.dimensions)} factors of "
                f"{self}, found {degree!r}."
            )
        integers = tuple(as_integer(entry, what) for entry in entries)
        if max(map(abs, integers)) > MAX_DEGREE:
            raise SizeError(f"Expected {what} to be at most {MAX_DEGREE:.0e} in size, found {degree}.")
        return integers

    def degree_of(self, exponent: Sequence[int]) -> Degree:
        """The degree of a monomial in each factor."""
        return tuple(sum(exponent[part]) for part in self.slices)

    def monomial_count(self, degree: int | Sequence[int]) -> int:
        """The dimension of H^0(O(degree))."""
        pairs = zip(self.as_degree(degree), self.dimensions, strict=True)
        return math.prod(math.comb(d + n, n) if d >= 0 else 0 for d, n in pairs)

    def monomials(self, degree: int | Sequence[int]) -> tuple[Exponent, ...]:
        """The exponents of all monomials of this degree, in falling lexicographic order."""
        count = self.monomial_count(degree)
        if count > MAX_MONOMIALS:
            raise SizeError(
                f"Degree {degree} on {self} has {count:,} monomials; the limit is {MAX_MONOMIALS:,}. "
                "Use a smaller degree."
            )
        if count == 0:
            return ()
        pairs = zip(self.as_degree(degree), self.dimensions, strict=True)
        by_factor = [_compositions(d, n + 1) for d, n in pairs]
        return tuple(sum(parts, ()) for parts in itertools.product(*by_factor))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ambient) and self.factors == other.factors

    def __hash__(self) -> int:
        return hash(self.factors)

    def __repr__(self) -> str:
        return f"Ambient({list(self.dimensions)})"

    def __str__(self) -> str:
        return " x ".join(f"P{n}" for n in self.dimensions)

    def _latex(self, printer: object = None) -> str:
        return r" \times ".join(rf"\mathbb{{P}}^{{{n}}}" for n in self.dimensions)

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"


def _checked_coordinates(coordinates: Any, count: int) -> tuple[sympy.Symbol, ...]:
    if coordinates is None:
        return tuple(sympy.Symbol(f"z{j}") for j in range(count))
    symbols = tuple(as_list(coordinates, "the coordinates"))
    if (
        not all(isinstance(x, sympy.Symbol) for x in symbols)
        or not len(set(symbols)) == len(symbols) == count
    ):
        raise InputError(f"Expected {count} different sympy symbols as coordinates, found {symbols}.")
    return symbols
