"""A numerical search for points of the manifold where a matrix of polynomials drops rank.

Finding such a point settles the matter, to rounding. Finding none is evidence, not proof.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from hymkit.bridge.errors import InputError, NotABundleError, SingularError
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import ManifoldData, Polynomials
from hymkit.numerics.device import blockwise, double_precision
from hymkit.numerics.sampling import Sampler
from hymkit.numerics.sampling_arrays import gaussian, squared
from hymkit.numerics.sampling_equations import Equations, rounding_bound
from hymkit.numerics.sampling_seeds import generator

_POINTS = {1: 5_000, 2: 20_000, 3: 50_000, 4: 100_000}  # by dimension; fewer for several equations
_STEPS = 100
_SMALLEST_TOLERANCE = 1e-12


def check_smooth(manifold: ManifoldData, sampler: Sampler) -> None:
    """Raise SingularError if a point is found where the Jacobian of the equations drops rank.

    On X, the numerators of a generalised equation all have its gradient, up to scale and earlier equations.
    """
    count = len(manifold.degrees)
    matrix = _ScaledMatrix(_jacobian(manifold.equations), sampler.equations, sampler.equations.frame)
    point = _search(matrix, count, _sample(sampler))
    if point is not None:
        raise SingularError(
            "Expected a smooth manifold, but it is singular, to within rounding, at "
            f"{_text(manifold, point)}: its Jacobian has rank below {count} there. Change the coefficients."
        )


def check_constant_rank(
    manifold: ManifoldData,
    sampler: Sampler,
    matrix: Polynomials,
    row_degrees: ArrayLike,
    column_degrees: ArrayLike,
    rank: int,
) -> None:
    """Raise NotABundleError if a point of the manifold is found where the matrix does not have this rank.

    Entry (i, j) has degree row_degrees[i] - column_degrees[j].
    """
    _check_degrees(manifold, matrix, row_degrees, column_degrees)
    if not 0 <= rank <= min(matrix.shape):
        raise NotABundleError(f"Expected a map of rank {rank}, but found a matrix of shape {matrix.shape}.")
    if not min(matrix.shape):
        return
    scaled = _ScaledMatrix(matrix, sampler.equations, np.eye(matrix.shape[1]))
    w = _sample(sampler)
    excess = np.linalg.svd(scaled.values(w[:, :64]), compute_uv=False)[:, rank:]
    if np.any(excess > 100 * scaled.tolerance):
        raise NotABundleError(f"Expected a map of rank {rank}, but it has a higher rank at random points.")
    point = _search(scaled, rank, w) if rank else None
    if point is not None:
        raise NotABundleError(
            f"Expected a map of rank {rank} all over the manifold, but its rank drops, to within rounding, "
            f"at {_text(manifold, point)}. The result is a sheaf, not a bundle: change the map."
        )


def _check_degrees(manifold: ManifoldData, matrix: Polynomials, rows: ArrayLike, columns: ArrayLike) -> None:
    """The rank at a point of projective space has a meaning only if the entries have these degrees."""
    factors = len(manifold.dimensions)
    expected = np.reshape(rows, (-1, 1, factors)) - np.reshape(columns, (1, -1, factors))
    if expected.shape[:2] != matrix.shape:
        raise InputError(f"Expected a matrix of shape {expected.shape[:2]}, but found {matrix.shape}.")
    found = matrix.exponents @ np.eye(factors, dtype=int)[manifold.factor_of]
    for term in np.flatnonzero((found != expected.reshape(-1, factors)[matrix.entries]).any(axis=1)):
        entry = divmod(int(matrix.entries[term]), matrix.shape[1])
        raise InputError(f"Expected degree {expected[entry]} in entry {entry}, but found {found[term]}.")


class _ScaledMatrix:
    """M(frame w) `mixing`, with rows and columns scaled so that its entries are of order 1."""

    def __init__(self, polynomials: Polynomials, equations: Equations, mixing: np.ndarray) -> None:
        self.equations = equations
        self._evaluator = evaluator(polynomials)
        self._mixing = mixing
        self._scales = np.ones(polynomials.shape)
        # Sizes are taken over the ambient space, since on X an entry may be nothing but rounding.
        w = equations.normalise(gaussian(generator(0, "scales"), (len(equations.frame), 256)))
        sizes = squared(self.values(w)).mean(axis=0)
        for axis in (1, 0) * 8:
            totals = np.sum(sizes * self._scales**2, axis=axis, keepdims=True)
            self._scales /= np.sqrt(np.where(totals > 0, totals, 1))
        rounding = rounding_bound(polynomials, equations.frame) @ np.abs(mixing) * self._scales
        self.tolerance = max(_SMALLEST_TOLERANCE, np.linalg.norm(rounding) + equations.rounding)

    def values(self, w: np.ndarray) -> np.ndarray:
        """(N, rows, columns) at points w (coordinates, N)."""
        return self._evaluate(w, None)[:, 0]

    def jets(self, w: np.ndarray) -> np.ndarray:
        """(N, 1 + coordinates, rows, columns): the values, then the derivatives in w."""
        return self._evaluate(w, self.equations.frame.T)

    def _evaluate(self, w: np.ndarray, tangents: np.ndarray | None) -> np.ndarray:
        with double_precision():
            raw = blockwise(lambda z: self._evaluator(z, tangents), (self.equations.frame @ w).T + 0j)
        return np.tensordot(raw, self._mixing, 1) * self._scales


def _sample(sampler: Sampler) -> np.ndarray:
    manifold = sampler.manifold
    count = max(_POINTS[min(manifold.dimension, 4)] // len(manifold.degrees) ** 1.3, 1000)
    return sampler.equations.coordinates(np.asarray(sampler.draw(int(count), 0).z).T)


def _search(matrix: _ScaledMatrix, rank: int, w: np.ndarray) -> np.ndarray | None:
    """A point z of the manifold where the rank is below `rank`, by Gauss-Newton from the worst points w."""
    order = np.argsort(np.linalg.svd(matrix.values(w), compute_uv=False)[:, rank - 1])
    # Some starts are spread over the rest, in case one nearly bad region holds all the worst points.
    worst = len(order) // 16
    w = w[:, np.concatenate([order[:worst], order[worst::64]])]
    record = np.full(w.shape[1], np.inf)
    for step in range(_STEPS):
        size, stepped = _gauss_newton(matrix, rank, w)
        if size.min() < matrix.tolerance:
            return matrix.equations.frame @ w[:, size.argmin()]
        w = stepped
        if step and step % 4 == 0:
            # First the better half goes on; then those that still converge, as near a zero of any order.
            going = size < (np.median(size) if step == 4 else 0.7 * record)
            w, record = w[:, going], size[going]
            if not going.any():
                break
    return None


def _gauss_newton(matrix: _ScaledMatrix, rank: int, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of the residual at w, and the next points.

    The residual is the equations, and the block of U^dagger M V from singular value number `rank` on.
    """
    equations, (size, count) = matrix.equations, w.shape
    jets = matrix.jets(w)
    left, _, right = np.linalg.svd(jets[:, 0])
    block = left[:, None, :, rank - 1 :].conj().mT @ jets @ right[:, None, rank - 1 :].conj().mT
    jacobian = equations.jacobian(w)
    on_manifold = np.concatenate([equations.values(w, jacobian)[:, None], jacobian], axis=1)
    rows = np.concatenate([block.reshape(count, 1 + size, -1).mT, on_manifold.transpose(2, 0, 1)], axis=1)
    residual = np.linalg.norm(rows[..., 0], axis=1)
    # Rescaling a factor would shrink the residual without moving the point.
    rescalings = equations.membership * w.T.conj()[:, None]
    damping = (0.3 * residual + 1e-30)[:, None, None] * np.eye(size)
    constraints = np.pad(np.concatenate([10 * rescalings, damping], axis=1), ((0, 0), (0, 0), (0, 1)))
    # QR, not the normal equations: at a multiple zero the derivative is as small as the root of rounding.
    system = np.concatenate([np.roll(rows, -1, axis=2), constraints], axis=1)
    triangle = np.asarray(np.linalg.qr(system, mode="r"))
    change = np.linalg.solve(triangle[:, :size, :size], triangle[:, :size, size:])[..., 0]
    return residual, equations.normalise(w - change.T)


def _jacobian(polynomials: Polynomials) -> Polynomials:
    variables = polynomials.exponents.shape[1]
    term, variable = np.nonzero(polynomials.exponents)
    return Polynomials(
        shape=(*polynomials.shape, variables),
        entries=polynomials.entries[term] * variables + variable,
        exponents=polynomials.exponents[term] - np.eye(variables, dtype=int)[variable],
        coefficients=polynomials.coefficients[term] * polynomials.exponents[term, variable],
    )


def _text(manifold: ManifoldData, z: np.ndarray) -> str:
    """Homogeneous coordinates, with the largest of each factor set to 1."""
    factors = []
    for part in np.split(z, np.cumsum(np.add(manifold.dimensions, 1))[:-1]):
        scaled = np.round(part / part[np.abs(part).argmax()], 6) + 0.0
        factors.append(" : ".join(f"{x:g}" if x.imag else f"{x.real:g}" for x in scaled))
    return " x ".join(f"[{factor}]" for factor in factors)
