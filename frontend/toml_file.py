"""A TOML file whose mistakes are reported with their line and key."""

from __future__ import annotations

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from typing import Any

from hymkit.algebra.errors import HymkitError, InputError, SizeError
from hymkit.algebra.tokens import excerpt
from hymkit.algebra.validation import read_text

MAX_LENGTH = 2_000_000
MAX_DEPTH = 8

Place = tuple[str | int, ...]
Kinds = Mapping[str, tuple[type, ...]]
_KIND_NAMES = {
    str: "text in quotes",
    int: "a whole number",
    float: "a decimal",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
_QUOTE = " Formulas and fractions go in straight quotes, and decimals are written like 0.5."
_HINTS = {
    "Invalid value": _QUOTE,
    "Expected newline": _QUOTE,
    "Unclosed array": f" Look for a missing comma.{_QUOTE}",
    "Unescaped": " Text with a backslash goes in single quotes.",
    "Illegal character '\\n'": ' Text over several lines goes in """triple quotes""".',
}


class Written(float):
    """A float that prints with all the digits that were written, so that it can be read exactly."""

    def __init__(self, text: str) -> None:
        self._text = text.replace("_", "")

    def __str__(self) -> str:
        return self._text


def _find(data: Any, place: Place) -> Any:
    for key in place:
        data = data[key] if isinstance(key, int) else data.get(key) if isinstance(data, dict) else None
    return data


class TomlFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._text = path, read_text(path)
        if len(self._text) > MAX_LENGTH:
            raise SizeError(
                f"Expected at most {MAX_LENGTH:,} characters in {path}, found {len(self._text):,}."
            )
        try:
            self._data = tomllib.loads(self._text, parse_float=Written)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: Expected valid TOML: {error}.{self._excerpt(str(error))}") from None
        self._require_small(self._data, ())

    def _excerpt(self, message: str) -> str:
        if not (place := re.search(r"at line (\d+), column (\d+)", message)):
            return ""
        line, column = self._text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
        hint = next((hint for sign, hint in _HINTS.items() if sign in message), "")
        if not (letter := line[column : column + 1]).isascii():
            hint = f" Found a {unicodedata.name(letter, 'character')}, which TOML allows only within quotes."
        return f"{hint}{excerpt(line, column)}"

    def _require_small(self, value: Any, place: Place) -> None:
        if len(place) > MAX_DEPTH or (isinstance(value, int) and abs(value) >= 2**63):
            with self.at(place):
                raise SizeError(f"Expected integers of 64 bits, in lists at most {MAX_DEPTH} deep.")
        if isinstance(value, dict | list):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                self._require_small(part, (*place, key))

    def __getitem__(self, place: Place) -> Any:
        """The value at a place, or None."""
        return _find(self._data, place)

    def _line(self, keys: Place) -> int | None:
        """tomllib keeps no positions. A key stands on the last line before which the file is without it."""
        naming = re.finditer(rf"^.*(?<!\w){re.escape(str(keys[-1]))}(?!\w)", self._text, re.MULTILINE)
        for match in reversed(list(islice(naming, 30))):
            try:
                if _find(tomllib.loads(self._text[: match.start()]), keys) is None:
                    return self._text.count("\n", 0, match.start()) + 1
            except tomllib.TOMLDecodeError:
                continue  # This line is in the middle of a value.
        return None

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Puts the file, the line and the key in front of the message of any error."""
        try:
            yield
        except HymkitError as error:
            keys = place[: next((k for k, key in enumerate(place) if isinstance(key, int)), None)]
            line = self._line(keys) if keys and self[keys] is not None else None
            name = "".join(f"[{key}]" if isinstance(key, int) else f".{repr(key)[1:-1]:.40}" for key in place)
            parts = [str(self.path), f"line {line}" if line else "", name[1:]]
            error.args = (f"{', '.join(filter(None, parts))}: {error}",)
            raise

    def refuse(self, place: Place, message: str) -> None:
        with self.at(place):
            raise InputError(message)

    def typed(self, place: Place, *kinds: type) -> Any:
        value = self[place]
        if (float if isinstance(value, float) else type(value)) not in kinds:
            found = "nothing" if value is None else f"{value!r:.60}"
            self.refuse(place, f"Expected {' or '.join(_KIND_NAMES[kind] for kind in kinds)}, found {found}.")
        return value

    def table(self, place: Place, kinds: Kinds) -> dict[str, Any]:
        """The table at a place, empty if there is none. It may hold only these keys, of these kinds."""
        table = {} if self[place] is None else self.typed(place, dict)
        for key in table:
            if key not in kinds:
                by_case = {name.lower(): name for name in kinds}
                close = get_close_matches(key.lower()[:40], by_case, 1)
                hint = f" Did you mean {by_case[close[0]]}?" if close else ""
                self.refuse((*place, key), f"Unknown key. Expected one of {', '.join(kinds)}.{hint}")
            self.typed((*place, key), *kinds[key])
        return dict(table)
