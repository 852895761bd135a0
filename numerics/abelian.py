"""The Abelian stage: the harmonic metric of every line bundle, from those of the ambient classes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hymkit.numerics.budget import Settings
from hymkit.numerics.conformal import conformal_potential, reference_share
from hymkit.numerics.families import Member
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.hermitian import Form
from hymkit.numerics.ladder import Solution
from hymkit.numerics.poisson import Shares, corrected_potential, shared_potential, solve_poisson
from hymkit.numerics.potential import Potential
from hymkit.numerics.ricci_flat import KahlerMetric

_SCALE_POINTS = 4096


def _off_kahler(c1: np.ndarray, kahler: np.ndarray) -> np.ndarray:
    """c in c1 = a t + c, zero where t is largest. The Kähler potential solves the part along t exactly."""
    pivot = np.argmax(kahler)
    rest = c1 - c1[pivot] / kahler[pivot] * kahler
    return np.where(abs(rest) < 1e-12, 0, rest)


@dataclass(frozen=True)
class LineMetrics:
    """Potentials K_c with constant Lambda d dbar K_c, so that exp(-K_c) is the HYM metric on O(c).

    They are linear in c. `solutions` holds the corrections of the ambient classes; see `poisson`. Or else it
    holds one network for them all, under the key 0; see `conformal`.
    """

    metric: KahlerMetric
    solutions: dict[int, Solution]
    _forms: dict[tuple[bytes, bool], Form | None] = field(default_factory=dict, init=False)
    _constants: dict[tuple[bytes, bool], float] = field(default_factory=dict, init=False)

    @property
    def network(self) -> Solution | None:
        found = self.solutions.get(0)
        return found if found and isinstance(found.best.forms[0], Member) else None

    def potential(self, c1: np.ndarray, block: Block, coarser: bool = False) -> Potential:
        """Of the class c1, at a block whose data is the Kähler potential."""
        total, key = self._as_fitted(c1, block, coarser), (c1.tobytes(), coarser)
        if key not in self._constants:
            self._constants[key] = self._constant(c1, coarser) if c1.any() else 0.0
        return total._replace(value=total.value - self._constants[key])

    @cached_property
    def _fixed_blocks(self) -> list[Block]:
        return Pool(self.metric.geometry.stream(0, "scale"), self.metric.unitary).take(_SCALE_POINTS)

    def _constant(self, c1: np.ndarray, coarser: bool) -> float:
        """The free constant in K scales G. Give K - c1 . log |z|^2 mean 0, on fixed points."""
        points, membership = as_points(self._fixed_blocks), self.metric.geometry.axes.membership
        values = np.concatenate([self._as_fitted(c1, block, coarser).value for block in self._fixed_blocks])
        return float(points.weights @ (values - np.log(abs(points.z) ** 2 @ membership.T) @ c1))

    def _correction(self, c1: np.ndarray, coarser: bool) -> Form | None:
        """All classes have their forms in one space, so those add."""
        rest = _off_kahler(c1, self.metric.kahler)
        solutions = {factor: self.solutions[factor] for factor in np.flatnonzero(rest).tolist()}
        forms = {k: (found.coarser[0] if coarser else found.best).forms[0] for k, found in solutions.items()}
        if not forms:
            return None
        matrix = np.sum([rest[factor] * form.matrix for factor, form in forms.items()], 0)
        return Form(forms[min(forms)].space, matrix)

    def _as_fitted(self, c1: np.ndarray, block: Block, coarser: bool) -> Potential:
        if self.network and c1.any():
            member: Any = (self.network.coarser[0] if coarser else self.network.best).forms[0]
            table, share = (
                member.gram(block.z, block.tangents),
                reference_share(member.space, self.metric, c1),
            )
            return conformal_potential(table, c1.astype(float), share, self.metric.geometry.axes, block)
        if (key := (c1.tobytes(), coarser)) not in self._forms:
            self._forms[key] = self._correction(c1, coarser)
        if (form := self._forms[key]) is None:
            return shared_potential(self.metric.share(c1), self.metric.geometry.axes, block)
        shares = Shares.of(self.metric, c1, form.space)
        return corrected_potential(form.gram(block.z, block.tangents), shares, block)


def needed_classes(slopes: list[np.ndarray], kahler: np.ndarray) -> dict[int, np.ndarray]:
    """The ambient classes that these c1 / rank involve, each with its coefficient in every one of them."""
    coefficients = np.transpose([_off_kahler(slope, kahler) for slope in slopes])
    return {factor: row for factor, row in enumerate(coefficients) if row.any()}


def solve_abelian(
    metric: KahlerMetric, needed: dict[int, np.ndarray], settings: Settings, start: LineMetrics | None = None
) -> LineMetrics:
    earlier = start.solutions if start and not start.network else {}
    return LineMetrics(metric, solve_poisson(metric, needed, settings, earlier) if needed else {})
