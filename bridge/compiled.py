"""Less time in the compiler: quicker options, and one executable for all members of a family of models."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, get_opaque_trace_state, jaxpr_as_fun

with jax.core.eval_context():
    _OUTSIDE_ANY_TRACE = get_opaque_trace_state()


@cache
def _quick_options() -> dict[str, Any]:
    """On a CPU these take a third to a half off the compiler's time, and hardly slow the kernels."""
    if jax.default_backend() != "cpu":
        return {}
    # Later releases have dropped the older emitters, and refuse the option.
    emitters = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ <= (0, 10, 2) else {}
    return {"xla_backend_optimization_level": 1, **emitters}


class quick_jit:
    """`jax.jit` of a function, with options for the compiler that JAX allows only on an outermost call."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.nested = jax.jit(function, **options)
        self._outermost = cache(lambda: jax.jit(function, compiler_options=_quick_options(), **options))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        is_outermost = get_opaque_trace_state() == _OUTSIDE_ANY_TRACE
        return (self._outermost() if is_outermost else self.nested)(*arguments, **named)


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
        self._kernel: Any = quick_jit(kernel, keep_unused=True)
        self._results, self._types, self._is_shared = jax.tree.structure(shapes), closed.out_avals, False

    def _share(self, leaves: list[Any]) -> None:
        code = self._kernel.nested.lower(self._numbers, leaves).as_text()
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
