"""The examples run, and the sessions in the docs and docstrings give what they show."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import matplotlib
import pytest
from docutils import nodes
from docutils.core import publish_doctree
from fits import unhurried

import hymkit.algebra

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.rst", *sorted((ROOT / "docs").glob("*.rst"))]


@unhurried()
def test_the_main_job_prints_the_reference_coupling(run, capsys):
    size = abs(run("section_4_couplings")["couplings"].normalised[0, 1, 2])
    assert abs(size.value - 0.980) < 3 * size.error + 0.004
    assert re.search(r"z4\*\*4 .* 0\.9\d+\(\d+\)", capsys.readouterr().out)


def test_no_fit_beats_the_atiyah_bott_bound(run, tmp_path):
    matplotlib.use("agg")
    found = run("stability_wall")
    assert found["errors"][0].value > found["atiyah_bott"](2) > 0
    assert (tmp_path / "stability_wall.png").stat().st_size


def examples_of(page):
    """(language, text) of each block that is to be executed. Sessions have the language "doctest"."""
    options = {"report_level": 5, "syntax_highlight": "none"}
    tree = publish_doctree(page.read_text("utf-8"), settings_overrides=options)
    for block in tree.findall(lambda node: isinstance(node, nodes.doctest_block | nodes.literal_block)):
        if isinstance(block, nodes.doctest_block):
            yield "doctest", block.astext()
        elif block["classes"] in (["code", "python"], ["code", "toml"]):
            yield block["classes"][1], block.astext()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_of(page))], ids=lambda page: page.name
)
@unhurried()
def test_a_page_of_the_docs(page, monkeypatch, tmp_path):
    """Pages go on from the README's model. Code that shows no output runs at a rough tolerance."""
    monkeypatch.chdir(tmp_path)
    V = hymkit.examples.su3_quintic()
    P = V.manifold.ambient
    names = {"hk": hymkit, "P": P, "z": P.coordinates, "X": V.manifold, "V": V}
    for language, text in examples_of(page):
        if language == "doctest":
            session = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session, clear_globs=False).failed
            )
            names = session.globs
        elif language == "toml":
            Path("model.toml").write_text(text, "utf-8")
            assert hymkit.read_model("model.toml").source
        else:
            with unhurried(least_tol=0.3):
                exec(compile(text, page.name, "exec"), names)


def test_the_api_page_has_every_public_name():
    listed = re.findall(
        r"^\.\. auto\w+:: hymkit\.(\w+)$", (ROOT / "docs" / "api.rst").read_text("utf-8"), re.M
    )
    assert set(hymkit.__all__) <= set(listed)


def test_the_docstrings():
    names = [module.name for module in pkgutil.iter_modules(hymkit.algebra.__path__, "hymkit.algebra.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in [*names, "hymkit.scan_points"]]
    assert sum(result.attempted for result in results) and not any(result.failed for result in results)
