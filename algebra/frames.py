"""Local frames of a monad, their transition functions, and the two holomorphic volume forms."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import flint
import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.coefficients import PrimeField
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.exterior import TopForm, permutation_sign
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.validation import as_integer
from hymkit.algebra.variety import read_indices, read_patch

if TYPE_CHECKING:
    from hymkit.algebra.manifold import CalabiYau
    from hymkit.algebra.monad import Monad

MAX_CHARTS = 100_000


class Chart(NamedTuple):
    """An open set on which a monad is trivial.

    On it the coordinates `patch`, one per factor, are not zero, nor are the minor of g in the rows `gauged`
    and the minor of f in the columns `solved`. The other summands of B label the frame.
    """

    patch: tuple[int, ...]
    gauged: tuple[int, ...] = ()
    solved: tuple[int, ...] = ()


class _MinorTest:
    """Finds the maximal minors that are not the zero polynomial, by one random evaluation."""

    def __init__(self, rows: TermMatrix, variables: int) -> None:
        generator = random.Random(0)
        entries = list(itertools.chain(*rows))
        values = {x: sympy.Integer(generator.getrandbits(60)) for x in polynomials.free_symbols(entries)}
        numeric = [[polynomials.substitute(p, values) if values else p for p in row] for row in rows]
        field = PrimeField((c for row in numeric for p in row for c in p.values()), bits=61)
        point = [flint.nmod(generator.getrandbits(60), field.prime) for _ in range(variables)]
        self.prime = field.prime
        self.values = [
            [sum(field(c) * math.prod(map(pow, point, e)) for e, c in p.items()) for p in row]
            for row in numeric
        ]

    def __call__(self, columns: Sequence[int]) -> bool:
        minor = [[row[j] for j in columns] for row in self.values]
        return not minor or flint.nmod_mat(minor, self.prime).det() != 0


class Atlas:
    """The frames of a monad. Components in B are homogeneous of B's degrees, so transitions have degree 0."""

    def __init__(self, monad: Monad) -> None:
        self.monad, self.ambient = monad, monad.manifold.ambient
        variables = len(self.ambient.coordinates)
        self._g_minor = _MinorTest(polynomials.transpose(monad.g_terms, len(monad.A)), variables)
        self._f_minor = _MinorTest(monad.f_terms, variables)
        self._charts: tuple[Chart, ...] = ()

    @property
    def charts(self) -> tuple[Chart, ...]:
        if not self._charts:
            a, b, c = map(len, (self.monad.A, self.monad.B, self.monad.C))
            patches = [range(part.start, part.stop) for part in self.ambient.slices]
            if (count := math.prod(map(len, patches)) * math.comb(b, a) * math.comb(b - a, c)) > MAX_CHARTS:
                raise SizeError(
                    f"The atlas has up to {count:,} charts; the limit is {MAX_CHARTS:,}. "
                    "Name a chart as (patch, gauged, solved)."
                )
            gauges = list(filter(self._g_minor, itertools.combinations(range(b), a)))
            solutions = filter(self._f_minor, itertools.combinations(range(b), c))
            pairs = [(rows, columns) for columns in solutions for rows in gauges if not {*rows} & {*columns}]
            self._charts = tuple(
                Chart(patch, *pair) for pair in pairs for patch in itertools.product(*patches)
            )
        return self._charts

    def _read(self, chart: Any) -> tuple[Chart, list[int]]:
        """The chart with this number or description, and the summands that label its frame."""
        size = len(self.monad.B)
        if isinstance(chart, tuple) and len(chart) == len(Chart._fields):
            gauged = read_indices(chart[1], len(self.monad.A), range(size), "rows of g")
            others = [b for b in range(size) if b not in gauged]
            solved = read_indices(chart[2], len(self.monad.C), others, "columns of f")
            chart = Chart(read_patch(chart[0], self.ambient), gauged, solved)
            if not (self._g_minor(gauged) and self._f_minor(solved)):
                raise InputError(f"{chart} is empty, since one of its minors is zero. Choose from V.atlas.")
        elif as_integer(chart, "the number of a chart", minimum=0) < len(self.charts):
            chart = self.charts[chart]
        else:
            raise InputError(f"Expected the number of one of the {len(self.charts)} charts, found {chart}.")
        return chart, [b for b in range(size) if b not in chart.gauged + chart.solved]

    def _scales(self, chart: Chart, free: Sequence[int]) -> list[sympy.Expr]:
        z = self.ambient.coordinates
        return [
            sympy.Mul(*(z[j] ** k for j, k in zip(chart.patch, self.monad.B[b], strict=True))) for b in free
        ]

    def frame(self, chart: Any) -> sympy.ImmutableMatrix:
        """Shape (rank B, rank): columns in ker f that span it modulo the image of g."""
        chart, free = self._read(chart)
        return (
            _solutions(self.monad.f, chart.solved, free) * sympy.diag(*self._scales(chart, free))
        ).as_immutable()

    def coframe(self, chart: Any) -> sympy.ImmutableMatrix:
        """Shape (rank, rank B): the components in the frame of a vector in ker f. It kills the image of g."""
        chart, free = self._read(chart)
        inverses = sympy.diag(*(1 / scale for scale in self._scales(chart, free)))
        return (inverses * _solutions(self.monad.g.T, chart.gauged, free).T).as_immutable()

    def transition(self, i: Any, j: Any) -> sympy.ImmutableMatrix:
        return self.coframe(i) * self.frame(j)

    def volume_form(self, chart: Any) -> TopForm:
        chart, free = self._read(chart)
        minors = _minor(self.monad.g.T, chart.gauged) / _minor(self.monad.f, chart.solved)
        sign = permutation_sign([*chart.gauged, *free, *chart.solved])
        return TopForm(
            sign * sympy.Mul(*self._scales(chart, free)) * minors, self.coframe(chart), "e", (*free,)
        )


def residue_form(manifold: CalabiYau, patch: Any = None, solved: Any = None) -> TopForm:
    """Omega in the affine coordinates w_j = z_j / z_patch, for j outside `patch` and `solved`."""
    ambient = manifold.ambient
    z, patch = ambient.coordinates, read_patch(patch, ambient)
    jacobian = polynomials.jacobian(manifold.local_terms(patch), len(z))
    affine = [j for j in range(len(z)) if j not in patch]
    if solved is None:
        solved = _last_independent_columns(_MinorTest(jacobian, len(z)), affine)
    solved = read_indices(solved, len(jacobian), affine, "coordinates that the equations are solved for")
    if not _MinorTest(jacobian, len(z))(solved):
        raise InputError(f"The equations cannot be solved for the coordinates {solved}. Choose others.")
    free = [j for j in affine if j not in solved]
    denominators = [z[patch[ambient.factor_of[j]]] for j in free]
    coframe = sympy.ImmutableMatrix([z[j] / d for j, d in zip(free, denominators, strict=True)]).jacobian(z)
    scale = permutation_sign([*patch, *free, *solved]) * sympy.Mul(*denominators, *(z[j] for j in patch))
    minor = _minor(polynomials.to_matrix(jacobian, len(z), ambient), solved)
    return TopForm(scale / minor, coframe, "dw", tuple(free))


def _last_independent_columns(test: _MinorTest, allowed: Sequence[int]) -> list[int]:
    chosen: list[int] = []
    for j in reversed(allowed):
        columns = [[row[k] for k in (*chosen, j)] for row in test.values]
        if flint.nmod_mat(columns, test.prime).rank() > len(chosen):
            chosen.append(j)
    return chosen


def _minor(matrix: sympy.ImmutableMatrix, columns: Sequence[int]) -> sympy.Expr:
    return _cofactor_expansion(matrix[:, list(columns)]) if columns else sympy.S.One


def _cofactor_expansion(square: sympy.ImmutableMatrix) -> sympy.Expr:
    """The determinant, with its products left unexpanded: dense entries would make them huge."""
    if square.rows == 0:
        return sympy.S.One
    terms = (
        (-1) ** j * square[0, j] * _cofactor_expansion(square.minor_submatrix(0, j))
        for j in range(square.cols)
        if square[0, j] != 0
    )
    return sympy.Add(*terms)


def _solutions(matrix: sympy.ImmutableMatrix, solved: Sequence[int], free: Sequence[int]) -> sympy.Matrix:
    """By Cramer's rule, for each free index the null vector that is 1 there and else lies on `solved`."""
    vectors, minor = sympy.zeros(matrix.cols, len(free)), _minor(matrix, solved)
    for k, b in enumerate(free):
        vectors[b, k] = 1
        for j in solved:
            vectors[j, k] = -_minor(matrix, [b if i == j else i for i in solved]) / minor
    return vectors
