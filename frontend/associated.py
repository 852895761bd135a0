"""The direct summands of V, of its dual, of their exterior powers and of End V, with their metrics."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hymkit.algebra.classes import first_cohomology
from hymkit.algebra.constructions import Construction
from hymkit.bridge.class_lowering import lower_classes
from hymkit.bridge.lowering import lower_bundle
from hymkit.bridge.plain import ClassData
from hymkit.bridge.product_lowering import lower_product
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.hym import BundleMetric
from hymkit.numerics.induced import DualMetric, ProductMetric


class Part(NamedTuple):
    """One direct summand: its metric, which serves as a `SummandMetric`, and its positions in B."""

    metric: Any
    positions: tuple[int, ...]


def parts(construction: Construction, hym: BundleMetric) -> list[Part]:
    """From the HYM metric of V."""
    summands = construction.base.summands

    @cache
    def factor(number: int, is_dual: bool) -> Any:
        metric = hym.summands[number]
        if not is_dual:
            return metric
        return DualMetric(Fibres(metric.fibres.geometry, lower_bundle(summands[number][0].dual)), metric)

    if not construction.is_product:
        return [
            Part(factor(n, bool(construction.down)), positions) for n, (_, positions) in enumerate(summands)
        ]
    return [
        Part(ProductMetric(data, [factor(*named) for named in data.factors]), data.positions)
        for data in lower_product(construction).parts
    ]


def part_of(construction: Construction) -> np.ndarray:
    """The number of the part that each class of `h1_basis()` lies in."""
    if construction.is_product:
        return lower_product(construction).part_of
    return first_cohomology(construction.bundle).summand


def part_classes(
    construction: Construction, part: int, wanted: np.ndarray, by_sector: bool
) -> tuple[np.ndarray, ClassData]:
    """Basis classes of one part, by number and lowered: the `wanted` ones, and all that they may mix with."""
    if construction.is_product:
        return lower_product(construction).classes(part, wanted, by_sector)
    return np.flatnonzero(part_of(construction) == part), lower_classes(construction.bundle.summands[part][0])
