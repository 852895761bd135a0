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
    manifold: ManifoldData, symmetry: Symmetry, direction: np.ndarray, offsets: np.ndarray
) -> Iterator[np.ndarray]:
    """Twists k that grow along `direction`, from the least for which every k + offsets[a] is not negative.

    Factors that are due together rise together, unless that multiplies the number of monomials many times;
    then only those rise that the symmetry ties.
    """
    twist = (-offsets).max(0)
    centre = offsets.mean(0)
    while True:
        yield twist
        with np.errstate(divide="ignore"):
            due = (twist + centre + 1) / direction
        rising = due <= due.min() * 1.001
        size = monomial_count(manifold.dimensions, twist + offsets)
        if monomial_count(manifold.dimensions, twist + rising + offsets) > max(_LARGEST_JUMP * size, 128):
            rising = _orbit(int(np.argmax(rising)), manifold, symmetry)
        twist = twist + rising
