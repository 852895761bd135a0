"""Holomorphic frames of a bundle that are unitary at each point, and smooth maps from B and C into them."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.plain import MonadMaps
from hymkit.numerics.axes import Axes
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import FibreMetric, SummandMetric
from hymkit.numerics.induced import (
    DualMetric,
    ProductMetric,
    block_diagonal,
    direct_sum,
    minors,
    plain_minors,
)
from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential
from hymkit.numerics.small import dagger, matmul, right_inverse, transpose, whiten


class UnitaryFrame(NamedTuple):
    """The first four are as in `Gauge`. With beta the pseudo-inverse of f in a nearly harmonic metric on B:

    `projection` (rank B x rank) is 1 - beta f, and `twisting` (rank C x rank) is the (0,1)-form dbar beta,
    held as a jet whose value and d are zero. Together they are a chain map, from forms with values in the
    monad to forms with values in the bundle. So are their products, for products of monads.
    """

    white: Array
    vectors: Array
    raising: Jet
    connection: Array
    projection: Jet
    twisting: Jet


@quick_jit
def _of_summand(
    block: Block, metric: FibreMetric, f: Array, axes: Axes, shares: tuple[Array, Array]
) -> UnitaryFrame:
    frame, fibre = metric.frame, metric.jet
    white = whiten(fibre.value)[0]
    to_unitary = matmul(fibre.value, dagger(white))
    potentials = [
        Potential.fubini_study(-rest, axes, block.z, block.tangents).plus(block.data, -multiple).jet()
        for multiple, rest in zip(*shares, strict=True)
    ]
    sizes = jax.tree.map(lambda *parts: jnp.concatenate(parts, -1), *potentials).exp()
    rows = Jet.holomorphic(frame.rows)
    raising = rows.dagger().times(rows.scaled(sizes).times(rows.dagger()).inverse())
    raising = raising.each(lambda part: matmul(part[..., frame.divided.shape[2] :], to_unitary))
    projection = raising.scaled(sizes.each(transpose))

    # dbar(1 - beta f) = -dbar(beta) f, and any right inverse of f undoes the last factor.
    undo = -transpose(right_inverse(f[:, :1]))
    form = matmul(undo, projection.dbar)
    divergence = matmul(undo, projection.laplacian + matmul(transpose(f[:, 1:]), form).sum(1, keepdims=True))
    return UnitaryFrame(
        white[:, 0],
        matmul(white[:, 0], frame.quotient[:, 0]),
        raising,
        matmul(matmul(white, fibre.d), dagger(white)),
        projection,
        Jet(jnp.zeros_like(divergence), jnp.zeros_like(form), form, divergence),
    )


@quick_jit
def _of_product(factors: list[UnitaryFrame], words: Array, targets: Array, frames: Array) -> UnitaryFrame:
    white, vectors, raising, connection, projection, twisting = zip(*factors, strict=True)
    d = block_diagonal(connection)
    identity = jnp.broadcast_to(jnp.eye(d.shape[-1], dtype=d.dtype), d[:, :1].shape)
    letters = jax.tree.map(
        lambda *parts: jnp.concatenate(parts, -2), direct_sum(projection), direct_sum(twisting)
    )
    return UnitaryFrame(
        plain_minors(block_diagonal(white), frames, frames),
        plain_minors(block_diagonal(vectors), frames, words),
        minors(direct_sum(raising), words, frames),
        minors(Jet(identity, d, d, identity), frames, frames).d,
        minors(letters, words, frames),
        minors(letters, targets, frames),
    )


def unitary_frame(
    block: Block, hym: SummandMetric | DualMetric | ProductMetric, derivatives: bool = True
) -> UnitaryFrame:
    """At a block whose data is the Kähler potential. Without `derivatives` the connection may be NaN."""
    if isinstance(hym, ProductMetric):
        factors, words = [unitary_frame(block, f, derivatives) for f in hym.factors], hym.fibres.bundle.words
        return _of_product(factors, words.vectors, words.targets, words.frames)
    fibres, degrees = hym.fibres, hym.fibres.bundle.degrees
    if isinstance(fibres.bundle.presentation, MonadMaps):
        f = fibres.f(block.z, block.tangents)
    else:
        f = jnp.zeros((len(block.z), 1 + block.tangents.shape[1], 0, len(degrees)), complex)
    shares = tuple(map(np.array, zip(*map(hym.lines.metric.share, degrees), strict=True)))
    return _of_summand(block, hym.at(block, derivatives=derivatives), f, fibres.geometry.axes, shares)
