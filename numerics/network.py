"""The residual potential K = log |s|^2 + 0.1 phi, for a network phi of s s^dagger / |s|^2."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hymkit.numerics import layers
from hymkit.numerics.families import Family, Member, Parameters
from hymkit.numerics.potential import Potential
from hymkit.numerics.section_basis import UnitSections

_SCALE = 0.1


@dataclass(frozen=True, eq=False)
class ResidualNetwork(Family):
    """Nothing makes its metric positive, so a fit counts only if it is so at every unseen point."""

    kind = "network"
    widths: tuple[int, ...]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return layers.layer_shapes(len(self.basis) ** 2, self.widths, 1)

    @property
    def numbers_per_point(self) -> int:
        return 16 * (len(self.basis) ** 2 + 2 * sum(self.widths))

    def potential(self, parameters: Parameters, sections: UnitSections) -> Potential:
        table = layers.unpacked(layers.forward(parameters, layers.spectral_features(sections.jets)))[..., 0]
        phi = Potential(table[:, 0, 0].real, table[:, 1:, 0], table[:, 1:, 1:])
        return sections.potential.plus(phi, _SCALE)

    def holds(self, other: Family) -> bool:
        return isinstance(other, ResidualNetwork) and other.shapes == self.shapes

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        return Member(self, earlier.parameters if earlier else layers.initial_weights(self.shapes, random))
