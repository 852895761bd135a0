"""The HYM paper's fibre metric: H = exp(h) H_0, with h the trace-free part of S C S^dagger / H_0.

C is a Hermitian matrix of functions, from one of the `heads` on a spectral network. S are the monomial
sections of B*(k), or of B(k) for a cokernel, which V inherits through H_0: the Fubini-Study metric on B.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics import layers
from hymkit.numerics.families import Family, Parameters
from hymkit.numerics.fibres import Frame
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.jets import Jet
from hymkit.numerics.layers import Functions
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.potential import Potential
from hymkit.numerics.section_basis import plain_space
from hymkit.numerics.small import trace, transpose
from hymkit.numerics.spectral import input_count, spectral_inputs

_SQUARINGS = 3


class Deformation(NamedTuple):
    """Hermitian forms on B: the diagonal of H_0, as a row, and S C S^dagger."""

    background: Jet
    change: Jet

    def on(self, frame: Frame) -> Jet:
        """H on the frame, up to a factor."""
        lift = Jet.holomorphic(frame.quotient)
        if frame.divided.shape[2]:
            low = Jet.holomorphic(frame.divided)
            paired = low.scaled(self.background).dagger()
            lift = lift.plus(lift.times(paired).times(low.times(paired).inverse()).times(low), -1.0)
        background = lift.scaled(self.background).times(lift.dagger())
        raised = lift.dagger().times(background.inverse())
        return _trace_free_exponential(lift.times(self.change).times(raised)).times(background)


def _trace_free_exponential(h: Jet) -> Jet:
    """By scaling and squaring, from 1 + x + x^2 / 2, which is positive for every real x."""
    rank = h.value.shape[-1]
    one = jnp.eye(rank, dtype=h.value.dtype)
    x = h.each(lambda part: (part - trace(part)[..., None, None] * one / rank) / 2**_SQUARINGS)

    def square(x: Jet, factors: Array) -> tuple[Jet, None]:
        squared = x.times(x).each(lambda part: factors[0] * part)
        return squared._replace(value=squared.value + factors[1] * one), None

    factors = jnp.array([[0.5, 0.5]] + [[1, 0]] * _SQUARINGS, h.value.real.dtype)
    return jax.lax.scan(square, x._replace(value=x.value + one), factors)[0]


@dataclass(frozen=True, eq=False)
class Endomorphism(Family):
    """`summands` are the degrees of B, and `monomials` those of the sections, which are of B(k) if `dual`."""

    geometry: Geometry
    widths: tuple[int, ...]
    summands: tuple[tuple[int, ...], ...]
    monomials: tuple[tuple[int, ...], ...]
    dual: bool
    rank: int

    @property
    def degrees(self) -> np.ndarray:
        return np.array(self.monomials)

    @property
    def section_degrees(self) -> np.ndarray:
        """Of the monomials that `change` leaves unnormalised."""
        return self.degrees

    @cached_property
    def space(self) -> FormSpace:
        return plain_space(self.geometry, self.section_degrees)

    def count(self, degrees: np.ndarray) -> int:
        return monomial_count(self.geometry.manifold.dimensions, degrees)

    @property
    @abstractmethod
    def head_shapes(self) -> list[tuple[int, ...]]:
        """Of what each function of the last layer, and then the constant, adds to."""

    @abstractmethod
    def change(self, heads: Parameters, last: Functions, z: Array, tangents: Array) -> Jet:
        """S C S^dagger."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        heads = [(self.widths[-1] + 1, *shape) for shape in self.head_shapes]
        return [*layers.hidden_shapes(input_count(self.geometry.axes), self.widths), *heads]

    @property
    def head_count(self) -> int:
        return len(self.head_shapes)

    def _lengths(self, powers: np.ndarray, z: Array, tangents: Array) -> Jet:
        """prod_i |z_i|^powers[a, i], as a row."""
        distinct, number = np.unique(powers, axis=0, return_inverse=True)
        halves = jnp.asarray(distinct / 2, z.real.dtype)
        axes = self.geometry.axes._replace(membership=self.geometry.axes.membership.astype(z.real.dtype))
        jets = [Potential.fubini_study(row, axes, z, tangents).jet().exp() for row in halves]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, -1)[..., number.reshape(-1)], *jets)

    def table(self, parameters: Parameters, z: Array, tangents: Array) -> Deformation:
        depth, summands = len(self.widths), np.array(self.summands)
        last = layers.hidden(parameters[:depth], spectral_inputs(self.geometry.axes, z, tangents))
        change = self.change(parameters[depth:], last.with_constant(), z, tangents)
        scale = self._lengths(-summands - self.section_degrees, z, tangents)
        change = (change.each(transpose) if self.dual else change).scaled(scale.dagger().scaled(scale))
        return Deformation(self._lengths(-2 * summands, z, tangents), change)
