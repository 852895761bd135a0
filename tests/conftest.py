import os
import tempfile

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
