"""The numerical search for singular points and drops in rank, where algebra has not ruled them out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.regularity import Evidence, weakest
from hymkit.bridge.plain import BundleData, MonadMaps, Polynomials
from hymkit.numerics.degeneracy import check_constant_rank, check_smooth
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Geometry


def _described(evidence: Evidence) -> str:
    return str(evidence) if evidence.proved else f"{evidence}; a numerical search found no bad point"


def _matrices(
    bundle: BundleData, geometry: Geometry
) -> list[tuple[Polynomials, np.ndarray, np.ndarray, int]]:
    """Each matrix that must keep its rank, with the degrees of its rows and columns, and that rank."""
    given, degrees = bundle.presentation, bundle.degrees
    if isinstance(given, MonadMaps):
        return [
            (given.f, given.target_degrees, degrees, len(given.target_degrees)),
            (given.g, degrees, given.source_degrees, len(given.source_degrees)),
        ]
    # All frames side by side. A column's degree shows in any of its terms.
    frames = given.frames
    chart, row, column = np.unravel_index(frames.entries, frames.shape)
    shape, column = (len(degrees), frames.shape[0] * bundle.rank), chart * bundle.rank + column
    columns = np.zeros((shape[1], degrees.shape[1]), int)
    columns[column] = degrees[row] - frames.exponents @ geometry.axes.membership.T
    matrix = replace(frames, shape=shape, entries=np.ravel_multi_index((row, column), shape))
    return [(matrix, degrees, columns, bundle.rank)]


def search_for_bad_points(
    manifold: CalabiYau, summands: list[Any], geometry: Geometry, lowered: list[Fibres]
) -> dict[str, str]:
    """Raise at a bad point; else say what smoothness and constant rank rest on."""
    if not manifold.smoothness.proved:
        check_smooth(geometry.manifold, geometry.sampler)
    evidence = {"smoothness": _described(manifold.smoothness)}
    for summand, fibres in zip(summands, lowered, strict=True):
        if not summand.constant_rank.proved:
            for matrix in _matrices(fibres.bundle, geometry):
                check_constant_rank(geometry.manifold, geometry.sampler, *matrix)
    if summands:
        evidence["constant rank"] = _described(weakest(*(summand.constant_rank for summand in summands)))
    return evidence
