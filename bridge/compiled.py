"""Compile once for a family: `jax.jit` for closures whose numbers change from one model to the next."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun


@lru_cache(maxsize=128)
def _twins(digest: bytes) -> list[Callable[..., Any]]:
    """A place for the first function that was lowered to the code with this digest."""
    return []


class _Program:
    """A function traced at one signature, with the floating-point arrays that it closes over as arguments."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        moving = [k for k, value in enumerate(closed.consts) if jnp.issubdtype(value.dtype, jnp.inexact)]
        with jax.ensure_compile_time_eval():
            self._numbers = [jax.device_put(closed.consts[k]) for k in moving]

        def kernel(numbers: list[jax.Array], leaves: list[Any]) -> Any:
            given = dict(zip(moving, numbers, strict=True))
            constants = [given.get(k, value) for k, value in enumerate(closed.consts)]
            return jaxpr_as_fun(ClosedJaxpr(closed.jaxpr, constants))(*leaves)

        kernel.__name__ = getattr(function, "__name__", "kernel")
        # Unused arguments stay, or equal code could belong to functions that read different ones.
        self._kernel: Any = jax.jit(kernel, keep_unused=True)
        self._results, self._types, self._is_shared = jax.tree.structure(shapes), closed.out_avals, False

    def _share(self, leaves: list[Any]) -> None:
        code = self._kernel.lower(self._numbers, leaves).as_text()
        if "callback" not in code:  # The code does not say which Python function it calls.
            twins = _twins(hashlib.sha256(f"{len(leaves)} {self._types} {code}".encode()).digest())
            twins[:] = twins or [self._kernel]
            self._kernel = twins[0]
        self._is_shared = True

    def __call__(self, leaves: list[Any]) -> Any:
        if not self._is_shared and not any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            self._share(leaves)
        return jax.tree.unflatten(self._results, self._kernel(self._numbers, leaves))


def shared_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jax.jit`, for a method or closure that reads coefficients, with positional arguments only.

    `jax.jit` writes such arrays into the code, which must then be compiled at every point of moduli space.
    Here they are passed in, and functions that lower to the same code share one executable. Python scalars,
    integer arrays, and arrays inside an inner `jax.jit` are still part of the code.
    """
    programs: dict[tuple[Any, ...], _Program] = {}

    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        precision = jax.enable_x64.value, jax.default_matmul_precision.value
        signature = (structure, *precision, *map(jax.typeof, leaves))
        if signature not in programs:
            programs[signature] = _Program(function, arguments)
        return programs[signature](leaves)

    return call
