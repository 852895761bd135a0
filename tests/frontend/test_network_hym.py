"""The HYM paper's networks against the algebraic fits, and the laws that hold whatever their weights."""

import fits
import jax
import numpy as np
import pytest

import hymkit as hk
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.conformal import ConformalTraining
from hymkit.numerics.device import block_size, double_precision
from hymkit.numerics.geometry import Block
from hymkit.numerics.optimisers import least_squares
from hymkit.numerics.tracking_descent import Descent


def test_networks_alone_give_the_matter_metric_of_the_algebraic_fits():
    found, exact = (
        fit.model.matter_metric(fit.forms, tol=1e-2, seconds=fits.LONG)
        for fit in (fits.by_networks(), fits.kernel())
    )
    fits.assert_covers(found, exact.value, slack=2 * exact.error)
    assert found.error.max() < 0.1 * abs(exact.value).max()


def test_both_stages_learn_and_the_error_holds_on_other_points():
    fit = fits.by_networks()
    hym, points = fit.hym, fit.points
    for curve in hym.training["Abelian"], hym.training["non-Abelian"][0]:
        assert curve["error"][-1] < curve["error"][0] / 3 and (np.diff(curve["points"]) > 0).all()
    squares = points.mean(((hym.eigenvalues(points.z) - hym.slope) ** 2).mean(1))
    assert hym.converged and np.sqrt(squares.value) == pytest.approx(hym.error.value, rel=0.15)


def test_the_fibre_metric_is_one_on_the_bundle():
    """It does not change with the homogeneous coordinates, and is near the algebraic one."""
    z, _, v = fits.kernel().frames(200)
    hym, scale = fits.by_networks().hym, np.array([2j, 2j, 0.3 - 1j, 0.3 - 1j, 0.3 - 1j])
    np.testing.assert_allclose(hym.gram(z * scale, v / scale[-1]), hym.gram(z, v), atol=1e-10)
    assert abs(hym.gram(z, v) - np.eye(2)).mean() < 0.03


def test_a_start_is_carried_on_by_networks_and_left_by_the_algebraic_ansatz():
    fit = fits.by_networks()
    again = fit.model.hym(
        fit.metric, ansatz=fit.hym.settings.ansatz, seconds=0, tol=1, start=fit.hym, require_stable=False
    )
    z, _, v = fit.frames(5)
    np.testing.assert_allclose(again.gram(z, v), fit.hym.gram(z, v), atol=1e-10)
    assert fit.model.hym(fit.metric, tol=0.1, seconds=fits.LONG, start=fit.hym).converged


def test_an_untrained_start_is_trained():
    model, ansatz = fits.line().model, hk.Network(widths=(8,))
    untrained = model.ricci_flat(ansatz=ansatz, tol=1, seconds=0)
    assert model.ricci_flat(ansatz=ansatz, tol=0.02, seconds=fits.LONG, start=untrained).converged


def test_an_exact_abelian_stage_adds_nothing_to_the_error_bars():
    """On one projective factor the Kähler potential solves it."""
    fit = fits.line()
    hym = fit.model.hym(fit.metric, ansatz=hk.Network(widths=(8,)), seconds=fits.LONG)
    assert hym.error < 1e-12 and hym._fitted.summands[0].coarser_factor == 0


@double_precision()
def test_the_codifferential_is_the_gradient_of_the_mean_curvature():
    """Along a tangent, against the trace of Lambda F at points on either side."""
    fitted = fits.by_networks().hym._fitted
    metric, (member,) = fitted.metric, fitted.summands[0].lines.network.best.forms
    training = ConformalTraining(
        metric, np.eye(2), member.space, hk.Network(), Settings(0, 0), Budget(0), None
    )
    block = metric.unitary(next(metric.geometry.stream(0, "test")))
    found = np.reshape(training._gradients(member.parameters, training._with_changes(block)), (-1, 4, 2))

    def trace(step):
        z = block.z + step * block.tangents[:, 1]
        moved = metric.unitary(block._replace(z=z, tangents=metric.geometry.frames(z)[0]))
        return np.einsum("nmm->n", fitted.summands[0].lines.potential(np.array([0, 1]), moved).hessian).real

    for row, step in (1, 1e-5), (3, 1e-5j):
        np.testing.assert_allclose(
            found[:, row, 1], (trace(step) - trace(-step)) / 4e-5, rtol=1e-3, atol=1e-3
        )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"twist": -2}, hk.InputError, "twist= of at least"),
        ({"twist": (1, 1, 1)}, hk.InputError, "each of the 2 factors"),
        ({"twist": 500}, hk.SizeError, "Lower"),
    ],
)
def test_twists_that_cannot_serve_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fits.kernel().model.hym(fits.kernel().metric, ansatz=hk.Network(**options))


@double_precision()
def test_the_solver_reaches_a_minimum_whose_residual_is_far_from_zero():
    """Polyak's length alone would be a hundred times too long. The parameter has three axes."""
    random, count = np.random.default_rng(0), block_size()
    truth = random.standard_normal((2, 3, 2)) / 10

    def blocks():
        while True:
            x = random.standard_normal((count, truth.size))
            y = np.exp(x @ truth.ravel()) + 3 * random.standard_normal(count)
            yield Block(x, y, y, np.ones(count), np.arange(count))

    def residuals(arrays, block):
        return (jax.numpy.exp(block.z @ arrays[0].ravel()) - block.omega)[:, None]

    arrays = (np.zeros(truth.shape),)
    start = arrays
    descent = Descent(
        least_squares(residuals, lambda b: np.asarray(residuals(start, b)), np.inf), start, blocks()
    )
    for step in range(200):
        arrays = descent.step(arrays, step, min(step / 10, 1 - step / 200) / 10)[0]
    assert abs(arrays[0] - truth).max() < 0.06
