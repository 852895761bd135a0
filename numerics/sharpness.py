"""Where a monad's maps nearly drop rank. Curvature, forms and residuals gather there, so points should."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.numerics.cores import Cores, Matrices, Patches, find_cores
from hymkit.numerics.small import dagger, matmul, squared, whiten

if TYPE_CHECKING:
    from hymkit.numerics.geometry import Geometry

_STARTS = 1024
# A map has no core that is worth a search unless the pilot sample has a point this sharp.
_SUSPECT = 10.0
_LEAST_IN_CORE = 5.0


class Candidates(NamedTuple):
    """Weighted points, to be kept with a chance in proportion to `weight * need`, in the order of `place`.

    Points of one place lie on one slice. The weights add up to about the number of points from slices.
    """

    z: Array
    weight: np.ndarray
    need: np.ndarray
    place: np.ndarray


class Sharpness(NamedTuple):
    """`at(z)` guesses the squared curvature, with a mean near 1, for as many z as `Geometry.pilot` has."""

    at: Callable[[Array], np.ndarray]
    cores: Cores | None

    @classmethod
    def of_map(cls, geometry: Geometry, matrices: Matrices, rank: int) -> Sharpness:
        """(1 + |M^+|^4) / 2, for the pseudo-inverse M^+ of the map, scaled to be typically 1."""

        @shared_jit
        def sizes(z: Array, scales: Array) -> tuple[Array, Array]:
            rows = matrices(geometry.scaled(z), None)[:, 0] / scales
            white = whiten(matmul(rows, dagger(rows)))[0]
            return squared(white).sum((1, 2)), jnp.sqrt(squared(rows).sum(2, keepdims=True).mean(0))

        z = geometry.pilot.z
        scales = np.asarray(sizes(z, np.ones((rank, 1)))[1])
        scales = scales * np.sqrt(np.mean(1 / np.asarray(sizes(z, scales)[0])))

        def at(z: Array) -> np.ndarray:
            return (1 + np.asarray(sizes(z, scales)[0]) ** 2) / 2

        if (found := at(z)).max() < _SUSPECT:
            return cls(at, None)
        starts = np.asarray(z)[np.argsort(-found)[:_STARTS]]
        patches = find_cores(geometry, lambda *point: np.asarray(matrices(*point)) / scales, starts)
        return cls(at, Cores(geometry, patches) if len(patches.depth) else None)

    @classmethod
    def largest(cls, parts: Sequence[Sharpness]) -> Sharpness | None:
        if len(parts) < 2:
            return parts[0] if parts else None
        cores = [part.cores for part in parts if part.cores]
        return cls(
            lambda z: reduce(np.maximum, [part.at(z) for part in parts]),
            Cores(cores[0].geometry, Patches.joined([each.patches for each in cores])) if cores else None,
        )

    def favouring(self, given: Candidates, size: int, random: np.random.Generator) -> Candidates:
        """Raise the need of sharp points, and add `size` points in the cores."""
        drawn = len(given.z)
        sharp = np.concatenate([self.at(z) for z in jnp.split(given.z, drawn // size)])
        if self.cores is None:
            return given._replace(need=given.need * sharp)
        z, density = self.cores.draw(size, random)
        sharp = np.append(sharp, self.at(jnp.asarray(z)))
        # Only sharp points count as in a core, which spares all the others the search for their patch.
        weights = np.append(given.weight, (density > 0) & (sharp[drawn:] > _LEAST_IN_CORE))
        near, density = np.flatnonzero(sharp[:drawn] > _LEAST_IN_CORE), np.append(np.zeros(drawn), density)
        density[near] = self.cores.density(np.asarray(given.z)[near])
        return Candidates(
            jnp.concatenate([given.z, z]),
            # Where both kinds of point can fall, they share the weight in the ratio of their densities.
            weights / (1 + density * self.cores.geometry.rough_omega_volume * size / drawn),
            np.append(given.need, np.ones(size)) * sharp**1.25,
            # Each block must get its share of the new points.
            np.append(given.place, random.uniform(-1, given.place[-1] + 1, size)),
        )
