"""Varieties that are cut out of a product of projective spaces by one equation after another.

An equation is a section of a line bundle on the variety of the equations before it. If no ambient polynomial
gives that section, the equation is generalised.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree, Exponent
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.topology import ChowRing
from hymkit.algebra.validation import as_integer, as_list


class Representative(NamedTuple):
    """numerator / denominator, which equals a section wherever the denominator is not zero."""

    numerator: Terms
    denominator: Terms


class Section:
    """A section of O(degree) on a variety, as a cocycle in the Dolbeault and Koszul complexes of `cochains`.

    The exponents of `cocycle` are those of z and then, unless it is a polynomial, of w, dw and the equations
    e. Its part without dw equals the section on the variety for every w with z . w = 1, so w = 1 / z_j gives
    the representative on a chart.
    """

    def __init__(self, ambient: Ambient, degree: Degree, cocycle: Terms) -> None:
        self.ambient, self.degree = ambient, degree
        count = len(ambient.coordinates)
        if not any(any(exponent[count:]) for exponent in cocycle):
            cocycle = {exponent[:count]: value for exponent, value in cocycle.items()}
        self.cocycle = dict(sorted(cocycle.items(), reverse=True))
        self.is_polynomial = all(len(exponent) == count for exponent in cocycle)

    def on_chart(self, patch: Sequence[int]) -> Terms:
        """The Laurent polynomial that represents it where the coordinates `patch` are not zero."""
        if self.is_polynomial:
            return dict(self.cocycle)
        count = len(self.ambient.coordinates)
        return polynomials.add(
            *(
                {tuple(map(operator.sub, exponent[:count], exponent[count:])): value}
                for exponent, value in self.cocycle.items()
                if sum(exponent[count:]) == sum(exponent[count + j] for j in patch)
            )
        )

    @cached_property
    def poles(self) -> Degree:
        """For each factor, a bound on the order of the representatives' poles."""
        count = len(self.ambient.coordinates)
        functions = (e[count : 2 * count] for e in self.cocycle if not any(e[2 * count :]))
        return tuple(map(max, zip(*map(self.ambient.degree_of, functions), strict=True)))

    @cached_property
    def representatives(self) -> tuple[Representative, ...]:
        """On charts that cover the ambient space, with monomial denominators of degree `poles`."""
        found = []
        for patch in patches(self.ambient, self.poles):
            denominator = patch_monomial(self.ambient, patch, self.poles)
            numerator = polynomials.shifted(self.on_chart(patch), denominator)
            found.append(Representative(numerator, {denominator: sympy.S.One}))
        return tuple(found)

    @property
    def on_torus(self) -> Terms:
        """A multiple of the section where no coordinate is zero, in a form that favours no chart."""
        charts = [self.on_chart(patch) for patch in patches(self.ambient, self.poles)]
        return charts[0] if self.is_polynomial else polynomials.add(*charts)

    @property
    def expression(self) -> sympy.Expr | tuple[sympy.Expr, ...]:
        """The polynomial, or else the representatives."""
        fractions = tuple(
            polynomials.to_expr(top, self.ambient) / polynomials.to_expr(bottom, self.ambient)
            for top, bottom in self.representatives
        )
        return fractions[0] if self.is_polynomial else fractions


class Variety:
    """The common zeros of `sections`. `generalised` numbers those that are no polynomials."""

    def __init__(self, ambient: Ambient, sections: Sequence[Section]) -> None:
        self.ambient, self.sections = ambient, tuple(sections)
        self.degrees = tuple(section.degree for section in sections)
        self.dimension = ambient.dimension - len(self.degrees)
        self.generalised = tuple(a for a, section in enumerate(sections) if not section.is_polynomial)
        self.parameters = polynomials.free_symbols(self.cocycles)
        self.chow = ChowRing(ambient.dimensions, self.degrees)

    @property
    def cocycles(self) -> tuple[Terms, ...]:
        """The images of the equations e under the Koszul differential; see `Section`."""
        return tuple(section.cocycle for section in self.sections)

    @property
    def terms(self) -> tuple[Terms, ...]:
        """The equations, expanded, for work that needs a complete intersection of polynomials."""
        self.require_ordinary("This")
        return tuple(map(dict, self.cocycles))

    @property
    def ordinary_terms(self) -> tuple[Terms, ...]:
        """The equations, with 0 in place of each generalised one."""
        return tuple(dict(s.cocycle) if s.is_polynomial else {} for s in self.sections)

    @property
    def generators(self) -> tuple[Terms, ...]:
        """Polynomials that cut out the variety: the numerators of all representatives."""
        return tuple(top for section in self.sections for top, _ in section.representatives if top)

    def local_terms(self, patch: Iterable[int] | None = None) -> tuple[Terms, ...]:
        """The equations on a chart, as Laurent polynomials. By default the first coordinates are not zero."""
        chosen = read_patch(patch, self.ambient)
        return tuple(section.on_chart(chosen) for section in self.sections)

    def require_ordinary(self, what: str) -> None:
        if self.generalised:
            a = self.generalised[0]
            raise UndeterminedError(
                f"{what} is not available on a generalised CICY. It needs polynomial equations, and equation "
                f"{a}, of degree {self.degrees[a]}, is a section that no polynomial gives."
            )

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return self.ambient, polynomials.fingerprint(self.cocycles)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variety) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __str__(self) -> str:
        if type(self) is not Variety:
            return repr(self)
        cuts = ", ".join(map(polynomials.show_degree, self.degrees))
        return f"the variety of degrees {cuts} in {self.ambient}" if cuts else str(self.ambient)


def patches(ambient: Ambient, poles: Degree) -> list[tuple[int, ...]]:
    """One coordinate for each factor: every choice in those with poles, and the first in the others."""
    pairs = zip(ambient.slices, poles, strict=True)
    return list(itertools.product(*(range(s.start, s.stop if k else s.start + 1) for s, k in pairs)))


def patch_monomial(ambient: Ambient, patch: Sequence[int], degree: Sequence[int]) -> Exponent:
    """The monomial of this degree, of either sign, in the coordinates `patch`."""
    return tuple(degree[i] * (j in patch) for j, i in enumerate(ambient.factor_of))


def read_indices(indices: Any, count: int, allowed: Sequence[int], what: str) -> tuple[int, ...]:
    chosen = sorted(as_integer(j, f"the {what}") for j in as_list(indices, f"the {what}"))
    if len(chosen) != count or len(set(chosen) & set(allowed)) != count:
        raise InputError(f"Expected {count} different {what}, out of {list(allowed)}, found {indices}.")
    return tuple(chosen)


def read_patch(patch: Any, ambient: Ambient) -> tuple[int, ...]:
    """One coordinate from each factor; for None, the first ones."""
    if patch is None:
        return tuple(part.start for part in ambient.slices)
    count = len(ambient.dimensions)
    chosen = read_indices(patch, count, range(len(ambient.coordinates)), "coordinates of the patch")
    if [ambient.factor_of[j] for j in chosen] != list(range(count)):
        raise InputError(
            f"Expected a patch with one coordinate from each factor of {ambient}, found {patch}."
        )
    return chosen
