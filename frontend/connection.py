"""The HYM metric and its connection, as users see them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import to_terms
from hymkit.algebra.representatives import require_monad
from hymkit.algebra.stability import Stability
from hymkit.algebra.validation import as_integer, is_sequence
from hymkit.arguments import Locations, read_array, read_settings, require_small, warn_of_miss
from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.lowering import lower_polynomials
from hymkit.bridge.plain import Polynomials
from hymkit.metric import Metric, history_of
from hymkit.numerics.abelian import LineMetrics, needed_classes, solve_abelian
from hymkit.numerics.device import double_precision
from hymkit.numerics.geometry import Block
from hymkit.numerics.hym import BundleMetric, FibreMetric
from hymkit.numerics.hym_measures import (
    HymMeasures,
    Request,
    background_measures,
    fitted_measures,
    require_few_sections,
)
from hymkit.numerics.jets import polarised
from hymkit.numerics.small import dagger, matmul, right_inverse, whiten
from hymkit.numerics.stability import Finding
from hymkit.numerics.training import curves_of
from hymkit.result import Result
from hymkit.spectrum import Spectrum


class _Local(NamedTuple):
    """One summand in a unitary frame: maps between it and B, and the connection and curvature in it."""

    off_fibre: Any
    drift: Any
    components: Any
    vectors: Any
    connection: Any
    curvature: Any


@quick_jit
def _local(metric: FibreMetric) -> _Local:
    fibre, rows = metric.jet, metric.frame.rows[:, 0]
    white = whiten(fibre.value)[0]
    return _Local(
        matmul(right_inverse(rows), rows) - np.eye(rows.shape[-1]),
        matmul(right_inverse(rows)[:, None], metric.frame.rows[:, 1:]),
        matmul(metric.frame.components(), matmul(fibre.value, dagger(white))),
        matmul(white, metric.frame.quotient[:, :1]),
        matmul(matmul(white, fibre.d), dagger(white)),
        fibre.curvature(),
    )


def _pairing(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right.swapaxes(-1, -2).conj()


def _sections(bundle: Bundle, twist: list[int]) -> Polynomials:
    """A basis of the sections of a twist of ker f, as columns (rank B, count), by their first summands."""
    V, ambient = require_monad(bundle, "the background"), bundle.manifold.ambient
    kernel = Monad.assemble(V.manifold, (), V.B, V.C, ((),) * len(V.B), V.f_terms, V.constant_rank)
    require_few_sections(sum(ambient.monomial_count(degree) for degree in kernel.twist(tuple(twist)).B))
    sections = sorted(kernel.sections(twist), key=lambda column: [entry == 0 for entry in column])
    entries = (entry for row in zip(*sections, strict=True) for entry in row)
    terms = {k: to_terms(entry, ambient, "a section of the background") for k, entry in enumerate(entries)}
    return lower_polynomials((len(V.B), len(sections)), terms, len(ambient.coordinates))


class HymMetric(Result):
    """The fibre metric whose Chern connection has Lambda F = `slope` times the identity.

    `error` is sqrt(<tr (Lambda F - slope)^2> / rank) on unseen points; `converged` says whether it met the
    tolerance. `stability` has a `.verdict` and a `.reason`. `history` lists the ansätze of each summand.
    `smoothed` says whether a step of the heat flow followed the last of them.
    `training` has the curves of networks: one table under "Abelian", and under "non-Abelian" one a summand.

    Vectors v have shape (N, k, rank B). They lie in ker f, are taken modulo the image of g, and their
    components are homogeneous of B's degrees. Tangent vectors u have shape (N, m, coordinates).
    """

    def __init__(
        self,
        fitted: BundleMetric,
        source: Bundle,
        metric: Metric,
        stability: Stability | Finding,
        tol: float,
    ) -> None:
        self._fitted, self._source = fitted, source
        self._positions = [list(chosen) for _, chosen in source.summands]
        self.metric, self.stability = metric, stability
        self.error, self.slope = fitted.error, fitted.slope
        self.converged = bool(self.error.value <= tol)
        self.history = tuple(history_of(summand.solution) for summand in fitted.summands)
        self.smoothed = fitted.smoothed
        self.training = {
            "Abelian": curves_of(fitted.summands[0].lines.network),
            "non-Abelian": [curves_of(summand.solution) for summand in fitted.summands],
        }
        self._degrees = np.zeros((sum(map(len, self._positions)), len(metric.kahler)), int)
        for chosen, summand in zip(self._positions, fitted.summands, strict=True):
            self._degrees[chosen] = summand.fibres.bundle.degrees

    def _at(self, z: ArrayLike) -> Locations:
        return Locations(self._fitted.metric.geometry, z)

    def _read(self, at: Locations, v: ArrayLike, *middle: int | str) -> np.ndarray:
        vectors = read_array(v, "the bundle vectors", len(at), *middle, len(self._degrees))
        return vectors / at.fibre_scale(self._degrees).reshape(len(at), *[1] * len(middle), -1)

    def _locals(self, at: Locations, tangents: np.ndarray | None, derivatives: bool) -> list[_Local]:
        """Along the given tangents, or else along a g-unitary frame."""
        metric = self._fitted.metric

        def of_block(block: Block) -> list[_Local]:
            block = metric.unitary(block) if tangents is None else metric.along(block)
            return [_local(summand.finest(block, derivatives)) for summand in self._fitted.summands]

        return at.apply(of_block, tangents)

    def _parts(
        self, at: Locations, v: np.ndarray, tangents: np.ndarray | None, derivatives: bool = True
    ) -> Iterator[tuple[list[int], _Local, np.ndarray]]:
        """For each summand: its positions in B, its frame, and the components of v in that."""
        sizes = np.linalg.norm(v, axis=2, keepdims=True) + 1e-300
        for chosen, local in zip(self._positions, self._locals(at, tangents, derivatives), strict=True):
            require_small(
                abs(v[..., chosen] @ local.off_fibre) / sizes, "vectors v in the bundle, with f v = 0"
            )
            yield chosen, local, v[..., chosen] @ local.components[:, 0]

    @double_precision()
    def frames(self, z: ArrayLike) -> np.ndarray:
        """An orthonormal basis of each fibre, (N, rank, rank B)."""
        at, blocks = self._at(z), []
        for chosen, local in zip(self._positions, self._locals(at, None, False), strict=True):
            blocks.append(np.zeros((len(at), local.vectors.shape[2], len(self._degrees)), complex))
            blocks[-1][..., chosen] = local.vectors[:, 0]
        return np.concatenate(blocks, 1) * at.fibre_scale(self._degrees)

    @double_precision()
    def gram(self, z: ArrayLike, v: ArrayLike) -> np.ndarray:
        """H(v_a, conj v_b), (N, k, k)."""
        at = self._at(z)
        parts = self._parts(at, self._read(at, v, "k"), None, derivatives=False)
        return np.sum([_pairing(c, c) for _, _, c in parts], 0)

    def _paired_curvature(self, at: Locations, v: np.ndarray, tangents: np.ndarray | None) -> np.ndarray:
        return np.sum([_pairing(c @ local.curvature, c) for _, local, c in self._parts(at, v, tangents)], 0)

    @double_precision()
    def mean_curvature(self, z: ArrayLike, v: ArrayLike) -> np.ndarray:
        """H(Lambda F v_a, conj v_b), (N, k, k)."""
        at = self._at(z)
        return self._paired_curvature(at, self._read(at, v, "k"), None)

    @double_precision()
    def eigenvalues(self, z: ArrayLike) -> np.ndarray:
        """Of Lambda F, (N, rank), in falling order."""
        spectra = self._at(z).apply(
            lambda block: self._fitted.eigenvalues(self._fitted.metric.unitary(block))
        )
        return -np.sort(-np.hstack(spectra))

    @double_precision()
    def curvature(self, z: ArrayLike, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        """H(F(u_mu, conj u_nu) v_a, conj v_b), (N, m, m, k, k)."""
        at = self._at(z)
        tangents, vectors = at.tangents(u), self._read(at, v, "k")
        return polarised(partial(self._paired_curvature, at, vectors), tangents)

    @double_precision()
    def connection(self, z: ArrayLike, u: ArrayLike, v: ArrayLike, dv: ArrayLike) -> np.ndarray:
        """The covariant derivatives (N, m, k, rank B) along u of sections with the values v.

        dv (N, m, k, rank B) holds the holomorphic derivatives of their components along u.
        """
        at = self._at(z)
        tangents, vectors = at.tangents(u), self._read(at, v, "k")
        changes = self._read(at, dv, tangents.shape[1], vectors.shape[1])
        # The differences of a heat step have one radius for all tangents, which must be equally long.
        lengths = np.linalg.norm(tangents, axis=2)[..., None, None] + 1e-100
        result, changes = np.zeros_like(changes), changes / lengths
        for chosen, local, c in self._parts(at, vectors, tangents / lengths[..., 0]):
            expected = vectors[:, None][..., chosen] @ local.drift
            sizes = sum(
                np.linalg.norm(a, axis=3, keepdims=True)
                for a in (changes, expected, vectors[:, None] / lengths)
            )
            misses = abs((changes[..., chosen] - expected) @ local.off_fibre[:, None]) / (sizes + 1e-300)
            require_small(misses, "derivatives dv that keep v in the bundle, with d(f v) = 0")
            plain = (
                changes[..., chosen] @ local.components[:, :1]
                + vectors[:, None][..., chosen] @ local.components[:, 1:]
            )
            result[..., chosen] = (plain + c[:, None] @ local.connection) @ local.vectors
        return result * lengths * at.fibre_scale(self._degrees)[:, None]

    def _lines_with(self, twist: np.ndarray) -> LineMetrics:
        """Those of the fit. If it had no need of O(twist), that is solved for with the same settings."""
        lines, needed = self._fitted.summands[0].lines, needed_classes([twist], self._fitted.metric.kahler)
        if lines.network or needed.keys() <= lines.solutions.keys():
            return lines
        return solve_abelian(lines.metric, needed, self.settings)

    @double_precision()
    def measures(
        self,
        twist: Any = 0,
        *,
        dual: bool = False,
        background: bool = False,
        points: int = 32768,
        seed: int = 0,
    ) -> HymMeasures:
        """The HYM paper's measures of Lambda F / 2 on V(twist), or on V*(twist) if `dual`, on fresh points.

        `twist` is one integer, or one for each factor. With `background` they are of the paper's
        Fubini-Study metric instead, on the same points and in the same Kähler metric.
        """
        ambient = self.manifold.ambient
        degrees = twist if is_sequence(twist) else [twist] * len(ambient.dimensions)
        k = np.array(ambient.as_degree(degrees, "the twist"))
        for name, value in ("dual", dual), ("background", background):
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"Expected True or False for {name}=, found {value!r}.")
        request = Request(k, dual, as_integer(points, "points=", 1), as_integer(seed, "the seed", 0))
        if not background:
            return fitted_measures(self._fitted, self._lines_with(k), request)
        parts = [part.dual if dual else part for part, _ in self._source.summands]
        return background_measures(self._fitted, [_sections(part, k.tolist()) for part in parts], request)

    @double_precision()
    def spectrum(
        self, count: int = 20, *, tol: float = 5e-3, seconds: float = 60, seed: int = 0, symmetry: bool = True
    ) -> Spectrum:
        """The lowest eigenpairs of dbar^dagger dbar on sections; `tol` bounds their relative errors."""
        settings = read_settings(tol, seconds, seed, symmetry, "auto")
        spectrum = Spectrum.solve(self, count, settings)
        warn_of_miss("The spectrum", spectrum.error, tol)
        return spectrum

    def __repr__(self) -> str:
        return f"HymMetric(error={self.error}, converged={self.converged}, {self.stability.verdict})"
