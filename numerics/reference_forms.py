"""Reference representatives of H^1(V) at points, in the unitary frames of the metric and the HYM metric."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import ClassData, MonadMaps
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import FibreMetric, SummandMetric
from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential
from hymkit.numerics.small import dagger, matmul, squared, transpose, whiten


class Gauge(NamedTuple):
    """A unitary frame of V at each point, and the reference forms in it.

    `white` (N, rank, rank) makes the frame from the holomorphic one, and `vectors` (N, rank, rank B) are its
    rows in B. `raising` (rank B x rank) makes a conjugate covector of B a vector of V, and
    `connection` (N, m, rank, rank) is dH H^-1. `forms` is (N, m, classes, rank), and `divergences`
    (N, classes, rank) is minus their codifferential.
    """

    kahler: Potential
    white: Array
    vectors: Array
    raising: Jet
    connection: Array
    forms: Array
    divergences: Array


class ReferenceForms:
    """Evaluates b + dbar(beta c), where beta is the pseudo-inverse of f in a nearly harmonic metric on B."""

    def __init__(self, fibres: Fibres, classes: ClassData) -> None:
        self.fibres, self.classes = fibres, classes
        self._forms = evaluator(classes.forms, fibres.geometry.backend)
        self._potentials = evaluator(classes.potentials, fibres.geometry.backend)
        self._compiled = shared_jit(self._gauge)

    def gauge(self, block: Block, hym: SummandMetric) -> Block:
        """The block with a `Gauge` as its data, from one with the Kähler potential."""
        shares = zip(*map(hym.lines.metric.share, self.fibres.bundle.degrees), strict=True)
        return self._compiled(block, hym.at(block), tuple(map(np.array, shares)))

    def _log_sizes(self, block: Block, shares: tuple[Array, Array]) -> Jet:
        """The potentials K_b of the summands of B, as a row; exp(-K_b) is a nearly harmonic metric."""
        axes = self.fibres.geometry.axes
        logs = [
            Potential.fubini_study(rest, axes, block.z, block.tangents).plus(block.data, multiple).jet()
            for multiple, rest in zip(*shares, strict=True)
        ]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, -1), *logs)

    def _primitive(self, z: Array, tangents: Array, log_sizes: Jet) -> Jet:
        """A jet (classes x rank B) whose dbar is the reference form. Only its dbar and laplacian hold."""
        membership = self.fibres.geometry.axes.membership
        reciprocal = 1 / (squared(z)[:, None] * membership).sum(-1)
        d_size = ((tangents * z.conj()[:, None])[:, :, None] * membership).sum(-1)
        variables = jnp.concatenate([z, z.conj(), reciprocal], -1)
        directions = jnp.concatenate([tangents, 0 * tangents, -d_size * reciprocal[:, None] ** 2], -1)

        if len(self.classes.forms.entries):
            table, covectors = self._forms(variables, directions), tangents.conj()[:, :, None, None]
            dbar = (table[:, :1] * covectors).sum(-1)
            divergence = (table[:, 1:] * covectors).sum((1, -1))[:, None]
        else:
            dbar = jnp.zeros((*tangents.shape[:2], *self.classes.forms.shape[:2]), z.dtype)
            divergence = dbar[:, :1]
        primitive = Jet(0 * divergence, 0 * dbar, dbar, divergence)
        presentation = self.fibres.bundle.presentation
        if not isinstance(presentation, MonadMaps) or not len(presentation.target_degrees):
            return primitive
        f = transpose(self.fibres.f(z, tangents))
        image, table = primitive.times_holomorphic(f), self._potentials(variables, directions)
        potential = Jet(table[:, :1], table[:, 1:], -image.dbar, -image.laplacian)
        adjoint = Jet.holomorphic(f).dagger().scaled(log_sizes.exp())
        return primitive.plus(potential.times(adjoint.times_holomorphic(f).inverse().times(adjoint)))

    def _gauge(self, block: Block, metric: FibreMetric, shares: tuple[Array, Array]) -> Block:
        frame, fibre = metric.frame, metric.jet
        white = whiten(fibre.value)[0]
        to_unitary = matmul(fibre.value, dagger(white))
        connection = matmul(matmul(white, fibre.d), dagger(white))
        log_sizes, rows = self._log_sizes(block, shares), Jet.holomorphic(frame.rows)
        restricted = rows.scaled(log_sizes.each(jnp.negative).exp()).times(rows.dagger())
        raising = rows.dagger().times(restricted.inverse())
        raising = raising.each(lambda part: matmul(part[..., frame.divided.shape[2] :], to_unitary))
        primitive = self._primitive(block.z, block.tangents, log_sizes)
        primitive = primitive.times_holomorphic(matmul(frame.components(), to_unitary))
        divergences = primitive.laplacian[:, 0] + matmul(primitive.dbar, connection).sum(1)
        vectors = matmul(white[:, 0], frame.quotient[:, 0])
        gauge = Gauge(block.data, white[:, 0], vectors, raising, connection, primitive.dbar, divergences)
        return block._replace(data=gauge)

    @property
    def sectors(self) -> np.ndarray:
        """A number for each class, equal for classes of the same charges."""
        return np.unique(self.classes.charges, axis=0, return_inverse=True)[1].reshape(-1)
