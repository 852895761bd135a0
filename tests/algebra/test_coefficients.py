from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import I, Rational, cbrt, cos, exp, pi, sin, sqrt

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.coefficients import PrimeField, exact, is_zero, to_complex
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.polynomials import multinomial, random_terms, to_expr, to_terms

W5 = exp(2 * pi * I / 5)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (0.1, Rational(1, 10)),
        (np.float32(0.1), Rational(1, 10)),
        (1e-30, Rational(1, 10**30)),
        (0.1 - 2j, Rational(1, 10) - 2 * I),
        (np.complex128(0.3j), 3 * I / 10),
        (Fraction(1, 3), Rational(1, 3)),
        (sympy.Float("0.12345678901234567890123"), Rational("0.12345678901234567890123")),
        (0.5 * sqrt(7), sqrt(7) / 2),
    ],
)
def test_numbers_are_read_as_written(written, value):
    assert exact(written) == value


@pytest.mark.parametrize(
    "bad", ["1", True, None, [1], float("nan"), float("inf"), np.float64("nan"), sympy.Function("f")(1)]
)
def test_other_things_are_not_numbers(bad):
    with pytest.raises(InputError):
        exact(bad)


@pytest.mark.parametrize("value", [sympy.Integer(10) ** 400, Rational(1, 10**400), sympy.Symbol("psi")])
def test_a_coefficient_that_is_no_float_is_refused(value):
    with pytest.raises(InputError):
        to_complex(value)


@pytest.mark.parametrize(
    "zero",
    [
        sum(W5**k for k in range(5)),
        W5 + 1 / W5 - (sqrt(5) - 1) / 2,
        exp(2 * pi * I / 3) + (1 - sqrt(3) * I) / 2,
        exp(pi * I / 4) - (1 + I) / sqrt(2),
        2 * cos(2 * pi / 7) - exp(2 * pi * I / 7) - exp(-2 * pi * I / 7),
        cos(1) ** 2 + sin(1) ** 2 - 1,
        (cbrt(2) + 1) ** 3 - 3 - 3 * cbrt(2) - 3 * cbrt(4),
        sqrt(3 + 2 * sqrt(2)) - 1 - sqrt(2),
    ],
)
def test_hidden_identities_hold_in_the_prime_field(zero):
    assert is_zero(zero)
    assert not is_zero(zero + Rational(1, 10**200))
    assert [PrimeField([zero], attempt)(zero) for attempt in range(3)] == [0, 0, 0]


NUMBERS = [Rational(3, 7), 1 + 2 * I, sqrt(2), sqrt(3) - 1, sqrt(5) * I, W5, sqrt(pi), exp(I / 3)]


@given(st.sampled_from(NUMBERS), st.sampled_from(NUMBERS), st.integers(0, 5))
def test_the_prime_field_is_a_homomorphism(a, b, attempt):
    field = PrimeField(NUMBERS, attempt)
    assert field(sympy.expand(a * b + a)) == (field(a) * field(b) + field(a)) % field.prime
    assert not field.faithful


def test_the_prime_avoids_denominators():
    first = PrimeField().prime
    assert PrimeField([Rational(1, first)]).prime != first


@given(st.lists(st.integers(-3, 3), min_size=3, max_size=3), st.integers(0, 4))
def test_expansion_agrees_with_sympy(weights, power):
    P = Ambient([2])
    x, y, z = P.coordinates
    expression = (weights[0] * x + weights[1] * I * y + sqrt(2) * z) ** power * (x - weights[2] * y)
    assert sympy.expand(to_expr(to_terms(expression, P), P) - expression) == 0


def test_floats_are_made_exact_before_expanding():
    P = Ambient([1])
    x, y = P.coordinates
    assert to_terms((x + 0.1 * y) ** 3, P)[0, 3] == Rational(1, 1000)


def test_random_coefficients_are_unitarily_typical():
    P = Ambient([2, 3])
    terms = random_terms(P, (4, 5), np.random.default_rng(0))
    scaled = np.array([to_complex(c) / multinomial(e, P) ** 0.5 for e, c in terms.items()])
    assert len(scaled) == 15 * 56
    assert np.mean(abs(scaled) ** 2) == pytest.approx(1, abs=0.15)
    assert abs(np.mean(scaled**2)) < 0.15


def test_huge_expansions_are_refused():
    P = Ambient([9])
    with pytest.raises(SizeError):
        to_terms(sum(P.coordinates) ** 100, P)
    with pytest.raises(SizeError, match="monomials"):
        P.monomials(1000)
