"""The lowest eigenvalues and eigenfunctions of a Laplacian, as users see them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.errors import SizeError
from hymkit.algebra.validation import as_integer
from hymkit.arguments import Locations
from hymkit.bridge.lowering import lower_bundle
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.budget import Settings
from hymkit.numerics.device import double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.hym import SummandMetric, solve_summand
from hymkit.numerics.spectrum import solve_spectrum
from hymkit.numerics.spectrum_sectors import Eigenfunctions, evaluate
from hymkit.result import Saveable

_MOST_EIGENVALUES = 1000


class _Summand(NamedTuple):
    metric: SummandMetric
    positions: list[int]


@dataclass(eq=False, repr=False)
class Spectrum(Saveable):
    """The lowest eigenvalues of dbar^dagger dbar for the HYM metric `of`, with X scaled to volume 1.

    `eigenvalues` rise, and repeat by multiplicity. `levels` and `multiplicities` gather those that their
    errors cannot tell apart; the last level is counted in full. `error` is the largest relative error,
    `converged` says whether it met the tolerance, and `error_budget` gives its sources.
    """

    of: Any
    eigenvalues: Estimate
    levels: Estimate
    multiplicities: tuple[int, ...]
    error: float
    error_budget: dict[str, float]
    converged: bool
    _functions: list[Eigenfunctions]

    # With ds^2 = g dz conj(dz), the Laplacian is this multiple of -g^{nu mu} nabla_mu dbar_nu.
    _FACTOR: ClassVar[int] = 2

    @staticmethod
    def _summands(of: Any) -> list[_Summand]:
        return list(map(_Summand, of._fitted.summands, of._positions))

    @classmethod
    def solve(cls, of: Any, count: Any, settings: Settings) -> Self:
        count = as_integer(count, "the number of eigenvalues", minimum=1)
        if count > _MOST_EIGENVALUES:
            raise SizeError(f"Expected at most {_MOST_EIGENVALUES:,} eigenvalues, found {count:,}.")
        summands = tuple(summand.metric for summand in cls._summands(of))
        pairs, metric = solve_spectrum(summands, count, settings), summands[0].lines.metric
        area = metric.geometry.volume(metric.kahler) ** (1 / metric.geometry.manifold.dimension)
        found, levels = pairs.estimate * (cls._FACTOR * area), pairs.levels
        groups = [found[levels == level] for level in range(levels[count - 1] + 1)]
        errors = [np.hypot(group.error.mean(), group.value.std()) for group in groups]
        error = pairs.relative(pairs.estimate.error, count)
        return cls(
            of,
            found[:count],
            Estimate([group.value.mean() for group in groups], errors),
            tuple(map(len, groups)),
            error,
            {name: pairs.relative(part, count) for name, part in pairs.sources.items()},
            bool(error <= settings.tol),
            pairs.eigenfunctions(count),
        ).made_with(settings)

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @cached_property
    def _parts(self) -> list[_Summand]:
        return self._summands(self.of)

    @double_precision()
    def values(self, z: ArrayLike) -> np.ndarray:
        """The eigenfunctions as vectors of B, (N, count, rank B). They are orthonormal on average over X."""
        metric = self._parts[0].metric.lines.metric
        at = Locations(metric.geometry, z)
        result = np.zeros((len(at), len(self), sum(len(part.positions) for part in self._parts)), complex)
        for number, (hym, positions) in enumerate(self._parts):
            if own := [functions for functions in self._functions if functions.summand == number]:
                columns = np.concatenate([functions.columns for functions in own])
                vectors = at.apply(partial(evaluate, hym, own))
                result[:, columns[:, None], positions] = vectors * at.fibre_scale(hym.fibres.bundle.degrees)
        return result

    def __repr__(self) -> str:
        levels = [
            f"{level} x {copies}" for level, copies in zip(self.levels, self.multiplicities, strict=True)
        ]
        shown = ", ".join(levels[:8] + ["..."] * (len(levels) > 8))
        return f"{type(self).__name__}({shown}; converged={self.converged})"


class ScalarSpectrum(Spectrum):
    """That of d^dagger d for the Kähler metric `of`: twice dbar^dagger dbar on the trivial bundle."""

    _FACTOR = 4

    @staticmethod
    def _summands(of: Any) -> list[_Summand]:
        metric = of._fitted
        fibres = Fibres(metric.geometry, lower_bundle(of._source.O([0] * len(metric.kahler))))
        return [_Summand(solve_summand(fibres, LineMetrics(metric, {}), Settings(0, 0)), [0])]

    def values(self, z: ArrayLike) -> np.ndarray:
        """The eigenfunctions, (N, count). They are orthonormal on average over X, and complex."""
        return super().values(z)[..., 0]
