"""Extra points in the cores: the small regions where a map of a monad is nearest to losing rank.

There the squared norm of a harmonic form grows like the fifth inverse power of the distance. Random slices
meet a core so seldom that a typical sample misses a percent of G, and an unlucky one is far off.

Round each centre, X is a graph over its tangent space, with the coordinates u. Points are drawn there with a
density like 1 / (depth^2n + |u|^2n), and carried to X by Newton's method.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import factorial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hymkit.numerics.device import blockwise
from hymkit.numerics.sampling_arrays import gaussian, squared
from hymkit.numerics.small import matrix_power

if TYPE_CHECKING:
    from hymkit.numerics.geometry import Geometry

_MOST_CORES = 256
_MOST_NEWTON_STEPS = 10
_SEARCH_STEPS = 12
# In the Fubini-Study metric: the largest radius of a patch, and the least distance between two centres.
_REACH, _APART = 0.4, 0.12
# Least singular values, over the typical one: at the edge of a patch, and the most that makes a core.
_EDGE, _DEEP = 0.5, 0.36

Matrices = Callable[..., Any]
"""(z, tangents) -> the values and derivatives (N, 1 + m, rows, columns) of a map with independent rows."""


class Patches(NamedTuple):
    """The points centre + u @ tangents + s @ normals with |u| < 1, in the adapted coordinates.

    Shapes: centre (N, coordinates), of unit length in each factor; tangents (N, n, coordinates) and normals
    (N, equations, coordinates), orthogonal to each other and to each factor of the centre; depth (N,), the
    least singular value at the centre over that at the edge.
    """

    centre: np.ndarray
    tangents: np.ndarray
    normals: np.ndarray
    depth: np.ndarray

    def chosen(self, rows: np.ndarray) -> Patches:
        return Patches(*(part[rows] for part in self))

    @classmethod
    def joined(cls, parts: Sequence[Patches]) -> Patches:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _combined(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.einsum("pk,pkc->pc", coefficients, rows)


class _Graphs:
    """X as a graph over its tangent spaces, on the host and in the adapted coordinates w."""

    def __init__(self, geometry: Geometry) -> None:
        self._equations, self.membership = geometry.equations, geometry.axes.membership
        self.back = np.linalg.inv(geometry.axes.change).astype(complex)

    def jets(self, function: Matrices, w: np.ndarray) -> np.ndarray:
        """Values, then the derivatives in each w."""
        return blockwise(lambda z: function(z, self.back), w @ self.back)

    def unit(self, w: np.ndarray) -> np.ndarray:
        return w / np.sqrt(squared(w) @ self.membership.T @ self.membership)

    def overlaps(self, w: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """The squared cosines (N, centres) of the angles between unit points, multiplied over the factors."""
        return np.prod([squared((w * own) @ centres.conj().T) for own in self.membership], 0)

    def at(self, w: np.ndarray) -> Patches:
        """With orthonormal tangents."""
        w, gradients = self.unit(w), self.jets(self._equations, self.unit(w))[:, 1:]
        across = np.concatenate([(w[:, None] * self.membership).mT, gradients.conj()], 2)
        basis = np.linalg.qr(across, mode="complete")[0].mT
        first, last = len(self.membership), across.shape[2]
        return Patches(w, basis[:, last:], basis[:, first:last], np.ones(len(w)))

    def lifted(self, patches: Patches, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points w, and |Omega|^2 over the Lebesgue measure of u. That is 0 if Newton's method fails."""
        w = patches.centre + _combined(u, patches.tangents)
        slopes, going = np.full(len(w), np.inf), np.arange(len(w))
        for _ in range(_MOST_NEWTON_STEPS):
            jets, normals = self.jets(self._equations, w[going]), patches.normals[going]
            jacobian = jets[:, 1:].mT @ normals.mT
            step = np.linalg.solve(jacobian, jets[:, 0, :, None])[..., 0]
            length = np.linalg.norm(step, axis=1)
            near, done = length < _REACH, length < 1e-8
            w[going[near]] -= _combined(step, normals)[near]
            slopes[going[done]] = squared(np.linalg.det(jacobian[done]))
            if not len(going := going[near & ~done]):
                break
        frame = np.concatenate([patches.centre[:, None] * self.membership, *patches[1:3]], 1)
        return w, squared(np.linalg.det(frame @ self.back)) / slopes

    def coordinates(self, patches: Patches, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """u, and w scaled as `lifted` would give it."""
        w = w / ((w * patches.centre.conj()) @ self.membership.T @ self.membership)
        tangents = patches.tangents
        return np.linalg.solve(tangents.conj() @ tangents.mT, tangents.conj() @ w[..., None])[..., 0], w


def _weakest(graphs: _Graphs, matrices: Matrices, at: Patches) -> tuple[np.ndarray, np.ndarray]:
    """The block r (N, k) of U^dagger M V from the least singular value on, and its derivatives (N, n, k)."""
    jets = graphs.jets(matrices, at.centre)
    left, _, right = np.linalg.svd(jets[:, 0])
    block = np.einsum("pr,pmrc->pmc", left[..., -1].conj(), jets) @ right[:, left.shape[1] - 1 :].conj().mT
    return block[:, 0], at.tangents @ block[:, 1:]


def find_cores(geometry: Geometry, matrices: Matrices, starts: np.ndarray) -> Patches:
    """By Gauss-Newton on X from points z, for a map whose least singular value is typically 1."""
    graphs = _Graphs(geometry)
    at, identity = graphs.at(starts @ geometry.axes.change), np.eye(geometry.manifold.dimension)
    for _ in range(_SEARCH_STEPS):
        residual, d = _weakest(graphs, matrices, at)
        damping = (squared(residual).sum(1) / _REACH**2)[:, None, None] * identity
        step = -np.linalg.solve(d.conj() @ d.mT + damping, d.conj() @ residual[..., None])[..., 0]
        w, density = graphs.lifted(at, step)
        at = graphs.at(np.where(density[:, None] > 0, w, at.centre))
    residual, d = _weakest(graphs, matrices, at)
    sizes, kept = np.linalg.norm(residual, axis=1), np.zeros(0, int)
    for number in np.argsort(sizes)[: np.sum(sizes < _DEEP)]:
        if not (graphs.overlaps(at.centre[[number]], at.centre[kept]) > 1 - _APART**2).any():
            kept = np.append(kept, number)
    shapes = matrix_power(d @ d.conj().mT / _EDGE**2 + identity / _REACH**2, -0.5)
    patches = at._replace(tangents=shapes @ at.tangents, depth=np.maximum(sizes / _EDGE, 1e-3))
    return patches.chosen(kept[:_MOST_CORES])


@dataclass(frozen=True)
class Cores:
    """Draws points in patches. Each point of X counts only in the patch of the nearest centre."""

    geometry: Geometry
    patches: Patches

    @property
    def _softening(self) -> np.ndarray:
        return self.patches.depth ** (2 * self.geometry.manifold.dimension)

    @property
    def _spans(self) -> np.ndarray:
        """The integral of 1 / (softening + v) over v = |u|^2n in each patch."""
        return np.log1p(1 / self._softening)

    def _density(self, numbers: np.ndarray, u: np.ndarray, omega: np.ndarray) -> np.ndarray:
        n, radii = u.shape[1], squared(u).sum(1)
        lebesgue = factorial(n) / np.pi**n / self._spans.sum() / (self._softening[numbers] + radii**n)
        return np.divide(lebesgue, omega, out=np.zeros(len(u)), where=(omega > 0) & (radii < 1))

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points z, and the density of one draw over |Omega|^2 there. That is 0 for a draw that failed."""
        graphs, spans, n = _Graphs(self.geometry), self._spans, self.geometry.manifold.dimension
        numbers = random.choice(len(spans), count, p=spans / spans.sum())
        volumes = self._softening[numbers] * np.expm1(spans[numbers] * random.random(count))
        u = gaussian(random, (count, n))
        u *= (volumes ** (0.5 / n) / np.linalg.norm(u, axis=1))[:, None]
        w, omega = graphs.lifted(self.patches.chosen(numbers), u)
        omega *= graphs.overlaps(graphs.unit(w), self.patches.centre).argmax(1) == numbers
        w = np.where(omega[:, None] > 0, w, self.patches.centre[numbers])
        return w @ graphs.back, self._density(numbers, u, omega)

    def density(self, z: np.ndarray) -> np.ndarray:
        """That of `draw`, at any points of X."""
        graphs, w = _Graphs(self.geometry), z @ self.geometry.axes.change
        numbers = graphs.overlaps(graphs.unit(w), self.patches.centre).argmax(1)
        u, w = graphs.coordinates(self.patches.chosen(numbers), w)
        inside, omega = np.flatnonzero(squared(u).sum(1) < 1), np.zeros(len(w))
        if len(inside):
            reached, found = graphs.lifted(self.patches.chosen(numbers[inside]), u[inside])
            # Another sheet of X may lie over the same u.
            omega[inside] = found * (np.linalg.norm(reached - w[inside], axis=1) < 1e-6)
        return self._density(numbers, u, omega)
