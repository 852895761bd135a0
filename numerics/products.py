"""How symmetries move the products conj(m_a) t of `Sections`, each listed as (slot of m, number of t)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hymkit.bridge.plain import MonomialMap
from hymkit.numerics.corrections import Sections


class ProductMap:
    """The pull-back of smooth sections of V by one symmetry, which must keep the twist."""

    def __init__(self, sections: Sections, element: MonomialMap) -> None:
        self.conjugate, self._slots = element.conjugate, sections.slots
        self._left = sections.left.moved(element)
        scalar = replace(element, fibre_source=np.zeros(1, int), fibre_phases=np.ones(1))
        self._right = sections.right.moved(scalar)

    def __call__(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(images, factors): c times a pair goes to c, or conj c, times the factor and the image."""
        (left, left_phases), (right, right_phases) = self._left, self._right
        m, t = np.searchsorted(self._slots, pairs[:, 0]), pairs[:, 1]
        factors = left_phases[m].conj() * right_phases[t]
        return np.column_stack(
            [self._slots[left[m]], right[t]]
        ), factors.conj() if self.conjugate else factors
