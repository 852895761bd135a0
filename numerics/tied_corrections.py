"""Corrections whose coefficients are tied by the permutations and conjugations among the symmetries.

If a symmetry takes one reference form to a multiple of another, it does the same to their corrections. So one
class of each orbit is solved for, with one unknown for each orbit of products under its stabiliser. Any
coefficients give a closed form of the right class, so ties cannot hide an error from the unseen points.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array, eye_array

from hymkit.bridge.plain import MonomialMap, Symmetry
from hymkit.numerics.budget import Budget
from hymkit.numerics.corrections import Sections
from hymkit.numerics.device import slice_size
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.groups import Relation, invariant_basis
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.jets import Jet
from hymkit.numerics.normal_equations import NormalEquations, most_unknowns
from hymkit.numerics.products import ProductMap
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.ricci_flat import usable_symmetry
from hymkit.numerics.sector_corrections import SectorCorrections, least_damped, product_design, sector_pairs

MOST_PRODUCTS = 3e5  # Of all solved classes together. Evaluating their forms takes time in proportion.

Orbit = dict[int, csr_array]
"""For some classes, the matrices (products, unknowns) that make their coefficients from the same reals."""


def _moved(values: np.ndarray, source: np.ndarray, phases: np.ndarray, conjugate: bool) -> np.ndarray:
    return phases * (values.conj() if conjugate else values)[..., source]


def _class_action(
    hym: SummandMetric, reference: ReferenceForms, maps: tuple[MonomialMap, ...], block: Block
) -> list[tuple[np.ndarray, np.ndarray] | None]:
    """For each map (image, factor), where it pulls reference form a back to factor[a] times form image[a].

    That is read off at the points of a gauged block. None stands for a map that mixes the forms.
    """
    size = len(block.z)
    chosen, owner = np.arange(size) // len(maps), np.arange(size) % len(maps)
    z, tangents = np.asarray(block.z)[chosen], np.asarray(block.tangents)[chosen]
    pushed = (np.asarray(block.data.forms) @ np.asarray(block.data.vectors)[:, None])[chosen]
    for number, element in enumerate(maps):
        own = owner == number
        for table in z, tangents:
            table[own] = _moved(table[own], element.source, element.phases, element.conjugate)
        pushed[own] = _moved(pushed[own], element.fibre_source, element.fibre_phases, element.conjugate)
    there = hym.lines.metric.along(block._replace(z=jnp.asarray(z), tangents=jnp.asarray(tangents)))
    gauge, components = reference.gauge(there, hym).data, hym.fibres.frame(z, tangents).components()
    both = np.array([np.asarray(gauge.forms) @ np.asarray(gauge.vectors)[:, None], pushed])
    both = np.moveaxis(both @ np.asarray(components)[:, :1], 3, 1)
    actions: list[tuple[np.ndarray, np.ndarray] | None] = []
    for number, element in enumerate(maps):
        found, pushed = both[:, :, owner == number].reshape(*both.shape[:2], -1)
        overlaps, lengths = found @ pushed.conj().T, np.linalg.norm(pushed, axis=1)
        image = np.argmax(abs(overlaps) / lengths, 1)
        factor = overlaps[np.arange(len(image)), image] / lengths[image] ** 2
        misses = np.linalg.norm(found - factor[:, None] * pushed[image], axis=1)
        is_monomial = (misses < 1e-7 * np.linalg.norm(found, axis=1)).all()
        actions.append((image, factor.conj() if element.conjugate else factor) if is_monomial else None)
    return actions


def _orbits(
    sections: Sections,
    symmetry: Symmetry,
    actions: list[tuple[np.ndarray, np.ndarray] | None],
    charges: np.ndarray,
    classes: np.ndarray,
) -> list[Orbit]:
    """The orbits of these classes, given the charges of all. Products come in the order of `sector_pairs`."""
    useful = [(element, action) for element, action in zip(symmetry.maps, actions, strict=True) if action]
    if not useful:
        return []
    reached = np.unique(classes)
    while len(more := np.unique([reached, *(image[reached] for _, (image, _) in useful)])) > len(reached):
        reached = more
    listed = sector_pairs(sections, symmetry, charges[reached])
    owner, pairs = np.repeat(reached, list(map(len, listed))), np.concatenate(listed)
    shape = (len(charges), np.prod(sections.layout), len(sections.right))
    # The codes rise, as `sector_pairs` lists slots and monomials in order.
    codes, relations = np.ravel_multi_index((owner, *pairs.T), shape), []
    for element, (image, factor) in useful:
        images, factors = ProductMap(sections, element)(pairs)
        target = np.searchsorted(codes, np.ravel_multi_index((image[owner], *images.T), shape))
        relations.append(Relation(target, factors / factor[owner], np.full(len(codes), element.conjugate)))
    unknown, entry, coefficient = invariant_basis(len(codes), relations)
    whole = csr_array((coefficient, (entry, unknown)), (len(codes), unknown.max(initial=-1) + 1))
    orbits: dict[bytes, Orbit] = {}
    for number in classes:
        rows = whole[slice(*np.searchsorted(owner, [number, number + 1]))]
        columns = np.unique(rows.indices)
        if len(columns):
            orbits.setdefault(columns.tobytes(), {})[int(number)] = rows[:, columns]
    return list(orbits.values())


class TiedCorrections(SectorCorrections):
    """`SectorCorrections` that are solved one orbit at a time."""

    def __init__(
        self, sections: Sections, pairs: list[np.ndarray], members: list[np.ndarray], orbits: list[Orbit]
    ) -> None:
        super().__init__(sections, pairs, members)
        self._orbits = orbits
        shapes = [next(iter(orbit.values())).shape for orbit in orbits]
        self.unknowns = max(unknowns for _, unknowns in shapes)
        self.work = sum(((k + 500.0) ** 2 / 2 + 200 * products) * (k + 1000) for products, k in shapes)

    def _images(self, block: Block, matrices: dict[int, np.ndarray | csr_array]) -> list[np.ndarray]:
        """-dbar^dagger dbar of the combinations (products, k) of some sectors, each (N, rank, k).

        A few points at a time, since there are far more products than unknowns.
        """
        responses, size = self.sections.responses(block)[1], slice_size(48 * self._used[0].size)
        leaves = [np.split(np.asarray(part), len(block.z) // size) for part in responses]
        tables = [
            np.split(np.asarray(t), len(block.z) // size, 2) for t in self._tables(block.z, block.tangents)
        ]
        images: dict[int, list[np.ndarray]] = {sector: [] for sector in matrices}
        for left, right, *parts in map(jax.device_put, zip(*tables, *leaves, strict=True)):
            for sector, matrix in matrices.items():
                design = np.asarray(
                    product_design(left, right, self._pairs[sector], self._used[sector], Jet(*parts))
                )
                images[sector].append(
                    (design.reshape(-1, design.shape[2]) @ matrix).reshape(*design.shape[:2], -1)
                )
        return [np.concatenate(parts) for parts in images.values()]

    def solve(self, train: Pool, budget: Budget) -> None:
        coefficients = np.zeros(self._coefficients.shape, complex)
        rank = train.take(1)[0].data.divergences.shape[-1]
        places = {int(c): (s, k) for s, found in enumerate(self._members) for k, c in enumerate(found)}
        for orbit in self._orbits:
            number, expansion = next(iter(orbit.items()))
            sector, system = places[number][0], NormalEquations()
            padded = (
                eye_array(self._used[sector].size, format="csr")[:, self._used[sector].reshape(-1)]
                @ expansion
            )
            for block in train.take((3 * expansion.shape[1] + 1000) // rank):
                (rows,) = self._images(block, {sector: padded})
                both = np.dstack([rows, -np.asarray(block.data.divergences)[:, number]])
                both = (both * np.sqrt(np.asarray(block.weight))[:, None, None]).reshape(-1, both.shape[2])
                both = np.vstack([both.real, both.imag])
                system.add(np.ascontiguousarray(both[:, :-1]), both[:, -1:])
                budget.report()
            solution = least_damped(system)
            for number, expansion in orbit.items():
                sector, column = places[number]
                coefficients[sector, ..., column][self._used[sector]] = expansion @ solution[:, 0]
        self._coefficients = jnp.asarray(coefficients)

    def divergences(self, block: Block) -> np.ndarray:
        tables = np.asarray(self._coefficients)
        images = self._images(block, dict(enumerate(tables.reshape(len(tables), -1, tables.shape[-1]))))
        return np.concatenate(images, -1)[..., self._slots].swapaxes(1, 2)


def tied_corrections(
    hym: SummandMetric,
    reference: ReferenceForms,
    sections: Sections,
    pairs: list[np.ndarray],
    members: list[np.ndarray],
    block: Block,
) -> TiedCorrections | None:
    """Or None, if no symmetry ties them or too many unknowns are left. `block` is any gauged one."""
    metric = hym.lines.metric
    marks = np.array([metric.kahler, sections.twist])
    symmetry = usable_symmetry(hym.fibres.bundle.symmetry, metric.geometry, marks, True)
    if not symmetry.maps:
        return None
    actions = _class_action(hym, reference, symmetry.maps, block)
    orbits = _orbits(sections, symmetry, actions, reference.classes.charges, np.concatenate(members))
    corrections = TiedCorrections(sections, pairs, members, orbits) if orbits else None
    return corrections if corrections and corrections.unknowns <= 2 * most_unknowns() else None
