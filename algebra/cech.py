"""Čech cocycles on the coordinate cover, from the smooth cocycles of `zigzag`.

On the overlap of the open sets z_j != 0, for j in a simplex, put w_j = t_j / z_j with sum t_j = 1, and
integrate a form over t. By Stokes' theorem this turns dbar into the Čech differential, so the class is kept.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import factorial
from typing import NamedTuple

import numpy as np
import sympy

from hymkit.algebra.ambient import Ambient, Exponent
from hymkit.algebra.classes import CohomologyClass, first_cohomology
from hymkit.algebra.cochains import Cochain
from hymkit.algebra.complexes import Arrow, Complex, Subset, Summand, line_bundle
from hymkit.algebra.polynomials import Terms

Simplex = tuple[int, ...]  # increasing coordinates, at least one from each covered factor
Factors = tuple[int, ...]


class Component(NamedTuple):
    """The part of a cochain in e_equations times one summand of a monad's complex, on one overlap."""

    summand: int
    equations: Subset
    simplex: Simplex


Cocycle = dict[Component, Terms]  # Laurent polynomials


def cech_cocycles(class_: CohomologyClass) -> dict[Factors, Cocycle]:
    """Cocycles that add up to the class, by the projective factors in which they have poles."""
    basis, coordinates = first_cohomology(class_.bundle), class_.coordinates
    chase, field = basis.exact_chase(coordinates)
    v = chase.variables
    forms = basis.cocycles(chase, np.flatnonzero([x != 0 for x in coordinates]))
    forms = forms.scaled(field.convert(coordinates)[forms.labels])
    has_poles = np.zeros((len(basis), len(v.factors)), bool)
    for i, factor in enumerate(v.factors):
        has_poles[forms.labels[forms.degree(v.w[factor]) > 0], i] = True

    cocycles: dict[Factors, Cocycle] = {}
    for pattern in np.unique(has_poles[np.unique(forms.labels)], axis=0):
        part = forms[(has_poles[forms.labels] == pattern).all(axis=1)]
        part = v.sum([part.with_labels(np.zeros_like(part.labels))])
        factors = tuple(np.flatnonzero(pattern).tolist())
        for i in factors:
            part = v.sum(_integrals(part, v.factors[i]))
        cocycle = cocycles[factors] = {}
        for row, value in zip(part.powers, field.to_sympy(part.values), strict=True):
            equations, simplex = (tuple(np.flatnonzero(row[columns]).tolist()) for columns in (v.e, v.dw))
            terms = cocycle.setdefault(Component(int(row[v.summands].argmax()), equations, simplex), {})
            # A smooth cochain has its odd b to the left of the equations, and a complex to the right.
            sign = -1 if row[v.b].any() and len(equations) % 2 else 1
            terms[tuple(row[v.z].tolist())] = sympy.expand(sign * value)
    return cocycles


def _integrals(form: Cochain, factor: np.ndarray) -> Iterator[Cochain]:
    """Dirichlet integrals along one factor. In the result the columns dw mark the simplex."""
    v = form.variables
    z, w, dw = v.z[factor], v.w[factor], v.dw[factor]
    for vertex in range(len(factor)):
        outside = (form.powers[:, dw] == 0) & (np.arange(len(factor)) != vertex)
        part = form[(form.powers[:, dw[vertex]] == 0) & ~(outside & (form.powers[:, w] > 0)).any(axis=1)]
        for column in w:
            part = part.weighted(factorial, part.powers[:, column])
        part = part.weighted(
            lambda swaps, order: Fraction((-1) ** swaps, factorial(order)),
            part.degree(dw[:vertex]),
            part.degree(w) + part.degree(dw),
        )
        powers = part.powers.copy()
        powers[:, z] -= powers[:, w] + powers[:, dw]
        powers[:, w], powers[:, dw[vertex]] = 0, 1
        yield part.with_powers(powers)


class Cover:
    """The coordinate cover of some factors, with denominators high enough to clear the poles of cocycles."""

    def __init__(self, ambient: Ambient, factors: Factors, cocycles: Sequence[Cocycle]) -> None:
        self.ambient, self.factors = ambient, factors
        self._coordinates = [range(len(ambient.coordinates))[ambient.slices[i]] for i in factors]
        exponents = [e for cocycle in cocycles for terms in cocycle.values() for e in terms]
        self._orders = {i: max([1, *(-min(e[ambient.slices[i]]) for e in exponents)]) for i in factors}

    @property
    def vertices(self) -> list[Simplex]:
        return list(itertools.product(*self._coordinates))

    @property
    def simplices(self) -> list[Simplex]:
        """In the order of the summands of `complex`."""
        return [sum(parts, ()) for parts in itertools.product(*map(_faces, self._coordinates))]

    def denominator(self, simplex: Simplex) -> Exponent:
        return tuple(self._orders[i] if j in simplex else 0 for j, i in enumerate(self.ambient.factor_of))

    @property
    def complex(self) -> Complex:
        """The numerators of Čech cochains: a resolution of O by line bundles at positions 0, 1, ..."""
        trivial = line_bundle([0] * len(self.ambient.dimensions))
        return functools.reduce(Complex.tensor, map(self._factor_complex, self._coordinates), trivial)

    def _factor_complex(self, coordinates: range) -> Complex:
        index = {face: k for k, face in enumerate(_faces(coordinates))}
        summands = (Summand(len(face) - 1, self.ambient.degree_of(self.denominator(face))) for face in index)
        arrows = {
            Arrow(k, index[face[:slot] + face[slot + 1 :]]): {self.denominator((j,)): sympy.S(-1) ** slot}
            for face, k in index.items()
            for slot, j in enumerate(face)
            if len(face) > 1
        }
        return Complex(tuple(summands), arrows)


def _faces(coordinates: range) -> list[Simplex]:
    sizes = range(1, len(coordinates) + 1)
    return [face for size in sizes for face in itertools.combinations(coordinates, size)]
