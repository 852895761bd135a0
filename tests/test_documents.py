"""The examples run, and the sessions in the docs and docstrings give what they show."""

import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest

import hymkit.algebra

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, "--quick"])
        return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))

    return run


@pytest.mark.parametrize("name", ["3_1_rank3_quintic", "3_2_su2_quartic", "3_3_su3_quintic"])
def test_a_bundle_of_the_paper_meets_its_tolerance(run, name):
    found = run(f"section_{name}")
    assert found["hym"].error.value <= found["tol"]
    assert found["hym"].stability.verdict == "stable"


def test_the_main_job_prints_the_reference_coupling(run, capsys):
    size = abs(run("section_4_couplings")["couplings"].normalised[0, 1, 2])
    assert abs(size.value - 0.980) < 3 * size.error + 0.004
    assert re.search(r"z4\*\*4 .* 0\.9\d+\(\d+\)", capsys.readouterr().out)


def test_no_fit_beats_the_atiyah_bott_bound(run, tmp_path):
    matplotlib.use("agg")
    found = run("stability_wall")
    assert found["errors"][0].value > found["atiyah_bott"](2) > 0
    assert (tmp_path / "stability_wall.png").stat().st_size


@pytest.mark.parametrize(
    "page",
    [p for p in sorted((ROOT / "docs").glob("*.rst")) if ">>>" in p.read_text("utf-8")],
    ids=lambda p: p.name,
)
def test_a_page_of_the_docs(page):
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed


def test_the_docstrings_of_algebra():
    names = [module.name for module in pkgutil.iter_modules(hymkit.algebra.__path__, "hymkit.algebra.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) and not any(result.failed for result in results)
