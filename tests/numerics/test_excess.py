"""The truncation errors of G, on made-up fits whose errors are known."""

import numpy as np
import pytest
from discs import complex_normal

from hymkit.numerics.control_variates import DRAWS
from hymkit.numerics.device import double_precision
from hymkit.numerics.excess import Judge, Sampled
from hymkit.numerics.matter import _truncation_draws

POINTS = 4096
HARMONIC = complex_normal(0, POINTS, 2, 2, 1)
# Each fit removes one of these independent errors. Their squares fall by 4 in one sector, 2 in the other.
SIZES = 0.2 * np.array([0.5, 0.5**0.5]) ** np.arange(24)[:, None]
ERRORS = complex_normal(1, 24, POINTS, 2, 2, 1) * SIZES[:, None, None, :, None]


def fit(level, spike=0.0):
    error = ERRORS[level:].sum(0)
    divergences = 5 * error[:, 0]
    divergences[0] += spike
    return Sampled(HARMONIC + error, divergences)


@pytest.mark.parametrize("spike", [0, 30])
@double_precision()
def test_the_excess_of_each_sector_is_found_even_if_one_point_rules_the_squares(spike):
    judge = Judge(np.ones(POINTS), np.arange(2), fit(0, spike), size=1)
    assert judge.accept(fit(1, spike)) and judge.accept(fit(2, spike))
    true = (abs(ERRORS[2:].sum(0)) ** 2).sum((1, 3)).mean(0)
    np.testing.assert_allclose(judge.excess, np.diag(true), rtol=0.15)
    assert not judge.accept(fit(1, spike)) and len(judge.history) == 3


@double_precision()
def test_a_fit_that_hardly_changes_the_reference_is_not_taken_for_a_good_one():
    reference = fit(0)
    judge = Judge(np.ones(POINTS), np.arange(2), reference, size=1)
    assert judge.accept(Sampled(reference.forms - 1e-3 * ERRORS[0], 0.99 * reference.divergences))
    assert not judge.is_judged
    assert np.all(judge.excess.diagonal().real > (abs(ERRORS.sum(0)) ** 2).sum((1, 3)).mean(0))


def test_truncation_errors_do_not_cancel_in_a_ratio():
    random = np.random.default_rng(0)
    draws = _truncation_draws(
        np.diag([0.02, -0.02]), 0, np.eye(2, dtype=bool), random.normal(size=DRAWS), random
    )
    assert 0.02 < np.std(draws[:, 0, 0] - draws[:, 1, 1]) < 0.06
