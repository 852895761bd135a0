"""Networks of real functions: Kähler potentials, and the conformal factors of line bundles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics import layers
from hymkit.numerics.families import Family, Parameters, SectionFamily
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.layers import Functions
from hymkit.numerics.potential import Potential
from hymkit.numerics.section_basis import UnitSections
from hymkit.numerics.spectral import embedding, input_count, spectral_inputs

_SCALE = 0.1


def functions(parameters: Parameters, inputs: Functions) -> Functions:
    return layers.forward((*parameters[:-1], _SCALE * parameters[-1]), inputs)


@dataclass(frozen=True, eq=False)
class SpectralNetwork(Family):
    """Some functions f of the spectral embedding. Nothing makes the metric of such a potential positive."""

    kind = "spectral network"
    geometry: Geometry
    widths: tuple[int, ...]
    outputs: int = 1

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return layers.layer_shapes(input_count(self.geometry.axes), self.widths, self.outputs)

    @property
    def degrees(self) -> np.ndarray:
        return np.ones((1, len(self.geometry.manifold.dimensions)), int)

    @property
    def numbers_per_point(self) -> int:
        return 8 * (input_count(self.geometry.axes) + 2 * sum(self.widths))

    def table(self, parameters: Parameters, z: Array, tangents: Array) -> Array:
        """Those of each exp f, (N, 1 + m, 1 + m, outputs, 1)."""
        inputs = spectral_inputs(self.geometry.axes, z, tangents, whole=True)
        found = self.sliced(partial(functions, parameters), z, inputs)
        return jnp.concatenate([found.potential(number).exponential() for number in range(self.outputs)], 3)


@dataclass(frozen=True, eq=False)
class ConformalNetwork(SpectralNetwork):
    """f_i adds to the potential of the ambient class i: log |z_i|^2, or a nearer one `from_kahler`."""

    kind = "conformal factors"
    from_kahler: bool = True


@dataclass(frozen=True, eq=False)
class ResidualNetwork(SectionFamily):
    """K = log |s|^2 + f, for a function f of s s^dagger / |s|^2."""

    kind = "network"
    widths: tuple[int, ...]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return layers.layer_shapes(len(self.basis) ** 2, self.widths, 1)

    @property
    def numbers_per_point(self) -> int:
        return 16 * (len(self.basis) ** 2 + 2 * sum(self.widths))

    def potential(self, parameters: Parameters, sections: UnitSections) -> Potential:
        return sections.potential.plus(functions(parameters, embedding(sections, whole=True)).potential(0))
