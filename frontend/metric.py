"""The Ricci-flat metric, as users see it."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.manifold import CalabiYau
from hymkit.arguments import Locations
from hymkit.numerics.device import double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.ladder import Solution
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.result import Result


def history_of(solution: Solution) -> tuple[tuple[tuple[int, ...], int, Estimate], ...]:
    """(degree of the first monomials, real parameters, error) of each ansatz that was kept."""
    return tuple(
        (tuple(trial.level.spaces[0].degrees[0].tolist()), trial.level.parameter_count, trial.error)
        for trial in solution.trials
    )


class Metric(Result):
    """A Kähler metric g = d dbar K in the class 2 pi sum_i kahler[i] H_i.

    `sigma` is <|1 - eta / <eta>|> on unseen points, with eta = det g / |Omega|^2; `converged` says whether
    it met the tolerance. `volume` is the exact integral of det g. `history` lists the degree, number of
    parameters and sigma of each ansatz on the way.
    """

    def __init__(self, fitted: KahlerMetric, source: CalabiYau, kahler: Any, tol: float) -> None:
        self._fitted, self._source = fitted, source
        # Stability is judged at the class as it was given, which may be irrational and on a wall.
        self._given, self.kahler = copy(kahler), source.kahler_class(kahler)
        self.sigma = fitted.solution.error
        self.converged = bool(self.sigma.value <= tol)
        self.volume = fitted.geometry.volume(fitted.kahler)
        self.history = history_of(fitted.solution)

    @double_precision()
    def gram(self, z: ArrayLike, u: ArrayLike) -> np.ndarray:
        """g(u_a, conj u_b), (N, m, m), for points (N, coordinates) and tangents (N, m, coordinates)."""
        at = Locations(self._fitted.geometry, z)
        return at.apply(lambda block: self._fitted.potential(block.z, block.tangents).hessian, at.tangents(u))

    @double_precision()
    def eta(self, z: ArrayLike) -> np.ndarray:
        """det g / |Omega|^2, (N,), which is constant for the exact metric."""
        omega = Locations(self._fitted.geometry, z).apply(lambda block: self._fitted.unitary(block).omega)
        return abs(omega) ** -2.0

    def __repr__(self) -> str:
        kahler = ", ".join(f"{float(t):.15g}" for t in self.kahler)
        return f"Metric(kahler=({kahler}), sigma={self.sigma}, converged={self.converged})"
