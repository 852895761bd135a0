"""The import rules between the layers, and what `import hymkit` may do."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ("algebra", "bridge", "numerics")


def nodes(layer):
    paths = sorted((ROOT / layer).rglob("*.py"))
    assert paths
    return [(path.name, node) for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]


def imports(layer):
    """(file, what it imports): a layer, "frontend", or an outside package. Deferred imports count too."""
    for file, node in nodes(layer):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, below, *_ = f"{prefix}{alias.name}.".split(".")
                yield file, top if top != "hymkit" else below if below in LAYERS else "frontend"


def test_algebra_imports_only_exact_libraries():
    allowed = {"algebra", "sympy", "galgebra", "flint", "numpy", *sys.stdlib_module_names}
    assert [found for found in imports("algebra") if found[1] not in allowed] == []


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [("bridge", {"numerics", "frontend"}), ("numerics", {"algebra", "frontend", "sympy", "galgebra"})],
)
def test_data_flows_one_way(layer, forbidden):
    assert [found for found in imports(layer) if found[1] in forbidden] == []


def test_compile_is_the_one_upward_call():
    calls = [
        (layer, file, ast.unparse(node.args[0]))
        for layer in LAYERS
        for file, node in nodes(layer)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__"))
    ]
    assert [call for call in calls if not call[2].startswith("'hymkit.algebra.")] == [
        ("algebra", "manifold.py", "'hymkit.model'")
    ]


def run(script):
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT / "tests"
    )
    assert result.returncode == 0, result.stderr
    return result


def test_import_loads_no_back_end_and_changes_no_global_state():
    result = run("""
import logging, os, random, sys, warnings
import flint, numpy, sympy

def state():
    numbers = random.getstate(), numpy.random.get_state()[1].tobytes()
    options = numpy.geterr(), numpy.get_printoptions(), flint.ctx.prec, sys.getrecursionlimit()
    return numbers, options, dict(os.environ), list(warnings.filters), list(logging.root.handlers)

before = state()
import hymkit
assert state() == before
assert not {"jax", "jaxlib", "numba", "cupy", "matplotlib"} & set(sys.modules)
""")
    assert result.stdout == result.stderr == ""


def test_a_run_leaves_the_settings_of_jax_and_the_random_state_alone():
    result = run("""
import jax, numpy
import hymkit

def state():
    return dict(jax.config.values), numpy.random.get_state()[1].tobytes(), numpy.random.get_state()[2]

before = state()
model = hymkit.examples.fermat(3).compile()
eta = model.ricci_flat(tol=1, seconds=0).eta(model.sample(3).z)
assert state() == before and eta.dtype == numpy.float64
""")
    assert result.stdout == ""
