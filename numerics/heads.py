"""The last layer of an endomorphism: how the functions a_w of the backbone make the matrix C."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.endomorphism import Endomorphism
from hymkit.numerics.families import Member, Parameters
from hymkit.numerics.hermitian import FormSpace
from hymkit.numerics.jets import Jet
from hymkit.numerics.layers import Functions
from hymkit.numerics.section_basis import UnitSections, plain_space
from hymkit.numerics.small import transpose
from hymkit.numerics.spectral import embedding

HEAD_SCALE = 0.3  # A head would otherwise take nearly all of each step.


class Linear(Endomorphism):
    """C = sum_w a_w C_w. It need not be positive, since H is an exponential.

    S is the product of the sections of the lowest twist and the monomials t of the rest. All summands share
    the functions t t^dagger / |t|^2, so one matrix product does nearly all the work.
    """

    kind = "linear"

    @property
    def section_degrees(self) -> np.ndarray:
        return self.degrees - self.degrees.min(0)

    @cached_property
    def _shared(self) -> FormSpace:
        return plain_space(self.geometry, self.degrees.min(0))

    @property
    def head_shapes(self) -> list[tuple[int, ...]]:
        own, shared = self.count(self.section_degrees), self.count(self.degrees.min(0))
        return [(own, own, shared, shared)]

    @property
    def numbers_per_point(self) -> int:
        size, own, _, shared, _ = self.shapes[-1]
        return 8 * (size * own**2 + shared**2)

    def change(self, heads: Parameters, last: Functions, z: Array, tangents: Array) -> Jet:
        size, own, _, shared, _ = heads[0].shape
        weights = HEAD_SCALE / shared * heads[0].transpose(3, 4, 1, 2, 0).reshape(shared**2, -1)

        def entries(sections: UnitSections, last: Functions) -> Functions:
            mixed = embedding(sections, whole=False).each(lambda part: part @ weights)
            return mixed.each(lambda part: part.reshape(*part.shape[:2], -1, size)).dot(last)

        real = self.sliced(entries, z, UnitSections.of(self._shared.sections(z, tangents)[:, :, 0, 0]), last)
        matrix = real.jet().each(lambda part: part.reshape(*part.shape[:2], own, own))
        matrix = matrix.each(lambda part: (1 + 1j) * part + (1 - 1j) * part.mT)
        summand = self.space.monomials.summand
        places = np.concatenate([np.arange(count) for count in np.bincount(summand)])
        values = self.space.sections(z, tangents)[:, :, 0, summand, places]
        s = Jet.holomorphic(values[:, :, None] * (summand == np.arange(len(self.summands))[:, None]))
        return s.times(matrix).times(s.dagger())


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


class Factored(Endomorphism):
    """The paper's heads, whose C is positive."""

    @cached_property
    def _width(self) -> int:
        """Each summand is padded to the most monomials of any."""
        return max(map(self.count, self.degrees))

    @property
    def numbers_per_point(self) -> int:
        return 2 * self.parameter_count // self._width

    @abstractmethod
    def weights(self, *heads: Array) -> Any:
        """The heads, as `form` takes them. This is done once for all points."""

    @abstractmethod
    def form(self, weights: Any, sections: Array, inputs: Functions) -> Jet: ...

    def change(self, heads: Parameters, last: Functions, z: Array, tangents: Array) -> Jet:
        form = partial(self.form, self.weights(*heads))
        return self.sliced(form, z, self.space.sections(z, tangents)[:, :, 0], last)


class Triangular(Factored):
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


class LowRank(Factored):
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


class Kronecker(Factored):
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


HEADS: dict[str, type[Endomorphism]] = {kind.kind: kind for kind in (Linear, Triangular, LowRank, Kronecker)}
