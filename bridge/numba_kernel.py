"""Run a plan through numba loops. They read it as tables, so one compilation, cached on disk, serves all."""

from __future__ import annotations

import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numba
import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext, buffer_callback

from hymkit.bridge import numba_loops
from hymkit.bridge.plan import Plan

_PRODUCTS_PER_THREAD = 500_000


class NumbaKernel:
    """Loops on the host, which write straight into JAX's buffer when that is on the host too."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.source = inspect.getsource(numba_loops)

    def __call__(self, jets: jax.Array) -> jax.Array:
        return jax.lax.platform_dependent(jets, cpu=self._in_place, default=self.through_host)

    def through_host(self, jets: jax.Array) -> jax.Array:
        """The route from another device. It sends bits, since 64-bit mode is off in a callback's thread."""
        dtype, shape = jets.dtype, (*jets.shape[:2], self._plan.size)

        def on_bits(bits: np.ndarray) -> np.ndarray:
            out = np.empty(shape, dtype)
            self._fill(out, np.asarray(bits).view(dtype))
            return out.view(np.uint32)

        result = jax.ShapeDtypeStruct((*shape[:2], shape[2] * dtype.itemsize // 4), np.uint32)
        return jax.pure_callback(on_bits, result, jets.view(np.uint32), vmap_method="sequential").view(dtype)

    def _in_place(self, jets: jax.Array) -> jax.Array:
        def on_buffers(_: ExecutionContext, out: Buffer, jets: Buffer) -> None:
            self._fill(np.asarray(out), np.asarray(jets))

        result = jax.ShapeDtypeStruct((*jets.shape[:2], self._plan.size), jets.dtype)
        return buffer_callback(on_buffers, result, vmap_method="sequential")(jets)

    def _fill(self, out: np.ndarray, jets: np.ndarray) -> None:
        plan = self._plan
        jets = jets.view()
        jets.flags.writeable = False  # numba would compile again for a writable array.
        fill = partial(numba_loops.evaluate, *plan.tables(out.dtype))
        products = jets.shape[0] * jets.shape[1] * (len(plan.factors) + len(plan.terms))
        threads = min(numba.config.NUMBA_NUM_THREADS, products // _PRODUCTS_PER_THREAD)
        if threads <= 1:
            fill(jets, out)
            return
        # Python threads, because numba's default thread pool aborts when two callers enter it at once.
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, np.array_split(jets, threads), np.array_split(out, threads)))
