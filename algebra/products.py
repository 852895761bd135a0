"""Exterior powers, tensor products and direct sums of bundles."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy

from hymkit.algebra import polynomials, topology
from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.complexes import Complex
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.maps import MAX_SUMMANDS
from hymkit.algebra.monad import Monad
from hymkit.algebra.validation import as_integer


def line_bundles(bundle: Bundle) -> tuple[Degree, ...]:
    """The degrees of a sum of line bundles; nothing for any other bundle."""
    return bundle.B if isinstance(bundle, Monad) and not bundle.A + bundle.C else ()


def wedge(base: Bundle, power: int) -> Bundle:
    """The exterior power, as a monad where that is immediate."""
    power, manifold = as_integer(power, "the exterior power", minimum=0), base.manifold
    if power > base.rank:
        raise InputError(f"Expected an exterior power of at most the rank, {base.rank}, found {power}.")
    if power == 1:
        return base
    if power in (0, base.rank):
        return manifold.O([x if power else 0 for x in base.c1])
    if line_bundles(base) and math.comb(base.rank, power) <= MAX_SUMMANDS:
        choices = itertools.combinations(line_bundles(base), power)
        return Monad(manifold, B=[tuple(map(sum, zip(*chosen, strict=True))) for chosen in choices])
    return base.dual.twist(base.c1) if power == base.rank - 1 else Wedge(base, power)


def tensor(left: Bundle, right: Bundle) -> Bundle:
    """The tensor product, as a sum of twists if one factor is a sum of line bundles."""
    left.require_same_manifold(right)
    if left.rank * right.rank <= MAX_SUMMANDS:
        for lines, other in ((left, right), (right, left)):
            if line_bundles(lines):
                return functools.reduce(operator.add, map(other.twist, line_bundles(lines)))
    return Tensor(left, right)


def factors(bundle: Bundle) -> list[tuple[Bundle, int]]:
    """The bundles and powers whose exterior powers multiply to this one."""
    if isinstance(bundle, Tensor):
        return factors(bundle.left) + factors(bundle.right)
    return [(bundle.base, bundle.power) if isinstance(bundle, Wedge) else (bundle, 1)]


@dataclass(frozen=True, repr=False)
class Wedge(Bundle):
    """An exterior power. It is not compiled itself: a model of V has forms in it."""

    base: Bundle
    power: int

    @property
    def manifold(self) -> CalabiYau:  # type: ignore[override]
        return self.base.manifold

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        return self.base.parameters

    @property
    def k_class(self) -> topology.KClass:
        return topology.k_wedge(self.base.k_class, self.power)

    @property
    def dual(self) -> Wedge:
        return Wedge(self.base.dual, self.power)

    def twist(self, degree: Degree) -> Bundle:
        return Tensor(self, self.manifold.O(degree)) if any(degree) else self

    def subs(self, values: Mapping[Any, Any]) -> Wedge:
        return Wedge(self.base.subs(values), self.power)

    def __repr__(self) -> str:
        return f"Wedge({self.base!r}, {self.power})"

    def _latex(self, printer: object = None) -> str:
        return rf"\Lambda^{{{self.power}}} \left[{self.base._latex()}\right]"


@dataclass(frozen=True, repr=False)
class _Pair(Bundle):
    left: Bundle
    right: Bundle

    @property
    def manifold(self) -> CalabiYau:  # type: ignore[override]
        return self.left.manifold

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        return tuple(sorted({*self.left.parameters, *self.right.parameters}, key=str))

    @property
    def dual(self) -> Bundle:
        return type(self)(self.left.dual, self.right.dual)

    def subs(self, values: Mapping[Any, Any]) -> Bundle:
        numbers = polynomials.parameter_values(values, self.parameters)
        parts = self.left, self.right
        return type(self)(*(V.subs({x: numbers[x] for x in V.parameters if x in numbers}) for V in parts))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.left!r}, {self.right!r})"


class Tensor(_Pair):
    """A tensor product. It is not compiled itself, but a model of V has forms in V.end."""

    @property
    def k_class(self) -> topology.KClass:
        return topology.k_product(self.left.k_class, self.right.k_class)

    def twist(self, degree: Degree) -> Tensor:
        return Tensor(self.left, self.right.twist(degree))

    def _latex(self, printer: object = None) -> str:
        return rf"\left[{self.left._latex()}\right] \otimes \left[{self.right._latex()}\right]"


class DirectSum(_Pair):
    """A direct sum in which a summand is not a monad."""

    @property
    def k_class(self) -> topology.KClass:
        return topology.k_collect([*self.left.k_class.items(), *self.right.k_class.items()])

    def twist(self, degree: Degree) -> DirectSum:
        return DirectSum(self.left.twist(degree), self.right.twist(degree))

    @property
    def summands(self) -> tuple[tuple[Bundle, tuple[int, ...]], ...]:
        offset = sum(len(positions) for _, positions in self.left.summands)
        shifted = ((part, tuple(offset + b for b in positions)) for part, positions in self.right.summands)
        return (*self.left.summands, *shifted)

    def resolution(self) -> Complex:
        from hymkit.algebra.cohomology import resolution

        return resolution(self.left) + resolution(self.right)

    def _latex(self, printer: object = None) -> str:
        return rf"{self.left._latex()} \oplus {self.right._latex()}"
