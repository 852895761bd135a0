"""Launch the CUDA kernel with CuPy, from inside an XLA computation.

XLA owns every buffer and lends it by DLPack, and the kernel goes on XLA's own stream. So nothing passes
through the host, no synchronisation is needed, and CuPy allocates nothing beside JAX's memory pool.
"""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import Buffer, ExecutionContext, buffer_callback

from hymkit.bridge.errors import BackendError
from hymkit.bridge.plan import Plan
from hymkit.bridge.print_cuda import choose_launch, cuda_source

_REMEDY = (
    'On a machine with an NVIDIA GPU install hymkit[cuda12] or hymkit[cuda13]; otherwise use backend="jax".'
)


def require_gpu() -> None:
    """Raise unless both JAX and CuPy can use a GPU."""
    if jax.default_backend() != "gpu":
        raise BackendError(
            f'backend="cupy" needs a GPU, but JAX runs on the {jax.default_backend()}. {_REMEDY}'
        )
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        raise BackendError(f'backend="cupy" needs a working CuPy, but found: {error}. {_REMEDY}') from error


class CupyKernel:
    """One launch per call. CuPy keeps the compiled kernel on disk."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.source = cuda_source(plan)

    def __call__(self, jets: jax.Array) -> jax.Array:
        import cupy

        count, rows, _ = jets.shape
        name = f"evaluate_{jets.dtype.name}"
        launch = choose_launch(self._plan, count, rows, jets.dtype.itemsize, _shared_limit())
        scalars = (np.int64(count), *map(np.int32, launch.scalars))
        _compiled(self.source, name, cupy.cuda.Device().id)  # Compile now, not while XLA waits.

        def on_buffers(context: ExecutionContext, outputs: tuple[Buffer, Buffer], *inputs: Buffer) -> None:
            device = outputs[0].__dlpack_device__()[1]
            with cupy.cuda.Device(device), _borrowed_stream(context.stream):
                arrays = [cupy.from_dlpack(buffer) for buffer in (*inputs, *outputs)]
                _compiled(self.source, name, device)(
                    (launch.blocks,),
                    (launch.lanes, launch.teams),
                    (*arrays, *scalars),
                    shared_mem=launch.shared_bytes,
                )

        results = (
            jax.ShapeDtypeStruct((count, rows, self._plan.size), jets.dtype),
            jax.ShapeDtypeStruct((max(launch.scratch, 1),), jets.dtype),
        )
        call = buffer_callback(on_buffers, results, vmap_method="sequential")
        return call(*self._plan.tables(jets.dtype), jets)[0]


@functools.cache
def _shared_limit() -> int:
    import cupy

    devices = range(cupy.cuda.runtime.getDeviceCount())
    return min(cupy.cuda.Device(index).attributes["MaxSharedMemoryPerBlockOptin"] for index in devices)


@functools.cache
def _compiled(source: str, name: str, device: int) -> Any:
    import cupy

    with cupy.cuda.Device(device):
        kernel = cupy.RawKernel(source, name, options=("--std=c++17",))
        kernel.max_dynamic_shared_size_bytes = _shared_limit()
    return kernel


def _borrowed_stream(pointer: int) -> Any:
    import cupy

    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, pointer)))
    return cupy.cuda.ExternalStream(pointer)  # Before CuPy 14.
