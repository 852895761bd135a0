"""Sequences of ever larger degrees along a Kähler class."""

from collections.abc import Iterator

import numpy as np

from hymkit.bridge.plain import ManifoldData, Symmetry
from hymkit.numerics.groups import factor_source
from hymkit.numerics.monomials import monomial_count

_LARGEST_JUMP = 6.0


def _orbit(factor: int, manifold: ManifoldData, symmetry: Symmetry) -> np.ndarray:
    members = np.arange(len(manifold.dimensions)) == factor
    for _ in manifold.dimensions:
        for element in symmetry.maps:
            members = members | members[factor_source(element, manifold)]
    return members


def twists(
    manifold: ManifoldData,
    symmetry: Symmetry,
    direction: np.ndarray,
    offsets: np.ndarray,
    least: np.ndarray | int = 0,
) -> Iterator[np.ndarray]:
    """Twists k that grow along `direction`, from the first with every k + offsets[a] at least `least`.

    Factors that are due together rise together, unless that multiplies the number of monomials many times;
    then they rise a few at a time, in groups that the symmetry ties.
    """
    twist = (-offsets).max(0) + least
    centre = offsets.mean(0)
    while True:
        yield twist
        with np.errstate(divide="ignore"):
            due = (twist + centre + 1) / direction
        waiting = due <= due.min() * 1.001
        size = monomial_count(manifold.dimensions, twist + offsets)
        if monomial_count(manifold.dimensions, twist + waiting + offsets) <= max(_LARGEST_JUMP * size, 128):
            twist = twist + waiting
            continue
        while waiting.any() and monomial_count(manifold.dimensions, twist + offsets) < max(1.4 * size, 24):
            rising = _orbit(int(np.argmax(waiting)), manifold, symmetry)
            twist, waiting = twist + rising, waiting & ~rising
