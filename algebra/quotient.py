"""A Calabi-Yau manifold divided by a freely acting finite group."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import ImmutableMatrix

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.coefficients import is_zero
from hymkit.algebra.complexes import cofactors
from hymkit.algebra.equivariant import EquivariantBundle, equivariant_structure
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.exterior import permutation_sign
from hymkit.algebra.finite_group import Character, ProjectiveGroup
from hymkit.algebra.fixed_points import check_free
from hymkit.algebra.lifts import carried, determinant
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import TermMatrix, linked_groups
from hymkit.algebra.substitution import Substitution
from hymkit.algebra.validation import as_integer


class Quotient:
    """X / G, for the group G of the maps z -> generator @ z. `X.quotient(generators)` makes one.

    A generator may permute projective factors, and its scale on each factor does not matter. G must be
    finite, preserve X and Omega, and act freely; `freeness` says what the proof of that rests on.

    >>> from hymkit.algebra.catalogue import fermat
    >>> turn = sympy.exp(2 * sympy.pi * sympy.I / 5)
    >>> fermat(5).quotient([sympy.diag(*(turn**k for k in range(5)))]).hodge_numbers
    (1, 21)
    """

    def __init__(self, manifold: CalabiYau, generators: Any) -> None:
        manifold.require_ordinary("A quotient")
        self.manifold, self.group = manifold, ProjectiveGroup(manifold.ambient, generators)
        self.generators, self.order = self.group.generators, len(self.group)
        self.on_equations = tuple(map(self._on_equations, range(len(self.generators))))
        for k in range(len(self.generators)):
            self._require_invariant_form(k)
        self.freeness = check_free(manifold, self.group)

    def _on_equations(self, k: int) -> TermMatrix:
        """The polynomials N with p(M z) = N p(z)."""
        ambient, rows = self.manifold.ambient, []
        move = Substitution(ambient, self.generators[k].tolist())
        for a, terms in enumerate(map(move, self.manifold.terms)):
            try:
                rows.append(tuple(cofactors(self.manifold, terms, ambient.degree_of(next(iter(terms))))))
            except UndeterminedError:
                raise InputError(
                    f"Expected generator {k} to preserve the manifold, but it takes equation {a} to a "
                    "polynomial that is no combination of the equations. Choose invariant equations."
                ) from None
        return tuple(rows)

    def _require_invariant_form(self, k: int) -> None:
        """Omega is multiplied by det M / det N, and by the sign with which the Euler vectors are permuted."""
        constant = (0,) * len(self.manifold.ambient.coordinates)
        mixing = ImmutableMatrix([[terms.get(constant, 0) for terms in row] for row in self.on_equations[k]])
        top = permutation_sign(self.group.sources[k]) * determinant(self.generators[k])
        if not is_zero(sympy.expand(top - determinant(mixing))):
            raise InputError(
                f"Expected generator {k} to preserve Omega, but it multiplies it by "
                f"{sympy.expand(top / determinant(mixing))}, so the quotient would not be Calabi-Yau. On a "
                "threefold such a map also has fixed points. Change the generator."
            )

    @property
    def characters(self) -> tuple[Character, ...]:
        """The Abelian Wilson lines, each by its values on the generators; the trivial one first."""
        return self.group.characters

    def subs(self, values: Mapping[Any, Any]) -> Quotient:
        """The member of the family at these values, checked again."""
        return Quotient(self.manifold.subs(values), self.generators)

    def obstruction(self, *degree: Any) -> int:
        """The order of the obstruction to an equivariant structure on O(degree), so 1 if there is one.

        The group lifts to the n-th power of the line bundle exactly if this divides n.
        """
        given = self.manifold.ambient.as_degree(degree[0] if len(degree) == 1 else degree)
        for k, sources in enumerate(self.group.sources):
            if carried(given, sources) != given:
                raise InputError(
                    f"Expected a degree that the group preserves, but generator {k} takes {given} to "
                    f"{carried(given, sources)}. Only a sum of such line bundles can be equivariant."
                )
        return next(n for n in itertools.count(1) if self.group.is_unobstructed([n * d for d in given]))

    @cached_property
    def degrees(self) -> np.ndarray:
        """A basis (classes, factors) of the degrees whose line bundles descend to the quotient."""
        count = len(self.manifold.ambient.dimensions)
        orbits = linked_groups({i, j} for sources in self.group.sources for i, j in enumerate(sources))
        basis, cosets = [], [np.zeros(count, int)]
        for unit in (np.isin(np.arange(count), list(orbit)).astype(int) for orbit in orbits):
            candidates = ((n, n * unit + coset) for n in itertools.count(1) for coset in cosets)
            n, degree = next(pair for pair in candidates if self.group.is_unobstructed(pair[1]))
            basis.append(degree)
            cosets = [m * unit + coset for m in range(n) for coset in cosets]
        return np.array(basis)

    def descended(self, integrals: np.ndarray | int) -> np.ndarray | int:
        """Integrals over X against H_i H_j ..., as integrals over the quotient against `degrees`."""
        for _ in range(np.ndim(integrals)):
            integrals = np.tensordot(integrals, self.degrees, (0, 1))
        return integrals // self.order

    @property
    def intersection_numbers(self) -> np.ndarray:
        """Of the classes `degrees`, on the quotient."""
        return np.asarray(self.descended(self.manifold.intersection_numbers))

    def chern_class(self, k: int) -> np.ndarray | int:
        """As on the manifold, against the classes `degrees`."""
        return self.descended(self.manifold.chern_class(as_integer(k, "the order of a Chern class")))

    @property
    def c2(self) -> np.ndarray | int:
        return self.chern_class(2)

    @property
    def euler_number(self) -> int:
        return self.manifold.euler_number // self.order

    @cached_property
    def hodge_numbers(self) -> tuple[int, ...]:
        """(h11,) on a curve or surface, and (h11, h21) on a threefold."""
        if self.manifold.dimension > 3:
            raise UndeterminedError(
                "Expected a quotient of dimension at most 3 for Hodge numbers. On a fourfold, h^(1,q) is "
                ".tangent_bundle.dual.cohomology()[q]."
            )
        h11 = self.tangent_bundle.dual.multiplicities(1)[self.characters[0]]
        return (h11, h11 - self.euler_number // 2) if self.manifold.dimension == 3 else (h11,)

    def bundle(self, bundle: Bundle, matrices: Any = None) -> EquivariantBundle:
        """A monad or a sum of line bundles on X, with an equivariant structure.

        Generator k acts on the vectors of B by (z, v) -> (generators[k] @ z, matrices[k] @ v). By default
        each direct summand gets a structure of its own, which is unique up to a character.
        """
        return equivariant_structure(self, bundle, matrices)

    def O(self, *degree: Any) -> EquivariantBundle:  # noqa: E743
        """The line bundle with these degrees."""
        return self.bundle(self.manifold.O(*degree))

    @cached_property
    def tangent_bundle(self) -> EquivariantBundle:
        """TX, on which the group acts by its derivatives."""
        return self.bundle(self.manifold.tangent_bundle, self.generators)

    def __repr__(self) -> str:
        return f"<{self.manifold!r} divided by a group of order {self.order}>"
