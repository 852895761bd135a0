"""Polynomials from text in the notation of Python, Mathematica or Macaulay2. The text is never evaluated.

    sum     = product {("+" | "-") product}
    product = signed {("*" | "/") signed | power}
    signed  = {"+" | "-"} power
    power   = atom [("^" | "**") {"+" | "-"} atom]
    atom    = number | name | "(" sum ")" | function ("(" | "[") sum {"," sum} (")" | "]")

What the three languages would read in different ways is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.coefficients import exact
from hymkit.algebra.errors import HymkitError, InputError
from hymkit.algebra.expansion import Expansion
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.tokens import FUNCTIONS, TextError, Token, plain_name, tokens
from hymkit.algebra.validation import as_list

MAX_NESTING = 40
MAX_STEPS = 50_000  # and one more for each character, so that what is written out in full always fits

_CONSTANTS = {"I": sympy.I, "ii": sympy.I, "pi": sympy.pi, "Pi": sympy.pi, "π": sympy.pi}
_CLOSING = {"(": ")", "[": "]"}


def symbol_named(text: str) -> sympy.Symbol:
    """The symbol of a coordinate or a parameter. An indexed name, such as x[1], becomes x1."""
    name = plain_name(text) if isinstance(text, str) else None
    if name is None:
        raise InputError(f"Expected a name such as psi, z0, x_1 or x[1], found {text!r:.40}.")
    if name in _CONSTANTS or name in FUNCTIONS:
        raise InputError(f"Expected a name that is free, but {name} is a constant or a function.")
    return sympy.Symbol(text if text.isidentifier() else name)


def _meanings(ambient: Ambient | None, parameters: Any) -> dict[str, int | sympy.Expr]:
    """For the plain spelling of each name, the position of a coordinate or the value of a parameter."""
    named: list[tuple[Any, Any]] = [(x, j) for j, x in enumerate(ambient.coordinates if ambient else ())]
    if isinstance(parameters, Mapping):
        named += [(key, exact(value, f"the value of {key}")) for key, value in parameters.items()]
    else:
        listed = as_list(parameters, "the parameters")
        named += [(x, x if isinstance(x, sympy.Symbol) else symbol_named(x)) for x in listed]
    meanings: dict[str, int | sympy.Expr] = {}
    for key, meaning in named:
        name = plain_name(symbol_named(str(key)).name) or ""
        if name in meanings:
            raise InputError(f"Expected different names, but two coordinates or parameters read as {name}.")
        meanings[name] = meaning
    return meanings


class _Parser:
    """Recursive descent, which expands as it goes. `divisor` gathers coordinates under the main fraction."""

    def __init__(self, text: str, ambient: Ambient | None, parameters: Any, quotient: bool) -> None:
        self._text, self._names, self._quotient = text, _meanings(ambient, parameters), quotient
        self._variables = len(ambient.coordinates) if ambient else 0
        self._expansion = Expansion(self._variables, MAX_STEPS + len(text))
        self._tokens, self._depth = list(tokens(text))[::-1], 0
        self.divisor: Terms | None = None

    @property
    def _next(self) -> Token:
        return self._tokens[-1]

    def _take(self, *kinds: str) -> Token | None:
        return self._tokens.pop() if self._next.kind in kinds else None

    def _error(self, cause: str, token: Token) -> TextError:
        return TextError(cause, self._text, token.start)

    def _unexpected(self, expected: str) -> TextError:
        found = f"{self._next.text!r:.40}" if self._next.text else "the end of the text"
        hint = {",": " Decimals take a point.", "[": " An index follows its name with no space, as in x[1]."}
        return self._error(f"Expected {expected}, found {found}.{hint.get(self._next.kind, '')}", self._next)

    def _at(self, token: Token, operation: Callable[..., Any], *operands: Any) -> Any:
        try:
            return operation(*operands)
        except HymkitError as error:
            raise self._error(str(error), token) from None

    def whole(self) -> Terms:
        terms = self._sum()
        if not self._take("end"):
            raise self._unexpected("an operator or the end of the text")
        return terms

    def _sum(self) -> Terms:
        first, parts = self._next, [self._product()]
        while self._next.kind in ("+", "-"):
            parts.append(self._product())
        if len(parts) > 1 and self.divisor and not self._depth:
            raise self._error("Expected a polynomial, or one quotient (...)/(...), found a sum.", first)
        return parts[0] if len(parts) == 1 else self._at(first, self._expansion.add, *parts)

    def _product(self) -> Terms:
        result, divided = self._signed(self._power), False
        while self._next.kind in ("*", "/", "(", "name", "function", "number"):
            token = self._next
            if token.kind == "number":
                raise self._unexpected("an operator before this number")
            written = self._take("*", "/")
            factor = self._signed(self._power)
            # 1/2 x has one reading as a polynomial, but 1/2 psi has two.
            if divided and not written and (self.divisor or self._expansion.is_constant(factor)):
                raise self._error("a/b c is ambiguous. Write a/b*c or a/(b*c).", token)
            divided = token.kind == "/"
            if divided and self._quotient and not self._depth and not self._expansion.is_constant(factor):
                below = self.divisor
                self.divisor = self._at(token, self._expansion.multiply, below, factor) if below else factor
                continue
            if divided:
                factor = self._at(token, self._expansion.inverse, factor)
            result = self._at(token, self._expansion.multiply, result, factor)
        return result

    def _signed(self, operand: Callable[[], Terms]) -> Terms:
        first, negative = self._next, False
        while sign := self._take("+", "-"):
            negative ^= sign.kind == "-"
        terms = operand()
        if not negative:
            return terms
        return self._at(first, self._expansion.multiply, terms, {(0,) * self._variables: sympy.S.NegativeOne})

    def _power(self) -> Terms:
        # Mathematica writes exp(x) as E^x. A bare E is more likely a parameter that was not declared.
        is_exponential = self._next.name == "E" and "E" not in self._names and self._tokens[-2].kind == "^"
        base = {} if is_exponential and self._take("name") else self._atom()
        if not (sign := self._take("^")):
            return base
        exponent = self._signed(self._atom)
        if self._next.kind == "^":
            raise self._error("a^b^c is ambiguous. Write (a^b)^c or a^(b^c).", self._next)
        if not is_exponential:
            return self._at(sign, self._expansion.power, base, exponent)
        if all(c.is_Integer for c in exponent.values()):
            raise self._error("Expected E to be declared. For Euler's number, write exp(...).", sign)
        return self._at(sign, self._expansion.exponential, exponent)

    def _atom(self) -> Terms:
        if token := self._take("number"):
            if token.suffix in self._names:
                cause = (
                    f"{token.text:.40} is ambiguous, since {token.suffix} is a name. Write * or 10^n or I."
                )
                raise self._error(cause, token)
            return self._at(token, self._expansion.constant, token.number)
        if token := self._take("name"):
            return self._named(token)
        if token := self._take("function"):
            return self._called(token)
        if self._next.kind != "(":
            raise self._unexpected("a number, a name or (")
        return self._bracketed(1)[0]

    def _bracketed(self, count: int) -> list[Terms]:
        opening = self._tokens.pop()
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._error(f"Expected brackets at most {MAX_NESTING} deep.", opening)
        parts = []
        for sign in [*[","] * (count - 1), _CLOSING[opening.kind]]:
            parts.append(self._sum())
            if self._next.kind == "end":
                raise self._error("This bracket is not closed.", opening)
            if not self._take(sign):
                raise self._unexpected(repr(sign))
        self._depth -= 1
        return parts

    def _called(self, function: Token) -> Terms:
        if self._next.kind not in _CLOSING:
            raise self._unexpected(f"brackets after {function.text}")
        do, parts = self._expansion, self._bracketed(1 if function.name in ("sqrt", "exp") else 2)
        meanings: dict[str, Callable[..., Terms]] = {
            "sqrt": lambda x: do.power(x, do.constant(sympy.S.Half)),
            "exp": do.exponential,
            "rational": lambda p, q: do.multiply(p, do.inverse(q)),
            "complex": lambda x, y: do.add(x, do.multiply(y, do.constant(sympy.I))),
        }
        return self._at(function, meanings[function.name], *parts)

    def _named(self, token: Token) -> Terms:
        meaning = self._names.get(token.name, _CONSTANTS.get(token.name))
        if isinstance(meaning, int):
            return {polynomials.unit_exponent(meaning, self._variables): sympy.S.One}
        if meaning is not None:
            return self._at(token, self._expansion.constant, meaning)
        known = f"one of the names {', '.join(self._names):.200}" if self._names else "a number"
        raise self._error(f"Expected {known}, found {token.text!r:.40}.{self._advice(token)}", token)

    def _advice(self, token: Token) -> str:
        if token.name in ("i", "j"):
            return " The imaginary unit is I."
        for name in self._names:
            if token.name.startswith(name) and token.name[len(name) :].startswith(tuple(self._names)):
                return " Write a product with * or a space."
        if token.name.rstrip("0123456789_") in {name.rstrip("0123456789_") for name in self._names}:
            return " Check where the indices start."
        # No constant is offered: taking pi for a mistyped psi would silently change the model.
        close = get_close_matches(token.name[:40], [*self._names, *FUNCTIONS], 1, 0.6)
        return f" Did you mean {close[0]}?" if close else ""


def parse_polynomial(
    text: str,
    ambient: Ambient | None = None,
    parameters: Iterable[Any] | Mapping[Any, Any] = (),
    *,
    quotient: bool = False,
) -> sympy.Expr:
    """A polynomial in the coordinates of `ambient`, expanded and exact; without an ambient space, a number.

    `parameters` lists the other names that may occur, or maps them to their values. With `quotient`, the
    text may also be one polynomial divided by another.

    >>> parse_polynomial("z[0]^3 + 1.5*^-3 a z_1**3", Ambient([2]), ["a"])
    3*a*z1**3/2000 + z0**3
    """
    if not isinstance(text, str) or not isinstance(ambient, Ambient | None):
        raise InputError(f"Expected a text and an Ambient, found {text!r:.40} and {ambient!r:.40}.")
    parser = _Parser(text, ambient, parameters, quotient)
    terms = parser.whole()
    if ambient is None:
        return terms.get((), sympy.S.Zero)
    expression = polynomials.to_expr(terms, ambient)
    return expression / polynomials.to_expr(parser.divisor, ambient) if parser.divisor else expression
