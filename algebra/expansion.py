"""Arithmetic on polynomials that counts its work first, so that a short text cannot ask for a long job."""

from __future__ import annotations

import math
from functools import lru_cache

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.coefficients import gaussian_parts
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.polynomials import Terms

MAX_EXPONENT = 200
MAX_ROOT = 60
MAX_BITS = 4_000
MAX_LEAVES = 24  # of what stands in a root, an exponential or a divisor
_IRRATIONAL_COST = 4  # sympy takes about this much longer for each symbol or surd than for a fraction


@lru_cache(maxsize=4096)
def _leaves(value: sympy.Expr) -> int:
    if value.is_Pow and value.base.is_Add:  # sympy expands these, in a denominator too
        return _leaves(value.base) ** int(math.ceil(abs(value.exp)))
    return sum(map(_leaves, value.args)) or 1


def _cost(terms: Terms) -> int:
    return sum(1 if gaussian_parts(c) else _IRRATIONAL_COST * _leaves(c) for c in terms.values())


def _checked(terms: Terms) -> Terms:
    for exponent, coefficient in terms.items():
        powers = (abs(x.exp) for x in coefficient.atoms(sympy.Pow))
        if max([0, *exponent, *powers]) > MAX_EXPONENT:
            raise SizeError(f"Expected powers of at most {MAX_EXPONENT}, found a higher one.")
        if any(max(abs(x.p), x.q).bit_length() > MAX_BITS for x in coefficient.atoms(sympy.Rational)):
            raise SizeError(f"Expected coefficients of at most {MAX_BITS:,} bits, found a longer one.")
    return terms


def _depth(value: sympy.Expr) -> int:
    """Of roots, exponentials and divisors within each other."""
    is_level = isinstance(value, sympy.exp) or value.is_Pow and not (value.exp.is_Integer and value.exp > 0)
    return bool(is_level) + max(map(_depth, value.args), default=0)


class Expansion:
    """Sums, products and powers of polynomials in `variables` coordinates, within a number of `steps`."""

    def __init__(self, variables: int, steps: int) -> None:
        self._origin, self._steps, self._spent = (0,) * variables, steps, 0

    def _spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent > self._steps:
            raise SizeError(
                f"Expanding this takes at least {self._spent:,} steps; the limit is {self._steps:,}. "
                "Expand it beforehand, or build it in Python."
            )

    def constant(self, value: sympy.Expr) -> Terms:
        self._spend(_cost({self._origin: value}))
        return _checked(polynomials.add({self._origin: value}))

    def is_constant(self, terms: Terms) -> bool:
        return terms.keys() <= {self._origin}

    def value(self, terms: Terms, what: str) -> sympy.Expr:
        """The small expression, free of the coordinates, that a function may be applied to."""
        if not self.is_constant(terms):
            raise InputError(f"Expected a polynomial, but {what} holds a coordinate.")
        value = terms.get(self._origin, sympy.S.Zero)
        if _leaves(value) > MAX_LEAVES or _depth(value) > 2:
            raise SizeError(
                f"Expected {what} to hold at most {MAX_LEAVES} numbers and names, with roots, exponentials "
                "and divisors at most two deep. Write it as a decimal."
            )
        return value

    def add(self, *parts: Terms) -> Terms:
        self._spend(sum(map(_cost, parts)))
        return _checked(polynomials.add(*parts))

    def multiply(self, left: Terms, right: Terms) -> Terms:
        self._spend(_cost(left) * _cost(right))
        return _checked(polynomials.multiply(left, right))

    def inverse(self, terms: Terms) -> Terms:
        if not terms:
            raise InputError("Expected a divisor that is not zero.")
        return self.constant(1 / self.value(terms, "a divisor"))

    def power(self, base: Terms, exponent: Terms) -> Terms:
        power = self.value(exponent, "an exponent")
        if not power.is_Rational or abs(power) > MAX_EXPONENT or power.q > MAX_ROOT:
            raise InputError(
                f"Expected an exponent of at most {MAX_EXPONENT} that is a whole number, or a fraction with "
                f"a denominator of at most {MAX_ROOT}, found {power!s:.40}."
            )
        if not base and not power:
            raise InputError("Expected a power that has a value, found 0^0.")
        if power.q > 1:
            base = self._root(self.value(base, "a root"), power.q)
        if power < 0:
            base = self.inverse(base)
        if list(base.values()) == [1]:
            return _checked({tuple(k * abs(power.p) for k in next(iter(base))): sympy.S.One})
        result = self.constant(sympy.S.One)
        for _ in range(abs(power.p)):
            result = self.multiply(result, base)
        return result

    def _root(self, value: sympy.Expr, order: int) -> Terms:
        # sympy clears the root from a denominator, and then looks for factors.
        bits = sum((x.p * x.q).bit_length() for x in value.atoms(sympy.Rational))
        if bits * order > MAX_BITS // 4:
            raise SizeError("Expected a root of a shorter number. Write the root as a decimal.")
        self._spend(bits * order)
        return self.constant(value ** sympy.Rational(1, order))

    def exponential(self, exponent: Terms) -> Terms:
        value = self.value(exponent, "an exponent")
        if value.has(sympy.exp, sympy.E) or any(abs(x) > MAX_EXPONENT for x in value.atoms(sympy.Rational)):
            raise SizeError(f"Expected an exponent with no exponential and no number above {MAX_EXPONENT}.")
        return self.constant(sympy.exp(value))
