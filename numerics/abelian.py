"""The Abelian stage: the harmonic metric of each ambient class, from a Poisson equation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.degrees import twists
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.ladder import Solution, climb, fits_in_memory
from hymkit.numerics.potential import Mixture, Potential
from hymkit.numerics.problem import Level, Problem, root_mean_square
from hymkit.numerics.ricci_flat import KahlerMetric, fitted_forms, usable_symmetry
from hymkit.numerics.small import trace

_SCALE_POINTS = 4096


class _Constants(NamedTuple):
    mixture: Mixture
    kahler_multiple: float
    mean_curvature: float


@jax.jit
def _potential(grams: tuple[Array, ...], constants: _Constants, block: Block) -> Potential:
    own = constants.mixture.potential(grams, block.z, block.tangents)
    return own.plus(block.data, constants.kahler_multiple)


def _excess_curvature(grams: tuple[Array, ...], constants: _Constants, block: Block) -> Array:
    return trace(_potential(grams, constants, block).hessian).real[:, None] - constants.mean_curvature


def _levels(metric: KahlerMetric, degree: np.ndarray, symmetry: Symmetry) -> Iterator[Level]:
    """log(s h s^dagger) of degree k, plus a fixed potential that makes up the class."""
    geometry, manifold = metric.geometry, metric.geometry.manifold
    for twist in twists(manifold, symmetry, metric.direction, np.zeros((1, len(degree)), int)):
        if not fits_in_memory(manifold.dimensions, twist, symmetry):
            return
        multiple, rest = metric.share(degree - twist)
        mixture = Mixture(np.ones(1), rest, geometry.axes)
        constants = _Constants(mixture, multiple, geometry.mean_curvature(degree, metric.kahler))
        yield Level((FormSpace(geometry, twist, symmetry),), constants)


def _in_basis(c1: np.ndarray, kahler: np.ndarray) -> tuple[float, np.ndarray]:
    """c1 = a t + c, with c zero where t is largest. The Kähler potential solves the part along t exactly."""
    pivot = np.argmax(kahler)
    multiple = c1[pivot] / kahler[pivot]
    rest = c1 - multiple * kahler
    return multiple, np.where(abs(rest) < 1e-12, 0, rest)


@dataclass(frozen=True)
class LineMetrics:
    """Potentials K_i with constant Lambda d dbar K_i, so that exp(-K_i) is the HYM metric on O(e_i)."""

    metric: KahlerMetric
    solutions: dict[int, Solution]
    _constants: dict[tuple[bytes, bool], float] = field(default_factory=dict, init=False)

    def potential(self, c1: np.ndarray, block: Block, coarser: bool = False) -> Potential:
        """Of the class c1, at a block whose data is the Kähler potential."""
        total, key = self._as_fitted(c1, block, coarser), (c1.tobytes(), coarser)
        if key not in self._constants:
            self._constants[key] = self._constant(c1, coarser) if c1.any() else 0.0
        return total._replace(value=total.value - self._constants[key])

    def _constant(self, c1: np.ndarray, coarser: bool) -> float:
        """The free constant in K scales G. Give K - c1 . log |z|^2 mean 0, on fixed points."""
        geometry = self.metric.geometry
        blocks = Pool(geometry.stream(0, "scale"), self.metric.unitary).take(_SCALE_POINTS)
        points = as_points(blocks)
        values = np.concatenate([self._as_fitted(c1, block, coarser).value for block in blocks])
        return float(points.weights @ (values - np.log(abs(points.z) ** 2 @ geometry.axes.membership.T) @ c1))

    def _as_fitted(self, c1: np.ndarray, block: Block, coarser: bool) -> Potential:
        multiple, rest = _in_basis(c1, self.metric.kahler)
        total = _scaled(block.data, multiple)
        for factor in np.flatnonzero(rest):
            solution = self.solutions[int(factor)]
            trial = solution.coarser[0] if coarser else solution.best
            total = total.plus(_potential(trial.grams(block), trial.level.constants, block), rest[factor])
        return total


@jax.jit
def _scaled(potential: Potential, factor: float) -> Potential:
    return potential.plus(potential, factor - 1)


def needed_classes(slopes: list[np.ndarray], kahler: np.ndarray) -> dict[int, float]:
    """The ambient classes that these c1 / rank involve, each with the size of its largest coefficient."""
    sizes = np.max([abs(_in_basis(slope, kahler)[1]) for slope in slopes], 0)
    return {int(factor): sizes[factor] for factor in np.flatnonzero(sizes)}


def solve_abelian(
    metric: KahlerMetric, needed: dict[int, float], settings: Settings, start: LineMetrics | None = None
) -> LineMetrics:
    geometry, budget, solutions = metric.geometry, Budget(settings.seconds), {}
    for number, factor in enumerate(needed):
        degree = np.eye(len(metric.kahler))[factor]
        marks = np.array([metric.kahler, degree])
        symmetry = usable_symmetry(geometry.manifold.symmetry, geometry, marks, settings.symmetry)
        problem = Problem(
            name=f"harmonic metric of class {factor}",
            stream=geometry.stream,
            levels=partial(_levels, metric, degree, symmetry),
            prepare=metric.unitary,
            residual=_excess_curvature,
            measure=root_mean_square,
            multipliers=lambda _: fitted_forms(metric.solution.trials),
            reuse=4,
        )
        tol = settings.tol / np.linalg.norm(list(needed.values()))
        share = replace(settings, tol=float(tol), seconds=budget.left / (len(needed) - number))
        solutions[factor] = climb(problem, share, start.solutions.get(factor) if start else None)
    return LineMetrics(metric, solutions)
