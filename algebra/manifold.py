"""Calabi-Yau complete intersections in products of projective spaces."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.coefficients import exact
from hymkit.algebra.errors import InputError
from hymkit.algebra.exterior import TopForm
from hymkit.algebra.frames import residue_form
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.regularity import check_smooth
from hymkit.algebra.symmetries import Symmetries, find_symmetries
from hymkit.algebra.topology import ChowRing
from hymkit.algebra.validation import as_integer, as_list, is_sequence, seeded_generator

if TYPE_CHECKING:
    from hymkit.algebra.monad import Monad

MAX_DIMENSION = 4


class CalabiYau:
    """The common zeros of homogeneous polynomials in `ambient`: smooth, connected, and with c1 = 0.

    Symbols other than the coordinates are parameters, given values by `subs` or `compile`.

    >>> P = Ambient([4])
    >>> CalabiYau(P, [sum(x**5 for x in P.coordinates)]).euler_number
    -200
    """

    def __init__(self, ambient: Ambient, equations: Iterable[sympy.Expr]) -> None:
        if not isinstance(ambient, Ambient):
            raise InputError(f"Expected an Ambient, such as Ambient([4]), found {ambient!r}.")
        listed = [equations] if isinstance(equations, sympy.Expr) else as_list(equations, "the equations")
        self._define(
            ambient, [polynomials.to_terms(p, ambient, f"equation {a}") for a, p in enumerate(listed)]
        )

    @classmethod
    def from_terms(cls, ambient: Ambient, terms: Sequence[Terms], is_generic: bool = False) -> CalabiYau:
        """From expanded polynomials with exact coefficients; `is_generic` says that they are random."""
        manifold = cls.__new__(cls)
        manifold._define(ambient, terms, is_generic)
        return manifold

    @classmethod
    def generic(cls, configuration: Iterable[Iterable[int]], seed: int = 0) -> CalabiYau:
        """Random equations for a configuration with one row [n, degrees...] for each factor P^n."""
        ambient, degrees = _read_configuration(configuration)
        _require_calabi_yau(ambient, degrees)
        generator = seeded_generator(seed)
        return cls.from_terms(
            ambient, [polynomials.random_terms(ambient, d, generator) for d in degrees], True
        )

    def _define(self, ambient: Ambient, terms: Sequence[Terms], is_generic: bool = False) -> None:
        self.ambient = ambient
        self._terms = tuple(dict(sorted(p.items(), reverse=True)) for p in terms)
        self.degrees = tuple(_equation_degree(p, ambient, a) for a, p in enumerate(self._terms))
        self.dimension = ambient.dimension - len(self.degrees)
        self.is_generic = is_generic
        self.parameters = polynomials.free_symbols(self._terms)
        self.chow = _require_calabi_yau(ambient, self.degrees)
        self.smoothness = check_smooth(self)

    @property
    def terms(self) -> tuple[Terms, ...]:
        """The equations, expanded."""
        return tuple(dict(p) for p in self._terms)

    @cached_property
    def equations(self) -> tuple[sympy.Expr, ...]:
        return tuple(polynomials.to_expr(p, self.ambient) for p in self._terms)

    @property
    def jacobian_terms(self) -> TermMatrix:
        """dp_a / dz_j, with shape (equations, coordinates)."""
        columns = range(len(self.ambient.coordinates))
        return tuple(tuple(polynomials.derivative(p, j) for j in columns) for p in self._terms)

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
        return CalabiYau.from_terms(self.ambient, [polynomials.substitute(p, numbers) for p in self._terms])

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

        return tangent_monad(self)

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

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return self.ambient, polynomials.fingerprint(self._terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CalabiYau) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        if sum(map(len, self._terms)) > 24:
            return f"<{'generic ' * self.is_generic}CalabiYau {self.configuration}>"
        return f"CalabiYau({self.ambient!r}, {list(self.equations)})"

    def _repr_latex_(self) -> str:
        if sum(map(len, self._terms)) <= 24:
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
    if any(d < 0 for degree in degrees for d in degree):
        raise InputError(
            f"Expected degrees of at least 0, found {rows}. Generalised CICYs are not supported."
        )
    return Ambient(dimensions), tuple(degrees)


def _equation_degree(terms: Terms, ambient: Ambient, number: int) -> Degree:
    if not terms:
        raise InputError(f"Equation {number} is zero. Expected a non-zero homogeneous polynomial.")
    degree = Counter(map(ambient.degree_of, terms)).most_common(1)[0][0]
    if not any(map(any, terms)) and polynomials.free_symbols([terms]):
        raise InputError(
            f"Equation {number} has none of the coordinates {ambient.coordinates}. Write it in "
            "`ambient.coordinates`; any other symbol is a parameter."
        )
    polynomials.require_degree(terms, degree, ambient, f"equation {number}")
    return degree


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
    if not chow.numbers:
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
