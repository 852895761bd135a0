"""The examples for section 3 and appendix D of the HYM paper, in their quick modes."""

import fits
import numpy as np
import pytest


@pytest.mark.parametrize("name", ["3_1_rank3_quintic", "3_2_su2_quartic", "3_3_su3_quintic"])
@fits.unhurried()
def test_a_bundle_meets_its_tolerance_and_has_the_papers_background(run, name, tmp_path):
    found = run(f"section_{name}")
    assert found["hym"].error.value <= found["tol"]
    assert found["hym"].stability.verdict == "stable"
    background, (mean, _, diagonal, off_diagonal, _, spread) = (
        found["measures"]["background"],
        found["printed"][0],
    )
    assert background.expected == pytest.approx(mean)
    fits.assert_covers(background.mean, mean * np.eye(len(background.mean)))
    for own, printed in (background.diagonal, diagonal), (background.off_diagonal, off_diagonal):
        fits.assert_covers(own, printed, slack=0.005)
    fits.assert_covers(background.spread, spread, slack=0.005)
    if "network" in found["measures"]:
        assert found["measures"]["network"].bound < background.bound.value / 2
        assert (tmp_path / "figure_2.png").stat().st_size


@fits.unhurried()
def test_the_network_lowers_sigma(run, tmp_path):
    (curve,) = run("section_d_1_ricci_flat")["curves"]["quartic, gauss-newton"]
    assert curve["error"][-1] < curve["error"][0] / 2
    assert (tmp_path / "ricci_flat.png").stat().st_size


@fits.unhurried()
def test_a_head_lowers_the_error(run, tmp_path):
    (curve,) = run("section_d_2_heads")["curves"]["linear"]
    assert curve["trace-free"][-1] < curve["trace-free"][0] / 2
    assert (tmp_path / "heads.png").stat().st_size


@fits.unhurried()
def test_an_abelian_objective_lowers_the_variance(run, tmp_path):
    (curve,) = run("section_d_2_objectives")["curves"]["codifferential"]
    assert curve["variance"][-1] < curve["variance"][0] / 2
    assert (tmp_path / "objectives.png").stat().st_size
