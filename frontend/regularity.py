"""The numerical search for singular points and drops in rank, where algebra has not ruled them out."""

from __future__ import annotations

from typing import Any

from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.regularity import Evidence, weakest
from hymkit.bridge.plain import MonadMaps
from hymkit.numerics.degeneracy import check_constant_rank, check_smooth
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Geometry


def _described(evidence: Evidence) -> str:
    return str(evidence) if evidence.proved else f"{evidence}; a numerical search found no bad point"


def search_for_bad_points(
    manifold: CalabiYau, summands: list[Any], geometry: Geometry, lowered: list[Fibres]
) -> dict[str, str]:
    """Raise at a bad point; else say what smoothness and constant rank rest on."""
    if not manifold.smoothness.proved:
        check_smooth(geometry.manifold, geometry.sampler)
    evidence = {"smoothness": _described(manifold.smoothness)}
    for summand, fibres in zip(summands, lowered, strict=True):
        maps, degrees = fibres.bundle.presentation, fibres.bundle.degrees
        if not summand.constant_rank.proved and isinstance(maps, MonadMaps):
            for matrix, rows, columns in (
                (maps.f, maps.target_degrees, degrees),
                (maps.g, degrees, maps.source_degrees),
            ):
                check_constant_rank(
                    geometry.manifold, geometry.sampler, matrix, rows, columns, min(matrix.shape)
                )
    if summands:
        evidence["constant rank"] = _described(weakest(*(summand.constant_rank for summand in summands)))
    return evidence
