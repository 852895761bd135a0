"""Eigenfunctions of dbar^dagger dbar among the products of one twist, one symmetry sector at a time.

Least squares gives the matrix T that best solves (Laplacian + shift) T phi = phi at some points, and its
largest eigenvalues are 1 / (lambda + shift). An exact eigenfunction solves that at every point, so sampling
noise shrinks with the residual. And |T phi| is bounded by the inverse Laplacian, so no false modes appear.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget
from hymkit.numerics.control_variates import volume_weights
from hymkit.numerics.corrections import Sections
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.jets import Jet
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.potential import Potential
from hymkit.numerics.products import ProductMap
from hymkit.numerics.sector_corrections import (
    least_damped,
    padded_pairs,
    points_last,
    product_design,
    sector_pairs,
)
from hymkit.numerics.unitary_frames import unitary_frame

_ITERATIONS = 40


class _Local(NamedTuple):
    """The parts of a `Gauge` that sections need."""

    kahler: Potential
    white: Array
    vectors: Array
    raising: Jet
    connection: Array


def gauged(hym: SummandMetric, block: Block, derivatives: bool = True) -> Block:
    """From a block whose data is the Kähler potential."""
    frame = unitary_frame(block, hym, derivatives)
    return block._replace(
        data=_Local(block.data, frame.white, frame.vectors, frame.raising, frame.connection)
    )


class Copy(NamedTuple):
    """A sector that symmetry relates to the first of its orbit.

    Its products have `factors` times the first's coefficients, which are conjugated if `conjugate`.
    """

    pairs: np.ndarray
    factors: np.ndarray
    conjugate: bool


def _charges(sections: Sections, symmetry: Symmetry) -> tuple[np.ndarray, np.ndarray]:
    right = sections.right.exponents @ symmetry.charges.T % symmetry.orders
    return sections.left.charges(symmetry), right


def _orbits(sections: Sections, symmetry: Symmetry) -> dict[bytes, list[Copy]]:
    """All sectors that have products, in orbits. Each is named by its least charge, whatever the twist."""
    left, right = _charges(sections, symmetry)
    differences = (np.unique(right, axis=0) - np.unique(left, axis=0)[:, None]) % symmetry.orders
    maps = [ProductMap(sections, element) for element in symmetry.maps]
    orbits, seen = {}, set()
    for charge in np.unique(np.concatenate(differences), axis=0):
        if charge.tobytes() in seen:
            continue
        seen.add(charge.tobytes())
        (pairs,) = sector_pairs(sections, symmetry, charge[None])
        copies = orbits[charge.tobytes()] = [Copy(pairs, np.ones(len(pairs), complex), False)]
        for copy in copies:
            for move in maps:
                images, factors = move(copy.pairs)
                m, t = np.searchsorted(sections.slots, images[0, 0]), images[0, 1]
                if (key := ((right[t] - left[m]) % symmetry.orders).tobytes()) not in seen:
                    seen.add(key)
                    factors = factors * (copy.factors.conj() if move.conjugate else copy.factors)
                    copies.append(Copy(images, factors, copy.conjugate != move.conjugate))
    return orbits


@partial(quick_jit, static_argnums=2)
def _outputs(raising: Jet, operator: Jet, with_dbar: bool) -> Jet:
    """Responses that give s, and then dbar^dagger dbar s or the n components of dbar s."""
    zero = raising.each(jnp.zeros_like)
    parts = [zero._replace(value=raising.value)]
    if with_dbar:
        for mu, unit in enumerate(np.eye(raising.dbar.shape[1])):
            parts.append(
                zero._replace(value=raising.dbar[:, mu, None], dbar=raising.value * unit[:, None, None])
            )
    else:
        parts.append(operator.each(jnp.negative))
    return jax.tree.map(lambda *tables: jnp.concatenate(tables, -1), *parts)


def _largest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` eigenvalues of largest size, and their vectors. A block finds every copy of one."""
    if len(matrix) <= 3 * count:
        return np.linalg.eig(matrix)
    basis = np.random.default_rng(0).standard_normal((len(matrix), count))
    for _ in range(_ITERATIONS // 2):
        basis = np.linalg.qr(matrix @ (matrix @ basis))[0]
    values, vectors = np.linalg.eig(basis.conj().T @ matrix @ basis)
    return values, basis @ vectors


class Basis:
    """The products of one twist in one summand. `orbits` has the sectors, of which each first is solved."""

    def __init__(self, hym: SummandMetric, symmetry: Symmetry, twist: np.ndarray) -> None:
        self.hym, self.sections = hym, Sections(hym.lines.metric, hym.fibres.bundle.degrees, twist)
        self.orbits = _orbits(self.sections, symmetry)
        firsts = [copies[0].pairs for copies in self.orbits.values()]
        self._padded = dict(
            zip(self.orbits, zip(*padded_pairs(self.sections, firsts), strict=True), strict=True)
        )
        self._tables = shared_jit(partial(points_last, self.sections))
        self.unknowns = max(map(len, firsts))
        self.work = sum((len(pairs) + 300.0) ** 2 * (len(pairs) + 1000) for pairs in firsts)

    def images(self, block: Block, sectors: list[bytes], with_dbar: bool = False) -> Iterator[np.ndarray]:
        """For each sector, `_outputs` of its products at a gauged block, (outputs, N * rank, products).

        Each row has the root of its weight in the measure det g.
        """
        tables, rank = self._tables(block.z, block.tangents), self.hym.fibres.bundle.rank
        responses = _outputs(*self.sections.responses(block), with_dbar)
        roots = np.sqrt(np.asarray(volume_weights(block)))[:, None, None]
        for sector in sectors:
            pairs, used = self._padded[sector]
            design = (
                np.asarray(product_design(*tables, pairs, used, responses))[..., used.reshape(-1)] * roots
            )
            yield np.moveaxis(design.reshape(len(design), -1, rank, design.shape[2]), 1, 0).reshape(
                -1, len(design) * rank, design.shape[2]
            )

    def solve(
        self, train: Pool, shift: float, counts: dict[bytes, int], budget: Budget
    ) -> dict[bytes, tuple[np.ndarray, np.ndarray]]:
        """For each sector, about `counts` of its lowest eigenvalues with coefficients (products, k)."""
        systems, rank = {sector: NormalEquations() for sector in self.orbits}, self.hym.fibres.bundle.rank
        points = {sector: (5 * len(copies[0].pairs) + 2000) // rank for sector, copies in self.orbits.items()}
        done = 0
        for block in train.take(max(points.values())):
            waiting = [sector for sector in systems if points[sector] > done]
            for sector, (values, images) in zip(waiting, self.images(block, waiting), strict=True):
                systems[sector].add(images + shift * values, values)
            done += len(block.z)
            budget.report()
        found = {}
        for sector, system in systems.items():
            inverses, vectors = _largest(least_damped(system), counts[sector])
            # The rest are combinations of products that vanish on X.
            real = inverses.real * shift > 1e-4
            found[sector] = 1 / abs(inverses[real]) - shift, vectors[:, real]
        return found


@dataclass(frozen=True)
class Modes:
    """Some eigenfunctions of one sector, with the same eigenvalues in every copy of that sector."""

    summand: int
    basis: Basis
    sector: bytes
    coefficients: np.ndarray

    @property
    def copies(self) -> list[Copy]:
        return self.basis.orbits[self.sector]


class Eigenfunctions(NamedTuple):
    """Numbers `columns` of a spectrum, by their coefficients (products, k) for the `pairs` of one sector."""

    summand: int
    sections: Sections
    pairs: np.ndarray
    coefficients: np.ndarray
    columns: np.ndarray


def evaluate(hym: SummandMetric, functions: list[Eigenfunctions], block: Block) -> np.ndarray:
    """Eigenfunctions of one summand, which share their twist, as vectors (N, all k, rank B)."""
    sections, block = functions[0].sections, gauged(hym, hym.lines.metric.along(block), derivatives=False)
    left, right = (np.asarray(table)[0] for table in points_last(sections, block.z, block.tangents))
    summands, width = sections.layout
    parts = []
    for part in functions:
        products, owner = left[part.pairs[:, 0]] * right[part.pairs[:, 1]], part.pairs[:, 0] // width
        parts.append(
            np.stack([products[owner == a].T @ part.coefficients[owner == a] for a in range(summands)], -1)
        )
    raising = np.asarray(sections.responses(block)[0].value)[:, 0] @ np.asarray(block.data.vectors)
    return np.concatenate(parts, 1) @ raising
