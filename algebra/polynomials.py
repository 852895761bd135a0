"""Polynomials as dictionaries from exponents to exact coefficients."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.ambient import Ambient, Degree, Exponent
from hymkit.algebra.coefficients import as_expression, exact, gaussian_parts, is_zero
from hymkit.algebra.errors import InputError, SizeError

Terms = dict[Exponent, sympy.Expr]
TermMatrix = tuple[tuple[Terms, ...], ...]

MAX_TERMS = 100_000
MAX_PRODUCTS = 1_000_000
MAX_POWER = 1_000


def to_terms(expression: Any, ambient: Ambient, what: str = "a polynomial") -> Terms:
    """Expand a polynomial in the coordinates of `ambient`. Other symbols stay in the coefficients."""
    position = {x: j for j, x in enumerate(ambient.coordinates)}
    constant = (0,) * len(position)

    def expand(node: sympy.Expr) -> Terms:
        if node in position:
            return {unit_exponent(position[node], len(position)): sympy.S.One}
        if node.is_Add:
            return add(*map(expand, node.args))
        if node.is_Mul:
            result, *factors = map(expand, node.args)
            for factor in factors:
                result = multiply(result, factor)
            return result
        if node.free_symbols.isdisjoint(position):
            return _cleaned({constant: exact(node, f"a coefficient of {what}")})
        if node.is_Pow and node.exp.is_Integer and node.exp >= 0:
            return _power(expand(node.base), int(node.exp), constant)
        raise InputError(f"Expected {what} to be polynomial in the coordinates, found the factor {node}.")

    return expand(as_expression(expression, what))


def to_expr(terms: Terms, ambient: Ambient) -> sympy.Expr:
    """The sympy expression of a polynomial."""
    z = ambient.coordinates
    return sympy.Add(
        *(sympy.Mul(c, *(x**k for x, k in zip(z, e, strict=True) if k)) for e, c in terms.items())
    )


def to_matrix(rows: Sequence[Sequence[Terms]], columns: int, ambient: Ambient) -> sympy.ImmutableMatrix:
    return sympy.ImmutableMatrix(len(rows), columns, [to_expr(p, ambient) for row in rows for p in row])


def unit_exponent(index: int, length: int) -> Exponent:
    return tuple(int(j == index) for j in range(length))


def _cleaned(terms: Terms) -> Terms:
    expanded = ((e, c if c.is_Rational or gaussian_parts(c) else sympy.expand(c)) for e, c in terms.items())
    return {e: c for e, c in expanded if not is_zero(c)}


def _collected(pairs: Iterable[tuple[Exponent, sympy.Expr]]) -> Terms:
    grouped: dict[Exponent, list[sympy.Expr]] = {}
    for exponent, coefficient in pairs:
        grouped.setdefault(exponent, []).append(coefficient)
    return _cleaned({e: parts[0] if len(parts) == 1 else sympy.Add(*parts) for e, parts in grouped.items()})


def add(*polynomials: Terms) -> Terms:
    return _collected(pair for terms in polynomials for pair in terms.items())


def _product(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    # Generic coefficients are Gaussian rationals, which sympy.expand multiplies far more slowly.
    if not (a.is_Rational or b.is_Rational) and (x := gaussian_parts(a)) and (y := gaussian_parts(b)):
        return x[0] * y[0] - x[1] * y[1] + sympy.I * (x[0] * y[1] + x[1] * y[0])
    return a * b


def scale(terms: Terms, factor: sympy.Expr | int) -> Terms:
    number = as_expression(factor, "a factor")
    return _cleaned({e: _product(c, number) for e, c in terms.items()})


def multiply(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise SizeError(
            f"Expanding this product takes {len(left) * len(right):,} steps; the limit is {MAX_PRODUCTS:,}."
        )
    return _collected(
        (tuple(map(operator.add, e, f)), _product(c, d)) for e, c in left.items() for f, d in right.items()
    )


def shifted(terms: Terms, monomial: Exponent) -> Terms:
    """The product with a monomial, whose exponents may be negative."""
    return {tuple(map(operator.add, e, monomial)): c for e, c in terms.items()}


def dot(row: Sequence[Terms], column: Sequence[Terms]) -> Terms:
    return add(*(multiply(left, right) for left, right in zip(row, column, strict=True)))


def _power(terms: Terms, power: int, constant: Exponent) -> Terms:
    if power > MAX_POWER or math.comb(len(terms) + power, power) > 100 * MAX_TERMS:
        raise SizeError(f"A polynomial of {len(terms)} terms to the power {power} is too large to expand.")
    result = {constant: sympy.S.One}
    for _ in range(power):
        result = multiply(result, terms)
    return result


def derivative(terms: Terms, index: int) -> Terms:
    """The partial derivative by the coordinate `index`."""
    return {(*e[:index], e[index] - 1, *e[index + 1 :]): c * e[index] for e, c in terms.items() if e[index]}


def jacobian(polynomials: Iterable[Terms], variables: int) -> TermMatrix:
    return tuple(tuple(derivative(terms, j) for j in range(variables)) for terms in polynomials)


def transpose(rows: TermMatrix, columns: int) -> TermMatrix:
    return tuple(tuple(row[j] for row in rows) for j in range(columns))


def free_symbols(polynomials: Iterable[Terms]) -> tuple[sympy.Symbol, ...]:
    """The symbols in the coefficients, sorted by name."""
    found = {x for terms in polynomials for c in terms.values() for x in c.free_symbols}
    return tuple(sorted(found, key=str))


def parameter_values(values: Any, parameters: Sequence[sympy.Symbol]) -> dict[sympy.Symbol, sympy.Expr]:
    """Exact values for some of `parameters`, from a mapping whose keys are symbols or their names."""
    if not isinstance(values, Mapping):
        raise InputError(f"Expected a dictionary from symbols to values, found {values!r}.")
    result = {}
    for key, value in values.items():
        matches = [x for x in parameters if (x.name == key if isinstance(key, str) else x == key)]
        if len(matches) != 1:
            raise InputError(f"Expected a value for one of the parameters {list(parameters)}, found {key!r}.")
        result[matches[0]] = exact(value, f"the value of {key}")
    return result


def substitute(terms: Terms, values: Mapping[sympy.Symbol, sympy.Expr]) -> Terms:
    return _cleaned({e: exact(c.xreplace(values)) for e, c in terms.items()})


def require_degree(terms: Terms, degree: Degree, ambient: Ambient, what: str) -> None:
    """Refuse a polynomial with a term of another degree, and name that term."""
    for exponent, coefficient in terms.items():
        if (found := ambient.degree_of(exponent)) != degree:
            raise InputError(
                f"Expected {what} to be homogeneous of degree {show_degree(degree)}, but its term "
                f"{to_expr({exponent: coefficient}, ambient)} has degree {show_degree(found)}."
            )


def common_degree(terms: Terms, ambient: Ambient, what: str) -> Degree:
    """The degree of a polynomial that must be homogeneous and not zero."""
    if not terms:
        raise InputError(f"{what.capitalize()} is zero. Expected a non-zero homogeneous polynomial.")
    degree = Counter(map(ambient.degree_of, terms)).most_common(1)[0][0]
    require_degree(terms, degree, ambient, what)
    return degree


def show_degree(degree: Degree) -> str:
    return str(degree[0]) if len(degree) == 1 else str(degree)


def multinomial(exponent: Exponent, ambient: Ambient) -> int:
    """The product over the factors of the multinomial coefficients of a monomial."""
    top = math.prod(map(math.factorial, ambient.degree_of(exponent)))
    return top // math.prod(map(math.factorial, exponent))


def random_terms(ambient: Ambient, degree: Degree, generator: np.random.Generator) -> Terms:
    """A polynomial from the unitarily invariant Gaussian ensemble, rounded to four decimals.

    Each coefficient is a unit complex Gaussian times the square root of the multinomial coefficient.
    """
    if (count := ambient.monomial_count(degree)) > MAX_TERMS:
        raise SizeError(
            f"A generic polynomial of degree {show_degree(degree)} on {ambient} has {count:,} terms; "
            f"the limit is {MAX_TERMS:,}."
        )
    return {
        e: rounded(complex(*generator.standard_normal(2)) * math.sqrt(multinomial(e, ambient) / 2))
        for e in ambient.monomials(degree)
    }


def rounded(number: complex) -> sympy.Expr:
    """A nearby non-zero Gaussian rational with four decimals."""
    real, imaginary = (sympy.Rational(round(10**4 * x) or 1, 10**4) for x in (number.real, number.imag))
    return real + sympy.I * imaginary


def linked_groups(supports: Iterable[set[int]]) -> list[set[int]]:
    """The unions of overlapping sets, in the order of their smallest members."""
    groups: list[set[int]] = []
    for support in filter(None, supports):
        joined = support.union(*(group for group in groups if group & support))
        groups = [group for group in groups if not group & support] + [joined]
    return sorted(groups, key=min)


def fingerprint(polynomials: Iterable[Terms]) -> tuple[frozenset, ...]:
    """A hashable value that is equal for equal lists of polynomials."""
    return tuple(frozenset(terms.items()) for terms in polynomials)
