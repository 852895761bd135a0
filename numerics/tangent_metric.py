"""A Kähler metric as a fibre metric of TX or its dual, with the derivatives that curvature needs.

Those are third and fourth derivatives of the potential. They are taken by Cauchy's rule on a small circle,
from the metric at four nearby points in each direction. That serves every ansatz and back end, compiles
nothing for any of them, and is good to about 1e-6.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.axes import Axes
from hymkit.numerics.fibres import Frame
from hymkit.numerics.geometry import Block
from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential
from hymkit.numerics.small import dagger, matmul, squared, transpose

# The rule is off by the square of the radius, and rounding grows like its inverse square.
_RADIUS = 1e-4
_CIRCLE = np.array([1, 1j, -1, -1j])


@partial(quick_jit, static_argnums=0)
def _nearby(dual: bool, axes: Axes, frame: Frame, block: Block) -> tuple[Array, list[tuple[Array, Array]]]:
    """The radii (N, m), and points with frames of TX: the centre, then the circle along each tangent.

    Straight lines leave X, but only by holomorphic terms of second order, which d dbar does not see.
    """
    z, tangents = block.z, block.tangents
    vectors = transpose(frame.components()) if dual else frame.quotient
    radii = _RADIUS / jnp.sqrt(squared(axes.adapted(z, tangents)[1]).sum(-1) + 1e-200)
    places = [(z, vectors[:, 0])]
    for mu in range(tangents.shape[1]):
        for turn in _CIRCLE:
            step = turn * radii[:, mu, None]
            moved = z + step * tangents[:, mu]
            lengths = matmul(axes.lengths(moved)[:, None], jnp.asarray(axes.membership))
            places.append(
                (moved / lengths[:, 0], (vectors[:, 0] + step[..., None] * vectors[:, 1 + mu]) / lengths)
            )
    return radii, places


@partial(quick_jit, static_argnums=0)
def _jet(dual: bool, radii: Array, metrics: list[Array]) -> Jet:
    value, radii = metrics[0][:, None], radii[..., None, None]
    changes = (jnp.stack(metrics[1:], 1) - value).reshape(len(value), -1, len(_CIRCLE), *value.shape[2:])
    d = (changes / _CIRCLE[:, None, None]).mean(2) / radii
    jet = Jet(value, d, dagger(d), (changes.mean(2) / radii**2).sum(1, keepdims=True))
    return jet.inverse().each(transpose) if dual else jet


def tangent_metric(
    potential: Callable[[Array, Array], Potential],
    axes: Axes,
    frame: Frame,
    block: Block,
    dual: bool = False,
    derivatives: bool = True,
) -> Jet:
    """The metric d dbar K on a frame of the monad of TX, or the one that it induces on a frame of the dual.

    Without `derivatives` those are NaN, and the circles cost nothing.
    """
    radii, (centre, *circles) = _nearby(dual, axes, frame, block)
    value = potential(*centre).hessian
    unknown = np.full(value.shape, np.nan, complex)
    return _jet(dual, radii, [value, *(potential(*at).hessian if derivatives else unknown for at in circles)])
