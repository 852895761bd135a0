"""The Ricci-flat metric, as users see it."""

from __future__ import annotations

from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.errors import ConvergenceError, InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_integer
from hymkit.arguments import Locations, read_settings, warn_of_miss
from hymkit.bridge.lowering import lower_bundle
from hymkit.numerics.device import double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.families import Family, SectionFamily
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.ladder import Solution
from hymkit.numerics.measures import Comparison, Measures, compare, measures
from hymkit.numerics.points import Points
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.riemann import integrate_euler_form, relative_error, riemann
from hymkit.numerics.section_basis import SectionBasis, SectionChecks, check_sections, plain_space
from hymkit.numerics.training import curves_of
from hymkit.result import Result
from hymkit.spectrum import ScalarSpectrum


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
    parameters and sigma of each ansatz on the way. A network's `training` has its sigma, as "error", on
    validation points after each number of training "points".
    """

    def __init__(self, fitted: KahlerMetric, source: CalabiYau, kahler: Any, tol: float) -> None:
        self._fitted, self._source = fitted, source
        # Stability is judged at the class as it was given, which may be irrational and on a wall.
        self._given, self.kahler = copy(kahler), source.kahler_class(kahler)
        self.sigma = fitted.solution.error
        self.converged = bool(self.sigma.value <= tol)
        self.volume = fitted.geometry.volume(fitted.kahler)
        self.history, self.training = history_of(fitted.solution), curves_of(fitted.solution)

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

    @cached_property
    def _tangent(self) -> Fibres:
        return Fibres(self._fitted.geometry, lower_bundle(self._source.tangent_bundle))

    @double_precision()
    def riemann(self, z: ArrayLike, u: ArrayLike) -> np.ndarray:
        """R(u_a, conj u_b, u_c, conj u_d), (N, m, m, m, m), which is positive on projective space."""
        at = Locations(self._fitted.geometry, z)
        return at.apply(partial(riemann, self._fitted, self._tangent), at.tangents(u))

    @double_precision()
    def integrated_euler_number(self, *, tol: float = 2e-2, seconds: float = 60, seed: int = 0) -> Estimate:
        """The integral of the top Chern form, as a check of the curvature; `tol` is relative."""
        number = integrate_euler_form(
            self._fitted, self._tangent, read_settings(tol, seconds, seed, True, "auto")
        )
        warn_of_miss("The Euler number", relative_error(number), tol)
        return number

    @double_precision()
    def spectrum(
        self, count: int = 20, *, tol: float = 5e-3, seconds: float = 60, seed: int = 0, symmetry: bool = True
    ) -> ScalarSpectrum:
        """The lowest eigenpairs of d^dagger d on functions; `tol` bounds their relative errors."""
        spectrum = ScalarSpectrum.solve(self, count, read_settings(tol, seconds, seed, symmetry, "auto"))
        warn_of_miss("The spectrum", spectrum.error, tol)
        return spectrum

    def _log_eta(self, points: Any) -> np.ndarray:
        if not isinstance(points, Points) or points.cluster[0] == points.cluster[-1]:
            raise InputError(f"Expected points of several slices, from model.sample(), found {points!r:.80}.")
        eta = self.eta(points.z)
        if not np.isfinite(eta).all():
            raise ConvergenceError(
                f"Expected a positive metric, but it is not at {np.sum(~np.isfinite(eta))} of the points. "
                "Fit it more finely, or use ansatz='tensor-network', which is positive everywhere."
            )
        return np.log(eta)

    def measures(self, points: Points) -> Measures:
        """sigma, chi and the tails of eta / <eta>, on points from `model.sample`, which no fit sees."""
        return measures(self._log_eta(points), points)

    def compare(self, other: Metric, points: Points, replicates: int = 2000, seed: int = 0) -> Comparison:
        """These measures less those of another metric, with both resampled on the same slices."""
        if not isinstance(other, Metric) or other._source != self._source:
            raise InputError(f"Expected another metric on {self._source!r:.80}, found {other!r:.80}.")
        replicates, seed = as_integer(replicates, "replicates", minimum=40), as_integer(seed, "the seed", 0)
        return compare(self._log_eta(points), other._log_eta(points), points, replicates, seed)

    @double_precision()
    def check_sections(self, sites: int | None = None) -> SectionChecks:
        """Of the sections that this metric is made of, and of their products of `sites` factors.

        By default those are the products that the metric itself uses.
        """
        family: Any = self._fitted.solution.best.forms[0].space
        sections: SectionBasis | FormSpace
        if isinstance(family, SectionFamily):
            sections, space = family.basis, family.basis.space
        else:
            sections = space = (
                plain_space(self._fitted.geometry, family.degrees) if isinstance(family, Family) else family
            )
        own = int(family.degrees.sum() // space.degrees.sum())
        sites = own if sites is None else as_integer(sites, "sites", minimum=1)
        counts = (self._source.O(*(m * space.degrees[0]).tolist()).cohomology(0) for m in (1, sites))
        return check_sections(sections, sites, *counts)

    def __repr__(self) -> str:
        kahler = ", ".join(f"{float(t):.15g}" for t in self.kahler)
        return f"Metric(kahler=({kahler}), sigma={self.sigma}, converged={self.converged})"
