"""Harmonic representatives of classes in H^1, as users see them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.constructions import Construction, read_construction, read_leg
from hymkit.algebra.equivariant import Modes
from hymkit.algebra.errors import InputError
from hymkit.algebra.validation import as_list
from hymkit.arguments import Locations
from hymkit.bridge.class_lowering import class_coordinates
from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.product_lowering import lower_words
from hymkit.connection import HymMetric
from hymkit.numerics.device import double_precision
from hymkit.numerics.form_training import class_curves
from hymkit.numerics.geometry import Block
from hymkit.numerics.harmonic import SummandForms
from hymkit.numerics.small import matmul
from hymkit.result import Result


@dataclass(frozen=True)
class Selection:
    """The classes that the user asked for, and their coordinates (classes, h1) in their bundle's basis.

    `is_block` says that a symmetry other than the phases makes them orthogonal to all other classes.
    """

    classes: tuple[Any, ...]
    coordinates: np.ndarray
    construction: Construction
    is_block: bool = False

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Selection)
            and (self.construction, self.is_block) == (other.construction, other.is_block)
            and np.array_equal(self.coordinates, other.coordinates)
        )

    @classmethod
    def read(cls, base: Bundle, classes: Any, bundle: Any = None) -> Selection:
        """Classes of `bundle`, a construction of `base`; or a bundle, for all its classes."""
        if bundle is None:
            construction, classes = read_leg(base, classes)
        else:
            construction = read_construction(base, bundle)
        if classes is None:
            basis = construction.bundle.h1_basis()
            return cls(tuple(basis), np.eye(len(basis), dtype=complex), construction)
        listed = classes if isinstance(classes, Modes) else tuple(as_list(classes, "the classes"))
        coordinates = class_coordinates(construction.bundle, listed)
        sizes = np.linalg.norm(coordinates, axis=1, keepdims=True)
        for count, (name, size) in enumerate(zip(listed, sizes[:, 0], strict=True), 1):
            if not size:
                raise InputError(
                    f"Expected non-zero classes, but {name} is zero in H^1({construction}): "
                    "on X it is exact, as the image of f is. It cannot be normalised, so leave it out; "
                    ".h1_basis() lists a basis."
                )
            if np.linalg.matrix_rank(coordinates[:count] / sizes[:count], tol=1e-9) < count:
                raise InputError(
                    f"Expected independent classes, but in H^1({construction}) {name} is a combination of "
                    "those before it. Leave it out."
                )
        return cls(listed, coordinates, construction, isinstance(listed, Modes) and listed.is_block)

    def require_invariant(self, kahler: tuple[Any, ...]) -> None:
        """Classes on a quotient need a Kähler class on it."""
        if isinstance(self.classes, Modes):
            self.classes.require_invariant(kahler)


@dataclass(frozen=True)
class SolvedSummand:
    """The forms of one summand, and its positions in B. `mixing` makes the selected classes from its own."""

    forms: SummandForms
    positions: tuple[int, ...]
    mixing: np.ndarray


@quick_jit
def _mixed_vectors(forms: Array, vectors: Array, mixing: Array, embedding: Array) -> Array:
    return jnp.einsum("ab,pmbi->pmai", mixing, matmul(matmul(forms, vectors[:, None]), embedding))


class HarmonicForms(Result):
    """The harmonic (0,1)-forms of `classes`, with values in `bundle`.

    `error` estimates the largest relative excess of a form's squared norm over the harmonic form's, in the
    metrics that were given, less any heat step; `converged` says whether it met the tolerance.

    A network's `training` has rows for some numbers of training "points", measured on validation points: the
    "rayleigh" quotient and the norm of the "codifferential" of each class, and the "spectrum" of G.
    """

    def __init__(self, hym: HymMetric, selection: Selection, solved: list[SolvedSummand], tol: float) -> None:
        self.hym, self.classes, self.bundle = hym, selection.classes, selection.construction.bundle
        self._selection, self._solved = selection, solved
        self.error = max((part.forms.relative_excess for part in solved), default=0.0)
        self.converged = bool(self.error <= tol)
        self.training = class_curves([(part.forms.training, part.mixing) for part in solved])

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def _is_physical(self) -> bool:
        """Whether the classes are known to be orthogonal to the rest, as when they fill their sectors."""
        sectors = ((part.forms.sectors, part.mixing.any(axis=0)) for part in self._solved)
        return self._selection.is_block or len(self) == sum(
            np.isin(own, own[used]).sum() for own, used in sectors
        )

    @cached_property
    def _degrees(self) -> np.ndarray:
        """Of the summands of the bundle's B."""
        letters = np.vstack([self.hym._degrees, -self.hym._degrees])
        return letters[lower_words(self._selection.construction).vectors].sum(axis=1)

    def _vectors(self, block: Block, harmonic: bool = True) -> Any:
        """(N, m, classes, rank B), at a block whose data is the Kähler potential."""
        identity = np.eye(len(self._degrees))
        total: Any = np.zeros((*block.tangents.shape[:2], len(self), len(identity)), complex)
        for part in self._solved:
            gauged = part.forms.gauged(block)
            forms = part.forms.at(gauged, harmonic)
            total = total + _mixed_vectors(
                forms, gauged.data.vectors, part.mixing, identity[list(part.positions)]
            )
        return total

    @double_precision()
    def values(self, z: ArrayLike, u: ArrayLike, harmonic: bool = True) -> np.ndarray:
        """eta_a(conj u_mu) as vectors of B, (N, m, classes, rank B), for tangents u (N, m, coordinates).

        The B of an exterior power holds the b_i ^ b_j with i < j, and that of End V the b_i (x) b_j*, in
        lexicographic order. With `harmonic=False`, the reference representatives that the fit started from.
        """
        metric = self.hym.metric._fitted
        at = Locations(metric.geometry, z)
        vectors = at.apply(lambda block: self._vectors(metric.along(block), harmonic), at.tangents(u))
        return vectors * at.fibre_scale(self._degrees)[:, None]

    def __repr__(self) -> str:
        classes = f"{len(self)} classes of {self._selection.construction}"
        return f"HarmonicForms({classes}, error={self.error:.1e}, converged={self.converged})"
