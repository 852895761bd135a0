"""Exact coefficients, and their images in the complex numbers and in prime fields."""

from __future__ import annotations

import cmath
import math
import numbers
import random
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import flint
import numpy as np
import sympy

from hymkit.algebra.errors import InputError, SizeError

MAX_FIELD_DEGREE = 64
MAX_SQUARE_ROOTS = 14
_PI_I = sympy.pi * sympy.I


def as_expression(value: Any, what: str) -> sympy.Expr:
    """A Python number or a sympy expression, as an expression. Text is never evaluated."""
    if isinstance(value, sympy.Poly):
        value = value.as_expr()
    if isinstance(value, np.floating):
        return sympy.Float(str(value), 17) if np.isfinite(value) else sympy.nan
    if isinstance(value, np.complexfloating):
        return as_expression(value.real, what) + sympy.I * as_expression(value.imag, what)
    if isinstance(value, numbers.Number) and not isinstance(value, bool):
        value = sympy.sympify(value, strict=True)
    if not isinstance(value, sympy.Expr) or value.is_Matrix:
        raise InputError(
            f"Expected a number or a sympy expression for {what}, found the {type(value).__name__} {value!r}."
        )
    return value


def exact(value: Any, what: str = "a coefficient") -> sympy.Expr:
    """`value` with every float read as the decimal that was written: 0.1 becomes 1/10."""
    value = as_expression(value, what)
    if value.is_Rational:
        return value
    if value.has(sympy.nan, sympy.oo, -sympy.oo, sympy.zoo):
        raise InputError(f"Expected a finite value for {what}, found {value}.")
    if not (value.free_symbols or value.is_number):
        raise InputError(f"Expected a number for {what}, found {value}, which has no numerical value.")
    return value.xreplace({x: _decimal(x) for x in value.atoms(sympy.Float)})


def _decimal(x: sympy.Float) -> sympy.Rational:
    is_double = x._prec <= 53 and 1e-300 < abs(x) < 1e300
    return sympy.Rational(repr(float(x)) if is_double else str(x))


def gaussian_parts(value: sympy.Expr) -> tuple[sympy.Rational, sympy.Rational] | None:
    """(a, b) if the expanded `value` is a + b i with a and b rational, else None."""
    real, rest = value.as_coeff_Add()
    imaginary, unit = rest.as_coeff_Mul()
    return (real, imaginary) if rest == 0 or unit is sympy.I else None


def require_number(value: sympy.Expr) -> None:
    if value.free_symbols:
        names = ", ".join(sorted(map(str, value.free_symbols)))
        raise InputError(
            f"Expected numbers, but {names} has no value. Use .subs({{...}}) or .compile(values=...)."
        )


def to_complex(value: sympy.Expr | int) -> complex:
    """The nearest double-precision complex number."""
    if isinstance(value, int):
        return complex(value)
    if parts := gaussian_parts(value):
        number = complex(float(parts[0]), float(parts[1]))
    else:
        require_number(value)
        number = complex(value.evalf(20))
    if not cmath.isfinite(number) or (number == 0 and not is_zero(value)):
        raise InputError(f"The coefficient {value.evalf(3)} does not fit a float. Rescale the polynomial.")
    return number


@lru_cache(maxsize=4096)
def is_zero(value: sympy.Expr) -> bool:
    """Whether a coefficient vanishes, also through identities that sympy does not apply by itself."""
    if value.is_Rational or gaussian_parts(value):
        return bool(value == 0)
    if value.free_symbols:
        return bool(sympy.expand(value) == 0)
    if _has_digits(value, working_digits=100):
        return False
    fields = [PrimeField([value], attempt, bits=61) for attempt in range(2)]
    if not any(field(value) for field in fields):
        return True
    return not (fields[0].faithful or _has_digits(value, working_digits=1000)) and bool(value.equals(0))


def _has_digits(value: sympy.Expr, working_digits: int) -> bool:
    """evalf tracks its own accuracy, so a result with significant digits proves that a value is not zero."""
    return any(x.is_Float and x._prec > 20 for x in value.evalf(15, maxn=working_digits).as_real_imag())


def _turns(leaf: sympy.Expr) -> sympy.Rational | None:
    """r, if leaf = exp(2 pi i r) with r rational."""
    if leaf is sympy.I:
        return sympy.Rational(1, 4)
    if isinstance(leaf, sympy.exp) and (leaf.exp / _PI_I).is_Rational:
        return leaf.exp / _PI_I / 2
    if leaf.is_Pow and leaf.base == -1 and leaf.exp.is_Rational:
        return leaf.exp / 2
    return None


def _is_square_root(leaf: sympy.Expr) -> bool:
    return bool(leaf.is_Pow and leaf.exp is sympy.S.Half and leaf.base.is_Integer and 0 < leaf.base < 10**18)


def _as_power(leaf: sympy.Expr) -> tuple[tuple[sympy.Expr, sympy.Expr], sympy.Rational]:
    """((b, x), r) with leaf = b ** (r x) and r rational."""
    base, exponent = leaf.as_base_exp()
    ratio, rest = exponent.as_coeff_Mul(rational=True)
    return (base, rest), ratio


@lru_cache(maxsize=1024)
def _exponential_form(leaf: sympy.Expr) -> sympy.Expr:
    """Trigonometric values as exponentials, so that identities between them survive in a prime field."""
    return sympy.expand(leaf.rewrite(sympy.exp)) if leaf.is_Function else leaf


def _collect_leaves(value: sympy.Expr, leaves: set[sympy.Expr]) -> None:
    if value.is_Add or value.is_Mul:
        for part in value.args:
            _collect_leaves(part, leaves)
    elif value.is_Pow and value.exp.is_Integer:
        _collect_leaves(value.base, leaves)
    elif not value.is_Rational:
        require_number(value)
        if _exponential_form(value) == value:
            leaves.add(value)
        else:
            _collect_leaves(_exponential_form(value), leaves)


@lru_cache(maxsize=32)
def _number_field(leaves: tuple[sympy.Expr, ...]) -> tuple[list[Any], list[list[Any]]]:
    """The minimal polynomial of a primitive element, and each leaf as a polynomial in that element."""
    x = sympy.Dummy()
    bound = math.prod(sympy.degree(sympy.minimal_polynomial(leaf, x)) for leaf in leaves)
    if bound > MAX_FIELD_DEGREE:
        raise SizeError(
            f"The coefficients generate a number field of degree up to {bound}; the limit is "
            f"{MAX_FIELD_DEGREE}. Write some of them as floats."
        )
    minimal, _, images = sympy.primitive_element(leaves, x, ex=True, polys=True)
    return minimal.all_coeffs(), [[sympy.QQ.to_sympy(c) for c in image] for image in images]


class PrimeField:
    """A ring homomorphism from the given coefficients into the integers modulo a prime below 2**bits.

    `field.prime` is the prime and `field(c)` the image of c, any rational expression in the irrational
    numbers that the coefficients contain, or in i. Each `attempt` gives another prime. A rank can only fall
    under the map. Transcendental numbers go to random residues, as if they were independent; then
    `field.faithful` is False.
    """

    def __init__(
        self, coefficients: Iterable[sympy.Expr | int] = (), attempt: int = 0, bits: int = 31
    ) -> None:
        values = {c for c in coefficients if not isinstance(c, int)}
        leaves = {sympy.I}
        for value in values:
            _collect_leaves(value, leaves)
        ordered = sorted(leaves, key=sympy.default_sort_key)
        algebraic = tuple(leaf for leaf in ordered if _turns(leaf) is not None or leaf.is_algebraic)
        transcendental = [leaf for leaf in ordered if leaf not in algebraic]
        self.faithful = not transcendental
        order = math.lcm(8, *(r.q for r in map(_turns, algebraic) if r is not None))
        if order > 2 ** (bits // 2):
            raise SizeError(f"The coefficients need roots of unity of order {order}. Write them as floats.")
        self._random = random.Random(attempt)
        self._unity = 1, 1  # a root of unity and its order
        self._roots: dict[int, int] = {}
        while True:
            self.prime: int = order * self._random.randrange(2 ** (bits - 1) // order, 2**bits // order) + 1
            if not flint.fmpz(self.prime).is_prime():
                continue
            self._images: dict[sympy.Expr, int] = {}
            if self._embed_algebraic(algebraic, order):
                self._embed_transcendental(transcendental)
                if all(self._is_defined(value) for value in values):
                    return

    def __call__(self, value: sympy.Expr | int) -> int:
        p = self.prime
        if isinstance(value, int):
            return value % p
        if value.is_Rational:
            return int(value.p * self._power(value.q, -1) % p)
        if value.is_Add:
            return sum(map(self, value.args)) % p
        if value.is_Mul:
            return math.prod(map(self, value.args)) % p
        if value.is_Pow and value.exp.is_Integer:
            return self._power(self(value.base), int(value.exp))
        if value in self._images:
            return self._images[value]
        if _exponential_form(value) != value:
            return self(_exponential_form(value))
        if (image := self._abelian_image(value)) is not None:
            return image
        raise InputError(f"{value} is not among the numbers that this prime field was built for.")

    def _power(self, base: int, exponent: int) -> int:
        if exponent < 0 and base % self.prime == 0:
            raise ZeroDivisionError
        return pow(int(base), exponent, self.prime)

    def _is_defined(self, value: sympy.Expr) -> bool:
        try:
            self(value)
        except ZeroDivisionError:
            return False
        return True

    def _embed_algebraic(self, leaves: tuple[sympy.Expr, ...], order: int) -> bool:
        if all(_turns(leaf) is not None or _is_square_root(leaf) for leaf in leaves):
            return self._embed_abelian(leaves, order)
        minimal, images = _number_field(leaves)
        try:
            roots = flint.nmod_poly([self(c) for c in reversed(minimal)], self.prime).roots()
            for leaf, image in zip(leaves, images, strict=True) if roots else ():
                polynomial = flint.nmod_poly([self(c) for c in reversed(image)], self.prime)
                self._images[leaf] = int(polynomial(roots[0][0]))
        except ZeroDivisionError:
            return False
        return bool(roots)

    def _embed_abelian(self, leaves: tuple[sympy.Expr, ...], order: int) -> bool:
        """Roots of unity and square roots, without building their number field."""
        p = self.prime
        bases = [flint.fmpz(int(leaf.base)) for leaf in leaves if _is_square_root(leaf)]
        radicands = sorted({int(q) for base in bases for q, _ in base.factor()})
        if len(radicands) > MAX_SQUARE_ROOTS:
            raise SizeError(
                f"The coefficients hold square roots of {len(radicands)} primes; the limit is "
                f"{MAX_SQUARE_ROOTS}. Write them as floats."
            )
        if any(pow(q, (p - 1) // 2, p) != 1 for q in radicands):
            return False
        zeta = 1
        while any(pow(zeta, order // q, p) == 1 for q in sympy.primefactors(order)):
            zeta = pow(self._random.randrange(2, p), (p - 1) // order, p)
        self._unity = zeta, order
        self._roots = {q: self._prime_square_root(q, zeta, order) for q in radicands}
        return True

    def _abelian_image(self, leaf: sympy.Expr) -> int | None:
        """Also of the roots that sympy makes of products, such as sqrt(6) of sqrt(2) sqrt(3)."""
        zeta, order = self._unity
        if (turns := _turns(leaf)) is not None and order % turns.q == 0:
            self._images[leaf] = pow(zeta, int(turns * order), self.prime)
        elif _is_square_root(leaf):
            factors = [(int(q), int(k)) for q, k in flint.fmpz(int(leaf.base)).factor()]
            if all(q in self._roots for q, _ in factors):
                self._images[leaf] = math.prod(self._roots[q] ** k for q, k in factors) % self.prime
        return self._images.get(leaf)

    def _prime_square_root(self, q: int, zeta: int, order: int) -> int:
        """sqrt(q). Where it lies in Q(zeta), a Gauss sum fixes its sign; elsewhere either sign will do."""
        p = self.prime
        if order % q:
            return int(flint.nmod(q, p).sqrt())
        if q == 2:
            return (pow(zeta, order // 8, p) + pow(zeta, -order // 8, p)) % p
        gauss = sum(pow(zeta, order // q * k * k, p) for k in range(q))
        return gauss * (1 if q % 4 == 1 else pow(zeta, -order // 4, p)) % p

    def _embed_transcendental(self, leaves: list[sympy.Expr]) -> None:
        powers = {leaf: _as_power(leaf) for leaf in leaves}
        common = math.lcm(*(ratio.q for _, ratio in powers.values()))
        generators = {key: self._random.randrange(2, self.prime) for key, _ in powers.values()}
        for leaf, (key, ratio) in powers.items():
            self._images[leaf] = pow(generators[key], int(ratio * common), self.prime)
