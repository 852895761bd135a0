"""Donaldson's balanced metric: the form h that is the inverse of <s^dagger s / (s h s^dagger)>."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.numerics.budget import Budget
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hermitian import Form
from hymkit.numerics.section_basis import RELATION

_LEAST_POINTS, _MOST_POINTS = 4096, 2**18
# With N points for each independent section, sampling leaves a noise of about N^(-1/2) in the metric.
_POINTS_PER_SECTION = 2000
_MOST_STEPS = 50


def balanced(form: Form, pool: Pool, budget: Budget, points_per_section: int = _POINTS_PER_SECTION) -> Form:
    """Iterate from `form` on ever more points, on each set until the change is well below its noise.

    Monomials that depend on each other on X make the average singular. Its pseudo-inverse then gives the
    same metric as a basis would.
    """
    space = form.space
    sections = space.parameter_count / len(space.monomials)

    @shared_jit
    def moments(matrix: Array, block: Block) -> Array:
        none = block.tangents[:, :0]
        weights = block.weight[:, None, None, None, None] / space.gram(matrix, block.z, none).real
        return space.gram_gradient(weights + 0j, block.z, none)

    points = int(np.clip(points_per_section * sections, _LEAST_POINTS, _MOST_POINTS))
    coarser = int(np.log(points / max(_LEAST_POINTS, 10 * sections)) / np.log(4))
    for count in (points // 4**k for k in range(max(coarser, 0), -1, -1)):
        previous = np.zeros(space.shape)
        for _ in range(_MOST_STEPS):
            matrix = jnp.asarray(form.matrix)
            average = space.symmetrised(np.asarray(sum(moments(matrix, block) for block in pool.take(count))))
            average /= _trace(average)
            sizes, vectors = np.linalg.eigh(average)
            kept = sizes > RELATION * sizes.max()
            root = vectors * np.sqrt(kept / np.where(kept, sizes, 1))[:, None]
            inverse = root @ root.conj().mT
            form = Form(space, inverse * len(space.monomials) / _trace(inverse))
            change = np.linalg.norm(root.conj().mT @ (average - previous) @ root) / np.sqrt(kept.sum())
            budget.report()
            if budget.left < 0:
                return form
            if change < 0.05 * np.sqrt(sections / count):
                break
            previous = average
    return form


def _trace(stack: np.ndarray) -> float:
    return np.trace(stack, axis1=1, axis2=2).real.sum()
