"""The examples for section 4 and appendices G and H of the HYM paper, in their quick modes."""

import fits
import jax
import numpy as np
import pytest
from discs import assert_close

import hymkit as hk
from hymkit import plots
from hymkit.numerics.device import double_precision


@pytest.fixture(autouse=True)
def unhurried():
    with fits.unhurried():
        yield


def test_table_4_has_the_one_coupling_that_algebra_allows(run, tmp_path):
    found = run("section_4_networks")
    couplings, jackknife = found["couplings"], found["jackknife"]
    assert couplings.triples() == [(0, 2, 3)] and couplings.physical and couplings.error < 0.5
    assert abs(abs(couplings.normalised[0, 2, 3].value) - 0.980) < 2 * couplings.normalised.error.max()
    assert found["names"][2:] == found["FAMILIES"][1::-1]
    assert np.count_nonzero(jackknife.value) == 6
    assert jackknife[0, 1, 3].value == pytest.approx(abs(couplings.normalised[0, 2, 3].value))
    # Y has three factors G^-1/2, and the budget is that of the worst class.
    assert 0.3 < jackknife.error.max() / couplings.error_budget["sampling"] < 2
    assert jackknife.error.max() < couplings.in_eigenbasis().error.max()
    couplings.save(tmp_path / "couplings.hk")
    again = hk.load(tmp_path / "couplings.hk", found["model"])
    assert_close(again.jackknife(eigenbasis=True).error, jackknife.error)
    assert (tmp_path / "figure_4.png").stat().st_size and (tmp_path / "figure_5.png").stat().st_size


def test_the_spectrum_of_g_falls_towards_the_harmonic_one(run, tmp_path):
    (curves,) = run("appendix_g_training")["curves"][4]["network"]
    assert (curves["rayleigh"][-1] < curves["rayleigh"][0] / 1.8).all()
    first, last = curves["spectrum"][[0, -1]] / [0.654, 0.654, 1.034, 1.916]
    assert (first > 1.5).all() and (last > 0.9).all() and (last < 1.3).all()
    assert (tmp_path / "figure_6.png").stat().st_size and (tmp_path / "figure_7.png").stat().st_size


def test_the_local_ansatz_starts_like_the_global_one_and_does_not_glue(run, tmp_path):
    found = run("appendix_g_1_local")
    (whole,), (local,) = found["curves"].values()
    for name in "rayleigh", "codifferential", "trace":
        assert local[name][0] == pytest.approx(whole[name][0])
    assert local["transition"][-1] > 100 * local["transition"][0]
    assert (tmp_path / "figure_9.png").stat().st_size

    random = np.random.default_rng(0)
    weights = random.normal(size=(11, 3)), random.normal(size=(4, 128))
    z, u = random.normal(size=(2, 5, 2)) @ [1, 1j]
    near = z + 1e-4 * np.array([0, 1, -1, 1j, -1j])[:, None] * u
    with double_precision():
        jet = jax.jit(found["local_section"])(weights, near, np.tile(u, (5, 1, 1)), np.full(5, 2))
    value, d, dbar, laplacian = (np.asarray(part[:, 0]) for part in jet)
    assert abs(value[0] @ z[:4] ** 3).max() < 1e-10
    assert_close(np.tensordot([0, 1, -1, -1j, 1j], value, 1) / 4e-4, d[0], 1e-5)
    assert_close(np.tensordot([0, 1, -1, 1j, -1j], value, 1) / 4e-4, dbar[0], 1e-5)
    assert_close(np.tensordot([-4, 1, 1, 1, 1], value, 1) / 4e-8, laplacian[0], 1e-5)


def test_the_figures_show_the_couplings(run, tmp_path):
    couplings = run("appendix_h_couplings")["couplings"]
    assert len(list(tmp_path.glob("*.png"))) == 4
    shown = [axes.images[0].get_array().filled(0) for axes in plots.slices(couplings).axes[:4]]
    assert_close(np.array(shown), abs(couplings.normalised.value))
    with pytest.raises(hk.InputError, match="kind of couplings"):
        plots.voxels(couplings, ["physical"])
    with pytest.raises(hk.InputError, match="training of networks"):
        plots.training_curves({"algebraic": [couplings.metric.training]}, {"error": "sigma"})
