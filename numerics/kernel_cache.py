"""Keep compiled kernels on disk, so that a later process need not compile them again."""

import hashlib
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import jax
from llvmlite.binding import get_host_cpu_features
from platformdirs import user_cache_path

_MOST_BYTES = 2**29


def prune(folder: Path, most_bytes: int) -> None:
    """Remove the oldest files beyond a total size, and the empty ones that a full disk leaves."""
    total = 0
    for status, path in sorted(((p.stat(), p) for p in folder.iterdir()), key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > most_bytes or not status.st_size:
            path.unlink()


@cache
def keep_kernels_on_disk() -> None:
    """Turn on JAX's own cache, unless the user has placed it or turned it off."""
    if (
        jax.config.values["jax_compilation_cache_dir"]
        or not jax.config.values["jax_enable_compilation_cache"]
    ):
        return
    # Nodes of a cluster share a home folder, but not their instruction sets.
    features = get_host_cpu_features().flatten()
    folder = user_cache_path("hymkit") / f"kernels-{hashlib.sha256(features.encode()).hexdigest()[:12]}"
    # The cache only saves time: where it cannot be kept or read, kernels are compiled.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
        prune(folder, _MOST_BYTES)
