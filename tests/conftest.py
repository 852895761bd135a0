import gc
import os
import runpy
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=10,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# Workers and subprocesses inherit this, so they share compiled kernels and leave the user's cache alone.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    KERNELS = tempfile.TemporaryDirectory(prefix="hymkit-kernels-")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = KERNELS.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.02"

# Much of the suite's time is compilation, which these options nearly halve. XLA aborts on an option that it
# does not know, and its older emitters are being retired. XLA_FLAGS="" gives the compiler's defaults.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1 "
        "--xla_backend_optimization_level=1",
    )

# Idle BLAS threads take the other worker's core. Their number changes the last digits too, so all processes
# must agree on it, and a Dask cluster sets it to 1 for whatever is started later.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Tracing and sympy make millions of objects that live on, and the collector would visit them again and again.
gc.set_threshold(50_000)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs an example in its quick mode, in `tmp_path`, and returns its variables."""
    examples = Path(__file__).resolve().parents[1] / "examples"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(examples)

    def run(name):
        monkeypatch.setattr(sys, "argv", [name, "--quick"])
        return runpy.run_path(str(examples / f"{name}.py"))

    return run


def pytest_configure(config):
    config.option.loadscopereorder = False  # or xdist starts the files of few, long tests last


def pytest_collection_modifyitems(items):
    """The short files of the algebra go last, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name == "algebra")
