"""Potentials that are nonlinear in their parameters, built on the sections of a base metric."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from math import gcd, prod
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.errors import SizeError
from hymkit.numerics.device import in_slices, on_cpu, slice_size
from hymkit.numerics.potential import Potential
from hymkit.numerics.section_basis import SectionBasis, UnitSections

Parameters = tuple[Any, ...]


def _limits() -> tuple[int, int]:
    return (2_000_000, 2500) if on_cpu() else (20_000_000, 10_000)


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """One shape of potential K, in the class of log |s|^2. It stands where a FormSpace does in a Level."""

    kind: ClassVar[str]
    basis: SectionBasis

    @property
    @abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the parameters."""

    @property
    def matrix_shapes(self) -> list[tuple[int, ...]]:
        """How the solver splits each array into the rows and columns of its Kronecker factors."""
        return self.shapes

    @property
    def parameter_count(self) -> int:
        """The real numbers that are trained, gauge freedom included."""
        return sum(map(prod, self.shapes))

    @property
    def degrees(self) -> np.ndarray:
        return self.basis.space.degrees

    @property
    @abstractmethod
    def numbers_per_point(self) -> int:
        """About how many complex numbers the evaluation at one point holds."""

    @abstractmethod
    def potential(self, parameters: Parameters, sections: UnitSections) -> Potential: ...

    @abstractmethod
    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        """A member that is the base metric, or that goes on from an earlier one which this family `holds`."""

    @abstractmethod
    def holds(self, other: Family) -> bool:
        """Whether a member of the other family, on a basis of the same size, can be continued in this one."""

    def tidied(self, parameters: Parameters) -> Parameters:
        """The same function, in the gauge that is kept between steps."""
        return parameters

    @property
    def affordable(self) -> bool:
        most, side = _limits()
        return self.parameter_count <= most and max(map(max, self.matrix_shapes)) <= side

    def require_affordable(self) -> None:
        if not self.affordable:
            raise SizeError(
                "Expected at most {:,} parameters, in matrices of side at most {:,}".format(*_limits())
                + f", found {self.parameter_count:,} and {max(map(max, self.matrix_shapes)):,}. Lower the "
                f"degree or the other sizes of the {self.kind}."
            )

    @cached_property
    def gram(self) -> Callable[[Parameters, Array, Array], Array]:
        """(parameters, z, tangents) -> the table (N, 1 + m, 1 + m, 1, 1) of exp K, as a form would give."""

        def table(parameters: Parameters, z: Array, tangents: Array) -> Array:
            size = gcd(len(z), slice_size(z.dtype.itemsize * self.numbers_per_point))
            # A gradient evaluates each slice again, which is cheaper than to leave the cache.
            kernel = jax.checkpoint(partial(self.potential, parameters), prevent_cse=False)
            return in_slices(kernel, size, self.basis.at(z, tangents)).exponential()

        return shared_jit(table)


@dataclass(frozen=True, eq=False)
class Member:
    """A point of a family. It stands where a Form does in a Trial."""

    space: Family
    parameters: Parameters

    @cached_property
    def _on_device(self) -> Parameters:
        return tuple(map(jnp.asarray, self.parameters))

    def gram(self, z: Array, tangents: Array) -> Array:
        return self.space.gram(self._on_device, z, tangents)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain numbers and named arrays, from which `training.restored` makes this member again."""
        family, basis = self.space, self.space.basis
        shape = {field.name: getattr(family, field.name) for field in fields(family) if field.name != "basis"}
        arrays = {f"parameters{number}": np.asarray(array) for number, array in enumerate(self.parameters)}
        numbers = {"name": family.kind, "degree": basis.space.degrees[0].tolist(), **shape}
        return numbers, {"basis": basis.matrix, **arrays}
