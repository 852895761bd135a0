"""The training of families within a Climb, alone or taking turns with others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.ansatze import Adam, AdamW
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.device import block_size
from hymkit.numerics.families import Family, Member, Parameters
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.ladder import Climb, Solution
from hymkit.numerics.optimisers import FIRST_STEPS, Curves, Optimiser, least_squares, optimiser_for, rounds
from hymkit.numerics.problem import Level, Problem, Trial
from hymkit.numerics.sampling_seeds import generator
from hymkit.numerics.stochastic import Objective, cast

_LEAST_GAIN = 0.01
_WATCHED_POINTS = 1024


@dataclass(frozen=True)
class TrainedSolution(Solution):
    """Its trials are states of an iteration, and no least-squares minima.

    `curves` holds the training "points" so far, and the "error" and more on validation points then.
    """

    curves: dict[str, np.ndarray] = field(default_factory=dict)


def curves_of(solution: Solution | None) -> dict[str, np.ndarray]:
    return solution.curves if isinstance(solution, TrainedSolution) else {}


def distinct_solution(run: Climb, restarts: int) -> TrainedSolution:
    """Trials that hardly differ would give later stages too small an error, so then only the last stays."""
    found = run.solution()
    alike = found.trials[0].error.value < 1.1 * found.best.error.value
    return TrainedSolution(found.trials[-1:] if alike else found.trials, found.error, restarts)


def _reshaped(arrays: Parameters, shapes: list[tuple[int, ...]]) -> Parameters:
    return tuple(array.reshape(shape) for array, shape in zip(arrays, shapes, strict=True))


class Training:
    """One problem, whose first level gives the constants, and ever better members of families for it."""

    def __init__(self, problem: Problem, settings: Settings, budget: Budget, start: Solution | None) -> None:
        self._restarts = start.restarts + 1 if start else 0
        purpose = f"{problem.name} {self._restarts}"
        self.run, self.tol = Climb(problem, settings, budget, purpose), settings.tol
        self.earlier = list(start.trials[1:] or start.trials) if start else []
        self._trained_on = max(curves_of(start).get("points", [0]))
        self._constants, self.random = self.run.trials[0].level.constants, generator(settings.seed, purpose)
        self._watched = Pool(problem.stream(settings.seed, f"{purpose} watch"), problem.prepare)
        self._closing = 0.0
        self._member: Any = self.run.trials[0].forms[0]
        self._curves = Curves(lambda arrays: self.watch(self._with(arrays)))

    @property
    def earlier_members(self) -> list[Member]:
        """The last two of the start. One that is all zero was never trained, and would get no gradient."""
        forms: list[object] = [form for trial in self.earlier for form in trial.forms]
        return [form for form in forms if isinstance(form, Member) and form.parameters[0].any()][-2:]

    def trial(self, member: Any) -> Trial:
        """A Member and its Family stand in for a Form and its FormSpace."""
        return Trial(Level((member.space,), self._constants), (member,))

    def _with(self, arrays: Parameters) -> Member:
        family = self._member.space
        return Member(family, _reshaped(arrays, family.shapes))

    def offer(self, member: Member) -> float:
        budget = self.run.budget
        began = budget.spent
        error = self.run.offer(self.trial(member)).error.value
        self._closing = 5 * (budget.spent - began)  # The final points are four times as many.
        budget.report(f"error {self.run.trials[-1].error.value:.1e}")
        return error

    def watch(self, member: Member) -> dict[str, float]:
        """A row of the training curves."""
        problem, blocks = self.run.problem, self._watched.take(_WATCHED_POINTS)
        residuals = problem.residuals(self.trial(member), blocks)
        is_positive = np.isfinite(residuals).all()
        return {"error": problem.measure(residuals, as_points(blocks)).value if is_positive else np.nan}

    def _residuals(self, family: Family, arrays: Parameters, block: Block) -> Array:
        """In the precision of the block."""
        table = family.table(_reshaped(arrays, family.shapes), block.z, block.tangents)
        return self.run.problem.residual(
            (table,), cast(self._constants, block.z.dtype == jnp.complex64), block
        )

    def objective(self, first: Member, choice: Any) -> tuple[Objective, Iterator[Block], float]:
        """What is minimised, on which points, and the size of its residuals that meets the tolerance."""
        problem, trial = self.run.problem, self.trial(first)
        # The HYM paper's losses are sums of squares, but for sigma itself: the limit of Huber's loss.
        plain = 0.1 if problem.centred else np.inf
        objective = least_squares(
            partial(self._residuals, first.space),
            lambda block: problem.residuals(trial, [block]),
            plain if isinstance(choice, AdamW) else problem.outlier,
            problem.centred,
        )
        goal = 0 if objective.outlier < 1 else self.tol
        return objective, self.run.train.recycled(problem.reuse, first.space.parameter_count), goal

    @property
    def _goes_on(self) -> bool:
        return not self.run.converged and self.run.budget.left > 2 * self._closing

    def by_adam(self, shapes: list[Family], member: Member | None, schedule: Adam) -> None:
        from hymkit.numerics.adam import adam  # Importing optax is slow.

        for shape in takewhile(lambda _: self._goes_on, shapes):
            member = shape.started(member, self.random)
            allowed, log_ratio = self.run.budget.less(self._closing), partial(self._residuals, shape)
            member = adam(log_ratio, member, self.run.train, schedule, allowed, self.tol, self.random)
            self.offer(member)

    def _allowed(self, share: float) -> Budget:
        budget = self.run.budget.less(self._closing)
        return budget.less((1 - share) * budget.left)

    def runs(
        self, shapes: Sequence[Family], member: Member | None, choice: Any, preludes: int = 0
    ) -> Iterator[None]:
        """A run for each of the first `preludes` + 1 shapes and each other that there is time for, then ever
        longer ones. It pauses after each."""
        waiting, seconds, error = list(shapes), 0.0, np.inf
        least_steps = max(FIRST_STEPS, self._trained_on / block_size() if member else 0)
        while waiting and self._goes_on:
            self._member = member = waiting.pop(0).started(member, self.random)
            family, is_prelude = member.space, len(shapes) - len(waiting) <= preludes
            start = _reshaped(member.parameters, family.matrix_shapes)
            objective, blocks, goal = self.objective(member, choice)
            optimiser: Optimiser = optimiser_for(choice, objective, start, blocks, searches=family.overshoots)
            allowed = partial(self._allowed, 0.15 if is_prelude else 1)
            steps = max(family.first_steps, least_steps)
            # Steps and their cost both grow like the number of parameters.
            growth = (waiting[0].parameter_count / family.parameter_count) ** 2 if waiting else np.inf
            longer = rounds(
                optimiser, start, allowed, self._curves, goal, steps, 0 if is_prelude else seconds
            )
            for number, (arrays, taken) in enumerate(longer):
                fitted = Member(family, tuple(map(np.asarray, family.tidied(self._with(arrays).parameters))))
                seconds, before, error = taken * growth, error, self.offer(fitted)
                member = fitted if np.isfinite(error) else member
                if not self._goes_on or (number and not error < (1 - _LEAST_GAIN) * before):
                    return
                yield
                if is_prelude or 2 * seconds < self.run.budget.left:
                    break

    def runs_of(self, family: Family, choice: Any) -> Iterator[None]:
        """For a family that is the problem's own level. Earlier members of its shape are carried on."""
        member = None
        for old in self.earlier_members:
            if family.holds(old.space):
                self.offer(member := Member(family, old.parameters))
        if isinstance(choice, Adam):
            self.by_adam([family], member, choice)
        else:
            yield from self.runs([family], member, choice)

    def solution(self) -> TrainedSolution:
        return replace(distinct_solution(self.run, self._restarts), curves=self._curves.table)


def alternate(turns: Sequence[tuple[Training, Iterator[None], float]], budget: Budget) -> None:
    """Give each of these runs its turn, and a share of the time left in proportion to its weight."""
    waiting = list(turns)
    while waiting:
        training, runs, weight = turn = waiting.pop(0)
        own = training.run.budget
        own.seconds = own.spent + budget.left * weight / (weight + sum(other[2] for other in waiting))
        for _ in runs:
            waiting.append(turn)
            break
