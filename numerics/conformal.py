"""The Abelian stage by a network: the potential of each ambient class is a reference plus f_i.

The curvature of a line bundle is harmonic when its trace is constant. So f may be trained on the variance of
that trace, or on its gradient, which is the codifferential of the curvature.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.numerics.ansatze import AdamW, Network
from hymkit.numerics.axes import Axes
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.families import Member, Parameters
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.ladder import Solution
from hymkit.numerics.layers import Functions
from hymkit.numerics.network import ConformalNetwork, functions
from hymkit.numerics.optimisers import least_squares
from hymkit.numerics.points import Points
from hymkit.numerics.poisson import Share, shared_potential
from hymkit.numerics.potential import Potential
from hymkit.numerics.problem import Level, Problem, root_mean_square
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import matmul, right_inverse, trace
from hymkit.numerics.spectral import spectral_inputs
from hymkit.numerics.stochastic import Objective
from hymkit.numerics.training import Training

_STEP = 1e-7  # Of a forward difference in double precision, which is good to about as much.
_REUSE = 16


def reference_share(family: ConformalNetwork, metric: KahlerMetric, c1: np.ndarray) -> Share:
    return metric.share(c1) if family.from_kahler else (0.0, c1.astype(float))


@quick_jit
def conformal_potential(table: Array, c1: Array, share: Share, axes: Axes, block: Block) -> Potential:
    """Of the class c1, from the table of the network, at a block whose data is the Kähler potential."""
    total = shared_potential(share, axes, block)
    for number, own in enumerate(jnp.split(table, len(c1), 3)):
        total = total.plus(Potential.logarithm(own), c1[number])
    return total


def _excess(tables: tuple[Array, ...], constants: object, block: Block) -> Array:
    """Lambda F less its mean, (N, factors). The data of the block is that at f = 0."""
    each = jnp.split(tables[0], block.data.shape[1], 3)
    return block.data + jnp.stack([trace(Potential.logarithm(table).hessian).real for table in each], 1)


def _worst(slopes: np.ndarray, residuals: np.ndarray, points: Points) -> Estimate:
    return max((root_mean_square(residuals @ slope[:, None], points) for slope in slopes), key=float)


class _Local(NamedTuple):
    """All that Lambda F needs of a point: the inputs of the network, and the excess at f = 0."""

    inputs: Functions
    source: Array

    def excess(self, parameters: Parameters) -> Array:
        return self.source + functions(parameters, self.inputs).second[:, 0]


def _trace(sizes: np.ndarray, parameters: Parameters, block: Block) -> Array:
    return block.data.excess(parameters) * sizes.astype(block.weight.dtype)


def _codifferential(sizes: np.ndarray, parameters: Parameters, block: Block) -> Array:
    """Re and Im of d_mu Lambda F, by the chain rule from the derivatives of what it needs."""
    local, changes = block.data
    excess, pull_back = jax.vjp(lambda moved: moved.excess(parameters), local)

    def of_class(row: Array) -> Array:
        """One pass back serves all directions."""
        pairs = zip(
            *map(jax.tree.leaves, (pull_back(jnp.broadcast_to(row, excess.shape)), changes)), strict=True
        )
        return jnp.stack(
            [(own[:, None] * change).reshape(*change.shape[:2], -1).sum(-1) for own, change in pairs]
        ).sum(0)

    return jax.vmap(of_class, out_axes=2)(jnp.diag(sizes).astype(excess.dtype)).reshape(len(excess), -1)


@quick_jit
def _carried(tangents: Array, frame: Array) -> Array:
    """Projected on the span of a nearby frame."""
    return matmul(matmul(tangents, right_inverse(frame)), frame)


@quick_jit
def _differences(centre: _Local, moved: list[_Local]) -> _Local:
    return jax.tree.map(
        lambda own, *others: (jnp.stack(others, 1) - own[:, None]) / (2 * _STEP), centre, *moved
    )


class ConformalTraining(Training):
    """Its error is that of the worst of the line bundles with the classes `slopes` (count, factors)."""

    def __init__(
        self,
        metric: KahlerMetric,
        slopes: np.ndarray,
        family: ConformalNetwork,
        options: Network,
        settings: Settings,
        budget: Budget,
        start: Solution | None,
    ) -> None:
        geometry, self._metric, self._family, self._options = metric.geometry, metric, family, options
        self._sizes, self._local = abs(slopes).max(0), shared_jit(self._at)
        self._sizes = np.maximum(self._sizes, self._sizes.max() / 3)  # Other twists need every class.
        problem = Problem(
            name="harmonic metrics",
            stream=geometry.stream,
            levels=lambda: iter([Level((family,))]),  # type: ignore[arg-type]
            prepare=lambda block: (block := metric.unitary(block))._replace(data=self._local(block).source),
            residual=_excess,
            measure=partial(_worst, slopes),
            multipliers=lambda _: (),
        )
        super().__init__(problem, settings, budget, start)
        self._stream = partial(geometry.stream, settings.seed)
        self._gradients = shared_jit(partial(_codifferential, self._sizes))

    def _at(self, block: Block) -> _Local:
        geometry, units = self._metric.geometry, np.eye(len(self._metric.kahler))
        plain = [
            shared_potential(reference_share(self._family, self._metric, unit), geometry.axes, block)
            for unit in units
        ]
        means = np.array([geometry.mean_curvature(unit, self._metric.kahler) for unit in units])
        source = jnp.stack([trace(potential.hessian).real for potential in plain], 1) - means
        return _Local(spectral_inputs(geometry.axes, block.z, block.tangents), source)

    def _with_local(self, block: Block) -> Block:
        return block._replace(data=self._local(self._metric.unitary(block)))

    def _with_changes(self, block: Block) -> Block:
        """With half the derivatives along Re and Im of each tangent. They hold that of the Kähler metric."""
        block, moved = self._metric.unitary(block), []
        for step in np.concatenate([block.tangents, 1j * np.asarray(block.tangents)], 1).swapaxes(0, 1):
            z = np.asarray(block.z) + _STEP * step
            tangents = _carried(block.tangents, self._metric.geometry.frames(z)[0])
            moved.append(self._with_local(block._replace(z=z, tangents=tangents, data=())).data)
        centre = self._local(block)
        return block._replace(data=(centre, _differences(centre, moved)))

    @cached_property
    def _nearby(self) -> Block:
        return self._with_changes(next(self._stream("conformal watch")))

    def watch(self, member: Member) -> dict[str, float]:
        gradients = np.asarray(self._gradients(member.parameters, self._nearby))
        size = root_mean_square(gradients, as_points([self._nearby])).value
        return super().watch(member) | {"codifferential": size}

    def objective(self, first: Member, choice: Any) -> tuple[Objective, Iterator[Block], float]:
        is_plain = self._options.objective == "variance"
        residuals = partial(_trace if is_plain else _codifferential, self._sizes)
        exact = shared_jit(residuals) if is_plain else self._gradients
        objective = least_squares(
            residuals,
            lambda block: np.asarray(exact(first.parameters, block)),
            np.inf if isinstance(choice, AdamW) else self.run.problem.outlier,
        )
        purpose = f"conformal {self.random.integers(2**31)}"
        pool = Pool(self._stream(purpose), self._with_local if is_plain else self._with_changes)
        return objective, pool.recycled(2 if is_plain else _REUSE, 0), self.tol * is_plain
