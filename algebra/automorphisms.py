"""Automorphisms of a coloured hypergraph, by colour refinement and a stabiliser chain."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

Found = TypeVar("Found")

MAX_WORK = 30_000_000  # incidences visited; past it the search returns the subgroup found so far
_OVERHEAD = 3_000  # of one round of refinement, in the same unit


def _mix(values: np.ndarray) -> np.ndarray:
    """A hash whose sums tell multisets apart. A collision only makes the search longer."""
    values = (values + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(32))


class Hypergraph:
    """Vertices and edges with integer colours; weights[edge, vertex] is 0 where they do not meet.

    The search proposes permutations that keep the refined colours. The caller's `accept` has the last word:
    it returns None, or what it wants to keep. Branching starts with the lowest vertices.
    """

    def __init__(self, weights: np.ndarray, edge_colours: np.ndarray, vertex_colours: np.ndarray) -> None:
        self._edges, self._vertices = np.nonzero(weights)
        self._weights = _mix(weights[self._edges, self._vertices].astype(np.uint64))
        self._edge_colours = _mix(edge_colours.astype(np.uint64))
        self._work = 0
        self._start = self._refine(vertex_colours.astype(np.uint64))

    def spend(self, work: int) -> None:
        """Count work that is done in `accept`."""
        self._work += work

    def generators(self, accept: Callable[[np.ndarray], Found | None]) -> list[Found]:
        """Generators of the group of accepted permutations, each of which takes vertex v to image[v].

        Those that fix the first vertices generate the subgroup that does.
        """
        chain, colours = [], self._start
        while (vertex := self._first_ambiguous(colours)) is not None and self._work < MAX_WORK:
            chain.append((vertex, colours))
            colours = self._single_out(colours, vertex)
        orbit, found = np.arange(len(colours)), []
        for vertex, colours in reversed(chain):
            fixed, tried = self._single_out(colours, vertex), [vertex]
            for other in np.flatnonzero(colours == colours[vertex]).tolist():
                if orbit[other] in orbit[tried] or self._work > MAX_WORK:
                    continue
                tried.append(other)
                for image in self._matchings(fixed, self._single_out(colours, other)):
                    if (result := accept(image)) is not None:
                        found.append(result)
                        for v, w in enumerate(image):
                            orbit[orbit == orbit[w]] = orbit[v]
                        break
        return found

    def first(self, accept: Callable[[np.ndarray], Found | None]) -> Found | None:
        """What `accept` makes of the first permutation that it takes. The identity is tried first."""
        results = map(accept, self._matchings(self._start, self._start))
        return next((result for result in results if result is not None), None)

    def _matchings(self, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
        if self._work > MAX_WORK or not np.array_equal(np.sort(left), np.sort(right)):
            return
        vertex = self._first_ambiguous(left)
        if vertex is None:
            yield np.argsort(right)[np.argsort(np.argsort(left))]
            return
        fixed = self._single_out(left, vertex)
        for other in sorted(
            np.flatnonzero(right == left[vertex]).tolist(), key=lambda other: other != vertex
        ):
            if self._work <= MAX_WORK:
                yield from self._matchings(fixed, self._single_out(right, other))

    @staticmethod
    def _first_ambiguous(colours: np.ndarray) -> int | None:
        _, firsts, counts = np.unique(colours, return_index=True, return_counts=True)
        return int(firsts[counts > 1].min()) if (counts > 1).any() else None

    def _single_out(self, colours: np.ndarray, vertex: int) -> np.ndarray:
        return self._refine(colours + (np.arange(len(colours)) == vertex))

    def _refine(self, colours: np.ndarray) -> np.ndarray:
        classes = 0
        while classes < (classes := len(set(colours.tolist()))):
            self.spend(len(self._edges) + _OVERHEAD)
            edges = self._edge_colours.copy()
            np.add.at(edges, self._edges, _mix(colours[self._vertices] + self._weights))
            colours = _mix(colours)
            np.add.at(colours, self._vertices, _mix(edges[self._edges] + self._weights))
        return colours
