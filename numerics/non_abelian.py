"""The non-Abelian stage: make the trace-free part of Lambda F vanish on one indecomposable bundle.

The ansatz is the metric that V inherits, as a subquotient, from the metric s h s^dagger on B(-k), where s
are the monomial sections of the dual of B(-k). For a kernel that is the usual form on H^0(V*(k)).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.degrees import twists
from hymkit.numerics.endomorphism import Deformation
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.jets import Jet
from hymkit.numerics.ladder import fits_in_memory
from hymkit.numerics.problem import Level, Problem, root_mean_square
from hymkit.numerics.ricci_flat import KahlerMetric, fitted_forms, usable_symmetry
from hymkit.numerics.small import dagger, matmul, trace, whiten


def _levels(metric: KahlerMetric, degrees: np.ndarray, symmetry: Symmetry) -> Iterator[Level]:
    manifold = metric.geometry.manifold
    for twist in twists(manifold, symmetry, metric.direction, -degrees):
        if not fits_in_memory(manifold.dimensions, twist - degrees, symmetry):
            return
        yield Level((FormSpace(metric.geometry, twist - degrees, symmetry),))


def _metric(grams: tuple[Array, ...], block: Block) -> Jet:
    return block.data.inherited(grams[0])


@quick_jit
def inherited(frame: Frame, table: Array | Deformation) -> Jet:
    return table.on(frame) if isinstance(table, Deformation) else frame.inherited(table)


def trace_free(matrices: Array) -> Array:
    rank = matrices.shape[-1]
    return matrices - trace(matrices)[:, None, None] * jnp.eye(rank, dtype=matrices.dtype) / rank


def trace_free_entries(hermitian: Array) -> Array:
    """Real numbers (N, rank^2) whose squares add up to tr(A_0^2) / rank, for the trace-free part A_0."""
    free, rank = trace_free(hermitian), hermitian.shape[-1]
    return (free.real + free.imag).reshape(len(free), -1) / rank**0.5


def _trace_free_curvature(grams: tuple[Array, ...], constants: object, block: Block) -> Array:
    return trace_free_entries(_metric(grams, block).curvature())


def shape_change(grams: tuple[Array, ...], constants: object, block: Block) -> Array:
    """Zero, but its derivative is the trace-free part of the relative change of the fibre metric."""
    value = _metric(grams, block).value[:, 0]
    white = jax.lax.stop_gradient(whiten(value)[0])
    return trace_free_entries(matmul(matmul(white, value), dagger(white)))


def non_abelian_problem(metric: KahlerMetric, fibres: Fibres, symmetric: bool) -> Problem:
    bundle = fibres.bundle
    symmetry = usable_symmetry(bundle.symmetry, metric.geometry, metric.kahler, symmetric)

    def prepare(block: Block) -> Block:
        block = metric.unitary(block)
        return block._replace(data=fibres.frame(block.z, block.tangents))

    return Problem(
        name="HYM metric",
        stream=fibres.stream,
        levels=partial(_levels, metric, bundle.degrees, symmetry),
        prepare=prepare,
        residual=_trace_free_curvature,
        measure=root_mean_square,
        # A scalar factor leaves the residual as it is, but this one suits the sections to the manifold.
        multipliers=lambda _: fitted_forms(metric.solution.trials[:2])[:1],
        equations=bundle.rank**2,
        reuse=4,
    )
