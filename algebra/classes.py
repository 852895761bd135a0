"""Classes in H^1(X, V), and their representatives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.cochains import Cochain, matching_rows
from hymkit.algebra.coefficients import exact, is_zero
from hymkit.algebra.errors import InputError
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms, require_degree, to_terms
from hymkit.algebra.representatives import Basis, cohomology_basis, require_monad
from hymkit.algebra.smooth_forms import components, dbar_of_preimage, expressions
from hymkit.algebra.validation import as_list, is_sequence
from hymkit.algebra.zigzag import Chase, fibre_words


def first_cohomology(bundle: Bundle) -> Basis:
    return cohomology_basis(bundle, 1)


class CohomologyClass:
    """An element of H^1(X, V). Classes of one bundle add, and numbers multiply them.

    It is represented by the V-valued (0,1)-form b + dbar(beta c), where f beta = 1, c is `potential` and b is
    `form`. It prints as the monomials that name it: [z0**4], or [c1*z0**2] in the second row of f. One from
    higher ambient cohomology has a Laurent monomial, times the summand (a, b or c) and equations (e).

    In a product of exterior powers, B stands for the products of summands of B, and C for those with one
    factor from C. The summands of a tensor product's factors are numbered in one sequence.
    """

    _op_priority = 20.0  # sympy numbers leave products to this class
    __array_ufunc__ = None

    def __init__(self, bundle: Bundle, coefficients: Mapping[int, sympy.Expr]) -> None:
        self.bundle = bundle
        values = ((k, x if x.is_Rational else sympy.expand(x)) for k, x in sorted(coefficients.items()))
        self._coefficients = {k: x for k, x in values if not is_zero(x)}

    @property
    def coordinates(self) -> tuple[sympy.Expr, ...]:
        """The coefficients in `bundle.h1_basis()`."""
        return tuple(
            self._coefficients.get(k, sympy.S.Zero) for k in range(len(first_cohomology(self.bundle)))
        )

    @property
    def is_zero(self) -> bool:
        return not self._coefficients

    @property
    def polynomial(self) -> sympy.Expr | sympy.ImmutableMatrix | None:
        """The P whose class is dbar(beta P): a column for several rows of f, and None if there is none."""
        basis = first_cohomology(self.bundle)
        rows = len(self.bundle.C) if isinstance(self.bundle, Monad) else 0
        if not rows or basis.leading[list(self._coefficients)][:, basis.variables.dw].any():
            return None
        return self.potential[0] if rows == 1 else self.potential

    @property
    def potential(self) -> sympy.ImmutableMatrix:
        """c, a smooth section of C, with shape (rank C, 1)."""
        return self._parts[1]

    @property
    def form(self) -> sympy.ImmutableMatrix:
        """b, as the coefficients of d conj(z_j), with shape (rank B, coordinates). dbar c + f b = 0 on X."""
        return self._parts[0]

    @cached_property
    def representative(self) -> sympy.ImmutableMatrix:
        """b + dbar(beta c), in the form of `form`, with beta the right inverse of least Fubini-Study norm."""
        if not any(self.potential):
            return self.form
        monad = require_monad(
            self.bundle, "a representative in one piece; .form and .potential are its parts"
        )
        return self.form + dbar_of_preimage(monad, self.potential)

    @cached_property
    def _parts(self) -> tuple[sympy.ImmutableMatrix, sympy.ImmutableMatrix]:
        given = read_classes(self.bundle, [self])
        chase, field = given.basis.exact_chase(given.coefficients)
        cocycle, v = given.cocycles(chase), chase.variables
        words = [fibre_words(v, given.basis.grading, targets) for targets in (0, 1)]
        b, c = (
            expressions(parts, field.to_sympy(parts.values), chase.ambient)
            for parts in (components(cocycle, words[0], 1), components(cocycle, words[1], 0))
        )
        return (
            sympy.ImmutableMatrix(len(words[0]), len(v.z), lambda k, j: b.get((0, k, j), 0)),
            sympy.ImmutableMatrix(len(words[1]), 1, lambda k, _: c.get((0, k), 0)),
        )

    def __add__(self, other: Any) -> CohomologyClass:
        total = dict(self._coefficients)
        for k, value in cohomology_class(self.bundle, other)._coefficients.items():
            total[k] = total.get(k, 0) + value
        return CohomologyClass(self.bundle, total)

    __radd__ = __add__

    def __mul__(self, factor: Any) -> CohomologyClass:
        number = exact(factor, "the factor of a class")
        if number.has(*self.bundle.manifold.ambient.coordinates):
            raise InputError(f"Expected a constant factor for a class, found {number}.")
        return CohomologyClass(self.bundle, {k: number * x for k, x in self._coefficients.items()})

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> CohomologyClass:
        return self * (1 / exact(divisor, "the divisor of a class"))

    def __neg__(self) -> CohomologyClass:
        return self * -1

    def __sub__(self, other: Any) -> CohomologyClass:
        return -(-self + other)

    def __rsub__(self, other: Any) -> CohomologyClass:
        return -self + other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CohomologyClass) and self.bundle == other.bundle and (self - other).is_zero

    def __hash__(self) -> int:
        return hash((self.bundle, tuple(self._coefficients)))

    def _name(self) -> sympy.Expr:
        basis = first_cohomology(self.bundle)
        v = basis.variables
        letters = dict(zip(v.z, self.bundle.manifold.ambient.coordinates, strict=True))
        for letter, columns in ("a", v.a), ("b", v.b), ("c", v.c), ("e", v.e):
            if letter != "c" or len(columns) > 1 or basis.monad != self.bundle:
                letters |= {column: sympy.Symbol(f"{letter}{k}") for k, column in enumerate(columns)}
        rows = basis.leading[list(self._coefficients)].tolist()
        return sympy.Add(
            *(
                sympy.Mul(value, *(x ** row[column] for column, x in letters.items()))
                for row, value in zip(rows, self._coefficients.values(), strict=True)
            )
        )

    def __repr__(self) -> str:
        return f"[{self._name()}]"

    def _latex(self, printer: object = None) -> str:
        return rf"\left[{sympy.latex(self._name())}\right]"

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"


def h1_basis(bundle: Bundle) -> tuple[CohomologyClass, ...]:
    """A basis of H^1(X, V): that of each summand in turn, with the classes of monomials first."""
    basis = first_cohomology(bundle)
    return tuple(CohomologyClass(basis.bundle, {k: sympy.S.One}) for k in range(len(basis)))


def cohomology_class(bundle: Bundle, name: Any) -> CohomologyClass:
    """The class that a polynomial names, or a list with one for each row of f, reduced to the basis."""
    given = read_classes(bundle, [name])
    if not any(given.polynomials[0]):
        return CohomologyClass(given.basis.bundle, given.combinations[0])
    chase, field = given.basis.exact_chase(given.coefficients)
    found = given.basis.coordinates(chase, given.cocycles(chase))
    coefficients = zip(found.rows.tolist(), field.to_sympy(found.values), strict=True)
    return CohomologyClass(given.basis.bundle, dict(coefficients))


@dataclass(frozen=True, eq=False)
class GivenClasses:
    """Classes as a user gave them: each is a combination of the basis, or a polynomial in each row of f."""

    basis: Basis
    combinations: Sequence[Mapping[int, sympy.Expr]]
    polynomials: Sequence[Sequence[Terms]]

    def __len__(self) -> int:
        return len(self.combinations)

    @property
    def coefficients(self) -> set[sympy.Expr]:
        tables: list[Mapping[Any, sympy.Expr]] = [
            *self.combinations,
            *(terms for row in self.polynomials for terms in row),
        ]
        return {value for table in tables for value in table.values()}

    def potentials(self, chase: Chase) -> Cochain:
        """The cocycles of the polynomials, labelled by their place in the list."""
        v = chase.variables
        return v.sum(
            v.polynomial(terms, [v.c[row]]).with_labels(np.full(len(terms), label))
            for label, rows in enumerate(self.polynomials)
            for row, terms in enumerate(rows)
        )

    def cocycles(self, chase: Chase) -> Cochain:
        """The cocycles of all the classes, labelled by their place in the list."""
        pairs = [(label, k) for label, combination in enumerate(self.combinations) for k in combination]
        labels, chosen = np.array(pairs, int).reshape(-1, 2).T
        factors = chase.scalars.convert(x for combination in self.combinations for x in combination.values())
        cocycles = self.basis.cocycles(chase, np.unique(chosen))
        uses, terms = matching_rows(chosen[:, None], cocycles.labels[:, None])
        combined = cocycles[terms].with_labels(labels[uses]).scaled(factors[uses])
        return chase.variables.sum([combined, self.potentials(chase)])


def read_classes(bundle: Bundle, classes: Any) -> GivenClasses:
    """Check a list of class objects and polynomials against the bundle."""
    basis = first_cohomology(bundle)
    classes = as_list(classes, "the classes")
    return GivenClasses(
        basis,
        [_combination(basis, x) if isinstance(x, CohomologyClass) else {} for x in classes],
        [() if isinstance(x, CohomologyClass) else _polynomials(basis.bundle, x) for x in classes],
    )


def _combination(basis: Basis, given: CohomologyClass) -> dict[int, sympy.Expr]:
    """The coefficients of a class of the bundle, or of one of its summands."""
    if given.bundle == basis.bundle:
        return given._coefficients
    matches = [k for k, (summand, _) in enumerate(basis.bundle.summands) if summand == given.bundle]
    if len(matches) != 1:
        raise InputError(
            f"Expected a class of {basis.bundle!r}, found {given}, which belongs to another bundle, "
            f"{given.bundle!r}. Take it from this bundle's .h1_basis(), or give its .polynomial."
        )
    start = int(np.sum(basis.summand < matches[0]))
    return {start + k: value for k, value in given._coefficients.items()}


def _polynomials(monad: Bundle, given: Any) -> list[Terms]:
    ambient = monad.manifold.ambient
    entries = list(given) if is_sequence(given) else [given]
    rows = [to_terms(entry, ambient, "a class") for entry in entries]
    if rows == [{}]:
        return []
    if not isinstance(monad, Monad) or not monad.C:
        raise InputError(
            f"Expected a class from .h1_basis(), found {given}. {monad!r} has no map f, so no polynomial "
            "names a class of it."
        )
    if len(rows) != len(monad.C):
        raise InputError(f"Expected a polynomial for each of the {len(monad.C)} rows of f, found {given}.")
    for number, (terms, degree) in enumerate(zip(rows, monad.C, strict=True)):
        require_degree(terms, degree, ambient, f"row {number} of a class" if len(rows) > 1 else "a class")
    return rows
