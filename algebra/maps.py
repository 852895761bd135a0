"""Reading, drawing and checking the maps of a monad."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.regularity import Evidence
from hymkit.algebra.validation import as_list, seeded_generator

MAX_SUMMANDS = 1_000


def read_degrees(degrees: Any, ambient: Ambient, name: str) -> tuple[Degree, ...]:
    listed = [] if degrees is None else as_list(degrees, f"the degrees of {name}")
    if len(listed) > MAX_SUMMANDS:
        raise SizeError(f"{name} has {len(listed):,} summands; the limit is {MAX_SUMMANDS:,}.")
    return tuple(ambient.as_degree(d, f"the degree {name}[{i}]") for i, d in enumerate(listed))


def difference(target: Degree, source: Degree) -> Degree:
    return tuple(map(operator.sub, target, source))


def read_map(
    matrix: Any, source: Sequence[Degree], target: Sequence[Degree], ambient: Ambient, name: str
) -> TermMatrix | None:
    """The entries of a map, checked against the degrees. None if the map is still to be drawn."""
    if matrix is None:
        return None if source and target else ((),) * len(target)
    listed = matrix.tolist() if isinstance(matrix, sympy.MatrixBase) else as_list(matrix, f"the map {name}")
    rows = [as_list(row, f"row {i} of {name}, a list of rows") for i, row in enumerate(listed)]
    if [len(row) for row in rows] != [len(source)] * len(target):
        raise InputError(
            f"Expected {name} to have {len(target)} rows, one per target summand, of {len(source)} entries "
            f"each, found rows of lengths {[len(row) for row in rows]}."
        )

    def entry(i: int, j: int) -> polynomials.Terms:
        what = f"the entry {name}[{i}][{j}]"
        terms = polynomials.to_terms(rows[i][j], ambient, what)
        polynomials.require_degree(terms, difference(target[i], source[j]), ambient, what)
        return terms

    return tuple(tuple(entry(i, j) for j in range(len(source))) for i in range(len(target)))


def random_map(
    ambient: Ambient, source: Sequence[Degree], target: Sequence[Degree], generator: np.random.Generator
) -> TermMatrix:
    return tuple(
        tuple(polynomials.random_terms(ambient, difference(t, s), generator) for s in source) for t in target
    )


def complete_maps(
    manifold: CalabiYau,
    A: Sequence[Degree],
    B: Sequence[Degree],
    C: Sequence[Degree],
    g: TermMatrix | None,
    f: TermMatrix | None,
    seed: int,
) -> tuple[TermMatrix, TermMatrix, Evidence]:
    """Draw the maps that are left out."""
    generator = seeded_generator(seed, 1)
    if A and C and (g is None or f is None):
        raise InputError("Give both maps of a three-term monad.")
    g = random_map(manifold.ambient, A, B, generator) if g is None else g
    f = random_map(manifold.ambient, B, C, generator) if f is None else f
    return g, f, Evidence(not (A or C), "not checked" if A or C else "there is no map")
