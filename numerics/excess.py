"""By how much the squared norms of trial forms exceed the harmonic ones, judged from how fits change."""

from __future__ import annotations

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.small import matrix_power

_SLOWEST = 0.9


def likely_share(relative_excess: float, is_galerkin: bool) -> tuple[float, float]:
    """The true excess over its estimate, and the standard deviation of that, as finer fits have shown them.

    For Galerkin's fits with a small excess it lay between 0.4 and 0.9, also where a deadline cut them short.
    Two deviations span 0 to 1.2, which covers an unjudged fit too, whose estimate is about an upper bound.
    For other fits it is mostly between 0.3 and 1, or less.
    """
    return (0.6, 0.3) if is_galerkin and relative_excess < 0.2 else (0.5, 0.5)


@quick_jit
def overlaps(forms: Array, weight: Array) -> Array:
    """The sum of weight * eta_a conj(eta_b), for forms (N, m, classes, rank) in unitary frames."""
    rows = jnp.moveaxis(forms * jnp.sqrt(weight)[:, None, None, None], 2, 0).reshape(forms.shape[2], -1)
    return rows @ rows.conj().T


@dataclass(frozen=True)
class Sampled:
    """A fit on unseen points: its forms (N, m, classes, rank) and codifferentials (N, classes, rank)."""

    forms: np.ndarray
    divergences: np.ndarray


class Judge:
    """Keeps the fits that improved on all before them, beginning with the reference forms.

    `excess` (classes, classes) estimates how far the Gram matrix of the best lies above the matter metric.
    `size` is that of the Kähler moduli, and 4 / size about the lowest eigenvalue that an error can have.
    """

    def __init__(self, weights: np.ndarray, sectors: np.ndarray, reference: Sampled, size: float) -> None:
        self._weights, self._related = weights / weights.sum(), sectors[:, None] == sectors
        self.history, self.is_judged, self._lowest = [reference], False, 4 / size
        self.sizes = self.gram(reference.forms)
        # With no correction, only the order of magnitude of G is known.
        self.excess = 3 * self.sizes

    def gram(self, forms: np.ndarray) -> np.ndarray:
        return np.asarray(overlaps(forms, self._weights)) * self._related

    @property
    def white(self) -> np.ndarray:
        """G^-1/2 of the best fit."""
        return matrix_power(self.sizes, -0.5)

    @property
    def relative_excess(self) -> float:
        """The largest on orthonormal forms."""
        return float(np.diagonal(self.white @ self.excess @ self.white).real.max())

    def residual(self, fit: Sampled) -> np.ndarray:
        """The squared mean length of the codifferentials in the sector of each class.

        A mean square would be ruled by a few points where a map nearly drops rank, which add little to G.
        """
        squares = (abs(np.tensordot(fit.divergences, self.white, (1, 1))) ** 2).sum(1)
        return (self._weights @ np.sqrt(squares @ self._related)) ** 2 + 1e-300

    def accept(self, new: Sampled) -> bool:
        """Keep a fit if it beats the best.

        The excess is the square of the error in eta, and is taken to fall like the residual.
        """
        if not np.isfinite(new.forms).all():
            return False
        *earlier, last = map(self.residual, [*self.history, new])
        if not last.sum() < earlier[-1].sum():
            return False
        worse = [n for n, residual in enumerate(earlier) if residual.sum() > 1.8 * last.sum()]
        # A small ansatz may leave the reference nearly as it was. So little change then proves nothing.
        older, self.is_judged = max(worse, default=0), bool(worse)
        ratio = np.minimum(last / earlier[older], _SLOWEST)
        self.excess = self.gram(self.history[older].forms - new.forms) * (ratio / (1 - ratio))[:, None]
        self.history, self.sizes = [*self.history, new], self.gram(new.forms)
        if not self.is_judged:
            self.excess += self.sizes * (last / self._related.sum(1) / self._lowest)[:, None]
        return True
