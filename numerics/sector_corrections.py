"""Corrections that are solved exactly, by one factorisation for each sector of the phase symmetries."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget
from hymkit.numerics.corrections import Sections
from hymkit.numerics.device import in_slices, on_cpu, slice_size
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.jets import Jet
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.small import matmul


def sector_pairs(sections: Sections, symmetry: Symmetry, charges: np.ndarray) -> list[np.ndarray]:
    """For each of the charges (sectors, generators), the (slot of m, number of t) of its products."""
    by_charge: dict[bytes, list[int]] = {}
    for number, charge in enumerate(sections.right.exponents @ symmetry.charges.T % symmetry.orders):
        by_charge.setdefault(charge.tobytes(), []).append(number)
    left = sections.left.charges(symmetry)
    found = []
    for charge in charges:
        partners = [by_charge.get(wanted.tobytes(), []) for wanted in (left + charge) % symmetry.orders]
        slots = np.repeat(sections.slots, list(map(len, partners)))
        found.append(np.column_stack([slots, np.concatenate(partners)]).astype(np.int32))
    return found


def padded_pairs(sections: Sections, pairs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (sectors, rank B, longest, 2) and which are used, so that all sectors share one compilation."""
    summands, width = sections.layout
    groups = [[found[found[:, 0] // width == a] for a in range(summands)] for found in pairs]
    longest = max(1, *(len(group) for sector in groups for group in sector))
    padded = np.zeros((len(pairs), summands, longest, 2), np.int32)
    used = np.zeros(padded.shape[:3], bool)
    for sector, a in np.ndindex(len(pairs), summands):
        count = len(groups[sector][a])
        padded[sector, a, :count], used[sector, a, :count] = groups[sector][a], True
    return padded, used


def points_last(sections: Sections, z: Array, tangents: Array) -> tuple[Array, ...]:
    """The jets of conj m and of t as (1 + m, monomials, N): gathers are fast in this order."""
    return tuple(a.reshape(*a.shape[:2], -1).transpose(1, 2, 0) for a in sections.jets(z, tangents))


@quick_jit
def product_design(left: Array, right: Array, pairs: Array, used: Array, responses: Jet) -> Array:
    """What the `responses` make of each product, say -dbar^dagger dbar: (N, outputs, rank B * longest)."""
    m, t = left[:, pairs[..., 0], None], right[:, pairs[..., 1], None]
    value, d, dbar, laplacian = responses.each(lambda part: part.transpose(1, 2, 3, 0)[:, :, None])
    columns = m[0] * t[0] * value[0]
    for mu in range(1, len(left)):
        columns += m[0] * t[mu] * d[mu - 1] + m[mu] * (t[0] * dbar[mu - 1] + t[mu] * laplacian[0])
    return (columns * used[:, :, None, None]).transpose(3, 2, 0, 1).reshape(*columns.shape[:1:-1], -1)


@quick_jit
def _weighted_rows(design: Array, weight: Array) -> Array:
    return (design * jnp.sqrt(weight)[:, None, None]).reshape(-1, design.shape[-1])


@quick_jit
def _image(design: Array, coefficients: Array) -> Array:
    return design @ coefficients.reshape(design.shape[-1], -1)


def least_damped(system: NormalEquations) -> np.ndarray:
    """Its solution. Products are dependent on X, so some damping is always needed."""
    damping = 1e-10
    while not np.isfinite(solution := system.solve(damping)).all() and damping < 1:
        damping *= 1000
    return solution


class SectorCorrections:
    """Corrections for the classes `members[sector]`, from the products `pairs[sector]`."""

    def __init__(self, sections: Sections, pairs: list[np.ndarray], members: list[np.ndarray]) -> None:
        self.sections, self._members = sections, members
        self._pairs, self._used = padded_pairs(sections, pairs)
        most = max(map(len, members))
        self._slots = np.concatenate([n * most + np.arange(len(found)) for n, found in enumerate(members)])
        self._coefficients = jnp.zeros((*self._used.shape, most), complex)
        self._tables, self._compiled_dbar = shared_jit(partial(points_last, sections)), shared_jit(self._dbar)

    def _designs(self, block: Block) -> Callable[[int], Array]:
        tables, responses = self._tables(block.z, block.tangents), self.sections.responses(block)[1]
        return lambda sector: product_design(*tables, self._pairs[sector], self._used[sector], responses)

    def solve(self, train: Pool, budget: Budget) -> None:
        coefficients = np.zeros(self._coefficients.shape, complex)
        rank = train.take(1)[0].data.divergences.shape[-1]
        points = (3 * self._used.sum((1, 2)) + 1000) // rank
        # Many sectors share the monomials of a block. A single sector would only fill the memory with them.
        shared = [self._designs(block) for block in train.take(points.max())] if len(points) > 1 else None
        for sector, classes in enumerate(self._members):
            used = self._used[sector].reshape(-1)
            if not used.any():
                continue
            kept, system = used | (not on_cpu()), NormalEquations()
            for number, block in enumerate(train.take(points[sector])):
                rows = _weighted_rows(
                    (shared[number] if shared else self._designs(block))(sector), block.weight
                )
                targets = (
                    np.asarray(block.data.divergences)[:, classes]
                    * np.sqrt(np.asarray(block.weight))[:, None, None]
                )
                system.add(
                    rows if kept.all() else np.compress(kept, rows, 1),
                    -targets.swapaxes(1, 2).reshape(len(rows), -1),
                )
                budget.report()
            coefficients[sector].reshape(len(used), -1)[kept, : len(classes)] = least_damped(system)
        self._coefficients = jnp.asarray(coefficients)

    def divergences(self, block: Block) -> np.ndarray:
        """-dbar^dagger dbar s, (N, classes, rank)."""
        designs, coefficients = self._designs(block), np.asarray(self._coefficients)
        images = [_image(designs(sector), table) for sector, table in enumerate(coefficients)]
        return np.concatenate(images, -1)[..., self._slots].swapaxes(1, 2)

    def _dbar(self, pairs: Array, coefficients: Array, raising: Jet, z: Array, tangents: Array) -> Array:
        def of_slice(raising: Jet, z: Array, tangents: Array) -> Array:
            left, right = jax.lax.optimization_barrier(points_last(self.sections, z, tangents))

            def of_sector(arrays: tuple[Array, Array]) -> Array:
                pair, coefficient = arrays
                features = left[:, pair[..., 0]] * right[0, pair[..., 1]]
                if coefficient.shape[-1] > 2:
                    return jnp.einsum("maep,aec->pmca", features, coefficient)
                return (features[:, :, :, None] * coefficient[..., None]).sum(2).transpose(3, 0, 2, 1)

            phi = jnp.moveaxis(jax.lax.map(of_sector, (pairs, coefficients)), 0, 2)
            phi = phi.reshape(*phi.shape[:2], -1, phi.shape[-1])[:, :, self._slots]
            return matmul(phi[:, 1:], raising.value) + matmul(phi[:, :1], raising.dbar)

        size = slice_size((256 if on_cpu() else 64) * self._used[0].size)
        return in_slices(of_slice, size, raising, z, tangents)

    def exact_forms(self, block: Block) -> Array:
        """dbar s, (N, m, classes, rank)."""
        raising = self.sections.responses(block)[0]
        return self._compiled_dbar(self._pairs, self._coefficients, raising, block.z, block.tangents)
