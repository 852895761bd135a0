"""Intersection theory on a complete intersection, for formal sums of ambient line bundles."""

from __future__ import annotations

import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property

import flint
import numpy as np

from hymkit.algebra.ambient import Degree
from hymkit.algebra.errors import SizeError

# A class in K-theory: the multiplicity, of either sign, of each line bundle O(degree).
KClass = dict[Degree, int]

MAX_CHOW_TERMS = 500_000


def k_class(plus: Iterable[Degree], minus: Iterable[Degree] = ()) -> KClass:
    counts = Counter(plus)
    counts.subtract(minus)
    return {degree: count for degree, count in counts.items() if count}


def k_collect(pairs: Iterable[tuple[Degree, int]]) -> KClass:
    counts: Counter[Degree] = Counter()
    for degree, count in pairs:
        counts[degree] += count
    return {degree: count for degree, count in counts.items() if count}


def k_product(left: KClass, right: KClass) -> KClass:
    return k_collect(
        (tuple(map(operator.add, d, e)), m * n) for d, m in left.items() for e, n in right.items()
    )


def k_wedge(base: KClass, power: int) -> KClass:
    """The exterior power, by Newton's identity k L^k = sum_j (-1)^(j-1) psi^j L^(k-j)."""
    powers = [{(0,) * len(next(iter(base))): 1}]
    for k in range(1, power + 1):
        pairs: list[tuple[Degree, int]] = []
        for j in range(1, k + 1):
            adams = {tuple(j * x for x in d): (-1) ** (j - 1) * m for d, m in base.items()}
            pairs += k_product(adams, powers[k - j]).items()
        powers.append({degree: count // k for degree, count in k_collect(pairs).items()})
    return powers[power]


def first_chern(bundle: KClass) -> Degree:
    return tuple(sum(column) for column in zip(*([m * x for x in d] for d, m in bundle.items()), strict=True))


class ChowRing:
    """Polynomials in the hyperplane classes H_i, and their integrals over a complete intersection."""

    def __init__(self, dimensions: Sequence[int], degrees: Sequence[Degree]) -> None:
        self.dimensions = tuple(dimensions)
        self.degrees = tuple(degrees)
        self.dimension = sum(dimensions) - len(degrees)

    @property
    def _ring(self) -> flint.fmpq_mpoly_ctx:
        return flint.fmpq_mpoly_ctx.get(("H", len(self.dimensions)))

    @cached_property
    def numbers(self) -> dict[tuple[int, ...], int]:
        """The non-zero integrals of monomials in the H_i, by exponent."""
        # Each equation uses up one of the hyperplanes that cut the ambient space down to a point.
        remaining = {self.dimensions: 1}
        for degree in self.degrees:
            remaining = k_collect(
                ((*left[:i], left[i] - 1, *left[i + 1 :]), count * d)
                for i, d in enumerate(degree)
                if d
                for left, count in remaining.items()
                if left[i]
            )
            if len(remaining) > MAX_CHOW_TERMS:
                raise SizeError(f"The class of this manifold has over {MAX_CHOW_TERMS:,} terms, the limit.")
        return remaining

    def linear(self, degree: Sequence[int | Fraction]) -> flint.fmpq_mpoly:
        """sum_i degree_i H_i."""
        pairs = zip(degree, self._ring.gens(), strict=True)
        return sum(
            (flint.fmpq(d.numerator, d.denominator) * h for d, h in pairs if d), self._ring.constant(0)
        )

    def integral(self, form: flint.fmpq_mpoly) -> Fraction:
        """The integral over the manifold of the part of top degree."""
        total = sum((c * self.numbers.get(tuple(map(int, e)), 0) for e, c in form.terms()), flint.fmpq(0))
        return Fraction(int(total.p), int(total.q))

    def pairing(self, form: flint.fmpq_mpoly, degree: int) -> np.ndarray | int:
        """The integrals of form H_i H_j ..., with dimension - degree indices; an int if there are none."""
        order = self.dimension - degree
        if order <= 0:
            return int(self.integral(form))
        classes = self._ring.gens()
        values = np.zeros((len(classes),) * order, dtype=object)
        for index in itertools.combinations_with_replacement(range(len(classes)), order):
            value = int(self.integral(math.prod((classes[i] for i in index), start=form)))
            for permuted in itertools.permutations(index):
                values[permuted] = value
        return values.astype(np.int64) if np.abs(values).max() < 2**63 else values

    def power_sum(self, bundle: KClass, k: int) -> flint.fmpq_mpoly:
        """k! ch_k, the sum of the k-th powers of the Chern roots."""
        return sum((m * self.linear(d) ** k for d, m in bundle.items()), self._ring.constant(0))

    def chern(self, bundle: KClass, k: int) -> flint.fmpq_mpoly:
        """The Chern class c_k, by Newton's identities."""
        sums = [(-1) ** j * self.power_sum(bundle, j + 1) for j in range(k)]
        classes = [self._ring.constant(1)]
        for order in range(1, k + 1):
            classes.append(sum(sums[j] * classes[order - 1 - j] for j in range(order)) / order)
        return classes[k]

    @cached_property
    def tangent(self) -> KClass:
        """The class of the tangent bundle, from the Euler and normal sequences."""
        count = len(self.dimensions)
        units = [tuple(int(i == j) for j in range(count)) for i in range(count)]
        euler = [unit for unit, n in zip(units, self.dimensions, strict=True) for _ in range(n + 1)]
        return k_class(euler, [*self.degrees, *[(0,) * count] * count])

    def euler_characteristic(self, bundle: KClass) -> int:
        """The integral of ch(V) td(X), for c1(X) = 0 and dimension at most 4."""
        n = self.dimension
        form = self.power_sum(bundle, n) / math.factorial(n)
        if n >= 2:
            c2 = self.chern(self.tangent, 2)
            form += self.power_sum(bundle, n - 2) / math.factorial(n - 2) * c2 / 12
        if n == 4:
            form += sum(bundle.values()) * (3 * c2**2 - self.chern(self.tangent, 4)) / 720
        return int(self.integral(form))
