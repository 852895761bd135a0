"""All the points of random slices of a complete intersection, by following them from a solved slice.

A slice is a matrix L (n, coordinates) of orthonormal hyperplanes. The number of its roots is known from
topology, so a result is checked by counting distinct roots, and the paths can take long, cheap steps.
"""

from __future__ import annotations

import numpy as np

from hymkit.bridge.errors import SingularError
from hymkit.numerics.sampling_arrays import (
    Array,
    Random,
    State,
    gaussian,
    iterate,
    least_norm,
    namespace,
    squared,
    unit_rows,
)
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.sampling_seeds import generator
from hymkit.numerics.slices import SliceKinds

# On the first attempt: the Newton correction that a step aims at, the first step's length, the most steps.
_CORRECTION, _FIRST_STEP, _STEPS = 0.015, 0.1, 64
_LAST_STEP = 1e-8  # Newton's method converges quadratically, so a step this small leaves only rounding
_SAME_ROOT = 1e-7
_SEARCH_ROUNDS = 7


class PathSolver:
    """Keeps one solved slice of each kind, and solves others by moving its hyperplanes."""

    def __init__(self, equations: Equations, kinds: SliceKinds, previous: PathSolver | None = None) -> None:
        """`previous`, a solver for the same manifold in similar coordinates, saves the search."""
        self._equations = equations
        self._kinds = kinds
        self._supports = equations.membership[kinds.factors].transpose(1, 2, 0)
        random = generator(0, "base slices")
        self._probes = gaussian(random, (2, len(equations.factor_of), 1))
        change = np.linalg.solve(previous._equations.frame, equations.frame) if previous else equations.frame
        if previous is None or np.linalg.cond(change) > 30:
            self._bases: np.ndarray = self.slices(random, np.arange(len(kinds.roots)))
            self._starts: np.ndarray = self._search(random)
        else:
            self._bases = unit_rows(change.T @ previous._bases)
            self._starts = equations.normalise(np.tensordot(np.linalg.inv(change), previous._starts, 1))

    def slices(self, random: Random, kinds: Array) -> Array:
        """Random slices, of shape (n, coordinates, S)."""
        support = namespace(kinds).asarray(self._supports)[..., kinds]
        return unit_rows(gaussian(random, support.shape) * support)

    def solve(self, slices: Array, kinds: Array, attempt: Array | None = None) -> tuple[Array, Array]:
        """The roots (coordinates, width, S), and which slices gave them all. Spare slots hold any point.

        Each further attempt, counted from 1, takes another path with more care.
        """
        xp, width = namespace(slices), self._kinds.width
        bases = _aligned(xp.asarray(self._bases)[..., kinds], slices)
        if attempt is not None:
            bases = bases * xp.exp(1j * xp.sin(2.4 * attempt))
        wanted = np.arange(width)[:, None] < xp.asarray(self._kinds.roots)[kinds]
        starts = xp.asarray(self._starts)[..., kinds]
        w, found = self._follow(
            starts.reshape(len(starts), -1),
            xp.tile(bases, width),
            xp.tile(slices, width),
            attempt,
            wanted.reshape(-1),
        )
        found = found.reshape(wanted.shape)
        labels = self._labels(w).reshape(wanted.shape)
        repeated = (squared(labels - labels[:, None]) < _SAME_ROOT**2) & np.tri(width, k=-1, dtype=bool)[
            ..., None
        ]
        return w.reshape(starts.shape), ((found & ~repeated.any(axis=1)) | ~wanted).all(axis=0)

    def _follow(
        self, w: Array, origins: Array, targets: Array, attempt: Array | None, wanted: Array | None = None
    ) -> tuple[Array, Array]:
        """Carry roots w (coordinates, N) of (1 - t) origins + t targets to t = 1; say which arrived."""
        xp, equations = namespace(w), self._equations
        kind, real = (np.complex64, np.float32) if attempt is None else (np.complex128, np.float64)
        care = 1 if attempt is None else 2**attempt
        aim = _CORRECTION / care**1.5

        def step(state: State, fixed: State) -> tuple[State, Array]:
            # `curve` is the Taylor series of the path, and `left` = 1 - t.
            (curve, left, stride), (end, motion) = state, fixed
            h = xp.minimum(stride, left)
            x = h.astype(kind)
            guess = curve[0] + x * (curve[1] + x * curve[2])
            # Newton's method cannot correct a drift in phase, which the extrapolation would amplify.
            overlaps = equations.factor_sums(curve[0] * guess.conj())
            guess = equations.normalise(guess * equations.spread(overlaps))
            correction, velocity = self._newton(guess, end - (left - h).astype(kind) * motion, motion)
            size = xp.sqrt(squared(correction).sum(axis=0))
            accepted = (size < 2.5 * aim) & (left > 0)
            point, rate = guess + correction, (1 / h).astype(kind)
            bend = (velocity - (point - curve[0]) * rate) * rate
            curve = xp.where(accepted, xp.stack([point, velocity, bend]), curve)
            left = xp.where(accepted, left - h, left)
            return (curve, left, h * xp.fmin(xp.fmax(xp.cbrt(aim / size), 0.3), 2)), left == 0

        start, end, motion = w.astype(kind), targets.astype(kind), (targets - origins).astype(kind)
        velocity = self._newton(start, end - motion, motion)[1]
        stride = (_FIRST_STEP / care / xp.sqrt(squared(velocity).sum(axis=0))).astype(real)
        state = (xp.stack([start, velocity, xp.zeros_like(start)]), xp.ones_like(stride), stride)
        (curve, _, _), arrived = iterate(step, state, (end, motion), _STEPS * care, wanted)
        return self._polish(curve[0].astype(complex), targets, 6, arrived)

    def _newton(self, w: Array, slices: Array, motion: Array | None = None) -> Array:
        """The Newton correction (1, coordinates, N) and, if the slices have a `motion`, the root's velocity.

        The shortest solutions are orthogonal to the rescalings of each factor, so no chart is needed.
        """
        xp = namespace(w)
        jacobian = self._equations.jacobian(w)
        values = self._equations.values(w, jacobian)
        sides = [xp.concatenate([values, (slices * w).sum(axis=1)])]
        if motion is not None:
            sides.append(xp.concatenate([xp.zeros_like(values), (motion * w).sum(axis=1)]))
        rows = xp.concatenate([jacobian, slices])
        return least_norm(xp.concatenate([rows, -xp.stack(sides, axis=1)], axis=1), len(w))

    def _polish(
        self, w: Array, slices: Array, limit: int, wanted: Array | None = None
    ) -> tuple[Array, Array]:
        def step(state: State, fixed: State) -> tuple[State, Array]:
            (correction,) = self._newton(state[0], fixed[0])
            done = squared(correction).sum(axis=0) < _LAST_STEP**2
            return (self._equations.normalise(state[0] + correction),), done

        (w,), converged = iterate(step, (w,), (slices,), limit, wanted)
        return w, converged

    def _labels(self, w: Array) -> Array:
        """A random complex function of each point, which ignores the phase of each factor."""
        first, second = (self._equations.factor_sums(probe * w) for probe in self._probes)
        return (first * second.conj()).sum(axis=0)

    def _search(self, random: np.random.Generator) -> np.ndarray:
        """The roots (coordinates, width, kinds) of the base slices.

        Newton's method finds points on the manifold. Each is a root of a slice laid through it, and is
        carried from there to the base slice, until the base has all its roots.
        """
        needed = self._kinds.roots
        size = len(self._equations.factor_of)
        starts = np.zeros((size, self._kinds.width, len(needed)), complex)
        labels: list[list[complex]] = [[] for _ in needed]
        short = np.arange(len(needed))
        for attempt in range(_SEARCH_ROUNDS):
            kinds = np.repeat(short, needed[short] * max(2 ** (attempt + 1), 64 // needed[short].sum()))
            w = self._equations.normalise(gaussian(random, (size, len(kinds))))
            w, landed = self._polish(w, np.zeros((0, *w.shape)), 40)
            targets = self._bases[..., kinds]
            through = self._supports[..., kinds] * w.conj()
            origins = unit_rows(targets - (targets * w).sum(axis=1, keepdims=True) * through)
            w, found = self._follow(w, origins, targets, attempt // 2 or None, landed)
            for kind, label, root in zip(kinds[found], self._labels(w)[found], w.T[found], strict=True):
                known = labels[kind]
                if len(known) < needed[kind] and all(abs(label - other) > _SAME_ROOT for other in known):
                    # Filling the later slots too keeps the spare ones on the manifold.
                    starts[:, len(known) :, kind] = root[:, None]
                    known.append(label)
            short = np.flatnonzero(needed > [len(known) for known in labels])
            if not len(short):
                return starts
        raise SingularError(
            f"expected a random slice to meet the manifold in {needed[short[0]]} distinct points, found "
            f"{len(labels[short[0]])}. The equations have a multiple component, or one of too high a "
            "dimension: check that they are independent"
        )


def _aligned(slices: Array, targets: Array) -> Array:
    """The same slices, by hyperplanes close to those of the targets, so that the path between is short."""
    overlaps = (targets[:, None] * slices.conj()).sum(axis=2)
    return unit_rows((overlaps[:, :, None] * slices).sum(axis=1))
