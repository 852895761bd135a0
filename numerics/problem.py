"""A nonlinear equation for Hermitian forms, as every solver sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.geometry import Block
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.kernels import table_dagger
from hymkit.numerics.points import Points

Pointwise = Callable[[tuple[Array, ...], Any, Block], Array]
"""A pure function of the tables of all forms, the constants of a level and a block."""


@dataclass(frozen=True)
class Level:
    """One ansatz: a space for each of its forms, and the constants that the residual needs."""

    spaces: tuple[FormSpace, ...]
    constants: Any = ()

    @property
    def parameter_count(self) -> int:
        return sum(space.parameter_count for space in self.spaces)


@dataclass(frozen=True)
class Trial:
    """A point of an ansatz, and its error on unseen points once that is measured."""

    level: Level
    forms: tuple[Form, ...]
    error: Estimate = Estimate(np.inf, np.inf)

    def grams(self, block: Block) -> tuple[Array, ...]:
        return tuple(form.gram(block.z, block.tangents) for form in self.forms)

    def stepped(self, parameters: np.ndarray, keep_positive: bool) -> Trial:
        ends = np.cumsum([form.space.parameter_count for form in self.forms])
        steps = np.split(parameters, ends)
        return replace(
            self,
            forms=tuple(
                form.stepped(step, keep_positive) for form, step in zip(self.forms, steps[:-1], strict=True)
            ),
        )


@dataclass(frozen=True)
class Problem:
    """Make `residual` (N, equations) vanish; if `centred`, only make it constant.

    `measure` turns the residuals at
    some points into the error that users see. A form is raised to the next level by `multipliers`, which
    is given all trials so far. `reuse` is how often a prepared point is worth using. Residuals
    beyond `outlier` times the mean count linearly, and not as squares (Huber).
    """

    name: str
    stream: Callable[[int, str], Iterator[Block]]
    levels: Callable[[], Iterator[Level]]
    prepare: Callable[[Block], Block]
    residual: Pointwise
    measure: Callable[[np.ndarray, Points], Estimate]
    multipliers: Callable[[list[Trial]], tuple[Form, ...]]
    equations: int = 1
    centred: bool = False
    reuse: int = 1
    outlier: float = 8.0

    def residuals(self, trial: Trial, blocks: list[Block]) -> np.ndarray:
        constants = trial.level.constants
        return np.concatenate([_evaluate(self.residual, trial.grams(b), constants, b) for b in blocks])


@partial(quick_jit, static_argnums=0)
def _evaluate(function: Pointwise, grams: tuple[Array, ...], constants: Any, block: Block) -> Array:
    return function(grams, constants, block)


@partial(quick_jit, static_argnums=0)
def sensitivities(function: Pointwise, grams: tuple[Array, ...], constants: Any, block: Block) -> Any:
    """For each table M, the Hermitian W (N, equations, ...) with sqrt(weight) d function = Re sum(W dM)."""
    values, pull_back = jax.vjp(lambda tables: function(tables, constants, block), grams)
    units = jnp.eye(values.shape[1])[:, None, :] * jnp.sqrt(block.weight)[:, None]
    (tables,) = jax.vmap(pull_back, out_axes=1)(units)
    return tuple((w + table_dagger(w)) / 2 for w in tables)


def root_mean_square(residuals: np.ndarray, points: Points) -> Estimate:
    mean = points.mean((residuals**2).sum(1))
    value = np.sqrt(mean.value)
    return Estimate(value, mean.error / (2 * value) if value else 0.0)
