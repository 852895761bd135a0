"""The measures of a metric's error, their bootstrap and the paper's loss, on numbers with known answers."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hymkit.numerics.adam import loss
from hymkit.numerics.device import double_precision
from hymkit.numerics.measures import compare, measures
from hymkit.numerics.points import Points
from hymkit.numerics.ricci_flat import sigma
from hymkit.numerics.sampling import Sample


def points(weights, per_slice=1):
    return Points(Sample(np.zeros((len(weights), 1)), weights, np.arange(len(weights)) // per_slice))


@given(st.integers(0, 999))
def test_a_whole_weight_counts_as_that_many_points(seed):
    random = np.random.default_rng(seed)
    logs, copies = random.normal(900, 0.3, 300), 1 + random.multinomial(2200, np.full(300, 1 / 300))
    eta = np.repeat(np.exp(logs - 900), copies)
    r = eta / eta.mean()
    tail = np.sort(abs(np.log(r)))
    expected = abs(r - 1).mean(), r.std(), tail[2497], tail[-25:].mean(), tail[-1]
    np.testing.assert_allclose([float(part) for part in measures(logs, points(copies))], expected)


def test_errors_count_slices_and_not_points():
    logs = np.random.default_rng(0).normal(0, 0.2, 1000)
    single, tripled = (
        measures(logs, points(np.ones(1000))),
        measures(logs.repeat(3), points(np.ones(3000), 3)),
    )
    assert tripled.sigma.error == pytest.approx(single.sigma.error)
    assert single.sigma.error == pytest.approx(sigma(logs[:, None], points(np.ones(1000))).error, rel=0.15)


def test_pairing_resolves_a_difference_far_below_either_error():
    logs, at = np.random.default_rng(0).normal(0, 0.2, 1000), points(np.ones(1000), 2)
    better = compare(0.999 * logs, logs, at, 200, 0).sigma
    assert better.significant and better.low < better.estimate.value < better.high < 0
    assert abs(better.estimate.value) < 0.1 * measures(logs, at).sigma.error
    assert not compare(logs[::-1], logs, at, 200, 0).sigma.significant


@double_precision()
def test_the_loss_is_the_papers():
    logs = np.random.default_rng(0).normal(0, 0.4, 125)
    h = np.sort(0.05 * np.log1p(np.exp((logs - np.log(1.5)) / 0.05)))[::-1]
    expected = np.mean(logs**2 + (np.exp(logs) - 1) ** 2) + 0.1 * (h[:3] ** 2 @ [1, 1, 0.5]) / 2.5
    assert float(jax.jit(loss)(logs, np.full(125, 3.0))) == pytest.approx(expected, rel=1e-12)
