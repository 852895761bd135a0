"""A reader for the Oxford list of complete intersection Calabi-Yau threefolds (cicylist.txt)."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import read_text

_NUMBERS = ("Num", "NumPs", "NumPol", "Eta", "H11", "H21")
_LISTS = ("C2", "Redun")
_FIELDS = {name.lower(): name for name in _NUMBERS + _LISTS}
_INTEGER = r"\s*[+-]?[0-9]{1,18}\s*"


@dataclass(frozen=True)
class CicyEntry:
    """One entry, with the invariants as listed. The list has no Hodge numbers for product manifolds."""

    number: int
    configuration: tuple[tuple[int, ...], ...]  # rows (n, degrees...)
    euler_number: int
    hodge_numbers: tuple[int, int] | None
    c2: tuple[int, ...]
    redundancy: tuple[int, ...]

    @property
    def is_product(self) -> bool:
        return self.hodge_numbers is None

    def manifold(self, seed: int = 0) -> CalabiYau:
        """A generic member of the configuration."""
        return CalabiYau.generic(self.configuration, seed)


class _Line(NamedTuple):
    number: int
    field: str  # empty for a row of the matrix
    values: tuple[int, ...]


class _Damage(Exception):
    """A line number, and what is wrong there."""


def read_cicy_list(path: str | os.PathLike[str]) -> tuple[CicyEntry, ...]:
    """The entries of the list, in the order of the file."""
    text = read_text(path)
    entries: dict[int, CicyEntry] = {}
    try:
        for record in _records(text):
            entry = _entry(record)
            if entries.setdefault(entry.number, entry) is not entry:
                raise _Damage(record[0].number, f"entry {entry.number} occurs for the second time")
    except _Damage as damage:
        raise InputError(f"{path}, line {damage.args[0]}: {damage.args[1]}.") from None
    if not entries:
        raise InputError(f"Expected entries that start with 'Num : ...' in {path}, but it is empty.")
    return tuple(entries.values())


def _records(text: str) -> list[list[_Line]]:
    records: list[list[_Line]] = []
    for number, content in enumerate(text.split("\n"), start=1):
        if content.strip():
            line = _read_line(number, content.strip())
            if line.field == "Num":
                records.append([])
            if not records:
                raise _Damage(
                    number, f"expected the first entry to start with 'Num : ...', found {content!r}"
                )
            records[-1].append(line)
    return records


def _read_line(number: int, content: str) -> _Line:
    name, colon, value = content.rpartition(":")
    field, value = _FIELDS.get(name.strip().lower(), ""), value.strip()
    if not field and (colon or not value.startswith("{")):
        raise _Damage(
            number,
            f"expected a row in braces or one of {', '.join(_FIELDS.values())}, found {content[:80]!r}",
        )
    if field in _NUMBERS:
        if not re.fullmatch(_INTEGER, value):
            raise _Damage(number, f"expected an integer for {field}, found {value[:80]!r}")
    elif not re.fullmatch(rf"\{{{_INTEGER}(,{_INTEGER})*\}}", value):
        raise _Damage(number, f"expected integers in braces, such as {{1, 0, 2}}, found {value[:80]!r}")
    return _Line(number, field, tuple(int(item.strip()) for item in value.strip("{}").split(",")))


def _entry(record: list[_Line]) -> CicyEntry:
    start, _, (number,) = record[0]
    fields: dict[str, _Line] = {}
    for line in record:
        if line.field and fields.setdefault(line.field, line) is not line:
            raise _Damage(
                line.number, f"entry {number} has a second {line.field}, as if a 'Num' line were missing"
            )
    if missing := [name for name in _FIELDS.values() if name not in fields]:
        raise _Damage(start, f"entry {number} has no {', '.join(missing)}")
    _, factors, equations, euler, h11, h21 = (fields[name].values[0] for name in _NUMBERS)
    rows, c2 = [line for line in record if not line.field], fields["C2"]

    if len(rows) != factors:
        raise _Damage(record[-1].number, f"entry {number} has {len(rows)} rows, but NumPs is {factors}")
    for row in rows:
        if len(row.values) != equations or min(row.values) < 0 or sum(row.values) < 2:
            raise _Damage(
                row.number,
                f"expected NumPol = {equations} degrees, none negative and with a sum of at least 2, "
                f"found {list(row.values)}",
            )
    configuration = tuple((sum(row.values) - 1, *row.values) for row in rows)
    if (dimension := sum(row[0] for row in configuration) - equations) != 3:
        raise _Damage(
            start, f"expected a threefold, but the rows of entry {number} give dimension {dimension}"
        )
    if len(c2.values) != factors:
        raise _Damage(c2.number, f"C2 has {len(c2.values)} numbers, but NumPs is {factors}")
    if euler != 2 * (h11 - h21):
        raise _Damage(
            fields["Eta"].number, f"expected Eta = 2 (H11 - H21) = {2 * (h11 - h21)}, found {euler}"
        )
    return CicyEntry(
        number, configuration, euler, (h11, h21) if h11 else None, c2.values, fields["Redun"].values
    )
