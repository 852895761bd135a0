"""Corrections whose coefficients are functions: a spectral network, with one complex head for each class.

In the notation of `corrections`, phi_a = sum psi conj(m_a) t, where psi are the outputs of a class's head.
The products of the lowest twist already span every fibre, so this reaches every smooth section. Higher
twists leave less for the shared features to do.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics import layers
from hymkit.numerics.corrections import Sections, exact_divergence, exact_form
from hymkit.numerics.families import Family, Member, Parameters
from hymkit.numerics.geometry import Block
from hymkit.numerics.jets import Jet
from hymkit.numerics.small import squared
from hymkit.numerics.spectral import input_count, spectral_inputs


class Fields(NamedTuple):
    """Forms (N, m, classes, rank) and minus their codifferentials (N, classes, rank), in unitary frames."""

    forms: Array
    divergences: Array

    def plus(self, other: Fields) -> Fields:
        return Fields(self.forms + other.forms, self.divergences + other.divergences)

    def rayleigh_residuals(self, weight: Array) -> Array:
        """Real (N, equations), whose weighted mean square is the sum of |dbar^dagger eta|^2 / |eta|^2.

        The gradient holds the denominators fixed. The quotient also falls as an exact form of a low
        eigenvalue grows without bound and swamps the class, and long steps do find that way.
        """
        sizes = jax.lax.stop_gradient(weight @ squared(self.forms).sum((1, 3)) / len(weight))
        scaled = self.divergences / jnp.sqrt(sizes)[:, None]
        return jnp.concatenate([scaled.real, scaled.imag], 1).reshape(len(weight), -1)


@quick_jit
def exact_fields(phi: Jet, raising: Jet, responses: Jet) -> Fields:
    """dbar s, from the jet of phi (classes x rank B) and the two results of `Sections.responses`."""
    return Fields(exact_form(phi.value, phi.dbar, raising), exact_divergence(phi, responses))


@dataclass(frozen=True, eq=False)
class HeadedNetwork(Family):
    """Hidden layers, then the real and imaginary parts of the heads: (features + 1, 2, classes, m, t)."""

    kind = "network of the harmonic forms"
    sections: Sections
    widths: tuple[int, ...]
    classes: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        sections = self.sections
        heads = self.widths[-1] + 1, 2, self.classes, prod(sections.layout), len(sections.right)
        return [*layers.hidden_shapes(input_count(sections.axes), self.widths), heads]

    @property
    def degrees(self) -> np.ndarray:
        return self.sections.right.degrees

    @property
    def numbers_per_point(self) -> int:
        return 4 * (2 * sum(self.widths) + prod(self.shapes[-1][1:]))

    def table(self, parameters: Parameters, z: Array, tangents: Array) -> Jet:
        """The jet of phi, (classes x rank B)."""
        (*backbone, heads), layout = parameters, (self.classes, self.sections.layout[0], -1)

        def of_slice(inputs: layers.Functions, m: Array, t: Array) -> Jet:
            outputs = layers.hidden(backbone, inputs).affine(heads.reshape(len(heads), -1)).jet()
            psi = outputs.each(lambda part: part.reshape(*part.shape[:2], 2, *layout))
            products = Jet.of_gram(t[:, :, None, None, None] * m[:, None, ..., None])
            products = products.each(lambda part: part.reshape(*part.shape[:2], 1, *layout[1:]))
            phi = psi.each(lambda part: part[:, :, 0] + 1j * part[:, :, 1]).scaled(products)
            return phi.each(lambda part: part.sum(-1))

        inputs = spectral_inputs(self.sections.axes, z, tangents)
        return self.sliced(of_slice, z, inputs, *self.sections.jets(z, tangents))

    def mixed(self, parameters: Parameters, mixing: np.ndarray) -> Member:
        """The member for the classes `mixing @ classes`."""
        *backbone, heads = map(np.asarray, parameters)
        heads = np.einsum("ab,fbij->faij", mixing, heads[:, 0] + 1j * heads[:, 1])
        return Member(self, (*backbone, np.stack([heads.real, heads.imag], 1)))


@dataclass(frozen=True)
class NetworkCorrections:
    """The corrections that a member of a `HeadedNetwork` on these sections makes."""

    sections: Sections
    member: Member

    def at(self, block: Block) -> Fields:
        return exact_fields(self.member.gram(block.z, block.tangents), *self.sections.responses(block))

    def divergences(self, block: Block) -> np.ndarray:
        """-dbar^dagger dbar s, (N, classes, rank)."""
        return np.asarray(self.at(block).divergences)

    def exact_forms(self, block: Block) -> Array:
        """dbar s, (N, m, classes, rank)."""
        return self.at(block).forms
