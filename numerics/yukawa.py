"""Couplings of three (0,1)-forms in a rank-3 bundle: the integral of their product, and its normalisation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.plain import ResidueData
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import DRAWS, Average, volume_weights
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block
from hymkit.numerics.matter import MatterMetric
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import matmul, matrix_power


@jax.jit
def _triple_sums(vectors: Array, frame: Frame, block: Block) -> tuple[Array, Array]:
    """Of Omega eps^{mu nu rho} vol(eta_a mu, eta_b nu, eta_c rho), for forms (N, 3, classes, rank B)."""
    forms, weights = matmul(vectors, frame.components()[:, :1]), volume_weights(block)
    pairs = jnp.cross(jnp.roll(forms, -1, 1)[:, :, :, None], jnp.roll(forms, -2, 1)[:, :, None])
    scaled = forms * (weights * block.omega * jnp.exp(frame.log_volume[:, 0]))[:, None, None, None]
    half = jnp.einsum("pmai,pmbci->abc", scaled, pairs)
    return weights.sum(), half + half.transpose(0, 2, 1)


def integrate_residues(
    metric: KahlerMetric, fibres: Fibres, forms: Callable[[Block], Array], settings: Settings
) -> Average:
    """The integral of Omega ^ vol(eta_a, eta_b, eta_c) over pi^3, for closed forms as vectors of B."""
    budget, scale = Budget(settings.seconds), metric.geometry.volume(metric.kahler) / np.pi**3

    def sums() -> Iterator[tuple[Array, Array]]:
        for block in map(metric.unitary, fibres.stream(settings.seed, "residues")):
            weight, total = _triple_sums(forms(block), fibres.frame(block.z, block.tangents), block)
            yield weight / scale, total

    average = Average(folds=24)
    with budget.shown("holomorphic couplings"):
        return average.gather(
            sums(), lambda: average.error.max() <= settings.tol * abs(average.value).max(), budget
        )


def _eigenbasis(metric: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
    """Rows that make G the identity, by rising eigenvalue: phased like `near`, or real where largest."""
    if not metric.size:
        return metric
    sizes, vectors = np.linalg.eigh(metric)
    rows = vectors.conj().T / np.sqrt(sizes)[:, None]
    anchor = (
        (rows * near.conj()).sum(1) if near is not None else rows[np.arange(len(rows)), abs(rows).argmax(1)]
    )
    return rows * np.exp(-1j * np.angle(anchor))[:, None]


@dataclass(frozen=True)
class Normalisation:
    """The residues of the classes, the matter metric and the volume of X."""

    residues: ResidueData
    matter: MatterMetric
    volume: float

    def _kappa(self, rows: np.ndarray, omega: float) -> np.ndarray:
        """On the forms `rows @ classes`: pi^3 Res / sqrt(Vol I), where I = Vol omega integrates |Omega|^2."""
        tensor, matrix = self.residues.core, rows @ self.residues.mixing
        for _ in range(3):
            tensor = np.tensordot(tensor, matrix, (0, 1))
        return tensor * (np.pi**3 / self.volume / np.sqrt(omega))

    def _estimate(
        self, rows: Callable[[np.ndarray], np.ndarray], function: Callable[..., Any] = np.asarray
    ) -> Estimate:
        """A function of kappa on the forms `rows(G)`, with the scatter over the samples as its error."""
        matter = self.matter
        value = function(self._kappa(rows(matter.value), matter.omega))
        draws = int(np.clip(1e10 / max(len(matter.value) * len(self.residues.core) ** 3, 1), 32, DRAWS))
        samples = (
            function(self._kappa(rows(matter.samples[k]), matter.omega_samples[k])) for k in range(draws)
        )
        return Estimate(
            value, np.sqrt(sum(abs(np.subtract(sample, value)) ** 2 for sample in samples) / draws)
        )

    def holomorphic(self) -> Estimate:
        value = self._kappa(np.eye(len(self.matter.value)), self.matter.omega)
        return Estimate(value, abs(value) * np.std(self.matter.omega_samples) / (2 * self.matter.omega))

    def normalised(self, function: Callable[..., Any] = np.asarray) -> Estimate:
        """kappa on the orthonormal forms e_a = sum_b (G^-1/2)_ab eta_b, or a function of it."""
        return self._estimate(lambda metric: matrix_power(metric, -0.5), function)

    def in_eigenbasis(self) -> Estimate:
        near = _eigenbasis(self.matter.value)
        return self._estimate(lambda metric: _eigenbasis(metric, near))
