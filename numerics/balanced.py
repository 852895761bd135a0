"""Donaldson's balanced metric: the form h that is the inverse of <S^dagger (S h S^dagger)^-1 S>.

S (rank, monomials) are the sections of a bundle in any frame. For a Kähler metric the rank is 1.
"""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.numerics import small
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hermitian import Form
from hymkit.numerics.ladder import Climb, Solution, worthwhile
from hymkit.numerics.problem import Problem, Trial
from hymkit.numerics.section_basis import RELATION
from hymkit.numerics.training import distinct_solution

_LEAST_POINTS, _MOST_POINTS = 4096, 2**18
# With N points for each independent section, sampling leaves a noise of about N^(-1/2) in the metric.
_POINTS_PER_SECTION = 2000
_MOST_STEPS = 50


def balanced(
    form: Form,
    pool: Pool,
    budget: Budget,
    points_per_section: int = _POINTS_PER_SECTION,
    support: np.ndarray | None = None,
) -> Form:
    """Iterate from `form` on ever more points, on each set until the change is well below its noise.

    With several summands, S = P s for the monomials s, and each block's data is P (N, rank, summands).
    `support` is a projector onto the combinations of monomials that are sections, if not all of them are.

    Monomials that depend on each other on X make the average singular. Its pseudo-inverse then gives the
    same metric as a basis would.
    """
    space = form.space
    sections = space.parameter_count / len(space.monomials)

    @shared_jit
    def moments(matrix: Array, block: Block) -> Array:
        none = block.tangents[:, :0]
        rows = block.data[:, None, None] if space.layout[1] > 1 else jnp.ones((1, 1))
        metric = small.matmul(small.matmul(rows, space.gram(matrix, block.z, none)), small.dagger(rows))
        white = small.matmul(small.whiten(metric)[0], rows)
        weights = block.weight[:, None, None, None, None] * small.matmul(small.transpose(white), white.conj())
        return space.gram_gradient(weights, block.z, none)

    points = int(np.clip(points_per_section * sections, _LEAST_POINTS, _MOST_POINTS))
    coarser = int(np.log(points / max(_LEAST_POINTS, 10 * sections)) / np.log(4))
    for count in (points // 4**k for k in range(max(coarser, 0), -1, -1)):
        previous = np.zeros(space.shape)
        for _ in range(_MOST_STEPS):
            matrix = jnp.asarray(form.matrix)
            average = space.symmetrised(np.asarray(sum(moments(matrix, block) for block in pool.take(count))))
            if not np.isfinite(average).all():  # On an unstable bundle there is no fixed point.
                return form
            average = average if support is None else support @ average @ support
            average /= _trace(average)
            sizes, vectors = np.linalg.eigh(average)
            kept = sizes > RELATION * sizes.max()
            root = vectors * np.sqrt(kept / np.where(kept, sizes, 1))[:, None]
            inverse = root @ root.conj().mT
            form = Form(space, inverse * len(space.monomials) / _trace(inverse))
            change = np.linalg.norm(root.conj().mT @ (average - previous) @ root) / np.sqrt(kept.sum())
            budget.report()
            if budget.left < 0:
                return form
            if change < 0.05 * np.sqrt(sections / count):
                break
            previous = average
    return form


def _trace(stack: np.ndarray) -> float:
    return np.trace(stack, axis1=1, axis2=2).real.sum()


def balance(
    problem: Problem,
    settings: Settings,
    start: Solution | None,
    iterate: Callable[[Form, Budget], Form] | None = None,
) -> Solution:
    """The balanced metrics of the problem's levels in turn. Each is unique, so `start` cannot change it.

    `iterate` takes the place of `balanced` on the problem's own points.
    """
    budget, restarts = Budget(settings.seconds), start.restarts + 1 if start else 0
    with budget.shown(problem.name):
        run = Climb(problem, settings, budget, f"{problem.name} {restarts}")
        seconds, size = 0.0, 0
        for level in worthwhile(problem.levels()):
            if size and (run.converged or seconds * level.parameter_count / size > budget.left):
                break
            began, lower = budget.spent, run.trials[-1].forms[0]
            form = lower.lifted(level.spaces[0], problem.multipliers(run.trials))
            form = iterate(form, budget) if iterate else balanced(form, run.train, budget)
            trial = run.offer(Trial(level, (form,)))
            if not size:  # Fubini-Study is no answer here, even where it is better.
                run.trials = [*(plain for plain in run.trials[:1] if plain.error > trial.error.value), trial]
            seconds, size = budget.spent - began, level.parameter_count
        return distinct_solution(run, restarts)
