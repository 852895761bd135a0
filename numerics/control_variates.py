"""Integrals in the measure det g, with Laplacians of global functions as control variates.

A Laplacian integrates to zero for any Kähler metric, so subtracting a fitted combination of them from an
integrand changes only its variance. The fit has points of its own, which keeps the estimate unbiased.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.errors import ConvergenceError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget
from hymkit.numerics.corrections import inverse_weight
from hymkit.numerics.degrees import twists
from hymkit.numerics.device import block_size
from hymkit.numerics.geometry import Block
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.jets import Jet
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.problem import sensitivities
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import squared

DRAWS = 128
_LEAST_BLOCKS = 24


@quick_jit
def volume_weights(block: Block) -> Array:
    """Weights in the measure det g, for a block with g-unitary tangents."""
    return block.weight / squared(block.omega)


def _laplacian(grams: tuple[Array, ...], weight: Jet, block: Block) -> Array:
    return Jet.of_gram(grams[0]).scaled(weight).laplacian[:, 0, 0].real


class Controls:
    """Laplacians of up to `most` functions s h s^dagger exp(-K_k) that the phases leave invariant."""

    def __init__(self, metric: KahlerMetric, symmetry: Symmetry, most: int) -> None:
        geometry, self._metric = metric.geometry, metric
        symmetry = replace(symmetry, fibre_charges=0 * symmetry.fibre_charges[:, :1], maps=())
        for twist in twists(
            geometry.manifold, symmetry, metric.direction, np.zeros((1, len(metric.kahler)), int)
        ):
            if monomial_count(geometry.manifold.dimensions, twist) > most:
                break
            space = FormSpace(geometry, twist, symmetry)
            if space.parameter_count > most:
                break
            self.space = space

    def rows(self, block: Block, weights: Array) -> Array:
        """weights * Laplacians (N, functions), at a block whose data is the Kähler potential."""
        share = self._metric.share(self.space.degrees[0])
        weight = inverse_weight(*share, self._metric.geometry.axes, block.data, block)
        orders = 1 + block.tangents.shape[1]
        gram = np.zeros((len(block.z), orders, orders, 1, 1), complex)
        (table,) = sensitivities(_laplacian, (gram,), weight, block._replace(weight=weights**2))
        return self.space.jacobian(block.z, block.tangents, table)[:, 0]


@quick_jit
def _with_constant(rows: Array, weights: Array, values: Array) -> tuple[Array, Array]:
    return jnp.column_stack([weights, rows]), weights[:, None] * values


@quick_jit
def _sums(rows: Array, weights: Array, values: Array, slopes: Array) -> tuple[Array, Array]:
    return weights.sum(), weights @ values - rows.sum(0) @ slopes


class Average:
    """A weighted average that is gathered block by block. Its error comes from the scatter of the blocks."""

    def __init__(self, folds: int = 256) -> None:
        self._folds = folds
        self.blocks = 0
        self._weights: list[float] = []
        self._totals: list[np.ndarray] = []

    def add(self, weight: float, total: np.ndarray) -> None:
        if not np.isfinite(weight):
            raise ConvergenceError(
                "Expected a positive Kähler metric, but it is not so at some points of an integral. Fit it "
                "more finely, or use ansatz='tensor-network', which is positive everywhere."
            )
        if self.blocks < self._folds:
            self._weights.append(weight)
            self._totals.append(np.array(total))
        else:
            self._weights[self.blocks % self._folds] += weight
            self._totals[self.blocks % self._folds] += total
        self.blocks += 1

    @property
    def value(self) -> np.ndarray:
        return np.sum(self._totals, 0) / sum(self._weights)

    @property
    def deviations(self) -> np.ndarray:
        """(folds, ...), whose squares add up to the variance."""
        folds = len(self._weights)
        centred = np.array(self._totals) - np.multiply.outer(self._weights, self.value)
        return centred / sum(self._weights) * np.sqrt(folds / (folds - 1))

    @property
    def error(self) -> np.ndarray:
        return np.linalg.norm(self.deviations, axis=0)

    def left_out(self) -> np.ndarray:
        """The jackknife's replicates (groups, ...): the average without each group of blocks in turn."""
        kept = np.arange(len(self._weights)) % _LEAST_BLOCKS != np.arange(_LEAST_BLOCKS)[:, None]
        return np.tensordot(kept / (kept @ self._weights)[:, None], self._totals, 1)

    def draws(self, random: np.random.Generator) -> np.ndarray:
        """(DRAWS, ...) samples of the error, with its correlations."""
        return np.tensordot(random.standard_normal((DRAWS, len(self._weights))), self.deviations, 1)

    def gather(
        self, sums: Iterator[tuple[Array, Array]], enough: Callable[[], bool], budget: Budget
    ) -> Average:
        for weight, total in sums:
            self.add(float(weight), np.asarray(total))
            budget.report()
            if self.blocks >= _LEAST_BLOCKS and (budget.left < 0 or (self.blocks % 8 == 0 and enough())):
                break
        return self


def controlled_sums(
    integrand: Callable[[Block], Array], blocks: Iterator[Block], controls: Controls
) -> Iterator[tuple[Array, Array]]:
    """For each block, the sums of the weights and of a real integrand (N, values) less its controls."""

    def evaluated(block: Block) -> tuple[Array, Array, Array]:
        weights = volume_weights(block)
        return controls.rows(block, weights), weights, integrand(block)

    system = NormalEquations()
    for block in islice(blocks, -(-8 * controls.space.parameter_count // block_size())):
        system.add(*_with_constant(*evaluated(block)))
    slopes = jnp.asarray(np.nan_to_num(system.solve(1e-7)[1:]))
    return (_sums(*evaluated(block), slopes) for block in blocks)
