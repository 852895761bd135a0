"""The Riemann tensor of a Kähler metric, which is the curvature of TX, and the integral of the Euler form."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import Average, volume_weights
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block
from hymkit.numerics.jets import Jet, polarised
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import dagger, inverse, matmul
from hymkit.numerics.tangent_metric import tangent_metric


@quick_jit
def _paired(metric: Jet, frame: Frame, vectors: Array) -> Array:
    """dg g^-1 dbar g - d dbar g along one tangent, on these vectors."""
    components = matmul(vectors[:, None], frame.components()[:, :1])
    curvature = matmul(matmul(metric.d, inverse(metric.value)), metric.dbar) - metric.laplacian
    return matmul(matmul(components, curvature), dagger(components))[:, 0]


def riemann(metric: KahlerMetric, tangent: Fibres, block: Block) -> np.ndarray:
    """R(u_a, conj u_b, u_c, conj u_d), (N, m, m, m, m), on the tangents u of a block."""

    def along(direction: np.ndarray) -> np.ndarray:
        line = block._replace(tangents=jnp.asarray(direction))
        frame = tangent.frame(line.z, line.tangents)
        jet = tangent_metric(metric.potential, metric.geometry.axes, frame, line)
        return np.asarray(_paired(jet, frame, block.tangents))

    return polarised(along, np.asarray(block.tangents))


def euler_density(tensor: np.ndarray) -> np.ndarray:
    """c_n = det(i R / 2 pi) over the measure det g, (N,), from the tensor in a unitary frame."""
    n = tensor.shape[1]
    orders = np.array(list(permutations(range(n))))
    signs = np.linalg.det(np.eye(n)[orders])
    total = np.zeros(len(tensor))
    for order, sign in zip(orders, signs, strict=True):
        factors = tensor[:, orders[:, None], orders[None], np.arange(n), order]
        total += sign * (factors.prod(-1) @ signs @ signs).real
    return total / np.pi**n


def integrate_euler_form(metric: KahlerMetric, tangent: Fibres, settings: Settings) -> Estimate:
    """The Euler number, until its `relative_error` meets the tolerance."""
    budget, volume = Budget(settings.seconds), metric.geometry.volume(metric.kahler)

    def sums() -> Iterator[tuple[Array, Array]]:
        for block in map(metric.unitary, tangent.stream(settings.seed, "Euler form")):
            weights = volume_weights(block)
            yield weights.sum() / volume, weights @ euler_density(riemann(metric, tangent, block))

    average = Average()
    with budget.shown("Euler number"):
        average.gather(
            sums(), lambda: relative_error(Estimate(average.value, average.error)) <= settings.tol, budget
        )
    return Estimate(average.value, average.error)


def relative_error(euler_number: Estimate) -> float:
    """An Euler number may be 0, so none counts for less than that of K3."""
    return euler_number.error / max(abs(euler_number.value), 24)
