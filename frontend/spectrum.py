"""The lowest eigenvalues and eigenfunctions of a Laplacian, as users see them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.errors import SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_integer
from hymkit.arguments import Locations
from hymkit.bridge.lowering import lower_bundle
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.budget import Settings
from hymkit.numerics.device import double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import SummandMetric, solve_summand
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.spectrum import solve_spectrum
from hymkit.numerics.spectrum_sectors import gauged

_MOST_EIGENVALUES = 1000


class Spectrum:
    """The lowest eigenvalues of a Laplacian, with X scaled to volume 1.

    `eigenvalues` rise, and repeat by multiplicity. `levels` and `multiplicities` gather those that symmetry
    makes equal or that their errors cannot tell apart; the last level is counted in full. `error` is the
    largest relative error, `converged` says whether it met the tolerance, and `error_budget` gives its
    sources.
    """

    # With ds^2 = g dz conj(dz), dbar^dagger dbar is this multiple of -g^{nu mu} nabla_mu dbar_nu.
    _FACTOR = 2

    def __init__(
        self, summands: tuple[SummandMetric, ...], positions: list[list[int]], count: Any, settings: Settings
    ) -> None:
        count = as_integer(count, "the number of eigenvalues", minimum=1)
        if count > _MOST_EIGENVALUES:
            raise SizeError(
                f"Expected at most {_MOST_EIGENVALUES:,} eigenvalues, found a count of {count:,}."
            )
        self._summands, self._positions, self._metric = summands, positions, summands[0].lines.metric
        pairs, geometry = solve_spectrum(summands, count, settings), self._metric.geometry
        self._modes, self._places = pairs.orthonormal(), pairs.places[:count]
        scale = self._FACTOR * geometry.volume(self._metric.kahler) ** (1 / geometry.manifold.dimension)
        found, levels = pairs.estimate * scale, pairs.levels
        self.eigenvalues = found[:count]
        groups = [found[levels == level] for level in range(levels[count - 1] + 1)]
        self.multiplicities = tuple(map(len, groups))
        self.levels = Estimate(
            [group.value.mean() for group in groups],
            [np.hypot(group.error.mean(), group.value.std()) for group in groups],
        )
        self.error = pairs.relative(pairs.estimate.error, count)
        self.error_budget = {name: pairs.relative(errors, count) for name, errors in pairs.sources.items()}
        self.converged = bool(self.error <= settings.tol)

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @double_precision()
    def values(self, z: ArrayLike) -> np.ndarray:
        """The eigenfunctions as vectors of B, (N, count, rank B). They are orthonormal on average over X."""
        at, size = Locations(self._metric.geometry, z), sum(map(len, self._positions))

        def of_block(block: Block) -> np.ndarray:
            blocks = [gauged(hym, self._metric.along(block), derivatives=False) for hym in self._summands]
            result = np.zeros((len(block.z), len(self), size), complex)
            for number, copy in np.unique(self._places[:, :2], axis=0):
                modes, own = (
                    self._modes[number],
                    np.flatnonzero((self._places[:, :2] == (number, copy)).all(1)),
                )
                coefficients = modes.coefficients[:, self._places[own, 2]]
                vectors = modes.basis.vectors(blocks[modes.summand], modes.copies[copy], coefficients)
                result[:, own[:, None], self._positions[modes.summand]] = vectors
            return result

        result = at.apply(of_block)
        for hym, positions in zip(self._summands, self._positions, strict=True):
            result[..., positions] *= at.fibre_scale(hym.fibres.bundle.degrees)
        return result

    def __repr__(self) -> str:
        pairs = list(zip(self.levels, self.multiplicities, strict=True))
        levels = ", ".join(
            [*(f"{level} x {copies}" for level, copies in pairs[:8]), *["..."] * (len(pairs) > 8)]
        )
        return f"{type(self).__name__}({levels}; converged={self.converged})"


class ScalarSpectrum(Spectrum):
    """That of d^dagger d on functions, which is twice dbar^dagger dbar on the trivial bundle."""

    _FACTOR = 4

    def __init__(self, metric: KahlerMetric, manifold: CalabiYau, count: Any, settings: Settings) -> None:
        fibres = Fibres(metric.geometry, lower_bundle(manifold.O([0] * len(metric.kahler))))
        super().__init__((solve_summand(fibres, LineMetrics(metric, {}), settings),), [[0]], count, settings)

    def values(self, z: ArrayLike) -> np.ndarray:
        """The eigenfunctions, (N, count). They are orthonormal on average over X, and complex."""
        return super().values(z)[..., 0]
