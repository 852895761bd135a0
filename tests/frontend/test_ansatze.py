"""Every ansatz gives an ordinary metric, through the public calls."""

import runpy
import sys
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

import fits
import numpy as np
import pytest

import hymkit as hk
from hymkit.numerics.ansatze import describe, read_ansatz

pytestmark = pytest.mark.filterwarnings("ignore::hymkit.ConvergenceWarning")
SMALL = hk.TensorNetwork(sites=2, bond=2)


def on_cubic(ansatz, tol=0.02, **more):
    return fits.line().model.ricci_flat(ansatz=ansatz, tol=tol, **{"seconds": fits.LONG} | more)


@cache
def trained():
    return on_cubic(SMALL)


@pytest.mark.parametrize(
    "ansatz",
    [
        SMALL,
        hk.Network(degree=1, widths=(8,)),
        hk.Network(widths=(8,), optimiser={"name": "adamw", "rate": 1e-2, "batch": 512}),
        hk.TensorNetwork(
            sites=2,
            bond=2,
            dictionary=4,
            optimiser=hk.Adam(rates=(1e-2,), gains=(0.01,), batch=256, points=4096, validation=512),
        ),
    ],
    ids=["tensor network", "residual network", "spectral network by AdamW", "learned dictionary by Adam"],
)
def test_a_trained_metric_is_the_flat_one_on_a_torus(ansatz):
    metric, exact = trained() if ansatz is SMALL else on_cubic(ansatz), fits.line().metric
    points = fits.line().points
    miss = points.mean(abs(metric.eta(points.z) / exact.eta(points.z) - 1))
    assert metric.converged and metric.sigma < metric.history[0][2].value / 4
    assert miss.value == pytest.approx(metric.sigma.value, rel=0.1)
    assert metric.measures(points).sigma.value == pytest.approx(metric.sigma.value, rel=0.1)
    assert exact.compare(metric, points, replicates=40).chi.high < 0


def test_a_start_is_lifted_or_grown_without_a_change():
    z, algebraic = fits.line().points.z[:9], on_cubic(hk.Algebraic(degree=2), tol=0)
    assert algebraic.history[-1][0] == (2,)
    lifted = on_cubic(hk.TensorNetwork(degree=2, sites=2, bond=1), seconds=0, start=algebraic)
    grown = on_cubic(hk.TensorNetwork(sites=4, bond=3), seconds=0, start=trained())
    assert (lifted.history[-1][:2], grown.history[-1][:2]) == (((4,), 144), ((4,), 432))
    np.testing.assert_allclose(lifted.eta(z), algebraic.eta(z), rtol=1e-10)
    np.testing.assert_allclose(grown.eta(z), trained().eta(z), rtol=1e-3)
    assert on_cubic("auto", tol=1e-5, start=trained()).converged


def test_later_stages_work_on_a_tensor_network():
    fit = fits.line()
    forms = fit.model.harmonic_forms(fit.model.hym(trained()), tol=1e-3, seconds=fits.LONG)
    found, exact = (fit.model.matter_metric(f, tol=1e-2, seconds=fits.LONG) for f in (forms, fit.forms))
    fits.assert_covers(found, exact.value, slack=4 * exact.error)


def test_a_tensor_network_stays_in_an_uneven_kahler_class():
    fit = fits.kernel()
    metric = fit.model.ricci_flat(fits.KAHLER, ansatz=SMALL, tol=0.04, seconds=fits.LONG)
    assert metric.converged and metric.sigma < metric.history[1][2].value / 1.4
    fits.assert_covers(fit.points.mean(metric.eta(fit.points.z) - fit.metric.eta(fit.points.z)), 0)


@pytest.mark.parametrize("symmetry", [True, False])
def test_the_balanced_metric_is_donaldsons_fixed_point(symmetry):
    """Against an iteration on a true basis, of 9 cubics, and on other points."""
    metric, points = on_cubic(hk.Balanced(degree=3), symmetry=symmetry), fits.line().model.sample(30000)
    z, u = points.z, fits.line().model.tangents(points.z[:50])
    cubics = np.array(list(combinations_with_replacement(range(3), 3))[:-1])
    s, h = z[:, cubics].prod(-1), np.eye(9)
    for _ in range(25):
        h = np.linalg.inv(s.conj().T * (points.weights / ((s @ h) * s.conj()).sum(1).real) @ s)
    ds = s[:50] * (u[:, 0] / z[:50])[:, cubics].sum(-1)
    size, mixed, both = (((a @ h) * b.conj()).sum(1) for a, b in ((s[:50],) * 2, (ds, s[:50]), (ds, ds)))
    ratio = metric.gram(z[:50], u)[:, 0, 0] / (both / size - abs(mixed / size) ** 2) * 3
    assert abs(ratio - 1).mean() < 0.025


@pytest.mark.parametrize(
    ("ansatz", "message"),
    [
        ({"name": "network", "sites": 2}, "options among"),
        ({"name": "network", "widths": []}, "widths="),
        ({"name": "network", "optimiser": "sgd"}, "optimiser="),
        ({"name": "network", "optimiser": {"rates": [1e-3]}}, "gains="),
        ({"name": "network", "optimiser": {"rate": -1}}, "rate="),
        ({"name": "network", "head": "cholesky"}, "head="),
        ({"name": "network", "rank": 3}, "with rank="),
        ({"name": "network", "twist": 1.5}, "twist="),
        ({"name": "tensor-network", "optimiser": "adamw"}, "optimiser="),
        ({"name": "tensor-network", "sites": 1}, "sites="),
        ({"name": "tensor-network", "epsilon": 0}, "epsilon="),
        ({"name": "tensor-network", "dictionary": 10}, "at most d.2 = 9"),
        ({"name": "balanced", "degree": 0}, "degree="),
        ({"name": "algebraic", "degree": (1, 2)}, "each of the 1 factors"),
        (hk.TensorNetwork, "an ansatz among"),
    ],
)
def test_bad_options_are_named(ansatz, message):
    with pytest.raises(hk.InputError, match=message):
        on_cubic(ansatz)


@pytest.mark.parametrize(
    "ansatz", [hk.TensorNetwork(bond=10**6), hk.Balanced(degree=10**4), hk.Network(widths=(10**6,))]
)
def test_a_huge_shape_is_refused(ansatz):
    with pytest.raises(hk.SizeError, match="Lower"):
        on_cubic(ansatz)


def test_other_stages_and_other_points_are_refused():
    fit = fits.line()
    for call, message in [
        (lambda: fit.model.hym(fit.metric, ansatz="tensor-network"), "ricci_flat"),
        (lambda: fit.model.harmonic_forms(fit.hym, ansatz="balanced"), "ricci_flat"),
        (lambda: fit.model.yukawas(fit.forms, ansatz="network"), "ricci_flat"),
        (lambda: fit.model.hym(fit.metric, ansatz=hk.Network(optimiser="adam")), "adamw"),
        (lambda: fit.model.hym(fit.metric, ansatz=hk.Balanced(degree=2)), "twist="),
        (lambda: fit.metric.measures(fit.points.z), "model.sample"),
        (lambda: fit.metric.compare(fits.kernel().metric, fit.points), "another metric on"),
    ]:
        with pytest.raises(hk.InputError, match=message):
            call()


def test_options_survive_their_description():
    options = hk.TensorNetwork(degree=[1, 2], sites=np.int64(3), optimiser="adam")
    assert read_ansatz(describe(options)) == options and hash(options)


def example(name, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, "--quick"])
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_the_examples_have_the_papers_sections(monkeypatch):
    assert example("gcicy_x11", monkeypatch)["chain"].history[-1][:2] == ((4, 4), 4 * 45**2)
    checks = example("gcicy_x21", monkeypatch)["checks"]
    assert (checks.dimension, checks.expected, checks.product_rank, checks.product_expected) == (
        11,
        11,
        50,
        50,
    )
    assert example("gcicy_x22", monkeypatch)["metric"].history[-1][1] == 2 * 22 * (10 + 17**2)
    assert example("tensor_network_scaling", monkeypatch)["parameters"] == [630, 1080]
