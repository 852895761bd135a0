"""Levenberg-Marquardt with the whole Jacobian, for ansätze that are small or reduced by symmetry."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.budget import Budget
from hymkit.numerics.geometry import Block
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.problem import Pointwise, Problem, Trial, sensitivities

_MOST_STEPS = 30
_LEAST_GAIN = 0.03


def points_needed(problem: Problem, parameters: int) -> int:
    """Residuals nearly vanish at the solution, so a few for each parameter are enough."""
    return (6 * parameters + 1500) // problem.equations


@jax.jit
def _rows(*jacobians: Array) -> Array:
    joined = jnp.concatenate(jacobians, -1)
    return joined.reshape(-1, joined.shape[-1])


def jacobian_rows(function: Pointwise, trial: Trial, block: Block, centred: bool = False) -> Array:
    """sqrt(weight) d function / d parameter, (N * equations, parameters), then a column for a constant."""
    tables = sensitivities(function, trial.grams(block), trial.level.constants, block)
    spaces = trial.level.spaces
    parts = [space.jacobian(block.z, block.tangents, w) for space, w in zip(spaces, tables, strict=True)]
    return _rows(*parts, *[np.sqrt(np.asarray(block.weight))[:, None, None]] * centred)


def gauss_newton(problem: Problem, trial: Trial, blocks: list[Block], budget: Budget) -> Trial:
    """Minimise the weighted squares of the residuals on fixed points. Stops early at the deadline."""
    weights = np.concatenate([block.weight for block in blocks])[:, None]

    def weighted(candidate: Trial) -> np.ndarray:
        residuals = problem.residuals(candidate, blocks)
        if problem.centred:
            residuals = residuals - (weights * residuals).sum() / weights.sum()
        return np.sqrt(weights) * residuals

    residuals, damping, step_time = weighted(trial), 1e-4, 0.0
    for step in range(_MOST_STEPS):
        began, loss = budget.spent, (residuals**2).sum()
        if budget.left < step_time or not loss > 1e-26 * len(weights):
            break
        system = NormalEquations()
        for block, targets in zip(blocks, np.split(residuals, len(blocks)), strict=True):
            system.add(
                jacobian_rows(problem.residual, trial, block, problem.centred), -targets.reshape(-1, 1)
            )
        for _ in range(8):
            candidate = trial.stepped(system.solve(damping)[:, 0])
            attempt = weighted(candidate)
            if (attempt**2).sum() < loss:
                break
            damping *= 20
        else:
            break
        trial, residuals, damping = candidate, attempt, max(damping / 30, 1e-13)
        step_time = budget.spent - began if step else 0.0
        budget.report()
        if (residuals**2).sum() > (1 - _LEAST_GAIN) ** 2 * loss and (damping < 1e-6 or step > 8):
            break
    return trial
