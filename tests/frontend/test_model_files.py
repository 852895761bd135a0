"""Model files give the objects that Python gives, however they are saved; mistakes have a place."""

import subprocess
import sys
from pathlib import Path

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import hymkit as hk
from hymkit.command import main

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = """\
[moduli]
psi = 0.1
t = "2 psi + 1/3"

[manifold]
ambient = [2]
coordinates = ["x[1]", "x[2]", "x[3]"]
equations = ['''x[1]^3 + x_2^3 + x3**3
    - 3 psi x1 x2 x3''']

[bundle]
B = [0, 0, 2]
C = [2]
f = [["x1^2", "(1 + 2j) * x2^2", 0]]

[run]
kahler = ["t"]
tol = 1e-2
"""
SAVED_AS = {
    "plain": TEXT,
    "crlf and bom": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "stray spaces and lines": "\n" + TEXT.replace("\n", " \t\n\n  ").replace("3 psi", "3\u00a0psi"),
}
MISTAKES = [
    ("tol =", "tolerance =", "line 18, run.tolerance: Unknown key"),
    ("[bundle]", "[bundles]", "line 11, bundles: Unknown key.* Did you mean bundle"),
    ("B =", "b =", "line 12, bundle.b: Unknown key.* Did you mean B"),
    ("1e-2", '"1e-2"', "line 18, run.tol: Expected a whole number or a decimal"),
    ("1e-2", "nan", "line 18, run.tol: Expected a finite number"),
    ("tol = 1e-2", "seed = -1", "line 18, run.seed: Expected the seed to be at least 0"),
    ("tol = 1e-2", 'stage = "all"', "line 18, run.stage: Expected a stage"),
    ("tol = 1e-2", 'ansatz = "best"', "line 18, run.ansatz: "),
    ("tol = 1e-2", 'classes = ["x1^2"]', "line 18, run.classes: Expected no classes for the stage 'hym'"),
    ("tol = 1e-2", 'bundles = ["V", "V", "W"]', "line 18, run.bundles: Expected three names among"),
    ("0.1", "1/10", "line 2, column 8.* in straight quotes"),
    ("psi =", "psi\u00a0=", "line 2, column 4.* NO-BREAK SPACE"),
    ("psi =", "ψ =", "line 2, column 1.* only within quotes"),
    ("0.1", "inf", "line 2, moduli.psi: Expected a number"),
    ("0.1", "true", "line 2, moduli.psi: Expected .* found True"),
    ("0.1", "0x" + "f" * 5000, "line 2, moduli.psi: Expected integers of 64 bits"),
    ("0.1", "[" * 5000, "Expected valid TOML"),
    ("0.1", "1", "line 8, manifold.equations: Expected a smooth manifold"),
    ("psi = 0.1", "I = 1\npsi = 0.1", "line 2, moduli.I: Expected a name that is free"),
    ("psi = 0.1", "x_1 = 1\npsi = 0.1", "two coordinates or parameters read as x1"),
    ("x3**3", "x3**2", r"line 8, manifold.equations: .*its term x3\*\*2"),
    ("3 psi", "3 phi", r"line 8, manifold.equations\[0\]: .*found 'phi'"),
    ("x2^2", "x2^2^2", r"line 14, bundle.f\[0\]\[1\]: a\^b\^c is ambiguous"),
    ("x2^2", "x2^3", r"line 11, bundle: Expected the entry f\[0\]\[1\] to be homogeneous"),
    ("(1 + 2j) * x2^2", "x1 x2", "line 11, bundle: .*a sheaf, not a bundle"),
    ("B = [0, 0, 2]", "tangent = true", "line 11, bundle: .*tangent = true alone"),
    ("ambient = [2]", "configuration = [[2, 3]]", "line 5, manifold: .*Found configuration, coordinates"),
    ("ambient = [2]", "ambient = [2.0]", "line 6, manifold.ambient: Expected an integer"),
    (', "x[3]"', "", "line 7, manifold.coordinates: Expected 3 different"),
    ('["t"]', '["-t"]', "line 17, run.kahler: Expected a point of the ambient Kähler cone"),
    ('["t"]', '["t", 1]', "line 17, run.kahler: Expected 1 Kähler"),
    ("[run]", "[scan.grid]\npsi = {from = 0, to = 1}\n[run]", "scan.grid.psi.count: .*found nothing"),
    ("[run]", "[scan.grid]\npsi = {from = 0, to = 1, count = 1000000000}\n[run]", "line 17, .*the limit"),
    ("[run]", "[scan.random]\npsi = {from = 0, to = 1}\n[run]", "line 16, scan: .*samples"),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.toml"

    def written(text):
        path.write_bytes(text.encode())
        return path

    return written


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_exact_model(written, form):
    model = hk.read_model(written(SAVED_AS[form]))
    x = sympy.symbols("x1:4")
    X = hk.CalabiYau(hk.Ambient([2], x), [sum(y**3 for y in x) - 3 * sympy.prod(x) / 10])
    assert model.source == hk.Monad(X, B=[0, 0, 2], C=[2], f=[[x[0] ** 2, (1 + 2j) * x[1] ** 2, 0]])
    assert model.options == {"kahler": [sympy.Rational(8, 15)], "tol": 0.01}


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=lambda text: text[:16])
def test_a_mistake_has_a_place_and_a_cause(written, old, new, message):
    with pytest.raises(hk.HymkitError, match=f"model.toml.*{message}"):
        _ = hk.read_model(written(TEXT.replace(old, new))).source


VALUES = st.sampled_from(
    ["0", "-1", "2.5", "true", '""', '"x1"', "[]", "[[]]", '[["x1"]]', "{}", "1979-05-27"]
)


@settings(max_examples=100)
@given(st.sampled_from([line for line in TEXT.splitlines() if "=" in line]), VALUES, st.booleans())
def test_any_value_in_any_place_gives_a_model_or_a_message(written, line, value, in_list):
    text = TEXT.replace(line, f"{line.split()[0]} = {f'[{value}]' if in_list else value}")
    assert main(["info", str(written(text))]) in (0, 2)


def test_decimals_keep_all_their_digits(written):
    model = hk.read_model(written(TEXT.replace("0.1", "0.100_000_000_000_000_000_001")))
    assert model.moduli["psi"] == sympy.Rational(10**20 + 1, 10**21)


def test_the_examples_are_those_of_python():
    assert hk.read_model(EXAMPLES / "su3_quintic.toml").source == hk.examples.su3_quintic()
    model = hk.read_model(EXAMPLES / "dwork_scan.toml")
    assert model.source == hk.examples.dwork(5, 0.5).tangent_bundle
    assert [point["psi"] * 10 for point in model.points] == [*range(8), 10, *range(14, 26)]


def test_a_manifold_by_its_configuration_or_its_number_in_the_list(written):
    X = hk.CalabiYau.generic([[1, 2], [3, 4]], seed=3)
    path = written("[manifold]\nconfiguration = [[1, 2], [3, 4]]\nseed = 3\n[bundle]\nB = [[1, -1], [-1, 1]]")
    assert hk.read_model(path).source == X.O(1, -1) + X.O(-1, 1)
    entry = "Num: 7\nNumPs: 2\nNumPol: 1\nEta: -168\nH11: 2\nH21: 86\nC2: {24, 44}\nRedun: {0}\n{2}\n{4}"
    path.with_name("list.txt").write_text(entry)
    assert hk.read_model(written('[manifold]\ncicy_list = "list.txt"\nnumber = 7\nseed = 3')).source == X


def test_a_gcicy_by_its_configuration_or_by_quotients(written):
    X = hk.CalabiYau.generic([[1, 3, -1], [2, 1, 2]])
    assert hk.read_model(written(f"[manifold]\nconfiguration = {X.configuration}")).source == X
    equations = [str(X.equations[0]), list(map(str, X.equations[1]))]
    Y = hk.read_model(written(f"[manifold]\nambient = [1, 2]\nequations = {equations}")).source
    assert Y.generalised and Y.equations == X.equations


def test_a_grid_is_crossed_with_a_sample(written):
    scan = '[scan]\nsamples = 3\n[scan.grid]\nt = [1, "3/2"]\n[scan.random]\npsi = {from = 0, to = "1/2 + I"}'
    drawn = hk.random_points(3, psi=(0, 0.5 + 1j))
    assert hk.read_model(written(TEXT + scan)).points == [
        t | psi for t in hk.grid(t=[1, 1.5]) for psi in drawn
    ]


def test_info_prints_the_spectrum_and_loads_no_back_end():
    script = "import sys; from hymkit.command import main; sys.exit(main() or 'jax' in sys.modules)"
    command = [sys.executable, "-c", script, "info", EXAMPLES / "su3_quintic.toml", "--singlets"]
    printed = " ".join(subprocess.run(command, capture_output=True, check=True).stdout.decode().split())
    for fact in "-200", "(1, 101)", "(0, 50, 0, 0)", "E6: 50 x 27, 0 x 27-bar", "h1(End V) 124":
        assert fact in printed


def test_info_counts_the_multiplets_of_su5(written, capsys):
    path = written(
        "[manifold]\nconfiguration = [[4, 5]]\n[bundle]\nB = [1, 1, 1, 1, 1, 1, 1, 1]\nC = [3, 3, 2]"
    )
    assert main(["info", str(path)]) == 0
    assert "SU(5): 45 x 10, 0 x 10-bar, 45 x 5-bar, 0 x 5" in capsys.readouterr().out


def test_a_modulus_that_only_the_scan_gives_has_topology_but_no_run(written, capsys, tmp_path):
    path = written(TEXT.replace("psi = 0.1", "") + "[scan.grid]\npsi = [0, 1]")
    assert main(["info", str(path)]) == 0 and "2 points in psi" in capsys.readouterr().out
    assert main(["run", str(path), "--out", str(tmp_path / "run")]) == 2
    assert "Expected a value for psi" in capsys.readouterr().err and not (tmp_path / "run").exists()
