"""Harmonic representatives of classes in H^1(V), as users see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError
from hymkit.algebra.validation import as_list
from hymkit.arguments import Locations
from hymkit.bridge.class_lowering import class_coordinates
from hymkit.connection import HymMetric
from hymkit.numerics.device import double_precision
from hymkit.numerics.geometry import Block
from hymkit.numerics.harmonic import SummandForms
from hymkit.numerics.small import matmul
from hymkit.result import Result


@dataclass(frozen=True)
class Selection:
    """The classes that the user asked for, and their coordinates (classes, h1) in `V.h1_basis()`."""

    classes: tuple[Any, ...]
    coordinates: np.ndarray

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and np.array_equal(self.coordinates, other.coordinates)

    @classmethod
    def read(cls, bundle: Bundle, classes: Any) -> Selection:
        if classes is None:
            basis = bundle.h1_basis()
            return cls(tuple(basis), np.eye(len(basis), dtype=complex))
        listed = tuple(as_list(classes, "the classes"))
        coordinates = class_coordinates(bundle, listed)
        sizes = np.linalg.norm(coordinates, axis=1, keepdims=True)
        for count, (name, size) in enumerate(zip(listed, sizes[:, 0], strict=True), 1):
            if not size:
                raise InputError(
                    f"Expected non-zero classes, but {name} is zero in H^1(V): on X it lies in the image of "
                    "f. It cannot be normalised, so leave it out; V.h1_basis() lists a basis."
                )
            if np.linalg.matrix_rank(coordinates[:count] / sizes[:count], tol=1e-9) < count:
                raise InputError(
                    f"Expected independent classes, but in H^1(V) {name} is a combination of those before "
                    "it. Leave it out."
                )
        return cls(listed, coordinates)


@dataclass(frozen=True)
class SolvedSummand:
    """The forms of one summand, its positions in B, and the numbers of its classes in `V.h1_basis()`."""

    forms: SummandForms
    positions: tuple[int, ...]
    numbers: np.ndarray


@jax.jit
def _mixed_vectors(forms: Array, vectors: Array, mixing: Array, embedding: Array) -> Array:
    return jnp.einsum("ab,pmbi->pmai", mixing, matmul(matmul(forms, vectors[:, None]), embedding))


class HarmonicForms(Result):
    """The harmonic (0,1)-forms of `classes`.

    `error` estimates the largest relative excess of a form's squared norm over the harmonic form's, in the
    metrics that were given; `converged` says whether it met the tolerance.
    """

    def __init__(self, hym: HymMetric, selection: Selection, solved: list[SolvedSummand], tol: float) -> None:
        self.hym, self.classes = hym, selection.classes
        self._selection, self._solved = selection, solved
        self.error = max((part.forms.relative_excess for part in solved), default=0.0)
        self.converged = bool(self.error <= tol)

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def _mixing(self) -> np.ndarray:
        """The classes in terms of those that were solved for, which fill whole sectors."""
        return self._selection.coordinates[:, [n for part in self._solved for n in part.numbers]]

    def _vectors(self, block: Block, harmonic: bool = True) -> Any:
        """(N, m, classes, rank B), at a block whose data is the Kähler potential."""
        identity = np.eye(len(self.hym._degrees))
        total: Any = np.zeros((*block.tangents.shape[:2], len(self), len(identity)), complex)
        for part in self._solved:
            gauged = part.forms.gauged(block)
            forms = part.forms.at(gauged, harmonic)
            mixing = self._selection.coordinates[:, part.numbers]
            total = total + _mixed_vectors(forms, gauged.data.vectors, mixing, identity[list(part.positions)])
        return total

    @double_precision()
    def values(self, z: ArrayLike, u: ArrayLike, harmonic: bool = True) -> np.ndarray:
        """eta_a(conj u_mu) as vectors of B, (N, m, classes, rank B), for tangents u (N, m, coordinates).

        With `harmonic=False`, the reference representatives that the fit started from.
        """
        metric = self.hym.metric._fitted
        at = Locations(metric.geometry, z)
        vectors = at.apply(lambda block: self._vectors(metric.along(block), harmonic), at.tangents(u))
        return vectors * at.fibre_scale(self.hym._degrees)[:, None]

    def __repr__(self) -> str:
        return f"HarmonicForms({len(self)} classes, error={self.error:.1e}, converged={self.converged})"
