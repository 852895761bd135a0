"""The metrics that those of V's summands induce on their duals and products. They are HYM too."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import permutations
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.plain_products import ProductData, Words
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.fibres import Fibres, Frame, sharpest
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import FibreMetric, SummandMetric
from hymkit.numerics.jets import Jet
from hymkit.numerics.ladder import Solution
from hymkit.numerics.small import transpose


def block_diagonal(blocks: Sequence[Array]) -> Array:
    """Along the last two axes."""
    ends = np.cumsum([block.shape[-1] for block in blocks])
    rows = [
        jnp.pad(block, [*[(0, 0)] * (block.ndim - 1), (end - block.shape[-1], ends[-1] - end)])
        for block, end in zip(blocks, ends, strict=True)
    ]
    return jnp.concatenate(rows, -2)


def direct_sum(jets: Sequence[Jet]) -> Jet:
    return Jet(*map(block_diagonal, zip(*jets, strict=True)))


def minors(matrix: Jet, rows: Array | np.ndarray, columns: Array | np.ndarray) -> Jet:
    """The minors (words, words) for two lists of words: the map induced on exterior products."""
    length = rows.shape[1]

    def entries(i: int, j: int) -> Jet:
        return matrix.each(lambda part: part[..., rows[:, i], :][..., columns[:, j]])

    def term(order: tuple[int, ...]) -> Jet:
        sign = round(np.linalg.det(np.eye(length)[list(order)]))
        return reduce(Jet.scaled, map(entries, range(length), order)).each(lambda part: sign * part)

    return reduce(Jet.plus, map(term, permutations(range(length))))


def plain_minors(matrix: Array, rows: Array | np.ndarray, columns: Array | np.ndarray) -> Array:
    """`minors` of a matrix (N, rows, columns) with no derivatives."""
    return minors(Jet(*[matrix[:, None]] * 4), rows, columns).value[:, 0]


@quick_jit
def _dual(metric: FibreMetric, frame: Frame) -> FibreMetric:
    pairing = Jet.holomorphic(frame.quotient).times_holomorphic(transpose(metric.frame.quotient))
    return FibreMetric(frame, pairing.times(metric.jet.inverse().each(transpose)).times(pairing.dagger()))


@dataclass(frozen=True)
class DualMetric:
    """The inverse of a summand's metric, in the frames of the dual monad. It serves as a `SummandMetric`."""

    fibres: Fibres
    summand: SummandMetric

    def at(self, block: Block, coarser: bool = False, derivatives: bool = True) -> FibreMetric:
        return _dual(self.summand.at(block, coarser, derivatives), self.fibres.frame(block.z, block.tangents))

    lines = property(operator.attrgetter("summand.lines"))
    solution = property(operator.attrgetter("summand.solution"))
    coarser_factor = property(operator.attrgetter("summand.coarser_factor"))


@quick_jit
def _components(frames: list[Frame], words: Array, products: Array) -> Array:
    jet = minors(direct_sum([Jet.holomorphic(frame.components()) for frame in frames]), words, products)
    return jnp.concatenate([jet.value, jet.d], 1)


class ProductFrame(NamedTuple):
    """The products of the vectors of some frames."""

    factors: list[Frame]
    words: Words

    def components(self) -> Array:
        """As `Frame.components`."""
        return _components(self.factors, self.words.vectors, self.words.frames)


class ProductFibres:
    """What the solvers ask of `Fibres`, for a product."""

    def __init__(self, bundle: ProductData, factors: Sequence[Fibres]) -> None:
        self.bundle, self.geometry = bundle, factors[0].geometry
        self._factors, self._sharpness = factors, sharpest(factors)

    def frame(self, z: Array, tangents: Array) -> ProductFrame:
        return ProductFrame([factor.frame(z, tangents) for factor in self._factors], self.bundle.words)

    def stream(self, seed: int, purpose: str) -> Iterator[Block]:
        return self.geometry.stream(seed, purpose, self._sharpness)


class _InProductFrame(NamedTuple):
    jet: Jet


@quick_jit
def _product(jets: list[Jet], frames: Array) -> _InProductFrame:
    return _InProductFrame(minors(direct_sum(jets), frames, frames))


class ProductMetric:
    """Products of orthonormal vectors are orthonormal. It serves as a `SummandMetric`."""

    def __init__(self, bundle: ProductData, factors: Sequence[SummandMetric | DualMetric]) -> None:
        self.factors, self.fibres = factors, ProductFibres(bundle, [factor.fibres for factor in factors])
        self.lines: LineMetrics = factors[0].lines
        self.solution: Solution = max((f.solution for f in factors), key=lambda found: found.error.value)
        self.coarser_factor: float = max(factor.coarser_factor for factor in factors)

    def at(self, block: Block, coarser: bool = False, derivatives: bool = True) -> _InProductFrame:
        jets = [factor.at(block, coarser, derivatives).jet for factor in self.factors]
        return _product(jets, self.fibres.bundle.words.frames)
