"""The measures that the HYM paper prints: of L = Lambda F / 2 on V(k) or V*(k), entry by entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from textwrap import indent
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import shared_jit
from hymkit.bridge.errors import ConvergenceError, InputError, SizeError
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.plain import Polynomials
from hymkit.numerics.abelian import LineMetrics
from hymkit.numerics.device import block_size
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres, Frame, sharpest
from hymkit.numerics.geometry import Block, as_points
from hymkit.numerics.hym import BundleMetric, FibreMetric, curvature
from hymkit.numerics.jets import Jet
from hymkit.numerics.points import Points
from hymkit.numerics.problem import root_mean_square
from hymkit.numerics.twisted_sections import pairing, section_metric

_MOST_ENTRIES, _MOST_MONOMIALS = 50_000_000, 2000
_ROUNDING = 1e-11  # A trace that varies less than this is constant by construction.


class Request(NamedTuple):
    """V(twist), or V*(twist) if `dual`, on at least `points` points."""

    twist: np.ndarray
    dual: bool
    points: int
    seed: int


class HymMeasures(NamedTuple):
    """Of L = Lambda F / 2 on the twisted bundle. Averages are in |Omega|^2, and errors are of sampling.

    `mean` and `deviations` (rank, rank) are the means and standard deviations of the real parts of L's
    entries, in the frame that drops the summands of B on which the maps are largest. `diagonal` and
    `off_diagonal` are the largest of those deviations. The rest depend on no frame: `trace` = <tr L>,
    `spread` is the standard deviation of tr L, `variance` its square (2.17), `tau` = <tr L> / (2 pi rank)
    (2.16), `trace_free` = <tr L_0^2> (2.10), and `bound` = <tr L^2> - <tr L>^2 / rank (D.3). For the exact
    HYM metric, L is `expected` times the identity.
    """

    expected: float
    mean: Estimate
    deviations: Estimate
    diagonal: Estimate
    off_diagonal: Estimate
    trace: Estimate
    spread: Estimate
    variance: Estimate
    tau: Estimate
    trace_free: Estimate
    bound: Estimate

    def __repr__(self) -> str:
        rows = {
            "largest diagonal deviation": self.diagonal,
            "largest off-diagonal deviation": self.off_diagonal,
            "mean of the trace": self.trace,
            "spread of the trace": self.spread,
            "variance of the trace (2.17)": self.variance,
            "tau (2.16)": self.tau,
            "squared trace-free part (2.10)": self.trace_free,
            "bound (D.3)": self.bound,
        }
        cells = [list(map(str, row)) for row in self.mean]
        width = max(len(cell) for row in cells for cell in row)
        matrix = "\n".join("  ".join(cell.rjust(width) for cell in row) for row in cells)
        lines = [f"{name:32}{value}" for name, value in rows.items()]
        return "\n".join(
            [f"mean of Lambda F / 2, ideally {self.expected:.6g}:", indent(matrix, "  "), *lines]
        )


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().mT


def _projector(rows: np.ndarray) -> np.ndarray:
    return _adjoint(rows) @ np.linalg.solve(rows @ _adjoint(rows), rows)


def _pivots(projector: np.ndarray, count: int) -> np.ndarray:
    """The axes (N, count) that lie nearest to a subspace, one after another: pivoted Cholesky."""
    each, chosen = np.arange(len(projector)), np.zeros((len(projector), count), int)
    for step in range(count):
        chosen[:, step] = best = np.diagonal(projector, axis1=1, axis2=2).real.argmax(1)
        row = projector[each, best][:, None]
        projector = projector - _adjoint(row) * row / projector[each, best, best][:, None, None]
    return chosen


def paper_components(divided: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The components (N, rank, rank) of a basis (N, rank, rank B) of V, which is taken modulo `divided`.

    Multiples of g clear the summands on which g is largest. Then those on which f is largest are solved
    for, and the remaining entries are the components. A single row or column drops its largest entry.
    """
    (_, rank, size), units = vectors.shape, np.eye(vectors.shape[2])
    gauged = units[_pivots(_projector(divided), divided.shape[1])]
    vectors = vectors - vectors @ gauged.mT @ np.linalg.solve(divided @ gauged.mT, divided)
    relations = units - _projector(np.concatenate([vectors, gauged], 1))
    solved = units[_pivots(relations, size - rank - divided.shape[1])]
    kept = np.argsort(gauged.sum(1) + solved.sum(1), kind="stable")[:, :rank]
    return np.take_along_axis(vectors, kept[:, None], 2)


def _in_paper_frame(fibres: Fibres, metric: FibreMetric, z: np.ndarray) -> np.ndarray:
    """Lambda F, with F v_a = sum_b F[a, b] v_b, in the chart where each factor's largest coordinate is 1."""
    unitary = np.asarray(curvature(metric.jet))
    if not np.isfinite(unitary).all():
        raise ConvergenceError(
            "Expected positive metrics, but one is not at some points. Fit more finely or, for the "
            "background, raise the twist until the sections span every fibre."
        )
    membership = fibres.geometry.axes.membership
    largest = np.take_along_axis(z, (abs(z)[:, None] * membership).argmax(2), 1)
    scale = np.exp(-np.log(largest) @ fibres.bundle.degrees.T)[:, None]
    divided, quotient = (np.asarray(rows)[:, 0] * scale for rows in metric.frame[:2])
    basis = np.linalg.solve(np.linalg.cholesky(np.asarray(metric.jet.value)[:, 0]), quotient)
    change = paper_components(divided, basis)
    return np.linalg.solve(change, unitary @ change)


def require_few_sections(count: int) -> None:
    if count > _MOST_MONOMIALS:
        raise SizeError(
            f"Expected at most {_MOST_MONOMIALS:,} monomials in the background, found {count:,}. "
            "Lower the twist."
        )


def _background(fibres: Fibres, sections: Polynomials, dual: bool) -> Callable[[Block], FibreMetric]:
    """The Fubini-Study metric in which a basis among these sections (rank B, count) is orthonormal.

    As in the paper, those that later ones span in V(k) or V*(k) are left out.
    """
    rank, count = fibres.bundle.rank, sections.shape[1]
    if count < rank:
        raise InputError(
            f"Expected sections that span every fibre for the background, found {count} at rank {rank}. "
            "Raise the twist, or change dual=."
        )
    jets = evaluator(sections, fibres.geometry.backend)

    @shared_jit
    def local(frame: Frame, z: Array, tangents: Array, kept: Array) -> tuple[Jet, Array]:
        s = jets(z, tangents) * kept
        gram = jnp.einsum("pmai,pnbi->pmnab", s, s.conj())
        return section_metric(frame, gram, not dual), pairing(frame, not dual)[:, 0] @ s[:, 0]

    def at(block: Block, kept: np.ndarray) -> tuple[FibreMetric, Array]:
        frame = fibres.frame(block.z, block.tangents)
        metric, values = local(frame, block.z, block.tangents, kept)
        return FibreMetric(frame, metric), values

    blocks = islice(fibres.geometry.stream(0, "background"), 1 + 8 * count // block_size())
    values = np.concatenate([at(block, np.ones(count))[1] for block in blocks]).reshape(-1, count)
    new = abs(np.diagonal(np.linalg.qr(values[:, ::-1], "r")))[::-1]
    independent = 1.0 * (new > 1e-10 * np.linalg.norm(values, axis=0))
    return lambda block: at(block, independent)[0]


def _summary(matrices: np.ndarray, points: Points, expected: float) -> HymMeasures:
    rank, mean = matrices.shape[1], points.mean(matrices.real)
    centred = (matrices.real - mean.value).reshape(len(points), -1, 1)
    entries = [root_mean_square(entry, points) for entry in centred.swapaxes(0, 1)]
    values, errors = np.reshape([(entry.value, entry.error) for entry in entries], (rank, rank, 2)).T.mT
    others = [entry for number, entry in enumerate(entries) if number % (rank + 1)]
    traces = np.trace(matrices, axis1=1, axis2=2).real
    trace, free = points.mean(traces), matrices - traces[:, None, None] * np.eye(rank) / rank
    excess, squares = traces - trace.value, (free * free.mT).sum((1, 2)).real.clip(0)
    if abs(excess).max() < _ROUNDING * max(abs(matrices).max(), 1):
        trace, excess = Estimate(round(trace.value, 10) + 0.0, 0), 0 * excess
    return HymMeasures(
        expected=expected,
        mean=mean,
        deviations=Estimate(values, errors),
        diagonal=max(entries[:: rank + 1], key=float),
        off_diagonal=max(others, key=float, default=Estimate(0, 0)),
        trace=trace,
        spread=root_mean_square(excess[:, None], points),
        variance=points.mean(excess**2),
        tau=trace / (2 * np.pi * rank),
        trace_free=points.mean(squares),
        bound=points.mean(squares + excess**2 / rank),
    )


def _measured(
    hym: BundleMetric,
    parts: Sequence[Callable[[Block], FibreMetric]],
    line: Callable[[Block], Any],
    request: Request,
) -> HymMeasures:
    """Of a metric on each summand, times one on a line bundle whose Lambda F (N,) is `line`."""
    metric, (twist, dual, count, seed) = hym.metric, request
    ends = np.cumsum([0, *(fibres.bundle.rank for fibres in hym.fibres)]).tolist()
    rank = ends[-1]
    if count > (most := _MOST_ENTRIES // (rank**2 + len(metric.geometry.manifold.factor_of))):
        raise SizeError(f"Expected at most {most:,} points for a bundle of rank {rank}, found {count:,}.")
    stream = metric.geometry.stream(seed, "HYM measures", sharpest(hym.fibres))
    blocks, tables = [], []
    for block in map(metric.unitary, islice(stream, -(-count // block_size()))):
        table = np.zeros((len(block.z), rank, rank), complex)
        for fibres, at, (first, end) in zip(hym.fibres, parts, pairwise(ends), strict=True):
            table[:, first:end, first:end] = _in_paper_frame(fibres, at(block), np.asarray(block.z))
        tables.append((-table.mT if dual else table) + np.multiply.outer(line(block), np.eye(rank)))
        blocks.append(block._replace(data=()))
    expected = (-hym.slope if dual else hym.slope) + metric.geometry.mean_curvature(twist, metric.kahler)
    return _summary(np.concatenate(tables) / 2, as_points(blocks), expected / 2)


def fitted_measures(hym: BundleMetric, lines: LineMetrics, request: Request) -> HymMeasures:
    """Of the fit, times the metric that `lines` give O(twist)."""

    def line(block: Block) -> np.ndarray:
        return np.trace(np.asarray(lines.potential(request.twist, block).hessian), axis1=1, axis2=2)

    return _measured(hym, [summand.finest for summand in hym.summands], line, request)


def background_measures(hym: BundleMetric, sections: Sequence[Polynomials], request: Request) -> HymMeasures:
    """Of the Fubini-Study metric of sections of each twisted summand."""
    parts = [_background(fibres, own, request.dual) for fibres, own in zip(hym.fibres, sections, strict=True)]
    return _measured(hym, parts, lambda _: 0, request)
