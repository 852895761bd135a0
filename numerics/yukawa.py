"""Couplings of three (0,1)-forms: the integral of their product, and its normalisation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import linear_sum_assignment

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.errors import InputError
from hymkit.bridge.plain_products import VertexData
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import DRAWS, Average, volume_weights
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block
from hymkit.numerics.induced import block_diagonal, plain_minors
from hymkit.numerics.matter import MatterMetric
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import matrix_power, transpose

_ROUNDING = 1e-14

Rows = Callable[
    [np.ndarray, slice], np.ndarray
]  # from the G of one leg, and its place, to combinations of it


@quick_jit
def _components(vectors: Array, frame: Frame, words: Array, frames: Array) -> Array:
    """Of forms (N, m, classes, words), in the products of a frame of V and of its dual frame."""
    letters = block_diagonal([frame.components()[:, 0], transpose(frame.quotient[:, 0])])
    return vectors @ plain_minors(letters, words, frames)[:, None]


@quick_jit
def _triple_sums(forms: list[Array], tensor: Array, log_volume: Array, block: Block) -> tuple[Array, Array]:
    """Of Omega eps^{mu nu rho} T(eta_a mu, eta_b nu, eta_c rho), for forms (N, 3, classes, rank)."""
    (x, y, z), weights = forms, volume_weights(block)
    x = jnp.einsum("p,pmai,ijk->pmajk", weights * block.omega * jnp.exp(log_volume), x, tensor)
    pairs = sum(
        sign * jnp.einsum("pmajk,pmbj->pmabk", jnp.roll(x, sign * -1, 1), jnp.roll(y, sign, 1))
        for sign in (1, -1)
    )
    return weights.sum(), jnp.einsum("pmabk,pmck->abc", pairs, z)


def integrate_residues(
    metric: KahlerMetric,
    fibres: Fibres,
    vertex: VertexData,
    forms: Callable[[Block], Sequence[Array]],
    settings: Settings,
) -> Average:
    """The integral of Omega ^ T(eta_a, eta_b, eta_c) over pi^3, for three sets of closed forms in their B."""
    budget, scale = Budget(settings.seconds), metric.geometry.volume(metric.kahler) / np.pi**3

    def sums() -> Iterator[tuple[Array, Array]]:
        for block in map(metric.unitary, fibres.stream(settings.seed, "residues")):
            frame, legs = fibres.frame(block.z, block.tangents), zip(forms(block), vertex.words, strict=True)
            components = [_components(vectors, frame, words.vectors, words.frames) for vectors, words in legs]
            weight, total = _triple_sums(
                components, vertex.tensor, vertex.volume * frame.log_volume[:, 0], block
            )
            yield weight / scale, total

    average = Average(folds=24)
    with budget.shown("holomorphic couplings"):
        return average.gather(
            sums(), lambda: average.error.max() <= settings.tol * abs(average.value).max(), budget
        )


def _eigenvectors(metric: np.ndarray, near: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, rising, and unitary rows that make G diagonal, each real where it is largest.

    With the rows `near` of a slightly different G, they take the order and the phases of those instead. So
    eigenvalues may cross without any effect where a symmetry keeps their vectors apart.
    """
    sizes, vectors = np.linalg.eigh(metric)
    rows = vectors.conj().T
    if near is None:
        near = np.eye(len(rows))[abs(rows).argmax(1)] if rows.size else rows
    else:
        order = linear_sum_assignment(abs(near @ vectors) ** 2, maximize=True)[1]
        sizes, rows = sizes[order], rows[order]
    return sizes, rows * np.exp(-1j * np.angle((rows * near.conj()).sum(1)))[:, None]


def _symmetric_root(metric: np.ndarray, _: slice) -> np.ndarray:
    return matrix_power(metric, -0.5)


@dataclass(frozen=True)
class Normalisation:
    """The residues of three sets of classes, their matter metric and the volume of X.

    The residues are `core` with the matrix `mixings[n]` (classes, core) on axis n. The classes of that axis
    are those of `matter` from `starts[n]` on, so that legs that are the same forms have the same errors.
    """

    core: np.ndarray
    mixings: Sequence[np.ndarray]
    starts: Sequence[int]
    matter: MatterMetric
    volume: float

    @property
    def blocks(self) -> list[slice]:
        return [
            slice(start, start + len(rows)) for start, rows in zip(self.starts, self.mixings, strict=True)
        ]

    def _kappa(self, rows: Rows, metric: np.ndarray, omega: float) -> np.ndarray:
        """On the forms `rows(G, block)`: pi^3 Res / sqrt(Vol I), where I = Vol omega integrates |Omega|^2."""
        tensor = self.core
        for block, mixing in zip(self.blocks, self.mixings, strict=True):
            tensor = np.tensordot(tensor, rows(metric[block, block], block) @ mixing, (0, 1))
        return tensor * (np.pi**3 / self.volume / np.sqrt(omega))

    def _estimate(self, rows: Rows, function: Callable[..., Any] = np.asarray) -> Estimate:
        """A function of kappa, with the scatter over the samples as its error."""
        matter = self.matter
        value = function(self._kappa(rows, matter.value, matter.omega))
        draws = int(np.clip(1e10 / max(len(matter.value) * self.core.size, 1), 32, DRAWS))
        # Nearly dependent classes magnify the rounding of their residues.
        noise = _ROUNDING * np.random.default_rng(0).standard_normal(self.core.shape)
        rounded = replace(self, core=self.core * (1 + noise))
        samples = (
            function(rounded._kappa(rows, matter.samples[k], matter.omega_samples[k])) for k in range(draws)
        )
        return Estimate(
            value, np.sqrt(sum(abs(np.subtract(sample, value)) ** 2 for sample in samples) / draws)
        )

    def holomorphic(self) -> Estimate:
        value = self._kappa(lambda metric, _: np.eye(len(metric)), self.matter.value, self.matter.omega)
        return Estimate(value, abs(value) * np.std(self.matter.omega_samples) / (2 * self.matter.omega))

    def normalised(self, function: Callable[..., Any] = np.asarray) -> Estimate:
        """kappa on the orthonormal forms e_a = sum_b (G^-1/2)_ab eta_b, or a function of it."""
        return self._estimate(_symmetric_root, function)

    def _eigenbasis(self, metric: np.ndarray, block: slice) -> np.ndarray:
        sizes, rows = _eigenvectors(metric, _eigenvectors(self.matter.value[block, block])[1])
        return rows / np.sqrt(sizes)[:, None]

    def in_eigenbasis(self) -> Estimate:
        return self._estimate(self._eigenbasis)

    def eigenmodes(self, block: slice) -> tuple[Estimate, np.ndarray]:
        """The eigenvalues of one leg's G, with their scatter over the samples, and its rows U."""
        sizes, rows = _eigenvectors(self.matter.value[block, block])
        changes = np.linalg.eigvalsh(self.matter.samples[:, block, block]) - sizes
        return Estimate(sizes, np.sqrt(np.mean(changes**2, 0))), rows

    def jackknife(self, eigenbasis: bool) -> Estimate:
        """Y with the variance (n - 1) / n sum |Y_k - mean Y_k|^2 over the n replicates of G."""
        matter, rows = self.matter, self._eigenbasis if eigenbasis else _symmetric_root
        value = self._kappa(rows, matter.value, matter.omega)
        if not value.size:
            return Estimate(value, 0)
        if matter.replicates is None or matter.omega_replicates is None:
            raise InputError(
                "Expected couplings that hold the jackknife's replicates, found some that were saved without "
                "them. Integrate again, with model.yukawas(*couplings.legs)."
            )
        replicates = [
            self._kappa(rows, *pair) for pair in zip(matter.replicates, matter.omega_replicates, strict=True)
        ]
        return Estimate(value, np.std(replicates, 0) * np.sqrt(len(replicates) - 1))
