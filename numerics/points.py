"""Weighted points on a manifold, and Monte Carlo averages over them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hymkit.bridge.errors import InputError
from hymkit.numerics.estimate import Estimate, read_only

if TYPE_CHECKING:
    from hymkit.numerics.sampling import Sample


class Points:
    """N points with weights in the measure |Omega|^2. All arrays are read-only."""

    def __init__(self, sample: Sample) -> None:
        mass = np.asarray(sample.mass)
        self._mean_mass = float(mass.mean())
        self._z = read_only(sample.z)
        self._weights = read_only(mass / mass.sum())
        self._cluster = read_only(sample.cluster)
        self._starts = np.flatnonzero(np.diff(self._cluster, prepend=-1))

    @property
    def z(self) -> np.ndarray:
        """Homogeneous coordinates (N, coordinates), of unit norm in each factor."""
        return self._z.view()

    @property
    def weights(self) -> np.ndarray:
        """(N,), with sum 1."""
        return self._weights.view()

    @property
    def cluster(self) -> np.ndarray:
        """(N,): the slice that each point lies on. Points of one slice are correlated."""
        return self._cluster.view()

    @property
    def effective_size(self) -> float:
        """1 / sum w^2: the number of equally weighted points that these are worth."""
        return float(1 / np.sum(self._weights**2))

    @property
    def omega_volume(self) -> Estimate:
        """The integral of |Omega|^2 over the manifold."""
        return Estimate(self._mean_mass, self._mean_mass * self._error(self._weights - 1 / len(self)))

    def mean(self, values: ArrayLike) -> Estimate:
        """The average sum_k w_k values[k] of an array (N, ...), with its error by cluster."""
        try:
            array = np.asarray(values)
        except ValueError:
            raise InputError("expected an array with one row for each point, found uneven rows") from None
        if array.shape[:1] != (len(self),) or array.dtype.kind not in "biufc":
            raise InputError(
                f"expected numbers of shape ({len(self)}, ...), one row for each point, found "
                f"{array.dtype} of shape {array.shape}; evaluate the function on points.z"
            )
        if not np.isfinite(array).all():
            row = np.argwhere(~np.isfinite(array))[0, 0]
            raise InputError(f"expected finite values, found {array[row]} at point {row}")
        weights = self._weights.reshape(-1, *[1] * (array.ndim - 1))
        mean = np.sum(weights * array, axis=0)
        return Estimate(mean, self._error(weights * (array - mean)))

    def _error(self, deviations: np.ndarray) -> np.ndarray:
        """The standard deviation of a sum of centred terms that are independent between clusters."""
        clusters = len(self._starts)
        if clusters == 1:
            return np.full(deviations.shape[1:], np.inf)
        totals = np.add.reduceat(deviations, self._starts, axis=0)
        return np.sqrt(np.sum(np.abs(totals) ** 2, axis=0) * clusters / (clusters - 1))

    def __len__(self) -> int:
        return len(self._weights)

    def __repr__(self) -> str:
        return f"Points({len(self)} on {len(self._starts)} slices, effective size {self.effective_size:.0f})"
