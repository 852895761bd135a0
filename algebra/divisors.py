"""What is known of the divisors of a manifold: its Picard group, and a cone around the effective ones."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

import flint
import numpy as np

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.surjectivity import MapOnLocus, is_onto
from hymkit.algebra.validation import seeded_generator

MAX_BOX_POINTS = 100_000
MAX_LINES = 2_000
MAX_DEGREE = 10**9
_MAX_RAY_CHOICES = 5_000
_RANK_WORK = 4_000_000


def has_ambient_picard_group(manifold: CalabiYau) -> bool:
    """Whether Lefschetz shows that every line bundle is an O(degree). Equal ranks would not be enough."""
    is_ample = all(min(degree) > 0 for degree in manifold.degrees)
    return manifold.dimension >= 3 and is_ample and not manifold.generalised


class EffectiveBound:
    """A pointed cone that contains every effective divisor, where the Picard group is the ambient one.

    D lies in it if D . c >= 0 for all rows c of `curves`, of shape (count, factors). It is contained in
    the cone that `rays` span.
    """

    def __init__(self, manifold: CalabiYau) -> None:
        count = len(manifold.ambient.dimensions)
        units = [manifold.chow.linear(polynomials.unit_exponent(i, count)) for i in range(count)]
        numbers = np.array([np.ravel(manifold.chow.pairing(unit, 1)) for unit in units])
        moving = {_primitive(curve) for curve in numbers.T.tolist() if any(curve)}
        curves = sorted(moving.union(_flopped(manifold, sorted(moving))))
        self.curves = np.array(curves, np.int64)
        self.rays = _rays(curves if math.comb(len(curves), count - 1) <= _MAX_RAY_CHOICES else sorted(moving))

    def lowest_lines(
        self, tops: Sequence[Degree], weights: Sequence[Fraction], least: Fraction
    ) -> list[Degree] | None:
        """The L with weights . L >= least and some top - L in the cone; None if there are too many.

        Only the lowest are listed: those that fall below `least` when any one entry is lowered.
        """
        corners = []
        for top in tops:
            if (room := _dot(weights, top) - least) >= 0:
                steps = ([x * room / _dot(weights, ray) for x in ray] for ray in self.rays)
                corners += [list(top), *(list(map(operator.sub, top, step)) for step in steps)]
        if not corners:
            return []
        box = [range(math.ceil(min(x)), math.floor(max(x)) + 1) for x in zip(*corners, strict=True)]
        if any(max(-side.start, side.stop) > MAX_DEGREE for side in box):
            return None
        lightest = weights.index(min(weights))
        column = box.pop(lightest)
        if math.prod(map(len, box)) > MAX_BOX_POINTS:
            return None

        scale = math.lcm(least.denominator, *(weight.denominator for weight in weights))
        others, floor = [int(weight * scale) for weight in weights], int(least * scale)
        step = others.pop(lightest)
        slab = [
            (*rest[:lightest], x, *rest[lightest:])
            for rest in itertools.product(*box)
            if (x := -((sum(map(operator.mul, others, rest)) - floor) // step)) in column
        ]
        lines = np.array(slab, np.int64).reshape(-1, len(weights))
        ceilings = np.array(tops, np.int64) @ self.curves.T
        lines = lines[(lines @ self.curves.T <= ceilings.max(axis=0)).all(axis=1)]
        if len(lines) > MAX_LINES:
            return None
        return [tuple(line.tolist()) for line in lines if (self.curves @ line <= ceilings).all(axis=1).any()]


@lru_cache(maxsize=16)
def effective_bound(manifold: CalabiYau) -> EffectiveBound:
    return EffectiveBound(manifold)


def _flopped(manifold: CalabiYau, curves: Sequence[Degree]) -> Iterator[Degree]:
    """The images of curve classes under the involutions of a hypersurface, one for each factor P1.

    x0^2 p + x0 x1 q + x1^2 r = 0 covers the other factors twice. Unless that contracts a divisor, the
    exchange of the sheets permutes the effective divisors and takes H_i to deg p - H_i.
    """
    if len(manifold.degrees) > 1:
        return
    for i, dimension in enumerate(manifold.ambient.dimensions):
        if dimension == 1 and _contracts_no_divisor(manifold, i):
            image = [-1 if j == i else d for j, d in enumerate(manifold.degrees[0])]
            for curve in curves:
                yield _primitive([*curve[:i], sum(map(operator.mul, image, curve)), *curve[i + 1 :]])


def _contracts_no_divisor(manifold: CalabiYau, factor: int) -> bool:
    """Whether p = q = r = 0 is shown to have codimension 3, by missing a surface in the other factors."""
    dimensions, degree = list(manifold.ambient.dimensions), list(manifold.degrees[0])
    del dimensions[factor], degree[factor]
    base, first = Ambient(dimensions), manifold.ambient.factor_of.index(factor)
    row: tuple[Terms, ...] = ({}, {}, {})
    for exponent, value in manifold.terms[0].items():
        row[exponent[first]][exponent[:first] + exponent[first + 2 :]] = value
    if not all(row):
        return False
    generator, ample = seeded_generator(0, 2), (1,) * len(dimensions)
    cuts = [polynomials.random_terms(base, ample, generator) for _ in range(base.dimension - 2)]
    locus = MapOnLocus(base, cuts, (row,), [(0,) * len(dimensions)] * 3, [tuple(degree)])
    return bool(is_onto(locus, _RANK_WORK).onto)


def _rays(curves: Sequence[Degree]) -> list[Degree]:
    """The edges of the pointed cone on which all `curves` are non-negative."""
    count = len(curves[0])
    if count == 1:
        return [(1,)]
    rays = set()
    for chosen in itertools.combinations(curves, count - 1):
        kernel, nullity = flint.fmpz_mat(list(map(list, chosen))).nullspace()
        if nullity == 1:
            edge = [int(kernel[i, 0]) for i in range(count)]
            rays.update({_primitive(edge), _primitive([-x for x in edge])})
    return sorted(ray for ray in rays if all(sum(map(operator.mul, ray, curve)) >= 0 for curve in curves))


def _primitive(vector: Sequence[int]) -> Degree:
    divisor = math.gcd(*vector)
    return tuple(x // divisor for x in vector)


def _dot(weights: Sequence[Fraction], degree: Degree) -> Fraction:
    return sum(map(operator.mul, weights, degree), Fraction(0))
