"""Precision and block sizes for the device that JAX runs on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


@contextmanager
def double_precision() -> Iterator[None]:
    """Allow float64, and keep float32 products out of TF32, without touching the caller's settings."""
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield


@cache
def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def device_name() -> str:
    return jax.devices()[0].device_kind


def block_size() -> int:
    """Points come in blocks of this one size, so that each function is compiled once."""
    return 512 if on_cpu() else 4096


def slice_size(bytes_per_point: int, least: int = 16) -> int:
    """The points, a power of two, whose intermediate arrays fit the cache of a CPU or the memory of a GPU."""
    room = 2**23 if on_cpu() else 2**30
    return min(2 ** int(np.log2(max(room / bytes_per_point, least, 16))), block_size())


def in_slices(kernel: Callable[..., Any], size: int, *arrays: Any) -> Any:
    """Apply a kernel to `size` points at a time, inside a compiled function."""
    count = len(jax.tree.leaves(arrays)[0])
    if size >= count:
        return kernel(*arrays)
    sliced = jax.tree.map(lambda a: a.reshape(count // size, size, *a.shape[1:]), arrays)
    results = jax.lax.map(lambda parts: kernel(*parts), sliced)
    return jax.tree.map(lambda a: a.reshape(count, *a.shape[2:]), results)


def sum_of_slices(kernel: Callable[..., Any], size: int, *arrays: Any) -> Any:
    """The sum of a kernel over slices of `size` points, inside a compiled function."""
    if size >= len(jax.tree.leaves(arrays)[0]):
        return kernel(*arrays)
    sliced = jax.tree.map(lambda a: a.reshape(-1, size, *a.shape[1:]), arrays)
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(kernel, *jax.tree.map(lambda a: a[0], sliced)))
    return jax.lax.scan(
        lambda total, parts: (jax.tree.map(jnp.add, total, kernel(*parts)), None), zero, sliced
    )[0]


def blockwise(function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    """Apply a function of whole blocks to any number of points, and gather NumPy arrays."""
    count, size = len(arrays[0]), block_size()
    results = []
    for first in range(0, count, size):
        chosen = np.minimum(np.arange(first, first + size), count - 1)
        results.append(jax.device_get(function(*(array[chosen] for array in arrays))))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
