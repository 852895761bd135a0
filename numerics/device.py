"""Precision and chunk sizes for the devices that JAX runs on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from math import gcd
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hymkit.bridge.sharding import devices, on_each_part


@contextmanager
def double_precision() -> Iterator[None]:
    """Allow float64, and keep float32 products out of TF32, without touching the caller's settings."""
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield


@cache
def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def device_name() -> str:
    first, *others = devices()
    return f"{1 + len(others)} x {first.device_kind}" if others else first.device_kind


@cache
def free_memory() -> int:
    """The bytes that each device has free when first asked. Asking once keeps every chunk at one size."""
    return min(map(_free_memory, devices()))


def _free_memory(device: Any) -> int:
    jax.device_put(np.zeros(1), device).block_until_ready()  # JAX claims its pool with its first array.
    statistics = device.memory_stats() or {}
    if statistics.get("bytes_limit", 0) <= 0:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**36
    # The limit is a share of the whole card. Beside other processes, the pool that JAX gets is smaller.
    grows = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") in ("false", "False", "0")
    pool = 0 if grows else statistics.get("pool_bytes", 0)
    return (pool if pool > 0 else statistics["bytes_limit"]) - statistics["bytes_in_use"]


def fitting(bytes_each: float, room: float) -> int:
    """How many fit the room, as a power of two, so that similar machines compile the same kernels."""
    return 2 ** int(np.log2(max(room / bytes_each, 1)))


def block_size() -> int:
    """Points come in blocks of this one size, so that each function is compiled once.

    A block is also the batch of a stochastic step, so it depends on neither the memory nor the device count.
    """
    return 512 if on_cpu() else 4096


def slice_size(bytes_per_point: int, least: int = 16) -> int:
    """The points whose intermediate arrays fit the cache of a CPU, or the free memory of a GPU.

    On a CPU, at least about `least`, where matrix products become efficient. Slices change only the rounding.
    """
    room = max(2**23, max(least, 16) * bytes_per_point) if on_cpu() else free_memory() / 32
    return min(fitting(bytes_per_point, room), block_size())


def bytes_to_keep() -> float:
    """For blocks that are used again."""
    return 1.5e9 if on_cpu() else min(1e10, len(devices()) * free_memory() / 4)


def _sliced(size: int, arrays: Any) -> Any:
    return jax.tree.map(lambda a: a.reshape(len(a) // size, size, *a.shape[1:]), arrays)


def in_slices(kernel: Callable[..., Any], size: int, *arrays: Any) -> Any:
    """Apply a kernel to `size` points at a time on each device, inside a compiled function."""

    def of_part(*arrays: Any) -> Any:
        count = len(jax.tree.leaves(arrays)[0])
        if size >= count:
            return kernel(*arrays)
        results = jax.lax.map(lambda parts: kernel(*parts), _sliced(gcd(size, count), arrays))
        return jax.tree.map(lambda a: a.reshape(count, *a.shape[2:]), results)

    return on_each_part(of_part, *arrays)


def sum_of_slices(kernel: Callable[..., Any], size: int, *arrays: Any) -> Any:
    """The sum of a kernel over slices of `size` points on each device, inside a compiled function."""

    def of_part(*arrays: Any) -> Any:
        count = len(jax.tree.leaves(arrays)[0])
        if size >= count:
            return kernel(*arrays)
        sliced = _sliced(gcd(size, count), arrays)
        zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(kernel, *jax.tree.map(lambda a: a[0], sliced)))
        return jax.lax.scan(
            lambda total, parts: (jax.tree.map(jnp.add, total, kernel(*parts)), None), zero, sliced
        )[0]

    return on_each_part(of_part, *arrays, axes=None)


def blockwise(function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    """Apply a function of whole blocks to any number of points, and gather NumPy arrays."""
    count, size = len(arrays[0]), block_size()
    results = []
    for first in range(0, count, size):
        chosen = np.minimum(np.arange(first, first + size), count - 1)
        results.append(jax.device_get(function(*(array[chosen] for array in arrays))))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
