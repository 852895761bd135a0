"""The points of a scan, and the order in which to visit them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.coefficients import exact, require_number, to_complex
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.validation import as_integer, as_list, seeded_generator

MAX_POINTS = 10_000
_TICKS = 10**6

Point = dict[str, sympy.Expr]


def require_few(count: int) -> None:
    if count > MAX_POINTS:
        raise SizeError(f"This scan has {count:,} points; the limit is {MAX_POINTS:,}. Split it.")


def _number(value: Any, name: str) -> sympy.Expr:
    number = exact(value, f"a value of {name}")
    require_number(number)
    return sympy.expand(number)


def evenly_spaced(first: Any, last: Any, count: int) -> list[sympy.Expr]:
    """`count` exact numbers from `first` to `last`, so that a value such as 1 is met exactly."""
    require_few(count := as_integer(count, "the count", minimum=2))
    first, last = _number(first, "the start"), _number(last, "the end")
    return [sympy.expand(first + (last - first) * k / (count - 1)) for k in range(count)]


def grid(**axes: Any) -> list[Point]:
    """Every combination of the values of each modulus, the last one changing fastest.

    >>> grid(psi=[0, 0.5], t=[4])
    [{'psi': 0, 't': 4}, {'psi': 1/2, 't': 4}]
    """
    listed = [[_number(x, name) for x in as_list(values, name)] for name, values in axes.items()]
    require_few(math.prod(map(len, listed)))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*listed)]


def random_points(count: int, seed: int = 0, /, **ranges: Any) -> list[Point]:
    """Uniform in a range (low, high) for each modulus. Complex ends are the corners of a rectangle.

    A larger count with the same seed begins with the same points.
    """
    require_few(count := as_integer(count, "the number of points", minimum=1))
    points: list[Point] = [{} for _ in range(count)]
    for name, ends in ranges.items():
        if len(ends := as_list(ends, f"the range of {name}")) != 2:
            raise InputError(f"Expected a range (low, high) for {name}, found {ends!r:.60}.")
        low, high = (_number(end, name) for end in ends)
        width, height = (high - low).as_real_imag()
        ticks = seeded_generator(seed, *name.encode()).integers(_TICKS + 1, size=(count, 2)).tolist()
        for point, (x, y) in zip(points, ticks, strict=True):
            point[name] = sympy.expand(low + (width * x + sympy.I * height * y) / _TICKS)
    return points


def exact_points(points: Any, needed: set[str]) -> list[Point]:
    """Exact values by name. Each point gives the `needed` names and no others."""
    listed = as_list(points, "the points, such as grid(psi=[0, 0.5])")
    require_few(len(listed))
    if not listed:
        raise InputError("Expected at least one point to scan, found none.")
    for point in listed:
        if not isinstance(point, Mapping) or sorted(map(str, point)) != sorted(needed):
            raise InputError(
                "Expected each point to give values for the symbols of the manifold, the bundle, the Kähler "
                f"class and the classes, {sorted(needed)}, found {point!r:.80}."
            )
    return [{str(name): _number(value, str(name)) for name, value in point.items()} for point in listed]


class Route:
    """`chains` of point numbers, each a walk from neighbour to neighbour, which can run side by side.

    Distances are taken with each modulus scaled to its range.
    """

    def __init__(self, points: Sequence[Point], chains: int) -> None:
        values = np.array([[to_complex(point[name]) for name in points[0]] for point in points])
        values -= values[0]
        spans = abs(values).max(0)
        self._places = values / np.where(spans, spans, 1)
        walk, left = [0], np.arange(1, len(points))
        while len(left):
            walk.append(self.nearest(walk[-1], left))
            left = left[left != walk[-1]]
        self.chains: list[list[int]] = [
            part.tolist() for part in np.array_split(walk, min(chains, len(walk)))
        ]

    def nearest(self, number: int, others: Sequence[int] | np.ndarray) -> int:
        distances = np.linalg.norm(self._places[others] - self._places[number], axis=1)
        return int(others[int(np.argmin(distances.round(12)))])
