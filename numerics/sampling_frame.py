"""Chooses the linear coordinates in which slices are Gaussian, so that the weights are nearly equal.

Every choice gives an unbiased sample. This one depends only on the manifold, never on a caller's seed.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from hymkit.bridge.errors import ConvergenceError, SingularError
from hymkit.bridge.plain import ManifoldData
from hymkit.numerics.roots import LineSolver
from hymkit.numerics.sampling_blocks import Blocks
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.sampling_seeds import generator
from hymkit.numerics.slices import SliceKinds
from hymkit.numerics.tracking import PathSolver

_PILOT_POINTS = 1500
_PILOT_ROUNDS = 4
# The user's coordinates often keep the equations sparse, so a small gain is not worth leaving them.
_WORTHWHILE = 1.05
_LARGEST_ROUNDING = 1e-4


def adapted_blocks(manifold: ManifoldData) -> Blocks:
    """A sampler in coordinates where the Fubini-Study metrics are balanced at degree 1."""
    kinds = SliceKinds(manifold)
    random = generator(0, "pilot")
    with np.errstate(all="ignore"):
        blocks = _blocks(_well_scaled(manifold), kinds, None)
        for _ in range(_PILOT_ROUNDS):
            z, mass = _pilot(blocks, random)
            even = 1 / np.mean((mass / mass.mean()) ** 2)
            # A few heavy points would pull the frame onto themselves.
            weights = np.minimum(mass, np.quantile(mass, 0.98))
            weights /= weights.sum()
            equations = Equations(manifold, _balanced_frame(blocks.equations, z, weights))
            if equations.rounding > _LARGEST_ROUNDING:
                raise _lost_in_rounding()
            candidate = _blocks(equations, kinds, blocks)
            gain = weights @ mass / (weights @ candidate.mass(equations.coordinates(z)))
            if not gain > _WORTHWHILE:
                break
            blocks = candidate
            if even > 0.25:  # the pilot was good enough to trust
                break
    if even < 0.1:
        warnings.warn(
            f"the weights are very uneven: the effective sample size is about {even:.1%} of the points. The "
            "manifold is close to a degenerate one, and sampling errors may be understated",
            RuntimeWarning,
            stacklevel=2,
        )
    return blocks


def _blocks(equations: Equations, kinds: SliceKinds, previous: Blocks | None) -> Blocks:
    if len(equations.degrees) == 1:
        return Blocks(equations, kinds, LineSolver(equations, kinds))
    known = previous.solver if previous and isinstance(previous.solver, PathSolver) else None
    return Blocks(equations, kinds, PathSolver(equations, kinds, known))


def _pilot(blocks: Blocks, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    try:
        z, mass, _ = blocks.run(blocks.kinds.plan(_PILOT_POINTS, random), random)
    except ConvergenceError as error:
        raise SingularError(str(error)) from None
    if not np.all((mass > 0) & (mass < np.inf)):
        raise SingularError(
            "expected a finite, non-zero |Omega|^2 at random points, found otherwise. Check the equations "
            "for a repeated factor, and for coefficients beyond the range of double precision"
        )
    return z.T, mass


def _lost_in_rounding() -> SingularError:
    return SingularError(
        "expected a smooth manifold, found one that double precision cannot tell from a singular one, since "
        "the terms of its equations nearly cancel. If it is smooth, write it in better coordinates"
    )


def _well_scaled(manifold: ManifoldData) -> Equations:
    """Undo a bad choice of coordinates with no points, by lowering the norms of the equations over SL(n + 1).

    At the minimum the moments are the identity (Kempf and Ness). Special equations may have no minimum, and
    are left as they are.
    """
    given = equations = Equations(manifold, np.eye(len(manifold.factor_of)))
    power = -0.5 / given.degrees.sum(axis=1).max()
    for _ in range(100):
        moments = equations.moments().T
        if np.linalg.eigvalsh(moments)[0] > 0.5:
            return equations
        change = _by_factor(given, moments, lambda x: np.maximum(x, 1e-12) ** power)
        frame = equations.frame @ change
        if np.ptp(np.log10(np.linalg.norm(frame, axis=1))) > 25:
            break
        equations = Equations(manifold, frame)
        if not equations.rounding < _LARGEST_ROUNDING:
            if len(given.degrees) == 1:  # a smooth hypersurface always has a minimum
                raise _lost_in_rounding()
            break
    return given


def _balanced_frame(equations: Equations, z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Donaldson's iteration towards <w w^dagger / |w|^2> = constant, on points z (coordinates, N)."""

    def root(eigenvalues: np.ndarray) -> np.ndarray:
        # A manifold that lies in a hyperplane says nothing about the direction across it.
        seen = eigenvalues > 1e-12
        return np.sqrt(np.where(seen, eigenvalues * seen.sum(), 1))

    frame, w = equations.frame, equations.coordinates(z)
    for _ in range(12):
        change = _by_factor(equations, (w * weights) @ w.conj().T, root)
        frame, w = frame @ change, equations.normalise(np.linalg.inv(change) @ w)
    return frame


def _by_factor(
    equations: Equations, matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """A function of each factor's diagonal block of a Hermitian matrix, scaled to determinant 1."""
    result = np.zeros(matrix.shape, complex)
    for own in equations.membership:
        eigenvalues, vectors = np.linalg.eigh(matrix[np.ix_(own, own)])
        values = function(eigenvalues)
        result[np.ix_(own, own)] = (vectors * values / np.exp(np.log(values).mean())) @ vectors.conj().T
    return result
