"""Fit ever larger ansätze, each from the one before, until the error is met or the time is spent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hymkit.bridge.errors import ConvergenceError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.device import on_cpu
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.gauss_newton import gauss_newton, points_needed
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.matrix_free import descend
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.normal_equations import most_unknowns
from hymkit.numerics.problem import Level, Problem, Trial

_CHECK_POINTS = 4096
_FINAL_POINTS = 16384


def fits_in_memory(dimensions: tuple[int, ...], degrees: np.ndarray, symmetry: Symmetry) -> bool:
    """Whether a form on these monomials, split into blocks by the phases, is within the size limit."""
    count, sectors = monomial_count(dimensions, degrees), np.prod(symmetry.orders, dtype=float)
    return count <= 30_000 and count**2 / sectors <= (4e6 if on_cpu() else 3e7)


@dataclass(frozen=True)
class Solution:
    """The trials that improved on all before them. The last is the answer, with its error on fresh points."""

    trials: tuple[Trial, ...]
    error: Estimate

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


def _worthwhile(levels: Iterator[Level], parameters: int) -> Iterator[Level]:
    """Each level costs a compilation, so pass over those that add few parameters."""
    for level in levels:
        if level.parameter_count >= max(1.7 * parameters, parameters + 12):
            parameters = level.parameter_count
            yield level


def _work(problem: Problem, level: Level) -> float:
    """In proportion to the time that the whole Jacobian takes."""
    parameters = level.parameter_count
    entries = sum(space.entry_count for space in level.spaces)
    return points_needed(problem, parameters) * (entries + parameters**2 / 60 + 2e4)


def _suits_whole_jacobian(level: Level) -> bool:
    """Tying entries together shrinks the Jacobian, but does little for the matrix-free solver."""
    tied = sum(space.entry_count for space in level.spaces) >= 8 * level.parameter_count
    return level.parameter_count <= most_unknowns() * (2 if tied else 0.5)


def climb(problem: Problem, settings: Settings, start: Solution | None = None) -> Solution:
    """Solve the problem to the tolerance, or as well as the budget allows, going on from `start` if given."""
    budget = Budget(settings.seconds)
    purpose = f"{problem.name} {len(start.trials) if start else 0}"
    train, check, final = (
        Pool(problem.geometry.stream(settings.seed, f"{purpose} {use}"), problem.prepare)
        for use in ("train", "check", "final")
    )
    with budget.shown(problem.name):
        unseen = check.take(int(_CHECK_POINTS / problem.equations**0.25))
        levels = problem.levels()
        if start is None:
            lowest = next(problem.levels())
            trials = [Trial(lowest, tuple(space.fubini_study() for space in lowest.spaces))]
        else:
            trials = list(start.trials)
        trials[-1] = _measured(problem, trials[-1], unseen)
        # A start with more symmetry has few parameters at a high degree, and degrees can only rise.
        reached = trials[-1].level.spaces[0].degrees
        levels = (level for level in levels if (level.spaces[0].degrees >= reached).all())
        levels = _worthwhile(levels, trials[-1].level.parameter_count if len(trials) > 1 else 0)
        level, rate, closing = next(levels, None), 0.0, 0.0
        while level is not None and budget.left > closing:
            error = trials[-1].error
            budget.report(f"error {error.value:.1e}")
            if 1.03 * error.value + 2 * error.error <= settings.tol and (
                len(trials) > 1 or error.value < 1e-12
            ):
                break
            following, began = next(levels, None), budget.spent
            multipliers = problem.multipliers(trials)
            pairs = zip(trials[-1].forms, level.spaces, strict=True)
            trial = Trial(level, tuple(form.lifted(space, multipliers) for form, space in pairs))
            allowed = budget.less(closing)
            work = _work(problem, level)
            if _suits_whole_jacobian(level) and rate * work < 1.5 * allowed.left:
                blocks = train.take(points_needed(problem, level.parameter_count))
                trial = gauss_newton(problem, trial, blocks, allowed)
                rate = (budget.spent - began) / work
            else:
                trial = descend(problem, trial, train, allowed, following)
            began = budget.spent
            trial = _measured(problem, trial, unseen)
            closing = (budget.spent - began) * (1 + _FINAL_POINTS / _CHECK_POINTS)
            if trial.error.value < error.value:
                trials.append(trial)
            level = following
        # The check points chose among the trials, so the error that is quoted comes from others.
        while trials:
            error = _measured(
                problem, trials[-1], final.take(int(_FINAL_POINTS / problem.equations**0.5))
            ).error
            if np.isfinite(error.value):
                return Solution(tuple(trials), error)
            trials.pop()
    raise ConvergenceError(f"expected a positive {problem.name}, but every trial degenerates at some point")
