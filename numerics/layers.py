"""Dense networks of real functions on X that carry their derivatives forward in closed form.

A layer's weights are (inputs + 1, outputs), with the bias as the last row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm

from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential


class Functions(NamedTuple):
    """Real functions f along m tangents, as real arrays, so that a layer is a real matrix product.

    `value` (N, 1, count) is f. `first` (N, 2m, count) is Re d_mu f and then Im d_mu f. `second` is either
    sum_mu d_mu dbar_mu f, (N, 1, count), or Re + Im of every d_mu dbar_nu f, (N, m^2, count).
    """

    value: Array
    first: Array
    second: Array

    def each(self, function: Callable[[Array], Array]) -> Functions:
        """Apply a linear map."""
        return Functions(*map(function, self))

    def with_constant(self) -> Functions:
        """With the function 1 as the last one."""
        edge = ((0, 0), (0, 0), (0, 1))
        padded = self.each(lambda part: jnp.pad(part, edge))
        return padded._replace(value=jnp.pad(self.value, edge, constant_values=1))

    def affine(self, weights: Array) -> Functions:
        linear = self.each(lambda part: part @ weights[:-1])
        return linear._replace(value=linear.value + weights[-1])

    def dot(self, other: Functions) -> Functions:
        """sum_w self[..., w] other[w], if `second` is the sum. These have one more axis than the others."""
        value, first, second = (part[:, :, None] for part in other)
        crossed = 2 * (self.first * first).sum((1, 3))[:, None]
        return Functions(
            (self.value * value).sum(-1),
            (self.first * value + self.value * first).sum(-1),
            (self.second * value + self.value * second).sum(-1) + crossed,
        )

    def jet(self) -> Jet:
        """As a row (1, count), if `second` is the sum."""
        d = jax.lax.complex(*jnp.split(self.first, 2, 1))
        return Jet(self.value + 0j, d, d.conj(), self.second + 0j).each(lambda part: part[:, :, None])

    def potential(self, number: int) -> Potential:
        """One function, if `second` has every entry."""
        value, first, second = (part[..., number] for part in self)
        d = jax.lax.complex(*jnp.split(first, 2, 1))
        second = second.reshape(*d.shape, -1)
        return Potential(value[:, 0], d, jax.lax.complex(second + second.mT, second - second.mT) / 2)


def gelu(functions: Functions) -> Functions:
    """x Phi(x) of each function, by the chain rule."""
    x, first, second = functions
    below, density = norm.cdf(x), norm.pdf(x)
    if second.shape[1] == 1:
        square = (first**2).sum(1, keepdims=True)
    else:
        p, q = jnp.split(first, 2, 1)
        square = (p[:, :, None] * (p - q)[:, None] + q[:, :, None] * (p + q)[:, None]).reshape(second.shape)
    slope = below + x * density
    return Functions(x * below, slope * first, slope * second + density * (2 - x**2) * square)


def hidden(weights: Sequence[Array], functions: Functions) -> Functions:
    for layer in weights:
        functions = gelu(functions.affine(layer))
    return functions


def forward(weights: Sequence[Array], functions: Functions) -> Functions:
    """GELU layers, then a linear one without bias."""
    return hidden(weights[:-1], functions).each(lambda part: part @ weights[-1])


def hidden_shapes(inputs: int, widths: Sequence[int]) -> list[tuple[int, ...]]:
    return [(before + 1, after) for before, after in pairwise([inputs, *widths])]


def layer_shapes(inputs: int, widths: Sequence[int], outputs: int) -> list[tuple[int, ...]]:
    return [*hidden_shapes(inputs, widths), (widths[-1], outputs)]


def initial_weights(
    shapes: Sequence[tuple[int, ...]], random: np.random.Generator, heads: int = 1
) -> tuple[np.ndarray, ...]:
    """Of a network whose outputs are zero: the last `heads` arrays are."""
    layers = (random.standard_normal(shape) / np.sqrt(shape[0]) for shape in shapes[:-heads])
    return *layers, *map(np.zeros, shapes[-heads:])
