"""Share points out among the devices of this process, so that each computes its own part.

Work follows the data: kernels are split if their points were spread, and XLA splits the rest by itself.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

_AXIS = "hymkit_points"


def devices() -> list[Any]:
    """All local devices, down to a power of two so that they divide a block; or `jax.default_device`."""
    chosen = jax.default_device.value
    if chosen is not None:
        return jax.local_devices(backend=chosen)[:1] if isinstance(chosen, str) else [chosen]
    local = jax.local_devices()
    return local[: 2 ** (len(local).bit_length() - 1)]


def spread(arrays: Any) -> Any:
    """The arrays, with an equal part of their first axis on each device."""
    if len(chosen := devices()) == 1:
        return arrays
    mesh = Mesh(chosen, (_AXIS,), axis_types=(AxisType.Auto,))
    return jax.lax.with_sharding_constraint(arrays, NamedSharding(mesh, PartitionSpec(_AXIS)))


def on_each_part(kernel: Callable[..., Any], *arrays: Any, axes: Any = 0) -> Any:
    """kernel(*arrays), where each device runs the kernel on its own part of points that were spread.

    The results are joined along `axes`, one for all or one for each, or added up if that is None. XLA cannot
    split a loop over points or a callback: every device would run all of it.
    """
    leaves = jax.tree.leaves(arrays)
    meshes = [mesh for leaf in leaves if _AXIS in (mesh := jax.typeof(leaf).sharding.mesh).axis_names]
    is_inside = _AXIS in jax.sharding.get_abstract_mesh().manual_axes
    if not meshes or is_inside or len(leaves[0]) % meshes[0].size:
        return kernel(*arrays)

    def of_part(*parts: Any) -> Any:
        return jax.lax.psum(kernel(*parts), _AXIS) if axes is None else kernel(*parts)

    joined = jax.tree.map(lambda axis: PartitionSpec(*[None] * axis, _AXIS), axes) or PartitionSpec()
    return jax.shard_map(
        of_part, mesh=meshes[0], in_specs=PartitionSpec(_AXIS), out_specs=joined, check_vma=False
    )(*arrays)
