"""Checks on what users pass to the stages and to their results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.errors import ConvergenceWarning, InputError
from hymkit.algebra.validation import as_integer
from hymkit.numerics.ansatze import Algebraic, Ansatz, Balanced, Network, read_ansatz
from hymkit.numerics.budget import Settings
from hymkit.numerics.device import blockwise
from hymkit.numerics.geometry import Block, Geometry

TOLERANCE = 1e-7


def _require_suited(options: Ansatz, stage: str) -> None:
    if isinstance(options, Network) and stage in ("hym", "forms", "chain"):
        options.require_any_stage()
    kinds = {"hym": (Balanced, Network), "forms": (Network,)}.get(stage, ())
    if stage not in ("metric", "chain") and options != Algebraic() and not isinstance(options, kinds):
        names = ("auto", "algebraic", *(kind.name for kind in kinds))
        raise InputError(
            f"Expected an ansatz among {names} at this stage, found {options}, which is for an earlier one: "
            "model.ricci_flat(), or if balanced also model.hym(). Pass it there, and its result here."
        )
    if stage == "hym" and isinstance(options, Balanced) and options.degree and options.twist is None:
        raise InputError("Expected twist= for a balanced metric on a bundle, found degree=, which is for X.")


def read_settings(tol: Any, seconds: Any, seed: Any, symmetry: Any, ansatz: Any, stage: str = "") -> Settings:
    """A choice of ansatz is for the `stage` "metric", "hym" or "forms", or for a "chain" of them."""
    for name, value in (("tol", tol), ("seconds", seconds)):
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"Expected a finite number of at least 0 for {name}=, found {value!r}.")
    if not isinstance(symmetry, bool | np.bool_):
        raise InputError(f"Expected True or False for symmetry=, found {symmetry!r}.")
    options = read_ansatz(ansatz)
    _require_suited(options, stage)
    ansatz = ansatz if isinstance(ansatz, str) else options
    return Settings(
        float(tol), float(seconds), as_integer(seed, "the seed", minimum=0), bool(symmetry), ansatz
    )


def warn_of_miss(stage: str, error: float, tol: float) -> None:
    """For the method that the user called, through its decorator."""
    if error > tol:
        message = (
            f"{stage} reached an error of {error:.1e}, not {tol:.1e}, within its time and size limits. "
            "The error bars allow for that. Raise seconds= or tol=."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def read_array(values: ArrayLike, name: str, *shape: int | str) -> np.ndarray:
    """A finite complex array. Sizes that are named by a string are free, but not zero."""
    wanted = f"({', '.join(map(str, shape))})"
    try:
        array = np.array(values, complex)
    except (TypeError, ValueError):
        raise InputError(f"Expected numbers of shape {wanted} for {name}, found {values!r:.80}.") from None
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(not found if isinstance(n, str) else n != found for n, found in sizes):
        raise InputError(f"Expected shape {wanted} for {name}, found {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"Expected finite numbers for {name}, found {array[~np.isfinite(array)][0]}.")
    return array


def require_small(misses: np.ndarray, expected: str) -> None:
    """`misses` (N, ...) are relative distances from what was expected."""
    worst = np.nan_to_num(misses.reshape(len(misses), -1), nan=np.inf).max(1)
    if worst.max() > TOLERANCE:
        row = int(np.argmax(worst > TOLERANCE))
        raise InputError(f"Expected {expected}, but row {row} is off by a relative {worst[row]:.1e}.")


class Locations:
    """Users' points of X, scaled to unit length in each factor, which no result depends on."""

    def __init__(self, geometry: Geometry, z: ArrayLike) -> None:
        self._geometry = geometry
        z = read_array(z, "the points z", "N", len(geometry.manifold.factor_of))
        self.lengths = np.sqrt(abs(z @ geometry.axes.change) ** 2 @ geometry.axes.membership.T)
        if not self.lengths.all():
            raise InputError(
                f"Expected homogeneous points, but row {np.argmin(self.lengths.all(1))} has a zero factor."
            )
        self._scale = self.lengths[:, geometry.manifold.factor_of]
        self.z = z / self._scale
        table = blockwise(lambda z: geometry.equations(z, np.eye(z.shape[1])), self.z)
        self._normals = table[:, 1:] / np.linalg.norm(table[:, 1:], axis=1, keepdims=True)
        require_small(abs(table[:, 0]) / np.linalg.norm(table[:, 1:], axis=1), "points z of the manifold")

    def __len__(self) -> int:
        return len(self.z)

    def tangents(self, u: ArrayLike) -> np.ndarray:
        """Tangent vectors (N, m, coordinates) of the cone, moved to the scaled points."""
        u = read_array(u, "the tangent vectors u", len(self), "m", self.z.shape[1]) / self._scale[:, None]
        sizes = np.linalg.norm(u, axis=2, keepdims=True) + 1e-300
        require_small(abs(u @ self._normals) / sizes, "vectors u with dp(u) = 0, as model.tangents(z) gives")
        return u

    def fibre_scale(self, degrees: np.ndarray) -> np.ndarray:
        """What components of these degrees are divided by when the points are scaled, (N, 1, rank B)."""
        return np.exp(np.log(self.lengths) @ degrees.T)[:, None]

    def apply(self, function: Callable[[Block], Any], tangents: np.ndarray | None = None) -> Any:
        """A function of blocks at these points, along the given tangents or else along a whole frame."""

        def of_arrays(z: Any, *given: Any) -> Any:
            frame, omega = self._geometry.frames(z)
            ones: Any = np.ones(len(z))
            return function(Block(z, given[0] if given else frame, omega, ones, ones.astype(int)))

        return blockwise(of_arrays, self.z, *([] if tangents is None else [tangents]))

    def frames(self) -> np.ndarray:
        """Tangent frames at the points as they were given."""
        return self.apply(lambda block: block.tangents) * self._scale[:, None]
