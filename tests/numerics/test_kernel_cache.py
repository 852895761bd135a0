"""Kernels that one process compiled serve the next."""

import os
import subprocess
import sys

import pytest

from hymkit.numerics.kernel_cache import prune

SCRIPT = """
import jax, hymkit as hk
events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
model = hk.examples.fermat(3).compile()
print(model.tangents([[1, -1, 0]]).tobytes().hex(), events.count("/jax/compilation_cache/cache_hits"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the cache on Linux")
def test_a_second_process_reads_the_kernels_and_gets_the_same_numbers(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    options = {"env": inherited | {"XDG_CACHE_HOME": str(tmp_path)}, "text": True}
    first, second = (subprocess.check_output([sys.executable, "-c", SCRIPT], **options).split() for _ in "12")
    assert first[0] == second[0] and int(first[1]) == 0 < int(second[1])
    assert list(tmp_path.glob("hymkit/kernels-*/*"))


def test_the_oldest_and_the_empty_files_go(tmp_path):
    for age, size in enumerate([0, 40, 40, 40]):
        (tmp_path / str(age)).write_bytes(b"x" * size)
        os.utime(tmp_path / str(age), (1000 - age, 1000 - age))
    prune(tmp_path, 100)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
