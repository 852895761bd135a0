"""One explicit step of Donaldson's heat flow, H -> (1 - x + x^2 / 2) H with x = tau (Lambda F)_0.

What a fit leaves of Lambda F lies in a narrow band of wavelengths, just beyond those of its ansatz. So one
step of the right length removes most of it. The length tau is shorter where the curvature is large.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.axes import Axes
from hymkit.numerics.fibres import Fibres, Frame
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.jets import Jet, polarised
from hymkit.numerics.non_abelian import inherited, trace_free, trace_free_entries
from hymkit.numerics.potential import Potential
from hymkit.numerics.problem import Trial
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.small import dagger, matmul, whiten

# The derivatives of the step are off in proportion to the radius, and rounding grows like its inverse square.
_RADIUS = 1e-4
_POINTS = 1024
_FLOORS = np.array([0.5, 2, 8])  # In units of the typical |F|.
_WORTHWHILE = 0.8


class HeatStep(NamedTuple):
    """tau = sum_pj lengths[p, j] / sqrt(|F_0|^2 + (floors[j] s^p)^2), for p = 0, 1.

    F_0 is the trace-free curvature of the fit, and s = tr_g(Fubini-Study) / n has the mean 1.
    """

    floors: np.ndarray
    lengths: np.ndarray


@quick_jit
def _along(frame: Frame, gram: Array, direction: Array) -> tuple[Array, Array]:
    """F_0(u, conj u) in a unitary frame, for u = direction @ tangents, and the map from V to that frame."""
    line = jnp.zeros((2, 1 + direction.size), direction.dtype).at[0, 0].set(1).at[1, 1:].set(direction)
    frame = Frame(*(jnp.einsum("ab,nb...->na...", line, part) for part in frame))
    metric = frame.inherited(jnp.einsum("ab,cd,nbdij->nacij", line, line.conj(), gram))
    unitary = matmul(frame.components()[:, :1], matmul(metric.value, dagger(whiten(metric.value)[0])))
    return trace_free(metric.curvature()), unitary[:, 0]


_fubini_study, _lengths = quick_jit(Potential.fubini_study), quick_jit(Axes.lengths)


@quick_jit
def _residuals(metric: Jet, change: Jet) -> Array:
    return trace_free_entries(metric.plus(change).curvature())


class _Place(NamedTuple):
    """The fit at some points: a frame of V in a unitary one, and (Lambda F)_0, |F_0| and s there."""

    frame: np.ndarray
    residual: np.ndarray
    size: np.ndarray
    stretch: np.ndarray

    def change(self, step: HeatStep) -> np.ndarray:
        floors = step.floors * self.stretch[:, None, None] ** np.arange(2)[:, None]
        tau = (step.lengths / np.hypot(self.size[:, None, None], floors)).sum((1, 2))
        x = tau[:, None, None] * self.residual
        return self.frame @ (x @ x / 2 - x) @ self.frame.swapaxes(1, 2).conj()


def _place(metric: KahlerMetric, fibres: Fibres, trial: Trial, block: Block, rows: np.ndarray) -> _Place:
    geometry, n = metric.geometry, metric.geometry.manifold.dimension
    unit = geometry.scaled(block.z)
    tangents, omega = geometry.frames(unit)
    on_sphere = metric.unitary(block._replace(z=unit, tangents=tangents, omega=omega))
    lengths = np.asarray(_lengths(geometry.axes, block.z))[:, None, geometry.manifold.factor_of]
    block = block._replace(tangents=jnp.asarray(np.asarray(on_sphere.tangents) * lengths))
    along = partial(_along, fibres.frame(block.z, block.tangents), trial.grams(block)[0])
    axes = np.eye(n, dtype=complex)
    curvature = polarised(lambda u: np.asarray(along(u[0, 0])[0]), axes[None])
    plain = _fubini_study(metric.kahler, geometry.axes, block.z, block.tangents)
    return _Place(
        rows @ np.asarray(along(axes[0])[1]),
        np.einsum("nmmab->nab", curvature),
        np.linalg.norm(curvature.reshape(len(rows), -1), axis=1),
        np.einsum("nmm->n", np.asarray(plain.hessian)).real / n,
    )


class Surroundings:
    """A fit at the points of a block, and if `derivatives` are wanted, on a simplex around each.

    Its 2m + 1 corners t have the means <t> = <t t> = 0 and <t conj t> = radius^2, along the m tangents.
    A Newton step takes each back to X, where all charts agree. That step, and what the frame misses of V, are
    holomorphic terms of second order, which those means drop.
    """

    def __init__(
        self,
        metric: KahlerMetric,
        fibres: Fibres,
        trial: Trial,
        block: Block,
        frame: Frame,
        derivatives: bool = True,
    ) -> None:
        z, tangents, rows = map(np.asarray, (block.z, block.tangents, frame.quotient))
        m, longest = tangents.shape[1], np.linalg.norm(tangents @ metric.geometry.axes.change, axis=2).max(1)
        self._radius = _RADIUS / (longest[:, None, None] + 1e-100)
        self._turns = np.exp(2j * np.pi * np.outer(np.arange(2 * m + 1), np.arange(1, m + 1)) / (2 * m + 1))

        def equations(z: np.ndarray) -> np.ndarray:
            return np.asarray(metric.geometry.equations(z, np.eye(z.shape[1])))

        normals = np.linalg.pinv(equations(z)[:, 1:])

        def at(turn: np.ndarray) -> _Place:
            straight = z + self._radius[:, 0] * (turn @ tangents)
            moved = block._replace(z=jnp.asarray(straight - (equations(straight)[:, :1] @ normals)[:, 0]))
            carried = rows[:, 0] + self._radius * np.einsum("m,nmab->nab", turn, rows[:, 1:])
            return _place(metric, fibres, trial, moved, carried)

        self.centre, self._corners = at(np.zeros(m)), list(map(at, self._turns)) if derivatives else []

    def change(self, step: HeatStep) -> Jet:
        """What the step adds to the jet of H in the frame. Without `derivatives` those are NaN."""
        value, radius = self.centre.change(step), self._radius[..., None]
        around = [place.change(step) - value for place in self._corners] or [np.nan * value] * len(
            self._turns
        )
        d = np.einsum("jm,jnab->nmab", self._turns.conj(), around) / (len(around) * radius)
        parts = value[:, None], d, d.swapaxes(2, 3).conj(), np.mean(around, 0)[:, None] / radius**2
        return Jet(*map(jnp.asarray, parts))


def best_step(metric: KahlerMetric, fibres: Fibres, trial: Trial, seed: int) -> HeatStep | None:
    """The lengths that leave the least (Lambda F)_0, by least squares; None if they gain little."""
    blocks = Pool(fibres.stream(seed, "heat step"), metric.unitary).take(_POINTS)
    frames = [fibres.frame(block.z, block.tangents) for block in blocks]
    jets = [inherited(frame, trial.grams(block)[0]) for block, frame in zip(blocks, frames, strict=True)]
    around = [Surroundings(metric, fibres, trial, *pair) for pair in zip(blocks, frames, strict=True)]
    weights = np.concatenate([block.weight for block in blocks])
    floors = _FLOORS * np.median(np.concatenate([each.centre.size for each in around]))

    def residuals(lengths: np.ndarray) -> np.ndarray:
        changes = [each.change(HeatStep(floors, lengths.reshape(2, -1))) for each in around]
        return (np.concatenate(list(map(_residuals, jets, changes))) * np.sqrt(weights)[:, None]).ravel()

    units, small = np.eye(2 * len(floors)), 1e-4
    before = residuals(0 * units[0])
    slopes = np.column_stack([(residuals(small * unit) - before) / small for unit in units])
    if not np.isfinite(slopes).all():
        return None
    lengths = -np.linalg.lstsq(slopes, before, rcond=1e-3)[0]
    gains = np.linalg.norm(residuals(lengths)) < _WORTHWHILE * np.linalg.norm(before)
    return HeatStep(floors, lengths.reshape(2, -1)) if gains else None
