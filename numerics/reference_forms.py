"""Reference representatives of H^1(V) at points, in the unitary frames of the metric and the HYM metric."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import ClassData
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential
from hymkit.numerics.small import matmul, squared
from hymkit.numerics.unitary_frames import UnitaryFrame, unitary_frame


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
    """Evaluates b + dbar(beta c), and its like in products of monads, by the chain map of `UnitaryFrame`."""

    def __init__(self, fibres: Fibres, classes: ClassData) -> None:
        self.fibres, self.classes = fibres, classes
        self._forms = evaluator(classes.forms, fibres.geometry.backend)
        self._potentials = evaluator(classes.potentials, fibres.geometry.backend)
        self._compiled = shared_jit(self._in_frame)

    def gauge(self, block: Block, hym: SummandMetric, derivatives: bool = True) -> Block:
        """The block with a `Gauge` as its data, from one with the Kähler potential.

        Without `derivatives`, `connection` and `divergences` may be NaN.
        """
        frame = unitary_frame(block, hym, derivatives)
        forms = self._compiled(block.z, block.tangents, frame)
        return block._replace(
            data=Gauge(block.data, frame.white, frame.vectors, frame.raising, frame.connection, *forms)
        )

    def _in_frame(self, z: Array, tangents: Array, frame: UnitaryFrame) -> tuple[Array, Array]:
        """The forms, and minus their codifferentials."""
        membership = self.fibres.geometry.axes.membership
        reciprocal = 1 / (squared(z)[:, None] * membership).sum(-1)
        d_size = ((tangents * z.conj()[:, None])[:, :, None] * membership).sum(-1)
        variables = jnp.concatenate([z, z.conj(), reciprocal], -1)
        directions = jnp.concatenate([tangents, 0 * tangents, -d_size * reciprocal[:, None] ** 2], -1)

        c, twisting = self._potentials(variables, directions), frame.twisting
        forms = matmul(c[:, :1], twisting.dbar)
        divergences = matmul(c[:, 0], twisting.laplacian[:, 0]) + matmul(c[:, 1:], twisting.dbar).sum(1)
        if len(self.classes.forms.entries):
            table, covectors = self._forms(variables, directions), tangents.conj()[:, :, None, None]
            b, projection = (table[:, :1] * covectors).sum(-1), frame.projection
            forms += matmul(b, projection.value)
            divergences += matmul((table[:, 1:] * covectors).sum((1, -1)), projection.value[:, 0])
            divergences += matmul(b, projection.d).sum(1)
        return forms, divergences + matmul(forms, frame.connection).sum(1)

    @property
    def sectors(self) -> np.ndarray:
        """A number for each class, equal for classes of the same charges."""
        return np.unique(self.classes.charges, axis=0, return_inverse=True)[1].reshape(-1)
