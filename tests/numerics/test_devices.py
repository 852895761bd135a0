"""Chunks follow the free memory, and points are shared out among devices."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics import device

GB = 2**30


def test_four_devices_split_the_work_and_agree_with_one():
    script = Path(__file__).parents[1] / "sharded_run.py"
    run = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | {"JAX_PLATFORMS": "cpu"}
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("statistics", "preallocate", "free"),
    [
        ({"pool_bytes": 60 * GB}, "", 59 * GB),
        ({"pool_bytes": 9 * GB}, "", 8 * GB),  # Other processes hold the rest of the card.
        ({"pool_bytes": 2 * GB}, "false", 59 * GB),  # The pool grows on demand.
        ({}, "", 59 * GB),  # An allocator with no pool.
    ],
)
def test_free_memory_is_what_is_left_of_the_pool(monkeypatch, statistics, preallocate, free):
    card = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 60 * GB, "bytes_in_use": GB} | statistics)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", preallocate)
    monkeypatch.setattr(jax, "device_put", lambda array, _: SimpleNamespace(block_until_ready=list))
    assert device._free_memory(card) == free


@given(st.integers(GB, 200 * GB), st.integers(1, 2**24))
def test_a_slice_on_a_gpu_is_as_large_as_its_share_of_the_memory_allows(free, each):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "on_cpu", lambda: False)
        patch.setattr(device, "free_memory", lambda: free)
        size, block = device.slice_size(each, least=1024), device.block_size()
        assert device.bytes_to_keep() <= len(device.devices()) * free / 4
    assert block == 4096 and block % size == 0
    assert size * each <= free / 32 and (size == block or 2 * size * each > free / 32)


@pytest.mark.parametrize("size", [1, 4, 5, 64])
def test_slices_of_any_size_give_the_same_answer(size):
    values = np.arange(12.0)
    assert np.array_equal(device.in_slices(lambda part: 2 * part, size, values), 2 * values)
    assert device.sum_of_slices(lambda part: part.sum(), size, values) == 66


def test_quick_options_reach_the_compiler_only_from_an_outermost_call(monkeypatch):
    triple, x = quick_jit(lambda x, k: k * x, static_argnums=1), np.arange(3.0)
    assert np.array_equal(triple(x, 3), 3 * x)
    assert np.array_equal(jax.jit(lambda: triple(x, 3))(), 3 * x)  # inside a trace, though with no tracer
    assert jax.grad(lambda y: triple(y, 3))(1.0) == 3
    monkeypatch.setattr("hymkit.bridge.compiled._quick_options", lambda: {"unheard_of": 1})
    with pytest.raises(jax.errors.JaxRuntimeError, match="unheard_of"):
        quick_jit(lambda x: x + 1)(x)
