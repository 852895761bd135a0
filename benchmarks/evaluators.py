"""Time section bases, values and three derivatives, on every back end that this machine can run.

Usage: python benchmarks/evaluators.py [--megabytes SIZE_OF_EACH_RESULT]
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from hymkit.bridge.errors import BackendError
from hymkit.bridge.evaluators import BACKENDS, check_backend, evaluator
from hymkit.bridge.plain import Polynomials

VARIABLES, TANGENTS = 5, 3
BASES = [(6, 1), (8, 4), (12, 4), (20, 3)]  # The degree, and the number of summands that repeat it.


def section_basis(degree: int, summands: int) -> Polynomials:
    """Every monomial once in each summand, in the scattered order that symmetry sectors give."""
    rng = np.random.default_rng(0)
    words = itertools.combinations_with_replacement(range(VARIABLES), degree)
    exponents = np.tile([np.bincount(word, minlength=VARIABLES) for word in words], (summands, 1))
    size = len(exponents)
    return Polynomials((summands, size // summands), rng.permutation(size), exponents, rng.random(size) + 0j)


def seconds(function: Callable[[], jax.Array], calls: int = 1) -> float:
    """The time per call, when calls are queued one behind the other."""
    start = time.perf_counter()
    for _ in range(calls - 1):
        function()
    function().block_until_ready()
    return (time.perf_counter() - start) / calls


def runs_here(backend: str) -> bool:
    try:
        check_backend(backend)
    except BackendError as error:
        print(f"Skipped: {error}")
        return False
    return True


def main() -> None:
    on_gpu = jax.default_backend() == "gpu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=4000 if on_gpu else 100)
    result_bytes = parser.parse_args().megabytes * 1e6
    calls = 5 if on_gpu else 1
    # Beside a GPU, numba would only time the bus.
    backends = [name for name in BACKENDS if runs_here(name) and not (on_gpu and name == "numba")]

    def best(function: Callable[[], jax.Array]) -> float:
        return min(seconds(function, calls) for _ in range(3))

    block = jnp.ones(int(result_bytes) // 8)
    bandwidth = 2 * block.nbytes / best(partial(jax.jit(jnp.negative), block))
    print(f"{jax.devices()[0].device_kind}: a copy moves {bandwidth / 1e9:.1f} GB/s, read plus written")
    print("degree entries  points      dtype backend compile/s   run/ms     GB/s of copy    error")
    rng = np.random.default_rng(1)
    for (degree, summands), dtype in itertools.product(BASES, [np.complex64, np.complex128]):
        basis = section_basis(degree, summands)
        size = len(basis.entries)
        count = max(1, int(result_bytes / (size * (1 + TANGENTS) * np.dtype(dtype).itemsize)))
        jets = np.exp(2j * np.pi * rng.random((count, 1 + TANGENTS, VARIABLES))).astype(dtype)
        z, tangents = jnp.asarray(jets[:, 0]), jnp.asarray(jets[:, 1:])
        last = jets[-1].astype(complex)
        exact = basis.coefficients * np.prod(last[0] ** basis.exponents, axis=1)
        exact = exact * np.vstack([np.ones(size), (last[1:] / last[0]) @ basis.exponents.T])
        for backend in backends:
            first = seconds(lambda: evaluator(basis, backend)(z, tangents))  # noqa: B023
            function = partial(evaluator(basis, backend), z, tangents)
            steady, result = best(function), function()
            found = np.asarray(result[-1]).reshape(1 + TANGENTS, size)[:, basis.entries]
            error, rate = np.abs(found - exact).max() / np.abs(exact).max(), result.nbytes / steady
            print(
                f"{degree:6} {size:7} {count:7} {dtype.__name__:>10} {backend:>7} "
                f"{max(first - steady, 0):9.2f} {1e3 * steady:8.2f} {rate / 1e9:8.1f} "
                f"{rate / bandwidth:7.0%} {error:8.0e}",
                flush=True,
            )


if __name__ == "__main__":
    with jax.enable_x64(True):
        main()
