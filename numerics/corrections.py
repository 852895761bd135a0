"""Smooth sections s of V, whose dbar s corrects a reference form towards the harmonic one.

s = phi R exp(-K_k), where phi_a = sum c conj(m_a) t over monomials t of degree k and m_a of degree k - b_a,
and R is `Gauge.raising`. For a kernel, eta is then dbar of u + beta (P - f u) with u the section of B that
phi makes. The best u is far smoother than beta P, so low degrees do. Only first derivatives of m and t enter
dbar^dagger dbar s.
"""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import Polynomials
from hymkit.numerics.axes import Axes
from hymkit.numerics.geometry import Block
from hymkit.numerics.jets import Jet
from hymkit.numerics.monomials import Monomials
from hymkit.numerics.potential import Potential
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import matmul


@quick_jit
def inverse_weight(multiple: float, rest: Array, axes: Axes, kahler: Potential, block: Block) -> Jet:
    """exp(-K_k), for the nearly harmonic potential K_k that `KahlerMetric.share` describes."""
    return Potential.fubini_study(-rest, axes, block.z, block.tangents).plus(kahler, -multiple).jet().exp()


@quick_jit
def _responses(block: Block, weight: Jet) -> tuple[Jet, Jet]:
    raising, connection = block.data.raising.scaled(weight), block.data.connection
    of_value = raising.laplacian + matmul(raising.dbar, connection).sum(1, keepdims=True)
    return raising, Jet(of_value, raising.dbar, raising.d + matmul(raising.value, connection), raising.value)


def exact_form(value: Array, dbar: Array, raising: Jet) -> Array:
    """dbar s (N, m, classes, rank), from these parts of the jet of phi (classes x rank B)."""
    return matmul(dbar, raising.value) + matmul(value, raising.dbar)


def exact_divergence(phi: Jet, responses: Jet) -> Array:
    """-dbar^dagger dbar s, (N, classes, rank)."""
    return jnp.concatenate(list(map(matmul, phi, responses)), 1).sum(1)


class Sections:
    """The monomials of one twist k. Those of the summands sit at `slots` of an array (rank B, width)."""

    def __init__(self, metric: KahlerMetric, degrees: np.ndarray, twist: np.ndarray) -> None:
        geometry, self.twist = metric.geometry, twist
        self.axes, self._weight = geometry.axes, partial(inverse_weight, *metric.share(twist), geometry.axes)
        self.dimensions = geometry.manifold.dimensions
        self.left = Monomials(self.dimensions, twist - degrees)
        self.right = Monomials(self.dimensions, twist)
        counts = np.bincount(self.left.summand)
        self.layout = len(degrees), int(counts.max())
        self.slots = np.concatenate([a * self.layout[1] + np.arange(count) for a, count in enumerate(counts)])
        self._evaluators = [
            evaluator(Polynomials(shape, slots, terms.exponents, terms.scale + 0j), geometry.backend)
            for shape, slots, terms in (
                (self.layout, self.slots, self.left),
                ((len(self.right),), np.arange(len(self.right)), self.right),
            )
        ]

    def jets(self, z: Array, tangents: Array) -> tuple[Array, Array]:
        """conj m (N, 1 + m, rank B, width) and t (N, 1 + m, monomials)."""
        left, right = (evaluate(*self.axes.adapted(z, tangents)) for evaluate in self._evaluators)
        return left.conj(), right

    def mean_weight(self, block: Block) -> float:
        """The mean of exp(-K_k) at a gauged block."""
        return float(np.asarray(self._weight(block.data.kahler, block).value).real.mean())

    def responses(self, block: Block) -> tuple[Jet, Jet]:
        """R exp(-K_k), and the matrix by which each part of the jet of phi enters -dbar^dagger dbar s."""
        return _responses(block, self._weight(block.data.kahler, block))
