"""The HYM paper's fibre metric: H = exp(h) H_0, with h the trace-free part of S C S^dagger / H_0.

C is a Hermitian matrix of functions, from one of three heads on a spectral network. S are the monomial
sections of B*(k), or of B(k) for a cokernel, which V inherits through H_0: the Fubini-Study metric on B.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics import layers
from hymkit.numerics.families import Family, Member, Parameters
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
HEAD_SCALE = 0.3  # Of the heads, which would otherwise take nearly all of each step.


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


def _real_form(weights: Array) -> Array:
    """From (inputs, summands, width, 2, columns), with Re and Im, to what acts on rows (Re s, Im s)."""
    weights = jnp.moveaxis(weights, 0, -1)
    turned = jnp.stack([-weights[:, :, 1], weights[:, :, 0]], 2)
    return jnp.concatenate([weights, turned], 1)


def _combined(sections: Array, inputs: Functions, real: Array) -> Jet:
    """sum_iw s_ai inputs_w weights_waic, as (summands, columns), for jets of s (N, 1 + m, summands, width).

    The sections meet the weights first: they need no gradient, and have half as many derivatives.
    """
    (count, orders, summands, _), size = sections.shape, real.shape[-1]
    rows = jnp.moveaxis(jnp.concatenate([sections.real, sections.imag], -1), 2, 0)
    mixed = rows.reshape(summands, count * orders, -1) @ real.reshape(*real.shape[:2], -1)
    channels = jnp.broadcast_to(jnp.concatenate(inputs, 1).mT, (summands, count, size, 2 * orders))
    table = (mixed.reshape(summands, count, -1, size) @ channels).reshape(
        summands, count, orders, 2, -1, 2 * orders
    )
    table = jax.lax.complex(table[:, :, :, 0], table[:, :, :, 1]).transpose(1, 2, 4, 0, 3)
    value, p, q, laplacian = jnp.split(table, [1, orders, 2 * orders - 1], 2)
    crossed = jnp.trace((p - 1j * q)[:, 1:], axis1=1, axis2=2)[:, None]
    d = (p + 1j * q)[:, 0] + value[:, 1:, 0]
    return Jet(value[:, 0], d, (p - 1j * q)[:, 0], laplacian[:, 0] + crossed)


def _triangles(packed: Array) -> tuple[Array, Array]:
    """From (inputs, n, n): the weights (inputs, n, 2, n) of a unit lower triangle L, and those of log D."""
    packed = HEAD_SCALE * packed
    real = jnp.tril(packed, -1).at[-1].add(jnp.eye(packed.shape[-1], dtype=packed.dtype))
    return jnp.stack([real, jnp.tril(packed.mT, -1)], 2), jnp.diagonal(packed, axis1=1, axis2=2)


def _outputs(inputs: Functions, weights: Array) -> Jet:
    """With `weights` (inputs, rows, columns)."""
    found = inputs.each(lambda part: part @ weights.reshape(len(weights), -1)).jet()
    return found.each(lambda part: part.reshape(*part.shape[:2], *weights.shape[1:]))


def _congruent(factor: Jet, logarithms: Jet) -> Jet:
    return factor.scaled(logarithms.exp()).times(factor.dagger())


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

    @cached_property
    def _space(self) -> FormSpace:
        return plain_space(self.geometry, self.degrees)

    @cached_property
    def _width(self) -> int:
        """Each summand is padded to the most monomials of any."""
        return max(monomial_count(self.geometry.manifold.dimensions, row) for row in self.degrees)

    @property
    @abstractmethod
    def head_shapes(self) -> list[tuple[int, ...]]:
        """Of what each function of the last layer, and then the constant, adds to."""

    @abstractmethod
    def weights(self, *heads: Array) -> Any:
        """The heads, as `form` takes them. This is done once for all points."""

    @abstractmethod
    def form(self, weights: Any, sections: Array, inputs: Functions) -> Jet:
        """S C S^dagger."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        heads = [(self.widths[-1] + 1, *shape) for shape in self.head_shapes]
        return [*layers.hidden_shapes(input_count(self.geometry.axes), self.widths), *heads]

    @property
    def numbers_per_point(self) -> int:
        return 2 * self.parameter_count // self._width + 8 * sum(self.widths)

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        weights = layers.initial_weights(self.shapes, random, len(self.head_shapes))
        return Member(self, earlier.parameters if earlier else weights)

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
        form = partial(self.form, self.weights(*parameters[depth:]))
        change = self.sliced(form, z, self._space.sections(z, tangents)[:, :, 0], last.with_constant())
        scale = self._lengths(-summands - self.degrees, z, tangents)
        change = (change.each(transpose) if self.dual else change).scaled(scale.dagger().scaled(scale))
        return Deformation(self._lengths(-2 * summands, z, tangents), change)


class Triangular(Endomorphism):
    """C = L D L^dagger."""

    kind = "ldl"

    @property
    def head_shapes(self) -> list[tuple[int, ...]]:
        return [(len(self.summands) * self._width,) * 2]

    def weights(self, *heads: Array) -> tuple[Array, Array]:
        lower, diagonal = _triangles(heads[0])
        return _real_form(lower.reshape(len(lower), -1, self._width, *lower.shape[2:])), diagonal[:, None]

    def form(self, weights: Any, sections: Array, inputs: Functions) -> Jet:
        return _congruent(_combined(sections, inputs, weights[0]), _outputs(inputs, weights[1]))


class LowRank(Endomorphism):
    """C = K K^dagger + D, where K has `rank` columns."""

    kind = "low-rank"

    @property
    def head_shapes(self) -> list[tuple[int, ...]]:
        rows = len(self.summands) * self._width
        return [(rows, 2 * self.rank), (rows,)]

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        member = super().started(earlier, random)
        if earlier is None:  # At K = 0 its gradient vanishes.
            constant = member.parameters[-2][-1]
            constant += random.standard_normal(constant.shape) / (2 * HEAD_SCALE * np.sqrt(2 * self.rank))
        return member

    def weights(self, *heads: Array) -> tuple[Array, Array]:
        factor, diagonal = (
            HEAD_SCALE * head.reshape(len(head), -1, self._width, *head.shape[2:]) for head in heads
        )
        return _real_form(factor.reshape(*diagonal.shape, 2, -1)), diagonal

    def form(self, weights: Any, sections: Array, inputs: Functions) -> Jet:
        factor, s = _combined(sections, inputs, weights[0]), Jet.holomorphic(sections)
        terms = s.scaled(s.dagger().each(transpose)).scaled(_outputs(inputs, weights[1]).exp())
        one = jnp.eye(len(self.summands), dtype=sections.dtype)
        return factor.times(factor.dagger()).plus(terms.each(lambda part: part.sum(-1, keepdims=True) * one))


class Kronecker(Endomorphism):
    """C = sum of `rank` products F x G, with F on the summands, G on the monomials, and both L D L^dagger.

    Where the summands differ in degree, G spans the monomials of all those degrees.
    """

    kind = "kronecker"

    @cached_property
    def _kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """A summand of each degree, and which of those each summand is like."""
        _, first, like = np.unique(self.degrees, axis=0, return_index=True, return_inverse=True)
        return first, like.reshape(-1)

    @property
    def head_shapes(self) -> list[tuple[int, ...]]:
        sides = len(self.summands), len(self._kinds[0]) * self._width
        return [(self.rank, side, side) for side in sides]

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        member = super().started(earlier, random)
        if earlier is None:  # Equal terms would stay equal.
            constant = member.parameters[-1][-1]
            constant += random.standard_normal(constant.shape) / np.sqrt(constant.shape[-1])
        return member

    def weights(self, *heads: Array) -> Any:
        def of_term(outer: Array, inner: Array) -> Any:
            lower, diagonal = _triangles(inner)
            rows = lower.reshape(len(lower), -1, self._width, *lower.shape[2:])
            return _triangles(outer), (_real_form(rows), diagonal)

        return jax.vmap(of_term, 1)(*heads)

    def form(self, weights: Any, sections: Array, inputs: Functions) -> Jet:
        first, like = self._kinds

        def term(outer: tuple[Array, Array], inner: tuple[Array, Array]) -> Jet:
            lower = _outputs(inputs, outer[0][:, :, 0]).plus(_outputs(inputs, outer[0][:, :, 1]), 1j)
            of_summands = _congruent(lower, _outputs(inputs, outer[1][:, None]))
            factor = _combined(sections[:, :, first], inputs, inner[0])
            of_monomials = _congruent(factor, _outputs(inputs, inner[1][:, None]))
            return of_summands.scaled(of_monomials.each(lambda part: part[..., like[:, None], like]))

        return jax.vmap(term)(*weights).each(lambda part: part.mean(0))


HEADS: dict[str, type[Endomorphism]] = {kind.kind: kind for kind in (Triangular, LowRank, Kronecker)}
