"""Fit ever larger ansätze, each from the one before, until the error is met or the time is spent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from hymkit.bridge.errors import ConvergenceError, SizeError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.device import on_cpu
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.gauss_newton import gauss_newton, points_needed
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.hermitian import Form
from hymkit.numerics.matrix_free import descend
from hymkit.numerics.monomials import MOST_MONOMIALS, monomial_count
from hymkit.numerics.normal_equations import most_unknowns
from hymkit.numerics.problem import Level, Problem, Trial

_CHECK_POINTS = 4096
_FINAL_POINTS = 16384


def _most_entries() -> float:
    return 4e6 if on_cpu() else 3e7


def fits_in_memory(dimensions: tuple[int, ...], degrees: np.ndarray, symmetry: Symmetry) -> bool:
    """Whether a form on these monomials, split into blocks by the phases, is within the size limit."""
    count, sectors = monomial_count(dimensions, degrees), np.prod(symmetry.orders, dtype=float)
    return count <= MOST_MONOMIALS and count**2 / sectors <= _most_entries()


@dataclass(frozen=True)
class Solution:
    """The trials that improved on all before them. The last is the answer, with its error on fresh points."""

    trials: tuple[Trial, ...]
    error: Estimate
    restarts: int = 0

    @property
    def best(self) -> Trial:
        return self.trials[-1]

    @property
    def coarser(self) -> tuple[Trial, float]:
        """A clearly worse trial, and the factor that turns its difference from the best into an error.

        If a quantity is off in proportion to the residual, the best is off by that difference times
        ratio / (1 - ratio), where ratio is that of the residuals.
        """
        best = self.best.error.value
        worse = [trial for trial in self.trials if trial.error.value > 1.4 * best] or self.trials[:1]
        ratio = min(best / max(worse[-1].error.value, 1e-300), 0.9)
        return worse[-1], ratio / (1 - ratio)


def _measured(problem: Problem, trial: Trial, blocks: list[Block]) -> Trial:
    """With an infinite error if the metric is not positive at every point."""
    residuals = problem.residuals(trial, blocks)
    if not np.isfinite(residuals).all():
        return Trial(trial.level, trial.forms)
    return replace(trial, error=problem.measure(residuals, as_points(blocks)))


def worthwhile(levels: Iterator[Level]) -> Iterator[Level]:
    """Each level costs a compilation, so pass over those that add few parameters, but for the last."""
    parameters, passed = 0, []
    for level in levels:
        passed = [level]
        if level.parameter_count >= max(1.7 * parameters, parameters + 12):
            parameters, passed = level.parameter_count, []
            yield level
    yield from passed


def _work(problem: Problem, level: Level) -> float:
    """In proportion to the time that the whole Jacobian takes."""
    parameters = level.parameter_count
    entries = sum(space.entry_count for space in level.spaces)
    return points_needed(problem, parameters) * (entries + parameters**2 / 60 + 2e4)


def _suits_whole_jacobian(level: Level) -> bool:
    """Whether to form it. The matrix-free solver gains little from ties, and needs wide blocks to be fast."""
    parameters, entries = level.parameter_count, sum(space.entry_count for space in level.spaces)
    narrow = max(space.layout[2] for space in level.spaces) <= 48
    if entries < 8 * parameters:
        return parameters <= most_unknowns() / 2
    return parameters <= 2 * most_unknowns() and (narrow or parameters * entries <= 4 * most_unknowns() ** 2)


def _shape(level: Level) -> tuple[tuple[bytes, int], ...]:
    return tuple((space.degrees.tobytes(), space.parameter_count) for space in level.spaces)


def _moved(trial: Trial, level: Level, multipliers: tuple[Form, ...] = ()) -> Trial:
    pairs = zip(trial.forms, level.spaces, strict=True)
    return Trial(level, tuple(form.lifted(space, multipliers) for form, space in pairs))


class Climb:
    """The points, trials and clock of one run."""

    def __init__(self, problem: Problem, settings: Settings, budget: Budget, purpose: str) -> None:
        self.problem, self.budget, self._tol = problem, budget, settings.tol
        self.train, check, final = (
            Pool(problem.stream(settings.seed, f"{purpose} {use}"), problem.prepare)
            for use in ("train", "check", "final")
        )
        self._check, self._final = (
            check.take(_CHECK_POINTS),
            final.take(_FINAL_POINTS // min(problem.equations, 2)),
        )
        lowest = next(problem.levels(), None)
        if lowest is None:
            raise SizeError(
                f"Expected at most {MOST_MONOMIALS:,} monomials and {_most_entries():,.0f} entries in the "
                f"smallest ansatz for the {problem.name}, found more. Use degrees that lie closer together."
            )
        plain = Trial(lowest, tuple(space.fubini_study() for space in lowest.spaces))
        self.trials = [_measured(problem, plain, self._check)]
        self._seconds_per_work, self._closing, self._quickest = 0.0, 0.0, np.inf

    @property
    def has_time(self) -> bool:
        """Even the quickest level so far took some time to compile."""
        return self.budget.left > self._closing + (1.5 * self._quickest if self._quickest < np.inf else 0)

    @property
    def converged(self) -> bool:
        """Later stages need a coarser trial for their error bars, unless the first is exact."""
        error = self.trials[-1].error
        return 1.03 * error.value + 2 * error.error <= self._tol and (
            len(self.trials) > 1 or error.value < 1e-12
        )

    def _fit(self, trial: Trial, following: Level | None) -> Trial:
        problem, level, began = self.problem, trial.level, self.budget.spent
        allowed, work = self.budget.less(self._closing), _work(problem, level)
        if not _suits_whole_jacobian(level) or self._seconds_per_work * work > 1.5 * allowed.left:
            # The next level's measurements cost more than the last one's, by about its growth in entries.
            return descend(problem, trial, self.train, allowed.less(self._closing), following, self._tol)
        trial = gauss_newton(
            problem, trial, self.train.take(points_needed(problem, level.parameter_count)), allowed
        )
        self._seconds_per_work = (self.budget.spent - began) / work
        return trial

    def advance(self, level: Level, following: Level | None, earlier: Trial | None, may_keep: bool) -> None:
        """Fit a level, from the best trial so far or from an earlier run's trial of the same shape."""
        began = self.budget.spent
        trial = _measured(self.problem, _moved(earlier, level), self._check) if earlier else None
        if not (earlier and trial and may_keep and trial.error.value <= 1.1 * earlier.error.value):
            if trial is None or not trial.error.value < self.trials[-1].error.value:
                trial = _moved(self.trials[-1], level, self.problem.multipliers(self.trials))
            self._keep(trial)
            trial = self._fit(Trial(level, trial.forms), following)
            fitted = self.budget.spent
            trial = _measured(self.problem, trial, self._check)
            self._closing = (self.budget.spent - fitted) * (1 + _FINAL_POINTS / _CHECK_POINTS)
            self._quickest = min(self._quickest, self.budget.spent - began)
        self._keep(trial)

    def offer(self, trial: Trial) -> Trial:
        """Measure a trial on the check points, and keep it if it is the best."""
        trial = _measured(self.problem, trial, self._check)
        self._keep(trial)
        return trial

    def _keep(self, trial: Trial) -> None:
        if trial.error.value < self.trials[-1].error.value:
            self.trials = [*(kept for kept in self.trials if kept.level is not trial.level), trial]

    def solution(self) -> Solution:
        """The check points chose among the trials, so the error that is quoted comes from others."""
        for count in range(len(self.trials), 0, -1):
            error = _measured(self.problem, self.trials[count - 1], self._final).error
            if np.isfinite(error.value):
                return Solution(tuple(self.trials[:count]), error)
        raise ConvergenceError(
            f"Expected a positive {self.problem.name}, but every trial degenerates somewhere."
        )


def climb(problem: Problem, settings: Settings, start: Solution | None = None) -> Solution:
    """Solve the problem to the tolerance, or as well as the budget allows.

    `start` may solve this problem less well, or a nearby one. Its last few trials then take the place of
    the climb up to them.
    """
    budget, restarts = Budget(settings.seconds), start.restarts + 1 if start else 0
    earlier = {_shape(trial.level): trial for trial in start.trials[1:][-3:]} if start else {}
    with budget.shown(problem.name):
        run = Climb(problem, settings, budget, f"{problem.name} {restarts}")
        levels: Iterator[Level] = worthwhile(problem.levels())
        if earlier:
            largest = max(trial.level.parameter_count for trial in earlier.values())
            lower = []
            for candidate in levels:
                lower.append(candidate)
                if candidate.parameter_count >= largest:
                    break
            levels = chain([level for level in lower if _shape(level) in earlier] or lower, levels)
        for level, following in pairwise(chain(levels, [None])):
            assert level is not None
            known = earlier.pop(_shape(level), None)
            if known is None and (run.converged or not run.has_time):
                break
            # The last of the earlier trials was cut short by its budget, so it is worth more steps.
            may_keep = bool(earlier) or _suits_whole_jacobian(level) or not run.has_time
            run.advance(level, following, known, may_keep)
            budget.report(f"error {run.trials[-1].error.value:.1e}")
        return replace(run.solution(), restarts=restarts)
