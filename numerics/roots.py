"""All the points where random lines meet a hypersurface."""

from __future__ import annotations

import numpy as np

from hymkit.numerics.sampling_arrays import (
    Array,
    Random,
    State,
    gaussian,
    iterate,
    namespace,
    product,
    squared,
)
from hymkit.numerics.sampling_equations import Equations
from hymkit.numerics.slices import SliceKinds

# The iteration converges quadratically, so a step this small leaves only rounding.
_LAST_STEP = 1e-9


class LineSolver:
    """A slice of a hypersurface is a line w = a + x b, with b in one factor and orthogonal to a."""

    def __init__(self, equations: Equations, kinds: SliceKinds) -> None:
        self._equations = equations
        self._kinds = kinds
        moving = np.argmax(np.array(equations.manifold.dimensions) - kinds.hyperplanes, axis=1)
        self._supports = equations.membership[moving].T
        # A gradient gives both q and dq/dx, so half as many nodes as coefficients fix the polynomial.
        count = kinds.width // 2 + 1
        self._nodes = np.exp(2j * np.pi * np.arange(count) / count)[:, None]
        powers = np.arange(2 * count)
        conditions = np.concatenate([self._nodes**powers, powers * self._nodes ** (powers - 1)])
        self._interpolation = np.linalg.inv(conditions)[: kinds.width + 1]

    def slices(self, random: Random, kinds: Array) -> Array:
        """Random lines (a, b), of shape (2, coordinates, S)."""
        xp, equations = namespace(kinds), self._equations
        a, b = gaussian(random, (2, len(self._supports), len(kinds)))
        a = equations.normalise(a)
        support = xp.asarray(self._supports)[:, kinds]
        b = (b - a * (b * support * a.conj()).sum(axis=0)) * support
        return xp.stack([a, b * (1 / xp.sqrt(squared(b).sum(axis=0)))])

    def solve(self, lines: Array, kinds: Array, attempt: Array | None = None) -> tuple[Array, Array]:
        """The roots (coordinates, width, S), and which lines gave them all. Spare slots hold any point."""
        xp, equations = namespace(lines), self._equations
        a, b = lines[0][:, None], lines[1][:, None]
        nodes = a + self._nodes * b
        flat = nodes.reshape(len(nodes), -1)
        jacobian = equations.jacobian(flat)
        values = equations.values(flat, jacobian).reshape(nodes.shape[1:])
        slopes = (jacobian.reshape(nodes.shape) * b).sum(axis=0)
        coefficients = product(self._interpolation, xp.concatenate([values, slopes]))
        uneven = (self._kinds.roots < self._kinds.width).any()
        degrees = xp.asarray(self._kinds.roots)[kinds] if uneven else None
        x, solved = polynomial_roots(coefficients, degrees, 0 if attempt is None else attempt)
        return equations.normalise(a + x * b), solved


def polynomial_roots(coefficients: Array, degrees: Array | None, attempt: Array = 0) -> tuple[Array, Array]:
    """All roots (D, S) of sum_k coefficients[k] x^k by the Weierstrass iteration, and which converged.

    With `degrees` (S,), each polynomial stops at its own degree, and zeros follow its roots.
    """
    xp = namespace(coefficients)
    width = len(coefficients) - 1
    slots = np.arange(width)[:, None]
    if degrees is not None:
        # Multiplying by a power of x evens the degrees. The new roots start at 0 exactly, and stay there.
        sources = np.arange(width + 1)[:, None] - (width - degrees)
        coefficients = xp.take_along_axis(coefficients, xp.maximum(sources, 0), axis=0) * (sources >= 0)
    monic = coefficients[:-1] * (1 / coefficients[-1])
    start = xp.exp(1j * (attempt + 2 * np.pi * slots / width)) * xp.ones_like(monic)
    if degrees is not None:
        start = start * (slots < degrees)

    def step(state: State, fixed: State) -> tuple[State, Array]:
        (x,), (lower,) = state, fixed
        value = x + lower[-1]
        for coefficient in lower[-2::-1]:
            value *= x
            value += coefficient
        twice = xp.concatenate([x, x])
        slope = x - twice[1 : width + 1]
        for shift in range(2, width):
            slope *= x - twice[shift : shift + width]
        change = value * slope.conj()
        change *= 1 / (squared(slope) + 1e-300)
        x = x - change
        return (x,), (squared(change) < _LAST_STEP**2 * (1 + squared(x))).all(axis=0)

    (x,), solved = iterate(step, (start,), (monic,), 60 * (attempt + 1))
    return x, solved
