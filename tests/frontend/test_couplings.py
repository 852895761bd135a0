"""Yukawa couplings against exact and independent values."""

from functools import cache

import class_examples
import numpy as np
import pytest
import sympy
from discs import assert_close, dagger
from fits import LONG, Fit, assert_covers, unitary_forms

import hymkit as hk

z = hk.Ambient([4]).coordinates
TRIPLE = [z[4] ** 4, z[0] ** 2 * z[1] ** 2, z[2] ** 2 * z[3] ** 2]


@cache
def paper_model():
    return hk.examples.su3_quintic().compile()


def run_paper_chain(start=None, classes=TRIPLE):
    """The couplings, and the results that were made on the way."""
    made = []
    options = {"tol": 2e-2, "seconds": LONG, "start": start, "on_stage": made.append}
    return paper_model().yukawas(classes=classes, **options), made


@cache
def paper_chain():
    return run_paper_chain()


def paper_couplings():
    return paper_chain()[0]


def exact_residues(V, classes):
    return np.array(V.holomorphic_yukawas(classes).tolist(), complex)


def test_bundle_3_3_has_the_known_couplings():
    couplings = paper_couplings()
    assert couplings.converged and couplings.physical
    assert_covers(abs(couplings.holomorphic[0, 1, 2]), 0.886944)
    assert couplings.holomorphic.error.max() < 5e-3
    assert_covers(abs(couplings.normalised[0, 1, 2]), 0.980, 0.004)
    assert_covers(couplings.matter_metric, np.diag([1.917, 0.6535, 0.6535]), 0.005)
    assert np.count_nonzero(abs(couplings.normalised.value) > 1e-12) == 6
    assert "1 non-zero triples" in couplings.table() and "z4**4" in repr(couplings)
    with pytest.raises(ValueError, match="read-only"):
        couplings.normalised.value[0, 1, 2] = 0


def test_a_chain_goes_on_from_what_is_finished():
    couplings, made = paper_chain()
    assert [type(result).__name__ for result in made[:4]] == [
        "Metric",
        "HymMetric",
        "HarmonicForms",
        "Couplings",
    ]
    again, made = run_paper_chain(couplings)
    assert not made and np.array_equal(again.normalised.value, couplings.normalised.value)
    again, made = run_paper_chain(couplings.forms)
    assert made == [again] and np.array_equal(again.normalised.value, couplings.normalised.value)
    other, made = run_paper_chain(couplings, TRIPLE[:1])
    assert other.hym is couplings.hym and made == [other.forms, other]
    with pytest.raises(hk.InputError, match="start="):
        run_paper_chain("metric")


@pytest.mark.parametrize(("harmonic", "tol"), [(False, 0.12), (True, 0.03)])
def test_the_integral_of_either_representative_is_the_residue(harmonic, tol):
    found = paper_model().integrated_residues(
        paper_couplings().forms, harmonic=harmonic, tol=tol, seconds=LONG
    )
    assert_covers(found, exact_residues(paper_model().bundle, TRIPLE), 1e-12)
    assert found.error.max() < 1.5 * tol


def test_complex_combinations_are_normalised_by_the_inverse_root():
    model, plain = paper_model(), paper_couplings()
    mixing = sympy.Matrix([[1, sympy.I, 0], [0, 2, 1 - sympy.I], [sympy.I, 0, 1]])
    # A multiple of an entry of f changes the polynomial, but not the class.
    classes = list((mixing * sympy.Matrix(TRIPLE) + sympy.Matrix([z[0] ** 3 * z[1], 0, 0])).expand())
    forms = model.harmonic_forms(plain.hym, classes, tol=1e-2, seconds=LONG)
    couplings = model.yukawas(forms, tol=4e-2, seconds=LONG)
    kappa, Y = couplings.holomorphic.value, couplings.normalised.value
    residues = exact_residues(model.bundle, classes)
    assert_close(kappa, -0.886944 * residues, 1e-2)

    sizes, vectors = np.linalg.eigh(couplings.matter_metric.value)
    root = vectors / np.sqrt(sizes) @ dagger(vectors)
    assert abs(root.imag).max() > 0.1
    assert_close(Y, np.einsum("ai,bj,ck,ijk->abc", root, root, root, kappa))
    points = model.sample(4096, seed=5)
    values = root @ unitary_forms(forms, points.z, model.tangents(points.z))
    assert_covers(points.mean(values @ dagger(values)), np.eye(3), 0.02)

    assert couplings.physical
    assert_covers(couplings.derived(np.linalg.norm), 0.980 * np.sqrt(6), 0.01)
    assert np.linalg.norm(couplings.in_eigenbasis().value) == pytest.approx(np.linalg.norm(Y))


def test_classes_that_do_not_fill_their_sectors_are_not_physical():
    forms = paper_model().harmonic_forms(paper_couplings().hym, [sum(TRIPLE)], tol=1e-2, seconds=LONG)
    couplings = paper_model().yukawas(forms, tol=0.1, seconds=LONG)
    assert not couplings.physical and "within their span" in couplings.table()
    assert_covers(abs(couplings.normalised), 6 * 0.886944 / (1.917 + 2 * 0.6535) ** 1.5, 0.004)


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ([z[0] ** 4], "zero in H"),
        ([z[4] ** 4, 2 * z[4] ** 4 + z[0] ** 4], "independent"),
        ([z[4] ** 3], "degree"),
        (["z4**4"], "(?i)expected"),
    ],
)
def test_bad_classes_are_refused(classes, message):
    with pytest.raises(hk.InputError, match=message):
        paper_model().yukawas(classes=classes)


def test_the_standard_embedding_on_the_dwork_quintic():
    V = hk.examples.dwork(5, 0.5).tangent_bundle
    couplings = V.compile().yukawas(classes=[sympy.prod(z)], tol=6e-2, seconds=LONG)
    assert couplings.converged
    assert_covers(abs(couplings.normalised), 1.713092984)


def test_the_kahler_modulus_has_the_coupling_of_special_geometry():
    couplings = (
        hk.examples.fermat(5).tangent_bundle.dual.compile().yukawas(kahler=[2], tol=3e-2, seconds=LONG)
    )
    assert couplings.converged and couplings.physical and couplings.normalised.shape == (1, 1, 1)
    assert_covers(abs(couplings.normalised), 2 / np.sqrt(3))


def test_three_line_bundles_couple_one_class_of_each():
    V = class_examples.up_quark()
    residues = exact_residues(V, None)
    classes = [V.h1_basis()[k] for k in np.unravel_index(abs(residues).argmax(), residues.shape)]
    fit = Fit(V, 0.1, 0.5, 0.2, classes=classes)
    couplings = fit.model.yukawas(fit.forms, tol=0.3, seconds=LONG)
    assert couplings.converged and np.count_nonzero(abs(couplings.normalised.value) > 1e-12) == 6
    found = fit.model.integrated_residues(fit.forms, tol=0.1, seconds=LONG)
    assert_covers(found, exact_residues(V, classes), 1e-12)


def test_a_bundle_without_classes_has_empty_couplings():
    model = hk.Monad(hk.examples.fermat(5), B=[0, 0, 0]).compile()
    couplings = model.yukawas(model.harmonic_forms(model.hym(paper_couplings().metric)))
    assert couplings.converged and couplings.normalised.shape == couplings.in_eigenbasis().shape == (0, 0, 0)
    assert "0 non-zero" in couplings.table()
    assert model.integrated_residues(couplings.forms).shape == (0, 0, 0)


def test_a_generic_monad_with_no_time_warns_and_reports_large_errors():
    V = hk.Monad(hk.CalabiYau.generic([[4, 5]]), B=[1] * 6, C=[2] * 3)
    with pytest.warns(hk.ConvergenceWarning, match="couplings"):
        couplings = V.compile().yukawas(kahler=[100], seconds=0)
    assert min(couplings.error_budget[stage] for stage in ("metric", "hym", "forms")) > 0.05
    assert couplings.normalised.shape == (15, 15, 15) and np.isfinite(couplings.normalised.value).all()
    assert couplings.physical and not couplings.converged and couplings.error > 0.1
