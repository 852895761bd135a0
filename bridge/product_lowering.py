"""The lowering of the constructions of V, summand by summand, and of the tensors that couple them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from hymkit.algebra.classes import first_cohomology
from hymkit.algebra.cochains import matching_rows
from hymkit.algebra.constructions import Construction
from hymkit.algebra.doubled import Doubled
from hymkit.algebra.exterior import permutation_sign
from hymkit.algebra.representatives import require_monad, summand_of
from hymkit.algebra.scalars import Floats
from hymkit.algebra.vertices import Vertex
from hymkit.algebra.zigzag import Chase
from hymkit.bridge.class_lowering import class_data, column_charges
from hymkit.bridge.lowering import lower_bundle
from hymkit.bridge.plain import ClassData, Symmetry
from hymkit.bridge.plain_products import ProductData, VertexData, Words


def _frame_words(ranks: Iterable[int], powers: Iterable[int]) -> np.ndarray:
    ranges = itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(ranks)]))
    choices = itertools.product(*map(itertools.combinations, ranges, powers))
    return np.array([sum(choice, ()) for choice in choices], int)


def lower_words(construction: Construction) -> Words:
    """Of the whole construction, in the letters of V + V*. Its targets are left out."""
    monad = require_monad(construction.base, "classes in H^1")
    vectors = Doubled(monad, Floats()).words(construction)
    return Words(vectors, vectors[:0], _frame_words([monad.rank] * 2, construction.powers))


def lower_tensor(vertex: Vertex) -> VertexData:
    """With the legs as they were given. Their (0,1)-forms anticommute, so an odd order changes the sign."""
    tensor = permutation_sign(vertex.order) * vertex.tensor().transpose(np.argsort(vertex.order))
    return VertexData(tuple(map(lower_words, vertex.legs)), tensor, vertex.volume)


def _with_duals(symmetry: Symmetry) -> Symmetry:
    """On V + V*."""
    maps = (
        replace(
            element,
            fibre_source=np.concatenate(
                [element.fibre_source, element.fibre_source + len(element.fibre_source)]
            ),
            fibre_phases=np.concatenate([element.fibre_phases, element.fibre_phases.conj()]),
        )
        for element in symmetry.maps
    )
    charges = np.hstack([symmetry.fibre_charges, -symmetry.fibre_charges])
    return replace(symmetry, fibre_charges=charges, maps=tuple(maps))


def _on_words(symmetry: Symmetry, words: np.ndarray) -> Symmetry:
    """On sorted words. Maps that do not keep their span are left out."""
    maps = []
    for element in symmetry.maps:
        sources = element.fibre_source[words]
        if len(found := matching_rows(np.sort(sources), words)[1]) == len(words):
            phases = element.fibre_phases[words].prod(axis=1) * list(map(permutation_sign, sources))
            maps.append(replace(element, fibre_source=found, fibre_phases=phases))
    charges = symmetry.fibre_charges[:, words].sum(axis=2) % symmetry.orders[:, None]
    return replace(symmetry, fibre_charges=charges, maps=tuple(maps))


class LoweredProduct:
    """An exterior power or End V. Its `parts` are the products of summands that it is the direct sum of."""

    def __init__(self, construction: Construction) -> None:
        monad = require_monad(construction.base, "classes in H^1")
        self._construction, self._doubled = construction, (doubled := Doubled(monad, Floats()))
        v, count = doubled.variables, len(monad.summands)
        self._factor_of = np.full(v.width, -1)
        self._factor_of[doubled.letters] = summand_of(monad)
        self._factor_of[doubled.partners] = summand_of(monad) + count
        self._symmetry = _with_duals(lower_bundle(monad).symmetry)
        self._words = [doubled.words(construction, targets) for targets in (0, 1)]
        ranks = np.array([part.rank for part, _ in monad.summands] * 2)
        self._contents = [
            content
            for content in np.unique(np.sort(self._factor_of[self._words[0]]), axis=0)
            if (np.bincount(content, minlength=len(ranks)) <= ranks).all()
        ]
        self.parts = [self._part(content, ranks) for content in self._contents]

    def _holds(self, content: np.ndarray, words: np.ndarray) -> np.ndarray:
        return (np.sort(self._factor_of[words]) == content).all(axis=1)

    def _part(self, content: np.ndarray, ranks: np.ndarray) -> ProductData:
        v, count = self._doubled.variables, len(ranks) // 2
        factors, powers = np.unique(content, return_counts=True)
        letters = np.concatenate([kind[self._factor_of[kind] == k] for kind in (v.b, v.c) for k in factors])
        numbers = np.zeros(v.width, int)
        numbers[letters] = np.arange(len(letters))
        vectors, targets = (words[self._holds(content, words)] for words in self._words)
        return ProductData(
            tuple((k % count, k >= count) for k in factors.tolist()),
            Words(numbers[vectors], numbers[targets], _frame_words(ranks[factors], powers)),
            tuple(np.flatnonzero(self._holds(content, self._words[0])).tolist()),
            np.array(self._doubled.both.B)[vectors].sum(axis=1),
            _on_words(self._symmetry, vectors),
        )

    @cached_property
    def _leading(self) -> np.ndarray:
        """The monomials that name the basis classes, in the variables of V + V*."""
        basis = first_cohomology(self._construction.bundle)
        return self._doubled.embedded(basis.variables.monomials(basis.leading), self._construction).powers

    @cached_property
    def part_of(self) -> np.ndarray:
        """The part that each basis class lies in."""
        summands = self._doubled.variables.summands
        numbers = {tuple(content): n for n, content in enumerate(self._contents)}
        contents = (np.sort(np.repeat(self._factor_of[summands], row[summands])) for row in self._leading)
        return np.array([numbers[tuple(content)] for content in contents], int)

    def classes(self, part: int, wanted: np.ndarray, by_sector: bool) -> tuple[np.ndarray, ClassData]:
        """A part's basis classes, by number and lowered; `by_sector`, only the sectors of the `wanted`."""
        doubled, basis = self._doubled, first_cohomology(self._construction.bundle)
        of_columns = column_charges(doubled.both, doubled.variables, self._symmetry)
        charges = self._leading @ of_columns % self._symmetry.orders
        related = (charges[:, None] == charges[wanted]).all(axis=2).any(axis=1) | (not by_sector)
        numbers = np.flatnonzero((self.part_of == part) & related)
        cocycles = doubled.embedded(basis.cocycles(Chase(basis.monad, Floats()), numbers), self._construction)
        vectors, targets = (words[self._holds(self._contents[part], words)] for words in self._words)
        return numbers, class_data(
            cocycles.with_labels(np.searchsorted(numbers, cocycles.labels)),
            vectors,
            targets,
            charges[numbers],
        )


lower_product = lru_cache(maxsize=16)(LoweredProduct)
