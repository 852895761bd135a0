"""Fits Hermitian forms that have too many parameters for a whole Jacobian."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.budget import Budget
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.problem import Level, Problem, Trial
from hymkit.numerics.stochastic import Linearised, Objective, Plan, minimise


def _projector(space: FormSpace) -> Callable[[Array], Array]:
    """`space.symmetrised`, on the device."""
    if space.parameter_count == np.prod(space.shape):
        return lambda matrix: matrix
    terms = space.expansion.tocoo()
    weights = terms.data.conj() / (abs(space.expansion) ** 2).sum(0)[terms.col]

    def project(matrix: Array) -> Array:
        parts = (matrix.reshape(-1)[terms.row] * weights.astype(matrix.dtype)).real
        parameters = jax.ops.segment_sum(parts, terms.col, space.parameter_count)
        entries = parameters[terms.col] * terms.data.astype(matrix.dtype)
        return jax.ops.segment_sum(entries, terms.row, matrix.size).reshape(matrix.shape)

    return project


def _cost(level: Level) -> float:
    """Of using a fixed number of residuals for each parameter, up to a factor."""
    return level.parameter_count * sum(
        space.shape[0] * space.side * (space.side + 300) for space in level.spaces
    )


def descend(
    problem: Problem, trial: Trial, train: Pool, budget: Budget, following: Level | None, tol: float
) -> Trial:
    """Run briefly if there is time for the `following` level too, and else until the deadline."""
    level = trial.level

    def linearise(matrices: Matrices, block: Block) -> Linearised:
        grams = tuple(
            space.gram(h, block.z, block.tangents) for space, h in zip(level.spaces, matrices, strict=True)
        )
        constants = jax.tree.map(
            lambda a: jnp.asarray(a, (grams[0] if np.iscomplexobj(a) else block.weight).dtype),
            level.constants,
        )
        residuals, pull_back = jax.vjp(lambda tables: problem.residual(tables, constants, block), grams)

        def gradients(cotangent: Array) -> Matrices:
            (tables,) = pull_back(cotangent.astype(residuals.dtype))
            return tuple(
                space.gram_gradient(jnp.where(jnp.isfinite(table), table, 0), block.z, block.tangents)
                for space, table in zip(level.spaces, tables, strict=True)
            )

        return residuals, gradients

    projectors = list(map(_projector, level.spaces))
    objective = Objective(
        linearise,
        lambda block: problem.residuals(trial, [block]),
        hermitian=True,
        outlier=problem.outlier,
        centred=problem.centred,
        project=lambda stacks: tuple(
            project(stack) for project, stack in zip(projectors, stacks, strict=True)
        ),
    )
    plan = Plan(
        level.parameter_count / max(problem.equations - 1, 1),
        _cost(following) / _cost(level) if following else 0,
        tol,
    )
    blocks = train.recycled(problem.reuse, level.parameter_count)
    matrices = minimise(
        objective, tuple(jnp.asarray(form.matrix) for form in trial.forms), blocks, plan, budget
    )
    fitted = (
        Form(space, space.symmetrised(np.asarray(m))) for space, m in zip(level.spaces, matrices, strict=True)
    )
    return replace(trial, forms=tuple(fitted))
