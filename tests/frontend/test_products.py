"""Forms and couplings in duals, exterior powers and endomorphisms, against exact values."""

import contextlib
import io
import runpy
import sys
from copy import copy
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from discs import assert_close
from fits import LONG, assert_covers, unhurried

import hymkit as hk
from hymkit.algebra.products import Wedge


@cache
@unhurried()
def example(name):
    """The variables of an example's quick run, and what it printed."""
    with patch.object(sys, "argv", [name, "--quick"]), contextlib.redirect_stdout(io.StringIO()) as printed:
        return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py")), printed.getvalue()


@cache
def cotangent():
    """The Kähler modulus of the quintic, twice as a class of TX* and once as one of Lambda^2 TX."""
    V = hk.examples.fermat(5).tangent_bundle
    model = V.compile()
    return model, model.yukawas(V.dual, V.dual, Wedge(V, 2), tol=3e-2, seconds=LONG)


def test_induced_metrics_give_the_coupling_of_special_geometry():
    model, couplings = cotangent()
    assert couplings.converged and couplings.physical and couplings.legs[0] is couplings.legs[1]
    assert_covers(abs(couplings.normalised), 2 / np.sqrt(3))
    assert_covers(abs(model.yukawas(couplings.legs[0], tol=3e-2, seconds=LONG).normalised), 2 / np.sqrt(3))


def test_forms_in_a_dual_and_a_square_are_the_same_covectors():
    """The harmonic form of the Kähler class is the metric: eta(conj u) takes v to g(v, conj u)."""
    model, couplings = cotangent()
    z = model.sample(64, seed=3).z
    u = model.tangents(z)
    dual, square = (couplings.legs[n].values(z, u)[:, :, 0] for n in (0, 2))
    gram, found = couplings.metric.gram(z, u), u @ dual.swapaxes(1, 2)
    assert_close(found * np.vdot(found, gram) / np.vdot(found, found), gram, 0.05)

    left, right = np.triu_indices(5, 1)
    normal = np.linalg.pinv(5 * z[:, None] ** 4)[..., 0]
    basis = np.eye(5)[np.column_stack([left, right])]
    rest = np.broadcast_to(basis[None, None], (64, 3, *basis.shape))
    rows = [np.broadcast_to(x[:, :, None, None], (64, 3, 10, 1, 5)) for x in (z[:, None], u, normal[:, None])]
    found = np.linalg.det(np.concatenate([rows[0], rest, *rows[1:]], 3)) @ square.swapaxes(1, 2)
    assert_close(found * np.vdot(found, gram) / np.vdot(found, found), gram, 0.1)


def test_the_errors_of_the_legs_move_together():
    model, couplings = cotangent()
    first, second = (model.harmonic_forms(couplings.hym, bundle=model.bundle.dual, tol=1) for _ in range(2))
    same, apart = (model.yukawas(first, first, last, tol=1, seconds=LONG) for last in (first, second))
    # Without corrections the forms cause nearly all the error. In quadrature it would be 3/4 as large.
    assert apart.normalised.error == pytest.approx(same.normalised.error, rel=0.1)
    cubic = model.yukawas(couplings.legs[0], tol=3e-2, seconds=LONG)
    relative = [float((x.error / abs(x.value)).item()) for x in (cubic.normalised, cubic.matter_metric)]
    assert relative[0] == pytest.approx(1.5 * relative[1], rel=0.3)


def test_the_su4_example_couples_two_families_to_a_higgs():
    """The value is that of a long run, which the forms in the dual of V.wedge(2) confirm."""
    found, printed = example("su4_couplings")
    couplings = found["couplings"]
    assert "100 x 16 and 50 x 10" in printed and "in V, V, V.wedge(2)" in printed
    assert couplings.physical and couplings.triples() == [(0, 1, 0)]
    assert [G.shape for G in couplings.matter_metrics] == [(2, 2), (2, 2), (1, 1)]
    assert_covers(abs(couplings.normalised[0, 1, 0]), 0.750, 0.005)


def test_the_integral_is_the_residue_in_any_order_of_the_legs():
    found, _ = example("su4_couplings")
    families, _, higgs = found["couplings"].legs
    legs = families, higgs, families
    exact = np.array(found["V"].holomorphic_yukawas(*(forms.classes for forms in legs)).tolist(), complex)
    integral = found["model"].integrated_residues(*legs, tol=0.1, seconds=LONG)
    assert_covers(integral, exact, 1e-12)
    assert integral.error.max() < 0.15 * abs(exact).max()


def test_the_su5_example_has_a_symmetric_and_an_antisymmetric_coupling():
    _, printed = example("su5_couplings")
    assert "70 x 10, 120 x 5bar, 50 x 5" in printed
    assert "10.10.5: [[[0], [2]], [[2], [0]]]" in printed
    assert "10.5bar.5bar: [[[0, -1/2], [1/2, 0]], [[0, 0], [0, 0]]]" in printed


def test_legs_that_do_not_belong_together_are_refused():
    model, couplings = cotangent()
    V, (dual, _, square) = model.bundle, couplings.legs
    other = copy(square)
    other.hym = copy(square.hym)
    for legs, options, message in [
        ((dual, dual, other), {}, "same metrics"),
        ((dual, dual, V.dual), {}, "harmonic_forms"),
        ((dual, square, square), {}, "do not at rank 3"),
        ((dual, dual), {}, "or three"),
        ((dual, dual, square), {"kahler": [2]}, "forms alone"),
        ((V, V, V), {"classes": []}, "found both"),
    ]:
        with pytest.raises(hk.InputError, match=message):
            model.yukawas(*legs, **options)
    with pytest.raises(hk.InputError, match="Expected one of V"):
        model.harmonic_forms(couplings.hym, bundle=V(1))
