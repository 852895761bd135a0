"""Polynomials as text: the three notations agree with sympy's printers, and the rest is refused in place."""

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import I, Rational, pi, sqrt

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.errors import InputError
from hymkit.algebra.parsing import parse_polynomial
from hymkit.algebra.tokens import TextError

P = Ambient([2])
x, y, w = P.coordinates
NAMES = a, E, S, N, gamma, psi = sympy.symbols("a E S N gamma ψ")

READINGS = {
    "z0**3 + 2*z1**3": x**3 + 2 * y**3,
    "z[0]^2 z[[1]] - Subscript[z, 2]^3": x**2 * y - w**3,
    "z_0^2*z_1 + 3z_2^3 + ii*z_(1)^3": x**2 * y + 3 * w**3 + I * y**3,
    "(1 + 2 I) Sqrt[7] z0": sqrt(7) * x + 2 * sqrt(7) * I * x,
    "1.5*^-3 z0 + 1.5e-3*z1 + .15p53e-2*z2 + 1.5`20.*^-3": Rational(3, 2000) * (x + y + w + 1),
    "(0.1-2.5j)*z0 + 1.": x / 10 - 5 * I * x / 2 + 1,
    "0.12345678901234567890123": Rational(12345678901234567890123, 10**23),
    "E*S + N gamma + E^2": E * S + N * gamma + E**2,
    r"\[Psi] + ψ": 2 * psi,
    "-z0^2 + (-z1)^2 - -z2*-2": -(x**2) + y**2 - 2 * w,
    "1/2 z0 + z1^1/2 + 2^-1 z2": (x + y + w) / 2,
    "z0/2/3*4": 2 * x / 3,
    "z0^2z1(z1 + a)": x**2 * y**2 + a * x**2 * y,
    "Rational(1, 3) + Complex[1, 2] + z0/(1 + a)": Rational(4, 3) + 2 * I + x / (1 + a),
    "exp(2*pi*I/5) + (-1)^(2/3)": sympy.exp(2 * pi * I / 5) + (-1) ** Rational(2, 3),
    "\n z0\u00a0− 2·z1 \\\n\t+ 007 ": x - 2 * y + 7,
    "z0 - z0": 0,
}
REFUSALS = [
    ("", "", "the end of the text"),
    ("z0 + ", "* z1", "a number, a name or"),
    ("z0 + ", "(z1 + z2", "not closed"),
    ("z0", ")", "an operator or the end"),
    ("Sqrt[2", ")", r"Expected '\]'"),
    ("sqrt ", "2", "brackets after sqrt"),
    ("z0^2", "^3", "ambiguous"),
    ("1/2 ", "a z0", "ambiguous"),
    ("1/2 ", "Sqrt[3]", "ambiguous"),
    ("", "2E-3", "since E is a name"),
    ("z0 ", "5", "an operator before"),
    ("1.5", ".2", "an operator before"),
    ("0", ",5*z0", "Decimals take a point"),
    ("z0", "⁵", r"power with \^"),
    ("z0 ", "== 0", "side that is to vanish"),
    ("", "z0z1", "Write a product"),
    ("", "z[3]", "where the indices start"),
    ("2", "i", "imaginary unit is I"),
    ("", "gama", "Did you mean gamma"),
    ("z0", "/z1", "divisor holds a coordinate"),
    ("z0", "^-1", "divisor holds a coordinate"),
    ("z0", "^0.5", "root holds a coordinate"),
    ("z0", "^a", "whole number"),
    ("1", "/(sqrt(2)*sqrt(3) - sqrt(6))", "not zero"),
    ("0", "^0", r"0\^0"),
    ("", "__import__('os')", "found '_'"),
    ("z0", ".__class__", "found '.'"),
    ("", "1e999999999", "exponent of at most"),
    ("", "1" * 5000, "digits"),
    ("z0", "^99999999999", "exponent of at most"),
    ("(z0^100)", "^100", "powers of at most"),
    ("(9^200)", "^200", "bits"),
    ("(a + E + S + N + gamma)", "^100", "steps"),
    ("(1/(a + S + N))", "^100", "steps"),
    ("", "exp(exp(99))", "no exponential"),
    ("", "sqrt(1 + sqrt(2 + sqrt(3 + sqrt(5))))", "two deep"),
    ("(" * 40, "(" * 5000, "deep"),
    ("1" + " " * 199_999, "+ 1", "characters"),
]


@pytest.mark.parametrize("text", READINGS)
def test_a_text_is_read_exactly(text):
    assert sympy.expand(parse_polynomial(text, P, NAMES) - READINGS[text]) == 0


@pytest.mark.parametrize(("before", "after", "cause"), REFUSALS, ids=lambda text: text[:12])
def test_a_mistake_has_a_place_and_a_cause(before, after, cause):
    with pytest.raises(TextError, match=cause) as caught:
        parse_polynomial(before + after, P, NAMES)
    assert caught.value.offset == len(before)


def test_a_mistyped_parameter_is_not_taken_for_a_constant():
    with pytest.raises(TextError, match="Did you mean Psi"):
        parse_polynomial("psi*z0", P, [sympy.Symbol("Psi")])


def test_the_message_points_at_the_place():
    with pytest.raises(TextError) as caught:
        parse_polynomial("z0^3\n+ z1^3 + z9^3\n+ z2^3", P)
    assert str(caught.value).splitlines()[1:] == ["    + z1^3 + z9^3", "             ^"]


def test_e_is_eulers_number_only_under_an_exponent_that_no_polynomial_has():
    assert parse_polynomial("E^((2*I)/5*Pi)") == sympy.exp(2 * pi * I / 5)
    for text in "2*E", "E^2":
        with pytest.raises(TextError):
            parse_polynomial(text)


def test_values_are_put_in_and_two_indices_are_one_name():
    ambient = Ambient([1], sympy.symbols("x1_0 x_1_1"))
    first, second = ambient.coordinates
    assert parse_polynomial("c x[1, 0] + x_(1,1)/c + x[1][1]", ambient, {"c": 0.5}) == first / 2 + 3 * second


@pytest.mark.parametrize("names", [["I"], ["sqrt"], ["z_0"], ["a1", "a[1]"], ["a b"], "psi"])
def test_a_name_that_would_have_two_meanings_is_refused(names):
    with pytest.raises(InputError):
        parse_polynomial("1", P, names)


def test_a_quotient_is_one_fraction():
    assert parse_polynomial("2*(z0 + z1)/z2/z1/3", P, quotient=True) == (2 * x / 3 + 2 * y / 3) / (w * y)
    for text in "z0 + z1/z2", "z1/z2 + z0", "z0/z1 z2", "(z0/z1)^2":
        with pytest.raises(TextError):
            parse_polynomial(text, P, quotient=True)


expressions = st.recursive(
    st.sampled_from([x, y, w, a, I, sqrt(7), pi]) | st.fractions(-9, 9, max_denominator=9).map(Rational),
    lambda inner: (
        st.builds(sympy.Add, inner, inner)
        | st.builds(sympy.Mul, inner, inner)
        | st.builds(sympy.Pow, inner, st.integers(1, 2))
    ),
    max_leaves=7,
)


@settings(max_examples=80)
@given(expressions)
def test_what_sympy_prints_for_each_language_reads_back(expression):
    python, mathematica = str(expression), sympy.mathematica_code(expression)
    macaulay2 = python.replace("**", "^").replace("z", "z_").replace("I", "ii")
    for text in python, mathematica, macaulay2:
        assert sympy.expand(parse_polynomial(text, P, [a]) - expression) == 0


PIECES = [*"+-*/^()[],._ 0129eEjIa`", "**", "*^", "z0", "z[1]", "z_2", "sqrt(", "Exp[", "Pi", "^99", "^(1/3)"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=14).map("".join))
def test_any_text_gives_a_polynomial_or_a_place(text):
    try:
        result = parse_polynomial(text, P, [a])
    except TextError as error:
        assert 0 <= error.offset <= len(text)
    else:
        assert result.is_polynomial(x, y, w) and not result.has(sympy.Float, sympy.nan, sympy.zoo)
