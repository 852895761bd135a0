"""Levenberg-Marquardt with the whole Jacobian, for ansätze that are small or reduced by symmetry."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.budget import Budget
from hymkit.numerics.geometry import Block
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.problem import Pointwise, Problem, Trial, sensitivities

_MOST_STEPS = 30
_LEAST_GAIN = 0.03
# Small residuals keep the metric positive between the points too. With larger ones, h must stay positive.
_ROUGH = 0.1


def points_needed(problem: Problem, parameters: int) -> int:
    """Residuals nearly vanish at the solution, so a few for each parameter are enough."""
    return (6 * parameters + 1500) // problem.equations


@quick_jit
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
    """Minimise Huber's loss on fixed points, by reweighted least squares. Stops early at the deadline."""
    weights = np.concatenate([block.weight for block in blocks])[:, None]
    residuals, damping, step_time = problem.residuals(trial, blocks), 1e-4, 0.0
    robust = weights

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (robust * values).sum() / robust.sum() if problem.centred else values

    for step in range(_MOST_STEPS):
        began, sizes = budget.spent, np.linalg.norm(centred(residuals), axis=1, keepdims=True)
        mean = (weights * sizes).sum() / weights.sum()
        if budget.left < step_time or not mean > 1e-13:
            break
        robust = weights * np.minimum(1, problem.outlier * mean / (sizes + 1e-300))
        targets, system = -np.sqrt(robust) * centred(residuals), NormalEquations()
        for block, weight, target in zip(
            blocks, *(np.split(a, len(blocks)) for a in (robust, targets)), strict=True
        ):
            rows = jacobian_rows(
                problem.residual, trial, block._replace(weight=weight[:, 0]), problem.centred
            )
            system.add(rows, target.reshape(-1, 1))
        for _ in range(8):
            candidate = trial.stepped(system.solve(damping)[:, 0], keep_positive=mean > _ROUGH)
            attempt = problem.residuals(candidate, blocks)
            remaining = (robust * centred(attempt) ** 2).sum() / (targets**2).sum()
            if remaining < 1:
                break
            damping *= 20
        else:
            break
        trial, residuals, damping = candidate, attempt, max(damping / 30, 1e-13)
        step_time = budget.spent - began if step else 0.0
        budget.report()
        if remaining > (1 - _LEAST_GAIN) ** 2 and (damping < 1e-6 or step > 8):
            break
    return trial
