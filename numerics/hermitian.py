"""Hermitian forms h on monomial sections s, and the tables d_mu s h (d_nu s)^dagger that give curvature."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.evaluators import Evaluator, evaluator
from hymkit.bridge.plain import Polynomials, Symmetry
from hymkit.numerics import kernels
from hymkit.numerics.device import in_slices, slice_size, sum_of_slices
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.groups import Relation, invariant_basis, phases_only
from hymkit.numerics.monomials import Monomials


def _pack(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Pack sectors with `counts` (sectors, summands) into bins of one width: (bin, offsets, width)."""
    width = int(counts.max())
    used = np.zeros_like(counts)
    bins, offsets = np.zeros(len(counts), int), np.zeros_like(counts)
    for sector in np.argsort(-counts.sum(1), kind="stable"):
        bins[sector] = np.argmax((used + counts[sector] <= width).all(1))
        offsets[sector] = used[bins[sector]]
        used[bins[sector]] += counts[sector]
    return bins, offsets, width


class FormSpace:
    """The Hermitian forms on the monomials of some degrees that a symmetry leaves invariant.

    Phases make a form block diagonal. Its blocks are packed into bins of equal size, so that it is one array
    (bins, summands * width, summands * width) and acts by one batched matrix product.
    """

    def __init__(self, geometry: Geometry, degrees: np.ndarray, symmetry: Symmetry) -> None:
        self.geometry, self.symmetry = geometry, symmetry
        self.monomials = monomials = Monomials(geometry.manifold.dimensions, degrees)
        self.degrees = monomials.degrees
        summands = len(self.degrees)
        self.sector = np.unique(monomials.charges(symmetry), axis=0, return_inverse=True)[1].reshape(-1)
        cell = self.sector * summands + monomials.summand
        counts = np.bincount(cell, minlength=(self.sector.max() + 1) * summands)
        bins, offsets, width = _pack(counts.reshape(-1, summands))
        within = np.empty(len(cell), int)
        within[np.argsort(cell, kind="stable")] = np.arange(len(cell)) - np.repeat(
            counts.cumsum() - counts, counts
        )
        self.layout = (int(bins.max()) + 1, summands, width)
        self.side = summands * width
        self.shape = (self.layout[0], self.side, self.side)
        self._row = monomials.summand * width + offsets.reshape(-1)[cell] + within
        self._slot = bins[self.sector] * self.side + self._row
        self.entry_count = int((np.bincount(self.sector) ** 2).sum())
        self._alike = not self.sector.any() and bool((self.degrees == self.degrees[0]).all())

    def place(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The flat position of h_ij, for monomials of one sector."""
        return self._slot[i] * self.side + self._row[j]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """All (i, j) with monomials in one sector."""
        member = csr_array((np.ones(len(self.sector), bool), (np.arange(len(self.sector)), self.sector)))
        return (member @ member.T).nonzero()

    @cached_property
    def _ties(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """(parameter, i, j, coefficient): h_ij = sum of coefficient * parameter over these, for i <= j."""
        i, j = self.pairs
        i, j = i[i <= j], j[i <= j]
        number = np.full(np.prod(self.shape), -1)
        number[self.place(i, j)] = np.arange(len(i))
        relations = [Relation(np.arange(len(i)), np.ones(len(i)), i == j)]
        for element in self.symmetry.maps:
            image, phase = self.monomials.moved(element)
            first, second = (image[j], image[i]) if element.conjugate else (image[i], image[j])
            flipped, factor = first > second, phase[i] * phase[j].conj()
            target = number[self.place(np.minimum(first, second), np.maximum(first, second))]
            target[self.sector[first] != self.sector[second]] = -1
            relations.append(Relation(target, np.where(flipped, factor.conj(), factor), flipped))
        parameter, entry, coefficient = invariant_basis(len(i), relations)
        return parameter, i[entry], j[entry], coefficient

    @cached_property
    def parameter_count(self) -> int:
        """The real dimension of the space."""
        return int(self._ties[0][-1]) + 1 if self.symmetry.maps else self.entry_count

    @cached_property
    def expansion(self) -> csr_array:
        """The matrix that takes real parameters to the flat form. Its columns are orthogonal."""
        parameter, i, j, coefficient = self._ties
        half = coefficient * np.where(i == j, 0.5, 1)
        places = np.concatenate([self.place(i, j), self.place(j, i)])
        shape = (np.prod(self.shape), self.parameter_count)
        return csr_array((np.concatenate([half, half.conj()]), (places, np.tile(parameter, 2))), shape)

    def symmetrised(self, matrix: np.ndarray) -> np.ndarray:
        """The nearest invariant form."""
        if self.symmetry.maps:
            sizes = (abs(self.expansion) ** 2).sum(0)
            parameters = (self.expansion.T @ matrix.reshape(-1).conj()).real / sizes
            return (self.expansion @ parameters).reshape(self.shape)
        kept = np.zeros(matrix.size, complex)
        places = self.place(*self.pairs)
        kept[places] = matrix.reshape(-1)[places]
        return kept.reshape(self.shape)

    def fubini_study(self) -> Form:
        matrix = np.zeros(self.shape, complex)
        everything = np.arange(len(self.monomials))
        matrix.reshape(-1)[self.place(everything, everything)] = 1
        return Form(self, matrix)

    @cached_property
    def _evaluator(self) -> Evaluator:
        scale = self.monomials.scale.astype(complex)
        sections = Polynomials(self.layout, self._slot, self.monomials.exponents, scale)
        return evaluator(sections, self.geometry.backend)

    def sections(self, z: Array, tangents: Array) -> Array:
        """Their jets (N, 1 + m, *layout)."""
        return self._evaluator(*self.geometry.axes.adapted(z, tangents))

    def _distinct_sections(self, z: Array, tangents: Array) -> Array:
        jets = self.sections(z, tangents)
        return jets[:, :, :, :1] if self._alike else jets

    def _slice(self, z: Array) -> int:
        # Larger temporaries come fresh from the operating system, which costs more than the product.
        bins, summands, _ = self.layout
        return slice_size(
            4 * z.dtype.itemsize * bins * self.side * (summands + 3), least=min(self.side // 6, 64)
        )

    def gram_gradient(self, cotangent: Array, z: Array, tangents: Array) -> Array:
        """The Hermitian G with Re sum(cotangent * gram(h, z, tangents)) = Re tr(G h)."""

        def of_slice(cotangent: Array, *point: Array) -> Array:
            return kernels.gram_gradient(cotangent, self._distinct_sections(*point), self._alike)

        return kernels.hermitian_gradient(sum_of_slices(of_slice, self._slice(z), cotangent, z, tangents))

    @cached_property
    def gram(self) -> Callable[[Array, Array, Array], Array]:
        """(matrix, z, tangents) -> the table (N, 1 + m, 1 + m, summands, summands)."""

        def table(matrix: Array, z: Array, tangents: Array) -> Array:
            real = kernels.real_matrix(matrix, self.layout, self._alike)
            return in_slices(
                lambda *point: kernels.gram(real, self._distinct_sections(*point)),
                self._slice(z),
                z,
                tangents,
            )

        return shared_jit(table)

    @cached_property
    def jacobian(self) -> Callable[[Array, Array, Array], Array]:
        """(z, tangents, sensitivities) -> the derivatives (N, residuals, parameters)."""
        parameter, i, j, coefficient = self._ties
        runs = kernels.Runs.of(
            parameter,
            self._slot[i] * self.layout[1] + self.monomials.summand[j],
            self._slot[j],
            coefficient * np.where(i == j, 1, 2),
        )
        count, summands = self.parameter_count, self.layout[1]
        size = slice_size(64 * summands**2 * (self.shape[0] * self.side * summands + len(runs.parameter)))

        def rows(runs: kernels.Runs, *arrays: Array) -> Array:
            return in_slices(
                lambda z, e, w: kernels.jacobian(count, runs, self.sections(z, e), w), size, *arrays
            )

        return partial(shared_jit(rows), jax.device_put(runs))


@dataclass(frozen=True, eq=False)
class Form:
    """A Hermitian form h, which makes the function or fibre metric s h s^dagger."""

    space: FormSpace
    matrix: np.ndarray

    @cached_property
    def _on_device(self) -> Array:
        return jnp.asarray(self.matrix)

    def gram(self, z: Array, tangents: Array) -> Array:
        return self.space.gram(self._on_device, z, tangents)

    def stepped(self, parameters: np.ndarray, keep_positive: bool) -> Form:
        """h + d. To keep a positive h so, h + d + d h^-1 d / 2, with a floor under its eigenvalues."""
        step = (self.space.expansion @ parameters).reshape(self.space.shape)
        if not keep_positive or not np.isfinite(parameters).all():
            return Form(self.space, self.matrix + step)
        size = np.trace(self.matrix, axis1=1, axis2=2).real.sum() / len(self.space.monomials)
        if np.linalg.eigvalsh(self.matrix).min() < -1e-10 * size:
            return Form(self.space, self.matrix + step)
        bent = step @ np.linalg.solve(self.matrix + 1e-9 * size * np.eye(self.space.side), step)
        sizes, vectors = np.linalg.eigh(self.matrix + step + bent / 2)
        floored = (vectors * np.maximum(sizes, 1e-4 * size)[:, None]) @ vectors.swapaxes(1, 2).conj()
        return Form(self.space, self.space.symmetrised(floored))

    def _unscaled_entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        i, j = self.space.pairs
        scale = self.space.monomials.scale
        values = self.matrix.reshape(-1)[self.space.place(i, j)] * scale[i] * scale[j]
        return i[values != 0], j[values != 0], values[values != 0]

    def times(self, scalar: Form, space: FormSpace) -> Form:
        """The product with a form of one summand, as a form of `space`, scaled to a mean diagonal of 1."""
        mine, theirs, target = self.space.monomials, scalar.space.monomials, space.monomials
        shifted = np.array([target.find(mine.summand, mine.exponents + shift) for shift in theirs.exponents])
        i, j, values = self._unscaled_entries()
        matrix = np.zeros(space.shape, complex)
        for left, right, factor in zip(*scalar._unscaled_entries(), strict=True):
            rows, columns = shifted[left, i], shifted[right, j]
            terms = factor * values / (target.scale[rows] * target.scale[columns])
            inside = space.sector[rows] == space.sector[columns]
            matrix.reshape(-1)[space.place(rows, columns)[inside]] += terms[inside]
        matrix = space.symmetrised(matrix)
        return Form(space, matrix * len(target) / abs(np.diagonal(matrix, axis1=1, axis2=2)).sum())

    def lifted(self, space: FormSpace, multipliers: tuple[Form, ...] = ()) -> Form:
        """Raise the degree to that of `space`, by the largest multipliers that fit, then by Fubini-Study."""
        form = self
        while True:
            missing = space.degrees[0] - form.space.degrees[0]
            fitting = [m for m in multipliers if m.space.degrees.any() and (m.space.degrees <= missing).all()]
            if not fitting:
                scalars = FormSpace(space.geometry, missing, space.geometry.manifold.symmetry)
                return form.times(scalars.fubini_study(), space)
            factor = max(fitting, key=lambda m: len(m.space.monomials))
            degrees = form.space.degrees + factor.space.degrees
            if (degrees == space.degrees).all():
                return form.times(factor, space)
            form = form.times(factor, FormSpace(space.geometry, degrees, phases_only(space.symmetry)))
