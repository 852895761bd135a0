"""The HYM metric of a sum of indecomposable bundles, from its Abelian and non-Abelian stages."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.abelian import LineMetrics, needed_classes, solve_abelian
from hymkit.numerics.ansatze import Balanced, Network, read_ansatz
from hymkit.numerics.balanced_bundles import balance_bundle
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.families import Member
from hymkit.numerics.fibres import Fibres, Frame, sharpest
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.heat_flow import HeatStep, Surroundings, best_step
from hymkit.numerics.jets import Jet
from hymkit.numerics.ladder import Solution, climb
from hymkit.numerics.network_hym import train_hym
from hymkit.numerics.non_abelian import inherited, non_abelian_problem, trace_free_entries
from hymkit.numerics.points import Points
from hymkit.numerics.potential import Potential
from hymkit.numerics.problem import Level, Trial, root_mean_square
from hymkit.numerics.ricci_flat import KahlerMetric, potential_of, solve_ricci_flat
from hymkit.numerics.tangent_metric import tangent_metric
from hymkit.numerics.twisted_sections import is_cokernel, section_metric

_CHECK_POINTS = 1024
_FINAL_POINTS = 8192
# A shorter budget is better spent on the fit than on compiling and measuring a step of the heat flow.
_LEAST_SECONDS_FOR_STEP = 15


class FibreMetric(NamedTuple):
    """The HYM metric of V in a frame."""

    frame: Frame
    jet: Jet


@quick_jit
def _normalised(metric: Jet, frame: Frame, potential: Potential) -> FibreMetric:
    """Rescale so that the holomorphic volume form has the length exp(potential / 2)."""
    volume = Jet.holomorphic(frame.log_volume[..., None, None])
    excess = metric.log_det().plus(potential.jet()).plus(volume.plus(volume.dagger()), -1.0)
    scale = excess.each(lambda part: -part / frame.quotient.shape[2]).exp()
    return FibreMetric(frame, metric.scaled(scale))


curvature, _section_metric = quick_jit(Jet.curvature), quick_jit(section_metric, static_argnums=2)


@dataclass(frozen=True)
class SummandMetric:
    """The HYM metric of one summand.

    Its trials are metrics on B, or with `from_kahler` they are Kähler metrics, which serve TX and its dual.
    If `inverted` they are metrics on the dual of B, which the dual of a cokernel inherits.
    A `heat_step` improves on the best trial, but makes it eight times as dear. So later stages, whose
    integrals hardly see what it removes, work on the trial alone.
    """

    fibres: Fibres
    solution: Solution
    lines: LineMetrics
    from_kahler: bool = False
    inverted: bool = False
    heat_step: HeatStep | None = None

    def at(self, block: Block, coarser: bool = False, derivatives: bool = True) -> FibreMetric:
        """The fit, at a block whose data is the Kähler potential. Without `derivatives` those may be NaN."""
        trial = self.solution.coarser[0] if coarser else self.solution.best
        bundle, frame = self.fibres.bundle, self.fibres.frame(block.z, block.tangents)
        if self.from_kahler:
            axes, dual = self.fibres.geometry.axes, bundle.tangent_power < 0
            metric = tangent_metric(partial(potential_of, trial), axes, frame, block, dual, derivatives)
        elif self.inverted:
            metric = _section_metric(frame, trial.grams(block)[0], True)
        else:
            metric = inherited(frame, trial.grams(block)[0])
        return _normalised(metric, frame, self.lines.potential(bundle.c1, block, coarser))

    def finest(self, block: Block, derivatives: bool = True) -> FibreMetric:
        """As `at`, but after the heat step if there is one."""
        if self.heat_step is None:
            return self.at(block, derivatives=derivatives)
        trial, frame = self.solution.best, self.fibres.frame(block.z, block.tangents)
        around = Surroundings(self.lines.metric, self.fibres, trial, block, frame, derivatives)
        metric = inherited(frame, trial.grams(block)[0]).plus(around.change(self.heat_step))
        return _normalised(metric, frame, self.lines.potential(self.fibres.bundle.c1, block, False))

    @property
    def coarser_factor(self) -> float:
        """What turns the change of a quantity under `coarser=True` into its error."""
        solutions = [self.solution, *self.lines.solutions.values()]
        return max((found.coarser[1] for found in solutions if found.error.value > 1e-12), default=0.0)


@dataclass(frozen=True)
class BundleMetric:
    """The HYM metric of a bundle. Measuring it on `unseen` stops early at a `deadline`."""

    metric: KahlerMetric
    summands: tuple[SummandMetric, ...]
    seed: int
    unseen: list[Block]
    deadline: Budget | None = None

    @property
    def fibres(self) -> list[Fibres]:
        return [summand.fibres for summand in self.summands]

    @property
    def smoothed(self) -> bool:
        return any(summand.heat_step for summand in self.summands)

    def unsmoothed(self) -> BundleMetric:
        summands = tuple(replace(summand, heat_step=None) for summand in self.summands)
        return replace(self, summands=summands, deadline=None) if self.smoothed else self

    @property
    def error_of_fits(self) -> float:
        """The error as later stages meet it, which leave out the heat step."""
        return max(
            [self.error.value, *(part.solution.error.value for part in self.summands if part.heat_step)]
        )

    @property
    def slope(self) -> float:
        """The constant that Lambda F should be."""
        bundles = [fibres.bundle for fibres in self.fibres]
        c1 = np.sum([bundle.c1 for bundle in bundles], 0) / sum(bundle.rank for bundle in bundles)
        return self.metric.geometry.mean_curvature(c1, self.metric.kahler)

    def eigenvalues(self, block: Block) -> list[np.ndarray]:
        """Of Lambda F on each summand, (N, rank) in falling order, at a block with g-unitary tangents."""
        matrices = [np.asarray(curvature(summand.finest(block).jet)) for summand in self.summands]
        return [np.linalg.eigvalsh(matrix)[:, ::-1] for matrix in matrices]

    @cached_property
    def spectra(self) -> tuple[Points, list[np.ndarray]]:
        """Points that no stage has seen, and the eigenvalues there."""
        found: list[list[np.ndarray]] = []
        for block in self.unseen:
            found.append(self.eigenvalues(block))
            if self.deadline and self.deadline.left < 0 and len(found) * len(block.z) >= _CHECK_POINTS:
                break
        tables = zip(*found, strict=True)
        return as_points(self.unseen[: len(found)]), [np.concatenate(table) for table in tables]

    @cached_property
    def error(self) -> Estimate:
        """sqrt(<tr (Lambda F - slope)^2> / rank)."""
        points, spectra = self.spectra
        excess = np.hstack(spectra) - self.slope
        return root_mean_square(excess / np.sqrt(excess.shape[1]), points)


def _from_kahler(fibres: Fibres, lines: LineMetrics, settings: Settings) -> SummandMetric:
    """On TX the HYM metric is the Ricci-flat one, and Lambda F is the trace-free Ricci tensor.

    That has two more derivatives than sigma, so the tolerance may need a finer fit than the given metric.
    """
    budget, metric = Budget(settings.seconds), lines.metric
    check = Pool(fibres.stream(settings.seed, "tangent check"), metric.unitary).take(_CHECK_POINTS)
    trials: list[Trial] = []

    def improves(trial: Trial) -> bool:
        summand = SummandMetric(fibres, Solution((trial,), trial.error), lines, from_kahler=True)
        residuals = np.concatenate([trace_free_entries(curvature(summand.at(block).jet)) for block in check])
        if not np.isfinite(residuals).all():
            return False
        error = root_mean_square(residuals, as_points(check))
        if trials and error.value >= trials[-1].error.value:
            return False
        trials.append(replace(trial, error=error))
        return True

    given = metric.solution
    for trial in given.trials:
        if any(trial is other for other in (given.trials[0], given.coarser[0], given.best)):
            improves(trial)
    closing = budget.spent * (1 + _FINAL_POINTS / _CHECK_POINTS) / len(trials)
    while budget.left > 2 * closing:
        reached = 1.03 * trials[-1].error.value + 2 * trials[-1].error.error
        if reached <= settings.tol:
            break
        sigma = metric.solution.error.value * min(0.6, 0.7 * settings.tol / reached)
        finer = replace(settings, tol=sigma, seconds=budget.left - 2 * closing)
        metric = solve_ricci_flat(metric.geometry, metric.kahler, finer, metric)
        if not improves(metric.solution.best) or trials[-1].error.value > 0.8 * trials[-2].error.value:
            break
    return SummandMetric(fibres, Solution(tuple(trials), trials[-1].error), lines, from_kahler=True)


def _seconds_for_step(settings: Settings) -> float:
    """About half goes into measuring its error. A longer fit reaches a dearer ansatz."""
    return min(3 + 0.08 * settings.seconds, 25)


def solve_summand(
    fibres: Fibres,
    lines: LineMetrics,
    settings: Settings,
    start: SummandMetric | None = None,
    may_step: bool = False,
) -> SummandMetric:
    """The non-Abelian stage of one summand. `ansatz="algebraic"` fits it on TX too.

    If it `may_step`, an algebraic fit that misses the tolerance gets a step of the heat flow.
    """
    problem = non_abelian_problem(lines.metric, fibres, settings.symmetry)
    if fibres.bundle.rank == 1:
        lowest: Level = next(problem.levels())
        exact = Estimate(0.0, 0.0)
        trial = Trial(lowest, (lowest.spaces[0].fubini_study(),), exact)
        return SummandMetric(fibres, Solution((trial,), exact), lines)
    if fibres.bundle.tangent_power and settings.ansatz == "auto":
        return _from_kahler(fibres, lines, settings)
    if isinstance(options := read_ansatz(settings.ansatz), Balanced):
        solution = balance_bundle(lines.metric, fibres, options, settings)
        return SummandMetric(fibres, solution, lines, inverted=is_cokernel(fibres.bundle))
    earlier = start.solution if start and not (start.from_kahler or start.inverted) else None
    earlier = None if earlier and isinstance(earlier.best.forms[0], Member) else earlier
    may_step &= settings.seconds >= _LEAST_SECONDS_FOR_STEP or bool(start and start.heat_step)
    reserve = _seconds_for_step(settings) if may_step else 0
    solution = climb(problem, replace(settings, seconds=settings.seconds - reserve), earlier)
    if not may_step or solution.error.value <= settings.tol:
        return SummandMetric(fibres, solution, lines)
    step = best_step(lines.metric, fibres, solution.best, settings.seed)
    return SummandMetric(fibres, solution, lines, heat_step=step)


def _by_networks(
    metric: KahlerMetric,
    summands: list[Fibres],
    options: Network,
    settings: Settings,
    start: BundleMetric | None,
) -> list[SummandMetric]:
    higher = [number for number, fibres in enumerate(summands) if fibres.bundle.rank > 1]
    starts = [start.summands[number].solution if start else None for number in higher]
    factors, *fits = train_hym(
        metric, summands, options, settings, [start.summands[0].lines.network if start else None, *starts]
    )
    lines, solutions = LineMetrics(metric, {0: factors}), dict(zip(higher, fits, strict=True))
    return [
        SummandMetric(fibres, solutions[number], lines)
        if number in higher
        else solve_summand(fibres, lines, settings)
        for number, fibres in enumerate(summands)
    ]


def solve_hym(
    metric: KahlerMetric,
    summands: list[Fibres],
    settings: Settings,
    start: BundleMetric | None = None,
    may_step: bool = False,
) -> BundleMetric:
    budget = Budget(settings.seconds)
    needed = needed_classes([fibres.bundle.c1 / fibres.bundle.rank for fibres in summands], metric.kahler)
    stream = metric.geometry.stream(settings.seed, "HYM error", sharpest(summands))
    pool = Pool(stream, metric.unitary)
    unseen = pool.take(_FINAL_POINTS)
    if isinstance(options := read_ansatz(settings.ansatz), Network):
        share = replace(settings, tol=0.95 * settings.tol, seconds=budget.left - 1)
        return BundleMetric(
            metric, tuple(_by_networks(metric, summands, options, share, start)), settings.seed, unseen
        )
    waiting = sum(fibres.bundle.rank > 1 for fibres in summands)
    tol = 0.95 * settings.tol * (0.7 if needed and waiting else 1)
    share = replace(settings, tol=tol, seconds=budget.left * (0.3 if waiting else 0.9))
    lines = solve_abelian(metric, needed, share, start.summands[0].lines if start else None)
    solved = []
    for number, fibres in enumerate(summands):
        share = replace(settings, tol=tol, seconds=(budget.left - 1) / max(waiting, 1))
        solved.append(
            solve_summand(fibres, lines, share, start.summands[number] if start else None, may_step)
        )
        waiting -= fibres.bundle.rank > 1
        budget = budget.less(_seconds_for_step(share) / 2 if solved[-1].heat_step else 0)
    fitted = BundleMetric(metric, tuple(solved), settings.seed, unseen)
    if not fitted.smoothed:
        return fitted
    return replace(
        fitted, unseen=pool.take(_FINAL_POINTS // 2), deadline=replace(budget, seconds=settings.seconds)
    )
