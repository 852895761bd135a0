"""The chase of `zigzag`, with Čech cochains in place of forms along the factors where all is holomorphic.

There the homotopy is that of `transfer`: a cochain on the open set z_0 ... z_l != 0 is a Laurent polynomial
times dw_1 ... dw_l, and only its terms with poles in z_0, ..., z_(l-1) matter. The way from the top
cohomology of a large factor down to polynomials then takes thousands of times fewer terms. Such cochains are
no smooth forms, and may be multiplied only by what is holomorphic along those factors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from hymkit.algebra import dolbeault
from hymkit.algebra.cochains import Cochain
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.twisted_differential import along, smooth_factors
from hymkit.algebra.zigzag import Chase


class LevelledChase(Chase):
    """`smooth` marks the factors along which cochains are still forms."""

    smooth: np.ndarray

    @classmethod
    def of(cls, chase: Chase, forms: Iterable[Cochain] = ()) -> LevelledChase:
        """The same complex, in which products of these forms can still be descended."""
        levelled = cls.__new__(cls)
        vars(levelled).update(vars(chase), smooth=smooth_factors([*chase.images.values(), *forms]))
        return levelled

    def lift(self, laurent: Cochain) -> Cochain:
        parts = [self._include(laurent)]
        while len(parts[-1]):
            parts.append(-self._homotopy(self.d(parts[-1])))
        return self.variables.sum(parts)

    def descend(self, form: Cochain, space: np.ndarray) -> SparseMap:
        parts = []
        while len(form):
            parts.append(self._on_forms(dolbeault.project, self._harmonic(form, self._levelled)))
            form = -self.d(self._homotopy(form))
        return self._vectors(parts, space)

    def matrix(self, source: np.ndarray, target: np.ndarray) -> SparseMap:
        return self.descend(self.d(self._include(self.variables.monomials(source))), target)

    @property
    def _levelled(self) -> list[np.ndarray]:
        return [factor for factor, kept in zip(self.variables.factors, self.smooth, strict=True) if not kept]

    def _on_forms(self, operation: Callable[[Cochain], Cochain], form: Cochain) -> Cochain:
        return replace(operation(along(form, self.smooth)), variables=self.variables)

    def _include(self, laurent: Cochain) -> Cochain:
        return self._on_forms(dolbeault.include, laurent)

    def _harmonic(self, form: Cochain, factors: list[np.ndarray]) -> Cochain:
        v = self.variables
        for factor in factors:
            poles, level = (form.powers[:, v.z[factor]] < 0).sum(axis=1), form.degree(v.dw[factor])
            form = form[(poles == len(factor)) | (poles + level == 0)]
        return form

    def _homotopy(self, form: Cochain) -> Cochain:
        v, parts = self.variables, []
        for factor in self._levelled:
            before = np.arange(len(factor)) < form.degree(v.dw[factor])[:, None]
            form = form[(before & (form.powers[:, v.z[factor]] >= 0)).sum(axis=1) == 0]
        for factor in self._levelled:
            levels = form.degree(v.dw[factor])
            for level, j in enumerate(factor[1:], 1):
                parts.append(-form[(levels == level) & (form.powers[:, v.z[j]] >= 0)].derivative(v.dw[j]))
            form = self._harmonic(form, [factor])
        return v.sum([*parts, self._on_forms(dolbeault.homotopy, form)])
