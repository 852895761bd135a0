"""The HYM paper's measures: its frame, and the theorems on twisting. The examples test its backgrounds."""

import fits
import numpy as np
import pytest

import hymkit as hk
from hymkit.numerics.hym_measures import paper_components

pytestmark = pytest.mark.filterwarnings("ignore::hymkit.ConvergenceWarning")


def test_on_su_n_the_trace_vanishes_and_the_bound_is_the_hym_error():
    hym = fits.cokernel().hym
    plain, twisted = hym.measures(points=4096), hym.measures(3, points=4096)
    assert max(abs(plain.trace.value), plain.spread.value, abs(plain.tau.value)) < 1e-10
    assert str(twisted.diagonal) in str(twisted)
    assert twisted.tau.value == pytest.approx(3 / (2 * np.pi))
    fits.assert_covers(
        plain.bound, 2 * (hym.error.value / 2) ** 2, slack=4 * hym.error.value * hym.error.error
    )


def test_a_twist_changes_only_the_trace():
    """On two factors, where O(k) is itself only fitted."""
    fit = fits.kernel()
    plain = fit.hym.measures(points=2048)
    for twist, dual in ((2, 1), False), (3, True):
        found, twisted = fit.hym.measures(twist, dual=dual, points=2048), fit.V.dual if dual else fit.V
        assert found.trace_free.value == pytest.approx(plain.trace_free.value, rel=1e-9)
        assert found.off_diagonal.value == pytest.approx(plain.off_diagonal.value, rel=1e-9)
        assert abs(found.spread.value - plain.spread.value) > 1e-6
        slope = twisted(*np.broadcast_to(twist, 2).tolist()).slope(fits.KAHLER)
        assert found.expected == pytest.approx(slope / fit.X.O(1, 0).slope(fits.KAHLER) * _unit(fit))
        fits.assert_covers(found.trace, 2 * found.expected, slack=0.01)


def _unit(fit):
    """Lambda F / 2 of O(1, 0) on a surface."""
    numbers, t = np.array(fit.X.intersection_numbers), np.array(fits.KAHLER)
    return (numbers @ t)[0] / (t @ numbers @ t)


def test_a_twist_that_the_fit_had_no_need_of_is_solved_for():
    fit = fits.kernel()
    hym = fit.X.O(0, 0).compile().hym(fit.metric, tol=5e-2, seconds=fits.LONG)
    found = hym.measures((1, 0), points=2048)
    assert found.spread.value < 5e-2 / 2 < hym.measures((1, 0), background=True, points=2048).spread.value / 2
    fits.assert_covers(found.trace, _unit(fit), slack=0.003)
    assert found.off_diagonal.value == 0


def test_the_frame_drops_the_summands_on_which_the_maps_are_largest():
    random = np.random.default_rng(0)
    g, f, *others = random.normal(size=(5, 40, 1, 5)) + 1j * random.normal(size=(5, 40, 1, 5))
    f -= (f @ g.mT) / (g.conj() @ g.mT) * g.conj()
    vectors = np.concatenate(others, 1)
    vectors -= (vectors @ f.mT) / (f.conj() @ f.mT) * f.conj()
    for v, (g_row,), (f_row,), found in zip(vectors, g, f, paper_components(g, vectors), strict=True):
        gauged = abs(g_row).argmax()
        solved = (abs(f_row) * (np.arange(5) != gauged)).argmax()
        cleared = v - np.outer(v[:, gauged] / g_row[gauged], g_row)
        np.testing.assert_allclose(found, np.delete(cleared, [gauged, solved], 1), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"twist": (1, 2)}, hk.InputError, "twist"),
        ({"twist": 0.5}, hk.InputError, "twist"),
        ({"dual": "yes"}, hk.InputError, "dual="),
        ({"points": 0}, hk.InputError, "points="),
        ({"points": 10**12}, hk.SizeError, "points"),
        ({"background": True}, hk.InputError, "Raise the twist"),
    ],
)
def test_bad_requests_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fits.cokernel().hym.measures(**options)
