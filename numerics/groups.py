"""Subgroups of monomial symmetries, and the Hermitian forms that a group leaves invariant."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hymkit.bridge.plain import ManifoldData, MonomialMap, Symmetry


def trivial(symmetry: Symmetry) -> Symmetry:
    return Symmetry(symmetry.orders[:0], symmetry.charges[:0], symmetry.fibre_charges[:0])


def phases_only(symmetry: Symmetry) -> Symmetry:
    return replace(symmetry, maps=())


def _after(second: MonomialMap, first: MonomialMap) -> MonomialMap:
    def carried(phases: np.ndarray) -> np.ndarray:
        return phases.conj() if second.conjugate else phases

    return MonomialMap(
        first.source[second.source],
        second.phases * carried(first.phases)[second.source],
        first.fibre_source[second.fibre_source],
        second.fibre_phases * carried(first.fibre_phases)[second.fibre_source],
        first.conjugate != second.conjugate,
    )


def _inverse(element: MonomialMap) -> MonomialMap:
    source, fibre_source = np.argsort(element.source), np.argsort(element.fibre_source)
    phases, fibre_phases = element.phases[source], element.fibre_phases[fibre_source]
    if not element.conjugate:
        phases, fibre_phases = phases.conj(), fibre_phases.conj()
    return MonomialMap(source, phases, fibre_source, fibre_phases, element.conjugate)


def factor_source(element: MonomialMap, manifold: ManifoldData) -> np.ndarray:
    """The factor that each projective factor takes its coordinates from."""
    factor_of = manifold.factor_of
    return factor_of[element.source[np.unique(factor_of, return_index=True)[1]]]


def stabiliser(symmetry: Symmetry, manifold: ManifoldData, marks: np.ndarray, most: int = 24) -> Symmetry:
    """Generators, by Schreier's lemma, of the symmetries that keep `marks` (k, factors) on the factors.

    Past `most` generators, or an orbit of some thousands, a subgroup is returned: that costs only speed.
    """
    coordinates, fibres = symmetry.charges.shape[1], symmetry.fibre_charges.shape[1]
    identity = MonomialMap(np.arange(coordinates), np.ones(coordinates), np.arange(fibres), np.ones(fibres))
    marks = np.atleast_2d(marks)

    def moved(element: MonomialMap) -> bytes:
        return marks[:, factor_source(element, manifold)].tobytes()

    def key(element: MonomialMap) -> tuple[bytes, bytes, bool]:
        return element.source.tobytes(), element.fibre_source.tobytes(), element.conjugate

    orbit, queue, found = {moved(identity): identity}, [identity], {key(identity): identity}
    for element in queue:
        for generator in symmetry.maps:
            image = _after(generator, element)
            if moved(image) in orbit:
                fixing = _after(_inverse(orbit[moved(image)]), image)
                found.setdefault(key(fixing), fixing)
            elif len(queue) < 2000:
                orbit[moved(image)] = image
                queue.append(image)
    return replace(symmetry, maps=tuple(found.values())[1 : 1 + max(most, len(symmetry.maps))])


@dataclass(frozen=True)
class Relation:
    """x[target[e]] = factor[e] * x[e] for every entry e, with x[e] conjugated first where `conjugate[e]`.

    A target of -1 says that x[e] is zero.
    """

    target: np.ndarray
    factor: np.ndarray
    conjugate: np.ndarray

    def image(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        plain = values[chosen]
        return self.factor[chosen, None] * np.where(self.conjugate[chosen, None], plain.conj(), plain)


def invariant_basis(count: int, relations: list[Relation]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A basis over the reals of the complex vectors x of length `count` that satisfy all relations.

    Returns the basis vector, entry and coefficient of each non-zero component, sorted by basis vector.
    """
    everything = np.arange(count)
    targets = np.concatenate([np.where(r.target < 0, everything, r.target) for r in relations])
    graph = coo_array((np.ones(len(targets), bool), (np.tile(everything, len(relations)), targets)))
    orbits, orbit = connected_components(graph, directed=False)

    # Carry the values 1 and i from the first entry of each orbit to the rest of it.
    values = np.zeros((count, 2), complex)
    frontier = np.unique(orbit, return_index=True)[1]
    values[frontier] = [1, 1j]
    while len(frontier):
        reached = []
        for relation in relations:
            target = relation.target[frontier]
            fresh = frontier[(target >= 0) & (values[target, 0] == 0)]
            values[relation.target[fresh]] = relation.image(values, fresh)
            reached.append(relation.target[fresh])
        frontier = np.concatenate(reached)

    # The combinations of those two that break no relation are the null vectors of a 2 x 2 form.
    broken = np.zeros((orbits, 2, 2))
    for relation in relations:
        wanted = np.where(relation.target[:, None] < 0, 0, values[relation.target])
        gap = relation.image(values, everything) - wanted
        for i, j in ((0, 0), (1, 0), (1, 1)):
            broken[:, i, j] += np.bincount(orbit, (gap[:, i] * gap[:, j].conj()).real, orbits)
    sizes, vectors = np.linalg.eigh(broken)
    cut = np.bincount(orbit, values[:, 0] == 0, orbits) > 0
    free = (sizes < 1e-10) & ~cut[:, None]
    number = np.cumsum(free).reshape(free.shape) - 1
    entry, choice = np.nonzero(free[orbit])
    vector = number[orbit[entry], choice]
    coefficient = (values[entry] * vectors[orbit[entry], :, choice]).sum(1)
    order = np.argsort(vector, kind="stable")
    return vector[order], entry[order], coefficient[order]
