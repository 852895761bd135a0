"""Calabi-Yau complete intersections, ordinary and generalised, in products of projective spaces."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.coefficients import as_expression, exact
from hymkit.algebra.conormal import affine_terms, transition
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.exterior import TopForm
from hymkit.algebra.frames import residue_form
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.regularity import check_smooth
from hymkit.algebra.symmetries import Symmetries, find_symmetries
from hymkit.algebra.topology import ChowRing
from hymkit.algebra.validation import as_integer, as_list, is_sequence, seeded_generator
from hymkit.algebra.variety import Representative, Section, Variety, read_patch

if TYPE_CHECKING:
    from hymkit.algebra.monad import Monad
    from hymkit.algebra.quotient import Quotient

MAX_DIMENSION = 4

Equation = Terms | Sequence[Representative]


class CalabiYau(Variety):
    """The common zeros of homogeneous polynomials in `ambient`: smooth, connected, and with c1 = 0.

    A generalised equation is a quotient of polynomials that is regular on the variety of the equations before
    it, or a list of such quotients that agree there. Symbols other than the coordinates are parameters, given
    values by `subs` or `compile`.

    >>> P = Ambient([4])
    >>> CalabiYau(P, [sum(x**5 for x in P.coordinates)]).euler_number
    -200
    """

    def __init__(self, ambient: Ambient, equations: Iterable[Any]) -> None:
        if not isinstance(ambient, Ambient):
            raise InputError(f"Expected an Ambient, such as Ambient([4]), found {ambient!r}.")
        listed = [equations] if isinstance(equations, sympy.Expr) else as_list(equations, "the equations")
        read = [_read_equation(p, ambient, f"equation {a}") for a, p in enumerate(listed)]
        self._define(ambient, _sections(ambient, read))

    @classmethod
    def from_terms(cls, ambient: Ambient, terms: Sequence[Equation], is_generic: bool = False) -> CalabiYau:
        """From exact polynomials, Laurent polynomials or representatives; `is_generic` if they are random."""
        return cls._of_sections(ambient, _sections(ambient, terms), is_generic)

    @classmethod
    def generic(cls, configuration: Iterable[Iterable[int]], seed: int = 0) -> CalabiYau:
        """Random equations for a configuration with one row [n, degrees...] for each factor P^n.

        Columns with a negative entry come last, in their order. Each is a random section on the variety of
        the columns before it.
        """
        from hymkit.algebra.generalised import random_section

        ambient, degrees = _read_configuration(configuration)
        _require_calabi_yau(ambient, degrees)
        generator = seeded_generator(seed)
        sections: list[Section] = []
        for degree in sorted(degrees, key=lambda degree: min(degree) < 0):
            if min(degree) < 0:
                sections.append(random_section(Variety(ambient, sections), degree, generator))
            else:
                sections.append(
                    Section(ambient, degree, polynomials.random_terms(ambient, degree, generator))
                )
        return cls._of_sections(ambient, sections, True)

    @classmethod
    def _of_sections(cls, ambient: Ambient, sections: Sequence[Section], is_generic: bool) -> CalabiYau:
        manifold = cls.__new__(cls)
        manifold._define(ambient, sections, is_generic)
        return manifold

    def _define(self, ambient: Ambient, sections: Sequence[Section], is_generic: bool = False) -> None:
        super().__init__(ambient, sections)
        self.is_generic = is_generic
        self.chow = _require_calabi_yau(ambient, self.degrees)
        self.smoothness = check_smooth(self)
        if self.generalised:
            from hymkit.algebra.generalised import require_connected

            require_connected(self)

    @cached_property
    def equations(self) -> tuple[Any, ...]:
        """Each polynomial, and for a generalised equation its representatives on charts that cover X."""
        return tuple(section.expression for section in self.sections)

    def local_equations(self, patch: Iterable[int] | None = None) -> tuple[sympy.Expr, ...]:
        """The equations in the frames of the chart where the coordinates `patch`, one per factor, are not 0.

        They have degree 0, so they are polynomials in the affine coordinates z_j / z_patch.
        """
        terms = affine_terms(self, read_patch(patch, self.ambient))
        return tuple(polynomials.to_expr(p, self.ambient) for p in terms)

    def conormal_transition(self, target: Iterable[int], source: Iterable[int]) -> sympy.ImmutableMatrix:
        """The lower triangular A with local_equations(target) = A local_equations(source), exactly."""
        rows = transition(self, read_patch(target, self.ambient), read_patch(source, self.ambient))
        return polynomials.to_matrix(rows, len(rows), self.ambient)

    @property
    def jacobian_terms(self) -> TermMatrix:
        """dp_a / dz_j, with shape (equations, coordinates)."""
        return polynomials.jacobian(self.terms, len(self.ambient.coordinates))

    @property
    def configuration(self) -> list[list[int]]:
        """One row [n, degrees...] for each factor."""
        return [[n, *(d[i] for d in self.degrees)] for i, n in enumerate(self.ambient.dimensions)]

    def subs(self, values: Mapping[Any, Any]) -> CalabiYau:
        """The member of the family at these values, keyed by symbol or by name."""
        numbers = polynomials.parameter_values(values, self.parameters)
        if not numbers:
            return self
        if any(value.has(*self.ambient.coordinates) for value in numbers.values()):
            raise InputError(f"Expected values that are free of the coordinates, found {values}.")
        terms = [polynomials.substitute(p, numbers) for p in self.local_terms()]
        return CalabiYau.from_terms(self.ambient, terms)

    @property
    def intersection_numbers(self) -> np.ndarray:
        """The integrals of H_i H_j ..., with shape (factors,) * dimension."""
        return np.asarray(self.chow.pairing(self.chow.chern({}, 0), 0))

    def chern_class(self, k: int) -> np.ndarray | int:
        """The integrals of c_k(TX) H_i H_j ..., with dimension - k indices; an int if there are none."""
        k = as_integer(k, "the order of a Chern class", minimum=0)
        return self.chow.pairing(self.chow.chern(self.chow.tangent, k), k) if k <= self.dimension else 0

    @property
    def c2(self) -> np.ndarray | int:
        """On a threefold, the integrals of c2(TX) H_i; see `chern_class`."""
        return self.chern_class(2)

    @cached_property
    def euler_number(self) -> int:
        return int(self.chern_class(self.dimension))

    @property
    def hodge_numbers(self) -> tuple[int, ...]:
        """On a threefold, (h11, h21)."""
        from hymkit.algebra.hodge import hodge_numbers

        return hodge_numbers(self)

    def kahler_class(self, t: Any = None) -> tuple[Fraction, ...]:
        """The point t of the open ambient Kähler cone, as fractions; all ones by default.

        Floats are read as the decimals that were written, and irrational numbers to 50 digits.
        """
        count = len(self.ambient.dimensions)
        entries = [1] * count if t is None else list(t) if is_sequence(t) else [t]
        if len(entries) != count:
            raise InputError(
                f"Expected {count} Kähler parameters, one for each factor of {self.ambient}, found {t!r}. "
                "`kahler` spans only the ambient classes, even where h11 is larger."
            )
        values = [exact(entry, "a Kähler parameter") for entry in entries]
        if not all(value.is_number and value.is_positive for value in values):
            raise InputError(
                f"Expected a point of the ambient Kähler cone, with every t_i real and positive, found {t!r}."
            )
        return tuple(Fraction(str(x if x.is_Rational else sympy.re(x.evalf(50)))) for x in values)

    def O(self, *degree: Any) -> Monad:  # noqa: E743
        """The line bundle with these degrees."""
        from hymkit.algebra.monad import Monad

        return Monad(self, B=[degree[0] if len(degree) == 1 else degree])

    @cached_property
    def tangent_bundle(self) -> Monad:
        """TX, as the monad of the Euler vectors and the Jacobian."""
        from hymkit.algebra.monad import tangent_monad

        if self.generalised:
            raise UndeterminedError(
                "The tangent bundle is not available on a generalised CICY: its normal bundle is an "
                "extension of line bundles, so TX is no monad. X.hodge_numbers and X.c2 do not need it."
            )
        return tangent_monad(self)

    def quotient(self, generators: Any) -> Quotient:
        """X divided by the freely acting finite group that these matrices on the coordinates generate."""
        from hymkit.algebra.quotient import Quotient

        return Quotient(self, generators)

    @property
    def symmetries(self) -> Symmetries:
        """The phase and permutation symmetries of the equations, and complex conjugation if it is one."""
        return find_symmetries(self)

    def residue_form(
        self, patch: Iterable[int] | None = None, solved: Iterable[int] | None = None
    ) -> TopForm:
        """Omega(e_1, ..., e_n) = det[Euler vectors, e_1, ..., e_n, nu], with dp_a(nu_b) = delta_ab.

        It is written in the chart where the coordinates `patch`, one per factor, are not zero and the
        equations are solved for the coordinates `solved`: by default the first ones and the last ones.
        """
        return residue_form(self, patch, solved)

    def compile(self, backend: str = "jax", values: Mapping[Any, Any] | None = None) -> Any:
        """The numerical model of the manifold, with `values` for its parameters."""
        return compile_model(self, backend, values)

    def __repr__(self) -> str:
        if self.generalised or sum(map(len, self.cocycles)) > 24:
            return f"<{'generic ' * self.is_generic}CalabiYau {self.configuration}>"
        return f"CalabiYau({self.ambient!r}, {list(self.equations)})"

    def _repr_latex_(self) -> str:
        if not self.generalised and sum(map(len, self.cocycles)) <= 24:
            equations = " = ".join(map(sympy.latex, self.equations))
            return rf"$\left\{{{equations} = 0\right\}} \subset {self.ambient._latex()}$"
        rows = (" & ".join([rf"\mathbb{{P}}^{{{n}}}", *map(str, row)]) for n, *row in self.configuration)
        body = r" \\ ".join(rows)
        return rf"$\left[\begin{{array}}{{c|{'c' * len(self.degrees)}}}{body}\end{{array}}\right]$"


def compile_model(geometry: object, backend: str, values: Mapping[Any, Any] | None) -> Any:
    """The one upward call of this layer."""
    return importlib.import_module("hymkit.model").Model(geometry, backend=backend, values=values)


def _read_configuration(configuration: Any) -> tuple[Ambient, tuple[Degree, ...]]:
    rows = [
        [
            as_integer(entry, "an entry of the configuration")
            for entry in as_list(row, "a row [n, degrees...]")
        ]
        for row in as_list(configuration, "the configuration")
    ]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        raise InputError(f"Expected rows [n, degrees...] of one length, such as [[4, 5]], found {rows}.")
    dimensions, *degrees = zip(*rows, strict=True)
    return Ambient(dimensions), tuple(degrees)


def _read_equation(equation: Any, ambient: Ambient, what: str) -> Equation:
    if not is_sequence(equation):
        powers = as_expression(equation, what).atoms(sympy.Pow)
        if not any(x.exp.is_negative and x.base.has(*ambient.coordinates) for x in powers):
            return polynomials.to_terms(equation, ambient, what)
        equation = [equation]
    fractions = (as_expression(x, what).as_numer_denom() for x in equation)
    return [Representative(*(polynomials.to_terms(x, ambient, what) for x in pair)) for pair in fractions]


def _sections(ambient: Ambient, equations: Sequence[Equation]) -> list[Section]:
    from hymkit.algebra.generalised import given_section

    sections: list[Section] = []
    for a, equation in enumerate(equations):
        if isinstance(equation, dict) and any(min(exponent) < 0 for exponent in equation):
            denominator = tuple(max(0, -min(powers)) for powers in zip(*equation, strict=True))
            equation = [
                Representative(polynomials.shifted(equation, denominator), {denominator: sympy.S.One})
            ]
        if not isinstance(equation, dict):
            sections.append(given_section(Variety(ambient, sections), equation, f"equation {a}"))
            continue
        if not any(map(any, equation)) and polynomials.free_symbols([equation]):
            raise InputError(
                f"Equation {a} has none of the coordinates {ambient.coordinates}. Write it in "
                "`ambient.coordinates`; any other symbol is a parameter."
            )
        sections.append(
            Section(ambient, polynomials.common_degree(equation, ambient, f"equation {a}"), equation)
        )
    return sections


def _require_calabi_yau(ambient: Ambient, degrees: Sequence[Degree]) -> ChowRing:
    for i, n in enumerate(ambient.dimensions):
        if (total := sum(degree[i] for degree in degrees)) != n + 1:
            raise InputError(
                f"Expected c1 = 0, so that the degrees in row {i} (the factor P{n}) sum to {n + 1}, but "
                f"{[degree[i] for degree in degrees]} sum to {total}."
            )
    chow = ChowRing(ambient.dimensions, degrees)
    if not 1 <= chow.dimension <= MAX_DIMENSION:
        raise InputError(
            f"Expected a manifold of dimension 1 to {MAX_DIMENSION}, but {len(degrees)} equations in "
            f"{ambient} leave dimension {chow.dimension}."
        )
    if not chow.numbers or min(chow.numbers.values()) < 0:  # the H_i are nef
        raise InputError(
            f"Equations of degrees {list(degrees)} cut out an empty set, or are not independent."
        )
    for group in polynomials.linked_groups([{i for i, k in enumerate(d) if k} for d in degrees]):
        if sum(ambient.dimensions[i] for i in group) == sum(any(d[i] for i in group) for d in degrees):
            raise InputError(
                f"Expected a connected manifold, but the equations cut the factors {sorted(group)} down to "
                "two points, which gives two copies of one manifold. Leave those factors out."
            )
    return chow
