"""The HYM metric of a sum of indecomposable bundles, from its Abelian and non-Abelian stages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.abelian import LineMetrics, needed_classes, solve_abelian
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.jets import Jet
from hymkit.numerics.ladder import Solution, climb
from hymkit.numerics.non_abelian import non_abelian_problem
from hymkit.numerics.points import Points
from hymkit.numerics.potential import Potential
from hymkit.numerics.problem import Level, Trial, root_mean_square
from hymkit.numerics.ricci_flat import KahlerMetric

_FINAL_POINTS = 8192


class FibreMetric(NamedTuple):
    """The HYM metric of V in a frame."""

    frame: Frame
    jet: Jet


@jax.jit
def _normalised(gram: Array, frame: Frame, potential: Potential) -> FibreMetric:
    """Rescale so that the holomorphic volume form has the length exp(potential / 2)."""
    metric = frame.inherited(gram)
    volume = Jet.holomorphic(frame.log_volume[..., None, None])
    excess = metric.log_det().plus(potential.jet()).plus(volume.plus(volume.dagger()), -1.0)
    scale = excess.each(lambda part: -part / frame.quotient.shape[2]).exp()
    return FibreMetric(frame, metric.scaled(scale))


curvature = jax.jit(Jet.curvature)


@dataclass(frozen=True)
class SummandMetric:
    """The HYM metric of one summand."""

    fibres: Fibres
    solution: Solution
    lines: LineMetrics

    def at(self, block: Block, coarser: bool = False) -> FibreMetric:
        """At a block whose data is the Kähler potential."""
        trial = self.solution.coarser[0] if coarser else self.solution.best
        potential = self.lines.potential(self.fibres.bundle.c1, block, coarser)
        return _normalised(trial.grams(block)[0], self.fibres.frame(block.z, block.tangents), potential)

    @property
    def coarser_factor(self) -> float:
        """What turns the change of a quantity under `coarser=True` into its error."""
        solutions = [self.solution, *self.lines.solutions.values()]
        return max(solution.coarser[1] for solution in solutions)


@dataclass(frozen=True)
class BundleMetric:
    """The HYM metric of a bundle."""

    metric: KahlerMetric
    summands: tuple[SummandMetric, ...]
    seed: int
    unseen: list[Block]

    @property
    def fibres(self) -> list[Fibres]:
        return [summand.fibres for summand in self.summands]

    @property
    def slope(self) -> float:
        """The constant that Lambda F should be."""
        bundles = [fibres.bundle for fibres in self.fibres]
        c1 = np.sum([bundle.c1 for bundle in bundles], 0) / sum(bundle.rank for bundle in bundles)
        return self.metric.geometry.mean_curvature(c1, self.metric.kahler)

    def eigenvalues(self, block: Block) -> list[np.ndarray]:
        """Of Lambda F on each summand, (N, rank) in falling order, at a block with g-unitary tangents."""
        matrices = [np.asarray(curvature(summand.at(block).jet)) for summand in self.summands]
        return [np.linalg.eigvalsh(matrix)[:, ::-1] for matrix in matrices]

    @cached_property
    def spectra(self) -> tuple[Points, list[np.ndarray]]:
        """Points that no stage has seen, and the eigenvalues there."""
        tables = zip(*map(self.eigenvalues, self.unseen), strict=True)
        return as_points(self.unseen), [np.concatenate(table) for table in tables]

    @cached_property
    def error(self) -> Estimate:
        """sqrt(<tr (Lambda F - slope)^2> / rank)."""
        points, spectra = self.spectra
        excess = np.hstack(spectra) - self.slope
        return root_mean_square(excess / np.sqrt(excess.shape[1]), points)


def _sharpest(summands: list[Fibres]) -> Callable[[Array], Array] | None:
    known = [fibres.sharpness for fibres in summands if fibres.sharpness]
    return (lambda z: reduce(jnp.maximum, [sharpness(z) for sharpness in known])) if known else None


def solve_hym(
    metric: KahlerMetric, summands: list[Fibres], settings: Settings, start: BundleMetric | None = None
) -> BundleMetric:
    budget = Budget(settings.seconds)
    needed = needed_classes([fibres.bundle.c1 / fibres.bundle.rank for fibres in summands], metric.kahler)
    stream = metric.geometry.stream(settings.seed, "HYM error", _sharpest(summands))
    unseen = Pool(stream, metric.unitary).take(_FINAL_POINTS)
    waiting = sum(fibres.bundle.rank > 1 for fibres in summands)
    tol = 0.95 * settings.tol * (0.7 if needed and waiting else 1)
    share = replace(settings, tol=tol, seconds=budget.left * (0.3 if waiting else 0.9))
    lines = solve_abelian(metric, needed, share, start.summands[0].lines if start else None)
    solved = []
    for number, fibres in enumerate(summands):
        problem = non_abelian_problem(metric, fibres, settings.symmetry)
        if fibres.bundle.rank == 1:
            lowest: Level = next(problem.levels())
            exact = Estimate(0.0, 0.0)
            solution = Solution((Trial(lowest, (lowest.spaces[0].fubini_study(),), exact),), exact)
        else:
            share = replace(settings, tol=tol, seconds=(budget.left - 1) / waiting)
            solution = climb(problem, share, start.summands[number].solution if start else None)
            waiting -= 1
        solved.append(SummandMetric(fibres, solution, lines))
    return BundleMetric(metric, tuple(solved), settings.seed, unseen)
