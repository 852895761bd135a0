"""Checks on the plain arguments that every constructor shares."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from hymkit.algebra.errors import InputError


def as_integer(value: Any, what: str, minimum: int | None = None) -> int:
    """`value` as a Python int. Booleans, floats and text are refused."""
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise InputError(f"Expected an integer for {what}, found {value!r}.") from None
    if minimum is not None and number < minimum:
        raise InputError(f"Expected {what} to be at least {minimum}, found {number}.")
    return number


def is_sequence(value: Any) -> bool:
    """Whether `value` is an ordered collection, other than text."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    if isinstance(value, str | bytes | Mapping | Set):
        return False
    return hasattr(value, "__iter__") or (hasattr(value, "__len__") and hasattr(value, "__getitem__"))


def as_list(value: Any, what: str) -> list[Any]:
    """The items of an ordered collection."""
    if not is_sequence(value):
        raise InputError(f"Expected a list for {what}, found {value!r}.")
    return list(value)


def seeded_generator(seed: Any, *stream: int) -> np.random.Generator:
    """A private random generator; each `stream` is independent of the others."""
    return np.random.default_rng([as_integer(seed, "the seed", minimum=0), *stream])


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8 file, with any line ends and with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"Expected {path} to be a readable UTF-8 text file: {error}") from None
