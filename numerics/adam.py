"""First-order training through optax: the HYM paper's AdamW, and the tensor-network paper's Adam."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.ansatze import Adam, AdamW
from hymkit.numerics.budget import Budget
from hymkit.numerics.device import block_size
from hymkit.numerics.families import Member, Parameters
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.measures import tail_mean
from hymkit.numerics.stochastic import Gradients, Objective


class DecayingAdam:
    """AdamW on real arrays, at a constant rate."""

    def __init__(
        self, objective: Objective, start: Parameters, blocks: Iterator[Block], options: AdamW, rate: float
    ) -> None:
        self._gradient = Gradients(objective, start, blocks, options.batch)
        self.batch = self._gradient.blocks_per_batch * block_size()
        rule = optax.adamw(options.rate or rate, weight_decay=options.decay)
        self._state = rule.init(start)

        @jax.jit
        def update(parameters: Parameters, gradients: Parameters, state: Any) -> tuple[Parameters, Any]:
            finite = jax.tree.map(lambda part: jnp.nan_to_num(part, posinf=0, neginf=0), gradients)
            changes, state = rule.update(finite, state, parameters)
            return optax.apply_updates(parameters, changes), state

        self._update = update

    def step(self, matrices: Parameters, number: int, length: float) -> tuple[Parameters, float]:
        gradients, total = self._gradient(matrices)
        matrices, self._state = self._update(matrices, gradients, self._state)
        return matrices, float(total) / self._gradient.blocks_per_batch


def loss(logs: Array, weights: Array) -> Array:
    """<l^2> + <(e^l - 1)^2> + 0.1 CVaR_2%(h^2), with h = 0.05 softplus((l - log 1.5) / 0.05)."""
    weights, order = weights / weights.sum(), jnp.argsort(-logs)
    excess = 0.05 * jax.nn.softplus((logs[order] - np.log(1.5)) / 0.05)
    squares = logs**2 + jnp.expm1(logs.clip(-20, 20)) ** 2
    return weights @ squares + 0.1 * tail_mean(excess**2, weights[order], 0.02)


def adam(
    log_ratio: Callable[[Parameters, Block], Array],
    start: Member,
    pool: Pool,
    schedule: Adam,
    budget: Budget,
    tol: float,
    random: np.random.Generator,
) -> Member:
    """The state of least validation loss. It stops early at the deadline, or once sigma is below `tol`.

    `log_ratio` gives log eta (N, 1). l is that less log <eta> of the start, which stays frozen.
    """
    family, batch = start.space, schedule.batch
    everything = jax.tree.map(
        lambda *parts: np.concatenate(parts), *pool.take(schedule.points + schedule.validation)
    )
    training, validation = np.split(np.arange(schedule.points + schedule.validation), [schedule.points])
    evaluate = quick_jit(log_ratio)

    def chosen(numbers: np.ndarray) -> Block:
        return jax.tree.map(lambda array: array[numbers], everything)

    def logs_at(parameters: Parameters, numbers: np.ndarray) -> np.ndarray:
        batches = np.resize(numbers, (-(-len(numbers) // batch), batch))
        return np.concatenate([evaluate(parameters, chosen(row))[:, 0] for row in batches])[: len(numbers)]

    log_mean = np.log(
        np.average(np.exp(logs_at(start.parameters, training)), weights=everything.weight[training])
    )

    def judged(parameters: Parameters) -> float:
        """NaN if the metric is not positive somewhere."""
        return float(
            quick_jit(loss)(logs_at(parameters, validation) - log_mean, everything.weight[validation])
        )

    def optimiser(rate: float) -> optax.GradientTransformation:
        real = optax.chain(optax.clip_by_global_norm(schedule.clip), optax.adam(rate))
        return optax.contrib.split_real_and_imaginary(real)

    @jax.jit
    def step(parameters: Parameters, state: Any, rate: float, block: Block) -> tuple[Parameters, Any]:
        logs, pull_back = jax.vjp(lambda p: log_ratio(p, block)[:, 0] - log_mean, parameters)
        valid = jnp.isfinite(logs)
        (gradients,) = pull_back(jax.grad(loss)(jnp.where(valid, logs, 0), block.weight * valid))
        # JAX's gradient in a complex parameter is the conjugate of the direction of ascent.
        updates, state = optimiser(rate).update(jax.tree.map(jnp.conj, gradients), state)
        return family.tidied(optax.apply_updates(parameters, updates)), state

    best, least = start.parameters, judged(start.parameters)
    for rate, gain in zip(schedule.rates, schedule.gains, strict=True):
        parameters, state, mark, idle = best, optimiser(rate).init(best), least, 0
        # The loss is about twice chi^2, and chi is above sigma.
        while idle < schedule.patience and budget.left > 0 and least > 2 * tol**2:
            for numbers in random.permutation(training)[: len(training) // batch * batch].reshape(-1, batch):
                parameters, state = jax.block_until_ready(step(parameters, state, rate, chosen(numbers)))
                budget.report()
                if budget.left < 0:
                    break
            value = judged(parameters)
            best, least = (parameters, value) if value < least else (best, least)
            mark, idle = (value, 0) if value < (1 - gain) * mark else (mark, idle + 1)
    return Member(family, tuple(map(np.asarray, best)))
