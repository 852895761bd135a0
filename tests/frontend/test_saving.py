"""Results that are saved and loaded, now and by earlier releases."""

import json
import os
import subprocess
import sys
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from fits import LONG, line
from saved_samples import FOLDER, MAKERS, SPECTRA, numbers, sample

import hymkit as hk
from hymkit.archive import VERSION, pack, unpack
from hymkit.saving import from_bytes, to_bytes


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("name", [make.__name__ for make in MAKERS + SPECTRA])
def test_stored_files_give_the_numbers_that_they_gave(name, version):
    with np.load(FOLDER / str(version) / f"{name}.npz") as file:
        z, u, v, expected = file["z"], file["u"], file["v"], dict(file)
    found = numbers(sample(name, version), z, u, v)
    assert found.keys() == expected.keys() - set("zuv")
    for key, value in found.items():
        assert abs(value - expected[key]).max() <= 1e-9 * abs(expected[key]).max(), key


def test_the_compiler_s_defaults_give_those_numbers_too():
    """The rest of the suite compiles with quicker options than users have."""
    test = f"{__file__}::test_stored_files_give_the_numbers_that_they_gave[couplings-1]"
    subprocess.run([sys.executable, "-m", "pytest", test], env=os.environ | {"XLA_FLAGS": ""}, check=True)


@pytest.mark.parametrize("name", [make.__name__ for make in MAKERS + SPECTRA])
def test_saving_a_loaded_result_loses_nothing(name):
    def same(left, right):
        if isinstance(left, dict):
            return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
        if isinstance(left, list):
            return len(left) == len(right) and all(map(same, left, right))
        if isinstance(left, np.ndarray | float):
            return np.shape(left) == np.shape(right) and np.allclose(left, right, rtol=1e-9, atol=1e-12)
        return left == right

    # A new key needs a new version, with samples of its own.
    stored = unpack((FOLDER / str(VERSION) / f"{name}.hk").read_bytes(), name)
    assert same(stored["results"], unpack(to_bytes(sample(name, VERSION)), name)["results"])


def test_the_documented_formula_gives_the_metric_with_numpy_alone():
    with np.load(FOLDER / "1" / "product.hk") as file:
        document = json.loads(
            file["result.json"], object_hook=lambda x: file[x["array"]] if "array" in x else x
        )
    stored, ends = document["results"][0], np.cumsum(np.add(document["manifold"]["dimensions"], 1))
    best = stored["fit"]["ansatze"][-1]

    def potential(z):
        w = z @ stored["change"]
        total = best["potential"]["fubini_study"] @ np.log([sum(abs(x) ** 2) for x in np.split(w, ends[:-1])])
        for c, form in zip(best["potential"]["logarithms"], best["forms"], strict=True):
            s = form["monomials"]["scale"] * (w ** form["monomials"]["exponents"]).prod(1)
            total += c * np.log(np.sum(s[form["rows"]] * form["values"] * s[form["columns"]].conj()).real)
        return total

    with np.load(FOLDER / "1" / "product.npz") as file:
        z, u, expected = file["z"][0], file["u"][0, 0], file["g"][0, 0, 0]
    laplacian = np.mean([potential(z + 1e-4 * turn * u) for turn in (1, 1j, -1, -1j)]) - potential(z)
    assert laplacian / 1e-8 == pytest.approx(expected.real, rel=1e-5)


def test_a_file_carries_its_model_seed_and_conventions():
    couplings, V = sample("couplings"), hk.examples.su3_quintic()
    z = V.manifold.ambient.coordinates
    assert couplings.source == V and couplings.converged and couplings.hym.stability.verdict == "stable"
    assert couplings.classes == (z[4] ** 4, 1j * V.h1_basis()[0], z[2] ** 2 * z[3] ** 2)
    assert [part.settings.seed for part in couplings.lineage.values()] == [3] * 4
    assert (
        couplings.legs[0] is couplings.legs[2]
        and "2 pi" in unpack(to_bytes(couplings), "")["conventions"]["metric"]
    )
    assert sample("network").settings.ansatz == hk.Network(degree=1, widths=(8,))


def test_a_loaded_result_is_as_good_as_the_one_that_was_saved(tmp_path):
    fit = line()
    fit.forms.save(tmp_path / "forms.hk")
    forms, place = hk.load(tmp_path / "forms.hk", fit.model), fit.frames(3)
    np.testing.assert_equal(numbers(forms, *place), numbers(fit.forms, *place))
    assert to_bytes(forms) == (tmp_path / "forms.hk").read_bytes()
    options = {"tol": 1e-3, "seconds": LONG}
    for step in (
        lambda forms: fit.model.matter_metric(forms, **options).value,
        lambda forms: fit.model.hym(forms.hym.metric, start=forms.hym, **options).error.value,
        lambda forms: fit.model.ricci_flat(start=forms.hym.metric, **options).sigma.value,
    ):
        np.testing.assert_equal(step(forms), step(fit.forms))


def edited(name, change):
    document = unpack((FOLDER / "1" / f"{name}.hk").read_bytes(), name)
    change(document["results"])
    return from_bytes(pack(document))


def test_the_order_and_scale_of_the_monomials_are_the_file_s_own():
    def shuffle(results):
        for form in results[0]["fit"]["ansatze"][-1]["forms"]:
            monomials = form["monomials"]
            monomials["scale"] = monomials["scale"] * (factors := 1.0 + np.arange(len(monomials["scale"])))
            form["values"] = form["values"] / factors[form["rows"]] / factors[form["columns"]]
            form["monomials"] = {name: column[::-1] for name, column in monomials.items()}
            form["rows"], form["columns"] = (
                len(factors) - 1 - form["rows"],
                len(factors) - 1 - form["columns"],
            )

    copy, original = (
        c.metric._fitted.solution.best.forms[0] for c in (edited("couplings", shuffle), sample("couplings"))
    )
    assert np.allclose(copy.matrix, original.matrix, rtol=1e-14)


def test_classes_are_found_again_in_another_basis():
    def renumber(results):
        for entry in results[2]["basis"]:
            entry["number"] += 1
        results[2]["classes"][1]["combination"][0][0] += 1

    forms, original = edited("couplings", renumber).forms, sample("couplings").forms
    assert forms.classes == original.classes and forms._selection == original._selection


@pytest.mark.parametrize(
    "change",
    [
        lambda results: results[1].pop("summands"),
        lambda results: results[0].update(kind="other"),
        lambda results: results[3].update(core=np.zeros(3)),
        lambda results: results.clear(),
    ],
)
def test_a_file_with_parts_missing_is_refused(change):
    with pytest.raises(hk.FormatError, match="damaged"):
        edited("couplings", change)


def test_what_would_not_load_whole_is_not_saved(tmp_path):
    metric = sample("couplings").metric
    noted, derived, grown = copy(metric), copy(metric), copy(metric)
    noted.note, derived.__class__ = "mine", type("Derived", (type(metric),), {})
    grown._fitted = replace(metric._fitted)
    vars(grown._fitted)["twist"] = 1
    for result, message in (noted, "attribute 'note'"), (derived, "a Derived"), (grown, "attribute 'twist'"):
        with pytest.raises(hk.FormatError, match=message):
            result.save(tmp_path / "metric.hk")
    assert not list(tmp_path.iterdir())
