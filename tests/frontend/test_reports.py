"""Reports, plots and exports of stored results."""

import base64
import csv
import io
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from saved_samples import FOLDER, MAKERS, sample

import hymkit as hk
from hymkit.archive import pack, unpack
from hymkit.saving import from_bytes
from hymkit.tables import Table

TEXT = '=<img src="x"> \\input{a} "]; Quit[] $ψ & 𝔤'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_one_page_with_the_numbers_and_the_plots(tmp_path):
    couplings = sample("couplings")
    couplings.report(tmp_path / "report.html", TEXT)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    expected = {TEXT, "(0, 50, 0, 0)", "z0**5 + z1**5 + z2**5 + z3**5 + z4**5", "z4**4", "yes"}
    measured = couplings.metric.sigma, couplings.hym.error, abs(couplings.normalised[0, 1, 2])
    assert expected | set(map(str, measured)) <= set(page.texts)
    assert len(page.sources) == 3 and not page.tags & {"script", "link"}
    for source in page.sources:
        assert ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))


def test_the_plots_hold_the_result_s_numbers():
    couplings = sample("couplings")
    axes = {each.get_title(): each for each in couplings.plot().axes}
    sizes, errors = axes["Ricci-flat metric"].lines[0].get_data()
    assert list(zip(sizes, errors, strict=True)) == [(n, e.value) for _, n, e in couplings.metric.history]
    spectrum = axes["Spectrum of G"].lines[0].get_ydata().astype(float)
    assert np.allclose(spectrum, np.linalg.eigvalsh(couplings.matter_metric.value))
    assert np.allclose(
        axes["$|Y_{abc}|$ at a = 1"].images[0].get_array().filled(0), abs(couplings.normalised.value[1])
    )


@pytest.mark.parametrize("name", [make.__name__ for make in MAKERS])
def test_every_result_displays_and_exports(name, tmp_path):
    for result in sample(name).lineage.values():
        assert Page(result._repr_html_()).texts.count("yes") >= 1
        for suffix in ".json", ".csv", ".tex", ".m":
            result.export(tmp_path / f"result{suffix}")
        last = json.loads((tmp_path / "result.json").read_text())["stages"][-1]
        assert (last["converged"], last["seed"]) == (result.converged, result.settings.seed)
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(hk.InputError, match=".json, .csv"):
        result.export(tmp_path / "result.xls")


def test_exports_keep_every_digit():
    couplings = sample("couplings")
    y = couplings.normalised[0, 1, 2]
    stored = json.loads(couplings.to_json())
    at = stored["normalised"]["value"]["indices"].index([0, 1, 2])
    assert complex(*stored["normalised"]["value"]["values"][at]) == y.value
    assert np.array_equal(
        np.array(stored["legs"][0]["matter_metric"]["value"]) @ [1, 1j], couplings.matter_metric.value
    )
    (row,) = csv.DictReader(io.StringIO(couplings.to_csv()))
    assert (complex(float(row["Y real"]), float(row["Y imag"])), float(row["Y error"])) == (y.value, y.error)
    assert (row["class a"], row["converged"], row["physical"]) == ("z4**4", "True", "True")
    code = couplings.to_mathematica().split('"normalised" ->')[1]
    parts = re.search(r"\{1, 2, 3\} -> Complex\[(.*?), (.*?)\]", code).groups()
    assert complex(*(float(part.replace("`", "").replace("*^", "e")) for part in parts)) == y.value
    assert "$z_{4}^{4}$ &" in couplings.to_latex() and abs(y)._repr_latex_() in couplings.to_latex()


def test_a_miss_shows_wherever_the_numbers_go():
    document = unpack((FOLDER / "1" / "couplings.hk").read_bytes(), "")
    document["results"][-1]["settings"]["tol"] = 1e-9
    missed = from_bytes(pack(document))
    assert "NOT converged" in missed.to_latex() and "no" in Page(missed._repr_html_()).texts
    assert next(csv.DictReader(io.StringIO(missed.to_csv())))["converged"] == "False"


def test_the_name_of_a_coordinate_stays_text():
    document = unpack((FOLDER / "1" / "couplings.hk").read_bytes(), "")

    def rename(part):
        if isinstance(part, list | dict):
            for key in part if isinstance(part, dict) else range(len(part)):
                part[key] = rename(part[key])
        return TEXT if isinstance(part, str) and part == "z4" else part

    couplings = from_bytes(pack(rename(document)))
    page = Page(couplings._repr_html_())
    assert f"{TEXT}**4" in page.texts and "img" not in page.tags
    assert next(csv.DictReader(io.StringIO(couplings.to_csv())))["class a"] == f"'{TEXT}**4"
    assert "\\input" not in couplings.to_latex() and "\\textbackslash{}input\\{a\\}" in couplings.to_latex()
    code = couplings.to_mathematica()
    assert code.isascii() and "Quit" in code and "Quit" not in re.sub(r'"(\\.|[^"\\])*"', "", code)


def test_a_table_splits_errors_and_complex_numbers_into_columns():
    rows = [[-1.5, hk.Estimate(1 + 2j, 0.1), "-x"], [np.float64(2), None, None]]
    assert Table("", ["t", "Y", "note"], rows).csv().splitlines() == [
        "t,Y real,Y imag,Y error,note",
        "-1.5,1.0,2.0,0.1,'-x",
        "2.0,,,,",
    ]
