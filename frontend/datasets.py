"""The dataset.npz of cymetric and cymyc: points as real parts then imaginary parts, with weights."""

from __future__ import annotations

import io
import math
from numbers import Real
from typing import Any

import jax.numpy as jnp
import numpy as np

from hymkit.algebra.errors import InputError
from hymkit.archive import FormatError, Location, parsing, read_bytes, require_zip, write_atomically
from hymkit.arguments import Locations, read_array
from hymkit.model import Model
from hymkit.numerics.device import blockwise, double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.geometry import Block, Geometry
from hymkit.numerics.points import Points
from hymkit.numerics.potential import Potential
from hymkit.numerics.sampling import Sample
from hymkit.result import require_model

# Names of (points, weights): cymetric's, then the two of cymyc. The weights are the first column of a y.
_LAYOUTS = (
    (("X_train", "y_train"), ("X_val", "y_val")),
    (("x_train", "y_train"), ("x_val", "y_val")),
    (("x", "w"),),
)
_SINGLE_PRECISION = 1e-4  # How far from the manifold their roots may be.


class ImportedPoints(Points):
    """Points whose weights came in another normalisation. The exact volume of a Kähler metric fixes it."""

    def __init__(self, sample: Sample, eta: np.ndarray, volume: float) -> None:
        super().__init__(sample)
        self._mean_eta, self._volume = self.mean(eta), volume

    @property
    def omega_volume(self) -> Estimate:
        value = self._volume / self._mean_eta.value
        return Estimate(value, value * self._mean_eta.error / self._mean_eta.value)


def _geometry(model: Any) -> Geometry:
    require_model(model).manifold.require_ordinary("A point set of cymetric or cymyc")
    return model._stages.geometry


def _jets(geometry: Geometry, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The equations (N, equations) and their gradients (N, equations, coordinates)."""
    table = blockwise(lambda z: geometry.equations(z, np.eye(z.shape[1])), z)
    return table[:, 0], table[:, 1:].swapaxes(1, 2)


def _stored_arrays(path: Location) -> tuple[np.ndarray, np.ndarray]:
    data = read_bytes(path)
    require_zip(data, "the dataset.npz of cymetric or cymyc", str(path))
    with parsing(str(path)), np.load(io.BytesIO(data), allow_pickle=False) as file:
        for layout in _LAYOUTS:
            if all(name in file for pair in layout for name in pair):
                z, y = (np.concatenate([file[name] for name in names]) for names in zip(*layout, strict=True))
                return z, y[:, 0] if y.ndim == 2 else y
        raise FormatError(
            "Expected X_train, y_train, X_val and y_val, or those with a small x, or x and w, but "
            f"{path} holds {file.files!r:.200}."
        )


def _unit(geometry: Geometry, z: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(abs(z) ** 2 @ geometry.axes.membership.T)
    if not lengths.all():
        raise InputError(
            f"Expected homogeneous points, but point {np.argmin(lengths.all(1))} has a zero factor."
        )
    return z / lengths[:, geometry.manifold.factor_of]


def _polished(geometry: Geometry, z: np.ndarray, name: str) -> np.ndarray:
    """Moved onto the manifold by Newton's method, since they may have been found in single precision."""
    for _ in range(2):
        values, gradients = _jets(geometry, z := _unit(geometry, z))
        misses = (abs(values) / (np.linalg.norm(gradients, axis=2) + 1e-300)).max(1)
        if misses.max() > _SINGLE_PRECISION:
            raise InputError(
                f"Expected points of the model's manifold, but point {misses.argmax()} of {name} is off it "
                f"by {misses.max():.1e}. The file has no equations: use those that it was made with."
            )
        z = z - (np.linalg.pinv(gradients) @ values[..., None])[..., 0]
    return _unit(geometry, z)


@double_precision()
def read_dataset(path: Location, model: Model) -> Points:
    geometry, (stored, weights) = _geometry(model), _stored_arrays(path)
    size, ones = len(geometry.manifold.factor_of), np.ones(len(geometry.manifold.dimensions))
    z = read_array(stored, f"the points of {path}", "N", size * (1 if np.iscomplexobj(stored) else 2))
    z = _polished(geometry, z if z.shape[1] == size else z[:, :size] + 1j * z[:, size:], str(path))
    weights = read_array(weights, f"the weights of {path}", len(z)).real
    if not (weights > 0).all():
        raise InputError(f"Expected positive weights in {path}, found {weights.min()}.")

    def eta(block: Block) -> Any:
        metric = Potential.fubini_study(jnp.asarray(ones), geometry.axes, block.z, block.tangents).hessian
        return jnp.linalg.det(metric).real / abs(block.omega) ** 2

    # The files do not say which points share a slice, but those are neighbours. Long runs hold them together.
    arrays: list[Any] = [z, weights, np.arange(len(z)) // math.isqrt(len(z))]
    return ImportedPoints(Sample(*arrays), Locations(geometry, z).apply(eta), geometry.volume(ones))


def _charts(geometry: Geometry, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, |Omega|^2 and pullbacks (N, n, coordinates) in the charts that cymetric will choose.

    The largest coordinate of each factor is 1, and each equation in turn is solved for the coordinate, among
    those left, in which it is steepest.
    """
    rows, free = np.arange(len(z))[:, None], np.ones(z.shape, bool)
    patch = (abs(z)[:, None] * geometry.axes.membership).argmax(2)
    z = z / z[rows, patch][:, geometry.manifold.factor_of]
    z[rows, patch], free[rows, patch] = 1, False
    gradients = _jets(geometry, z)[1]
    solved = np.zeros(gradients.shape[:2], int)
    for a in range(len(geometry.manifold.degrees)):
        solved[:, a] = np.where(free, abs(gradients[:, a]), -1).argmax(1)
        free[rows[:, 0], solved[:, a]] = False
    pullbacks = np.eye(z.shape[1], dtype=complex)[np.argwhere(free)[:, 1].reshape(len(z), -1)]
    minor = np.take_along_axis(gradients, solved[:, None], 2)
    slopes = -np.linalg.solve(minor, gradients @ pullbacks.swapaxes(1, 2))
    np.put_along_axis(pullbacks, solved[:, None], slopes.swapaxes(1, 2), 2)
    return z, abs(np.linalg.det(minor)) ** -2.0, pullbacks


@double_precision()
def write_dataset(
    path: Location, model: Model, count: int, seed: int, kahler: Any, validation: float
) -> float:
    """Their weights make mean(w det g / |Omega|^2) the intersection number t^n, with g = d dbar K / pi."""
    geometry, points = _geometry(model), model.sample(count, seed)
    kahler, n = np.array(model.manifold.kahler_class(kahler), float), model.manifold.dimension
    if not isinstance(validation, Real) or not 0 < float(validation) < 1:
        raise InputError(f"Expected a fraction between 0 and 1 for validation=, found {validation!r}.")
    weights = math.factorial(n) * points.omega_volume.value * count * points.weights
    z, omega, pullbacks = _charts(geometry, points.z)
    x, y, cut = np.hstack([z.real, z.imag]), np.column_stack([weights, omega]), int((1 - validation) * count)
    np.savez(
        file := io.BytesIO(),
        X_train=x[:cut],
        y_train=y[:cut],
        X_val=x[cut:],
        y_val=y[cut:],
        val_pullbacks=pullbacks[cut:],
    )
    write_atomically(path, file.getvalue())
    return float(geometry.intersection(*[kahler] * n) / weights.mean())
