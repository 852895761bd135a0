"""The numbers, names and signs of a polynomial, as Python, Mathematica and Macaulay2 spell them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import sympy

from hymkit.algebra.errors import InputError

MAX_LENGTH = 200_000
MAX_DIGITS = 300

_INDICES = r"\s*[0-9]+(?:\s*,\s*[0-9]+)*\s*"
# [^\W\d] would take a superscript for a letter.
_LETTER = r"(?:[A-Za-z\u0391-\u03a9\u03b1-\u03c9\u03d1\u03d5\u03f5]|\\\[[A-Za-z]+\])"
_WORD = rf"{_LETTER}(?:{_LETTER}|[0-9]|_(?![(]))*"
_NAME = re.compile(
    rf"Subscript\[\s*(?P<base>{_WORD})\s*,(?P<subscripts>{_INDICES})\]"
    rf"|(?P<word>{_WORD})(?P<indices>(?:\[{_INDICES}\]|\[\[{_INDICES}\]\]|_\({_INDICES}\))*)"
)
# A mark of precision, ` in Mathematica and p in Macaulay2, stands between the digits and the exponent.
_NUMBER = re.compile(
    r"(?P<digits>[0-9]+\.?[0-9]*|\.[0-9]+)(?:``?[0-9.]*)?"
    r"(?P<letters>(?:p[0-9]+)?(?:(?:[eE]|\*\^)(?P<exponent>[+-]?[0-9]+))?(?P<imaginary>[jJ](?!\w))?)"
)
_SPACE = re.compile(r"(?:\s|\\\n)*")
_SIGNS = {"**": "^", "−": "-", "·": "*", "×": "*", **{sign: sign for sign in "+-*/^()[],"}}
FUNCTIONS = ("sqrt", "Sqrt", "exp", "Exp", "Rational", "Complex")


def excerpt(text: str, offset: int) -> str:
    """Two further lines for a message: the text around a place, and a mark under it."""
    first = max(offset - 50, text.rfind("\n", 0, offset) + 1)
    line = text[first : offset + 25].partition("\n")[0]
    shown = "".join(letter if letter.isprintable() else " " for letter in line)
    return f"\n    {shown}\n    {' ' * (offset - first)}^" if text else ""


class TextError(InputError):
    """A mistake at `offset` in a text. The message shows the place."""

    def __init__(self, cause: str, text: str = "", offset: int = 0) -> None:
        super().__init__(cause + excerpt(text, offset))
        self.offset = offset


class Token(NamedTuple):
    """`kind` is "number", "name", "function", "end" or a sign. `suffix` is a number's tail as a name."""

    kind: str
    start: int
    text: str
    number: sympy.Expr = sympy.S.Zero
    name: str = ""
    suffix: str = ""


def _greek(match: re.Match[str]) -> str:
    letter = match[1].upper().replace("LAMBDA", "LAMDA")  # as Unicode spells it
    case = "CAPITAL" if letter.startswith("CAPITAL") else "SMALL"
    try:
        return unicodedata.lookup(f"GREEK {case} LETTER {letter.removeprefix('CAPITAL')}")
    except KeyError:
        return match[0]


def _plain(match: re.Match[str]) -> str:
    """One spelling for x1, x_1, x[1], x[[1]] and Subscript[x, 1]; and x1_2 for x[1, 2] and x_(1,2)."""
    word = re.sub(r"\\\[(\w+)\]", _greek, match["base"] or match["word"])
    parts = [word, *re.findall("[0-9]+", match["subscripts"] or match["indices"])]
    return re.sub(r"(?<![0-9])_(?=[0-9])", "", "_".join(parts))


def plain_name(text: str) -> str | None:
    """The spelling that all forms of a name share, or None if the text is no name."""
    match = _NAME.fullmatch(text.strip())
    return _plain(match) if match else None


def _number(match: re.Match[str], text: str) -> Token:
    whole, _, decimals = match["digits"].partition(".")
    exponent = match["exponent"] or "0"
    if max(len(whole + decimals), len(exponent)) > MAX_DIGITS or abs(int(exponent)) > MAX_DIGITS:
        cause = f"Expected a number of at most {MAX_DIGITS} digits, with an exponent of at most {MAX_DIGITS}."
        raise TextError(cause, text, match.start())
    value = int(whole + decimals) * sympy.Integer(10) ** (int(exponent) - len(decimals))
    suffix = _NAME.match(text, match.start("letters")) if match["letters"] else None
    number = value * sympy.I if match["imaginary"] else value
    return Token("number", match.start(), match[0], number, suffix=_plain(suffix) if suffix else "")


def _token(text: str, start: int) -> Token:
    if match := _NUMBER.match(text, start):
        return _number(match, text)
    if match := _NAME.match(text, start):
        if match["word"] in FUNCTIONS:
            return Token("function", start, match["word"], name=match["word"].lower())
        return Token("name", start, match[0], name=_plain(match))
    for sign, kind in _SIGNS.items():
        if text.startswith(sign, start):
            return Token(kind, start, sign)
    found = text[start]
    advice = {"=": " Write only the side that is to vanish.", ".": " Write sqrt and I with no module."}
    hint = " Write a power with ^." if found.isdigit() else advice.get(found, "")
    raise TextError(f"Expected a number, a name or one of + - * / ^ ( ), found {found!r}.{hint}", text, start)


def tokens(text: str) -> Iterator[Token]:
    if len(text) > MAX_LENGTH:
        raise TextError(f"Expected at most {MAX_LENGTH:,} characters, found {len(text):,}.", text, MAX_LENGTH)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        token = _token(text, space.end())
        yield token
        position = token.start + len(token.text)
    yield Token("end", position, "")
