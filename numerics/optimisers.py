"""Training of ansätze that are far from linear: the choice of optimiser, and runs of ever more steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import threadpool_limits

from hymkit.numerics.ansatze import AdamW
from hymkit.numerics.budget import Budget
from hymkit.numerics.geometry import Block
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.stochastic import STEADY, Linearised, Objective
from hymkit.numerics.tracking_descent import WARM_UP, Descent

FIRST_STEPS = 150


class Optimiser(Protocol):
    batch: int

    def step(self, matrices: Matrices, number: int, length: float) -> tuple[Matrices, float]:
        """The next arrays, and the loss of these. `number` counts within a run, and `length` is at most 1."""


def least_squares(
    residuals: Callable[[Matrices, Block], Array],
    exact: Callable[[Block], np.ndarray],
    outlier: float,
    centred: bool = False,
) -> Objective:
    """For real `residuals` (N, equations), which keep the precision of their arguments."""

    def linearise(matrices: Matrices, block: Block) -> Linearised:
        values, pull_back = jax.vjp(lambda arrays: residuals(arrays, block), matrices)
        # JAX's gradient in a complex parameter is the conjugate of the direction of ascent.
        return values, lambda cotangent: tuple(map(jnp.conj, pull_back(cotangent.astype(values.dtype))[0]))

    return Objective(linearise, exact, hermitian=False, outlier=outlier, centred=centred)


def optimiser_for(
    choice: Any,
    objective: Objective,
    start: Matrices,
    blocks: Iterator[Block],
    rate: float = 1e-4,
    searches: bool = True,
) -> Optimiser:
    """`rate` is that of an AdamW that names none, and `searches` is an option of `Descent`."""
    if isinstance(choice, AdamW):
        from hymkit.numerics.adam import DecayingAdam  # Importing optax is slow.

        return DecayingAdam(objective, start, blocks, choice, rate)
    return Descent(objective, start, blocks, searches)


class Curves:
    """What `watch` makes of the parameters, each time that the number of training points has grown by 30%."""

    def __init__(self, watch: Callable[[Matrices], dict[str, Any]]) -> None:
        self._watch, self._points, self._rows = watch, 0, list[dict[str, Any]]()

    def count(self, matrices: Matrices, points: int, last: bool = False) -> None:
        self._points += points
        seen = self._rows[-1]["points"] if self._rows else -1
        if self._points > (1 if last else 1.3) * seen:
            self._rows.append({"points": self._points, **self._watch(matrices)})

    @property
    def table(self) -> dict[str, np.ndarray]:
        return {name: np.array([row[name] for row in self._rows]) for name in (self._rows or [{}])[0]}


def _annealed(
    optimiser: Optimiser, matrices: Matrices, steps: float, goal: float, budget: Budget, curves: Curves
) -> tuple[Matrices, float]:
    """Fewer `steps` at the deadline, or once the root mean square of the residuals meets `goal`.

    The time that is returned leaves out the first step, which compiles.
    """
    curves.count(matrices, 0)
    began, smoothed = budget.spent, 0.0
    # Idle BLAS threads spin, and would take the cores from XLA.
    with threadpool_limits(1, "blas"):
        for step in count():
            progress = max(step / steps, (budget.spent - began) / max(budget.seconds - began, 1e-9))
            if progress >= 1 or budget.left <= 0:
                break
            length = min(1, (1 - progress) / (1 - STEADY), step / WARM_UP)
            matrices, loss = optimiser.step(matrices, step, float(length))
            smoothed, began = (0.9 * smoothed + 0.1 * loss, began) if step else (loss, budget.spent)
            if step > 3 * WARM_UP and smoothed < goal**2 and progress < 0.6:
                steps = min(steps, 1.6 * step)
            curves.count(matrices, optimiser.batch)
            budget.report()
    curves.count(matrices, 0, last=True)
    return matrices, budget.spent - began


def rounds(
    optimiser: Optimiser,
    matrices: Matrices,
    allowed: Callable[[], Budget],
    curves: Curves,
    goal: float = 0.0,
    steps: float = FIRST_STEPS,
    seconds: float = 0.0,
) -> Iterator[tuple[Matrices, float]]:
    """The result of each run and its time, without end. A run has three times the steps of the one before.

    Each goes on from the last, and has the deadline `allowed()`. The first has `steps`, and is expected to
    take `seconds`. A run after which no longer one would fit takes all the time.
    """
    while True:
        budget = allowed()
        planned = np.inf if 3 * seconds > budget.left else steps
        matrices, seconds = _annealed(optimiser, matrices, planned, goal, budget, curves)
        yield matrices, seconds
        steps, seconds = 3 * steps, 3 * seconds
