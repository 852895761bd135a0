"""The spread of r = eta / <eta> about 1: its mean, its tails, and their scatter when slices are resampled."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from hymkit.numerics.estimate import Estimate
from hymkit.numerics.points import Points
from hymkit.numerics.sampling_seeds import generator

_QUANTILE, _TAIL = 0.999, 0.01
_ERROR_REPLICATES = 200


class Measures(NamedTuple):
    """sigma = <|r - 1|> and chi = <(r - 1)^2>^(1/2), then three measures of |log r|.

    `q999` is its 0.999 quantile and `cvar` its mean over the worst 1%, both by weight. `largest` is its
    maximum over the points: a lower bound on the supremum, which has no error bar.
    """

    sigma: Estimate
    chi: Estimate
    q999: Estimate
    cvar: Estimate
    largest: float


class Difference(NamedTuple):
    """Of one measure between two metrics, with the 2.5% and 97.5% points of its paired bootstrap."""

    estimate: Estimate
    low: float
    high: float

    @property
    def significant(self) -> bool:
        """Whether that interval leaves out zero."""
        return self.low > 0 or self.high < 0


class Comparison(NamedTuple):
    """The measures of one metric less those of another."""

    sigma: Difference
    chi: Difference
    q999: Difference
    cvar: Difference


def tail_mean(falling: Any, weights: Any, share: float) -> Any:
    """The mean of sorted values over the first `share` of the weight, with a fraction of the last point."""
    return (falling * (share - weights.cumsum() + weights).clip(0, weights)).sum() / share


def _values(log_eta: np.ndarray, weights: np.ndarray) -> list[float]:
    """The first four of `Measures`, for weights of sum 1."""
    shifted = log_eta - log_eta.max()
    logs = shifted - np.log(weights @ np.exp(shifted))
    excess, order = np.expm1(logs), np.argsort(-abs(logs), kind="stable")
    falling, sorted_weights = abs(logs[order]), weights[order]
    quantile = falling[np.searchsorted(sorted_weights.cumsum(), 1 - _QUANTILE, side="right")]
    return [
        weights @ abs(excess),
        np.sqrt(weights @ excess**2),
        quantile,
        tail_mean(falling, sorted_weights, _TAIL),
    ]


def _replicates(log_eta: np.ndarray, points: Points, count: int, seed: int) -> np.ndarray:
    """(count, 4), on whole slices drawn with replacement. One seed draws the same slices for every metric."""
    order = np.argsort(log_eta)  # Then |log r| is two sorted runs, which a stable sort only has to merge.
    cluster = np.unique(points.cluster, return_inverse=True)[1][order]
    log_eta, weights, slices = log_eta[order], points.weights[order], cluster.max() + 1
    random, rows = generator(seed, "bootstrap"), []
    for _ in range(count):
        drawn = weights * np.bincount(random.integers(slices, size=slices), minlength=slices)[cluster]
        rows.append(_values(log_eta, drawn / drawn.sum()))
    return np.array(rows)


def measures(log_eta: np.ndarray, points: Points) -> Measures:
    errors = _replicates(log_eta, points, _ERROR_REPLICATES, 0).std(0, ddof=1)
    sigma, chi, q999, cvar = Estimate(_values(log_eta, points.weights), errors)
    largest = abs(log_eta - log_eta.max() - np.log(points.weights @ np.exp(log_eta - log_eta.max()))).max()
    return Measures(sigma, chi, q999, cvar, float(largest))


def compare(first: np.ndarray, second: np.ndarray, points: Points, replicates: int, seed: int) -> Comparison:
    """From log eta of two metrics at the same points."""
    values = np.subtract(_values(first, points.weights), _values(second, points.weights))
    draws = _replicates(first, points, replicates, seed) - _replicates(second, points, replicates, seed)
    bounds = np.quantile(draws, [0.025, 0.975], axis=0).tolist()
    return Comparison(*map(Difference, Estimate(values, draws.std(0, ddof=1)), *bounds))
