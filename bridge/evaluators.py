"""Generated evaluators of polynomial arrays and their first derivatives, cached by content."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.cupy_kernel import CupyKernel, require_gpu
from hymkit.bridge.errors import InputError
from hymkit.bridge.plain import Polynomials
from hymkit.bridge.plan import Plan, checked, make_plan
from hymkit.bridge.print_jax import JaxKernel
from hymkit.bridge.sharding import on_each_part

BACKENDS = ("jax", "cupy", "numba")
_CACHE_SIZE = 256
_cache: OrderedDict[tuple[str, bytes], Evaluator] = OrderedDict()
_cache_lock = threading.Lock()


class Kernel(Protocol):
    """What a back end makes of a plan: a traceable map from (N, 1 + m, variables) to (N, 1 + m, entries)."""

    source: str

    def __call__(self, jets: jax.Array) -> jax.Array: ...


class Evaluator:
    """Evaluates one array of polynomials at many points, inside or outside `jax.jit`.

    `source` is the code that runs, and `plan` holds the tables that it reads.
    """

    def __init__(self, polynomials: Polynomials, backend: str) -> None:
        self.backend = backend
        self.plan = make_plan(polynomials)
        self.shape = self.plan.shape
        self._kernel = _make_kernel(self.plan, backend)
        self.source = self._kernel.source
        self._evaluate = shared_jit(self._run)

    def __call__(self, z: ArrayLike, tangents: ArrayLike | None = None) -> jax.Array:
        """The values at z (N, variables), then the derivatives along tangents (N, m, variables).

        The result has shape (N, 1 + m, *shape) and the precision of z. Tangents of shape (1, m, variables)
        or (m, variables) serve every point.
        """
        variables = self.plan.variables
        if np.ndim(z) != 2 or np.shape(z)[1] != variables:
            raise InputError(f"Expected points of shape (N, {variables}), but found {np.shape(z)}.")
        if tangents is not None:
            shape, count = np.shape(tangents), np.shape(z)[0]
            if len(shape) < 2 or shape[-1] != variables or shape[:-2] not in ((), (1,), (count,)):
                raise InputError(f"Expected tangents of shape ({count}, m, {variables}), but found {shape}.")
        return self._evaluate(z, tangents)

    def _run(self, z: jax.Array, tangents: jax.Array | None) -> jax.Array:
        jets = z.astype(jnp.promote_types(z.dtype, jnp.complex64))[:, None]
        if tangents is not None:
            tangents = jnp.broadcast_to(tangents, (len(z), *tangents.shape[-2:]))
            jets = jnp.concatenate([jets, tangents.astype(jets.dtype)], axis=1)
        shape = (*jets.shape[:2], *self.shape)
        if not len(jets) or not np.any(self.plan.coefficients):
            return jnp.zeros(shape, jets.dtype)
        return on_each_part(self._kernel, jets).reshape(shape)


def _make_kernel(plan: Plan, backend: str) -> Kernel:
    if backend == "numba":
        from hymkit.bridge.numba_kernel import NumbaKernel  # Importing numba is slow.

        return NumbaKernel(plan)
    return CupyKernel(plan) if backend == "cupy" else JaxKernel(plan)


def check_backend(name: str) -> None:
    """Raise unless the back end exists and can run on this machine."""
    if name not in BACKENDS:
        raise InputError(f"Expected a backend among {BACKENDS}, but found {name!r}.")
    if name == "cupy":
        require_gpu()


def evaluator(polynomials: Polynomials, backend: str = "jax") -> Evaluator:
    """The evaluator of these polynomials. Equal content gives the same object, and so compiles once."""
    check_backend(backend)
    polynomials = checked(polynomials)
    digest = hashlib.sha256(repr((polynomials.shape, polynomials.exponents.shape)).encode())
    for array in (polynomials.entries, polynomials.exponents, polynomials.coefficients):
        digest.update(array.tobytes())
    key = (backend, digest.digest())
    with _cache_lock:
        if key not in _cache:
            _cache[key] = Evaluator(polynomials, backend)
        _cache.move_to_end(key)
        if len(_cache) > _CACHE_SIZE:
            _cache.popitem(last=False)
        return _cache[key]
