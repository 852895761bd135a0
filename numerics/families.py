"""Ansätze that are nonlinear in their parameters, in the guise of a FormSpace and its Forms."""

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
from hymkit.numerics.device import block_size, in_slices, on_cpu, slice_size
from hymkit.numerics.layers import initial_weights
from hymkit.numerics.potential import Potential
from hymkit.numerics.section_basis import SectionBasis, UnitSections

Parameters = tuple[Any, ...]


def _limits() -> tuple[int, int]:
    return (2_000_000, 2500) if on_cpu() else (20_000_000, 10_000)


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """One shape of ansatz. It stands where a FormSpace does in a Level.

    Its first field ties it to a manifold, and the others are plain numbers.
    """

    kind: ClassVar[str]
    overshoots: ClassVar[bool] = True  # Whether a step of Polyak's length can do it lasting harm.

    @property
    @abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the parameters."""

    @property
    def matrix_shapes(self) -> list[tuple[int, ...]]:
        """How the solver splits each array into the axes of its Kronecker factors."""
        return self.shapes

    @property
    def parameter_count(self) -> int:
        """The real numbers that are trained, gauge freedom included."""
        return sum(map(prod, self.shapes))

    @property
    @abstractmethod
    def degrees(self) -> np.ndarray:
        """Of the monomials that it is made of, (summands, factors)."""

    @property
    def sizes(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @property
    @abstractmethod
    def numbers_per_point(self) -> int:
        """About how many complex numbers the evaluation at one point holds."""

    @abstractmethod
    def table(self, parameters: Parameters, z: Array, tangents: Array) -> Any:
        """What the residual of a Problem takes in place of the table of a form."""

    @cached_property
    def gram(self) -> Callable[[Parameters, Array, Array], Any]:
        return shared_jit(self.table)

    def sliced(self, kernel: Callable[..., Any], z: Array, *arrays: Any) -> Any:
        """`kernel(*arrays)`, on as many of the points z at a time as the cache holds."""
        size = gcd(len(z), slice_size(z.dtype.itemsize * self.numbers_per_point))
        # A gradient evaluates each slice again, which is cheaper than to leave the cache.
        return in_slices(
            jax.checkpoint(kernel, prevent_cse=False) if size < len(z) else kernel, size, *arrays
        )

    @property
    def head_count(self) -> int:
        """How many arrays, at the end, start at zero."""
        return 1

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        """A member that changes nothing yet, or goes on from an earlier one that this family `holds`."""
        return Member(
            self, earlier.parameters if earlier else initial_weights(self.shapes, random, self.head_count)
        )

    def holds(self, other: Family) -> bool:
        """Whether a member of the other family, perhaps at other moduli, can be continued in this one."""
        return type(other) is type(self) and (other.sizes, other.shapes) == (self.sizes, self.shapes)

    def fubini_study(self) -> Member:
        return Member(self, tuple(map(np.zeros, self.shapes)))

    @property
    def first_steps(self) -> float:
        """The least that is worth a run."""
        return 0.0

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
                f"degree, the twist or the other sizes of the {self.kind}."
            )


@dataclass(frozen=True, eq=False)
class SectionFamily(Family):
    """Potentials K in the class of log |s|^2, built on the sections s of a base metric."""

    basis: SectionBasis

    @property
    def degrees(self) -> np.ndarray:
        return self.basis.space.degrees

    @property
    def first_steps(self) -> float:
        """Ten points for each parameter."""
        return 10 * self.parameter_count / block_size()

    @abstractmethod
    def potential(self, parameters: Parameters, sections: UnitSections) -> Potential: ...

    def table(self, parameters: Parameters, z: Array, tangents: Array) -> Array:
        """That of exp K, (N, 1 + m, 1 + m, 1, 1)."""
        return self.sliced(partial(self.potential, parameters), z, self.basis.at(z, tangents)).exponential()


@dataclass(frozen=True, eq=False)
class Member:
    """A point of a family. It stands where a Form does in a Trial."""

    space: Family
    parameters: Parameters

    @cached_property
    def _on_device(self) -> Parameters:
        return tuple(map(jnp.asarray, self.parameters))

    def gram(self, z: Array, tangents: Array) -> Any:
        return self.space.gram(self._on_device, z, tangents)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain numbers and named arrays, from which `restoring.restored` makes this member again."""
        family = self.space
        numbers = {"name": family.kind, **family.sizes}
        arrays = {f"parameters{number}": np.asarray(array) for number, array in enumerate(self.parameters)}
        if isinstance(family, SectionFamily):
            numbers["degree"], arrays["basis"] = family.basis.space.degrees[0].tolist(), family.basis.matrix
        return numbers, arrays
