"""The diagram chase through the Dolbeault, Koszul and monad complexes at once.

On cochains the total differential is dbar + d, where the derivation d is

    d e = p,    d b = f c,    d a = g b - h e c,    with f g = sum p h,

and its cohomology on the terms of degree k in a, b, c is H^*(X, Lambda^k V). A tensor product is a graded
part of an exterior power of a direct sum. The homological perturbation lemma carries all this to a finite
complex, spanned by the Laurent monomials of ambient cohomology. With H the homotopy of `dolbeault`, the maps
between the two complexes are

    lift = sum (-H d)^k include,        descend = sum project (-d H)^k.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, combinations, combinations_with_replacement, product

import numpy as np

from hymkit.algebra import dolbeault
from hymkit.algebra.cochains import Cochain, Variables, matching_rows, row_keys
from hymkit.algebra.complexes import monad_complex
from hymkit.algebra.errors import SizeError
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms, multinomial
from hymkit.algebra.scalars import Floats, Scalars
from hymkit.algebra.sparse_map import SparseMap
from hymkit.algebra.twisted_differential import twisted_parts

MAX_MONOMIALS = 300_000  # in one degree of the finite complex
MAX_LINE_BUNDLES = 5_000_000

Grading = Sequence[tuple[np.ndarray, int]]  # columns of summands, and the degree in them

_monad_complex = lru_cache(maxsize=32)(monad_complex)


def coefficients_of(monad: Monad) -> set:
    """Every coefficient that the differential uses."""
    polynomials = (*monad.manifold.cocycles, *_monad_complex(monad).arrows.values())
    return {value for terms in polynomials for value in terms.values()}


def monad_variables(monad: Monad, scalars: Scalars) -> Variables:
    manifold, ranks = monad.manifold, (len(monad.A), len(monad.B), len(monad.C))
    return Variables(manifold.ambient.dimensions, len(manifold.degrees), ranks, scalars, manifold.generalised)


def own_columns(v: Variables, monads: Sequence[Monad]) -> list[np.ndarray]:
    """Among the variables of a direct sum, the columns of the A, B and C of each monad."""
    ends = np.cumsum([(len(monad.A), len(monad.B), len(monad.C)) for monad in monads], axis=0)[:-1]
    parts = [np.split(columns, cuts) for columns, cuts in zip((v.a, v.b, v.c), ends.T, strict=True)]
    return [np.concatenate(own) for own in zip(*parts, strict=True)]


def _words(v: Variables, grading: Grading) -> Iterator[list[int]]:
    def of_factor(columns: np.ndarray, power: int) -> Iterator[list[int]]:
        b, rest = columns[columns < v.odd], [*np.intersect1d(columns, v.c), *np.intersect1d(columns, v.a)]
        for odd in range(power + 1):
            for evens, odds in product(
                combinations_with_replacement(rest, power - odd), combinations(b, odd)
            ):
                yield [*evens, *odds]

    return (list(chain(*parts)) for parts in product(*(of_factor(*factor) for factor in grading)))


def fibre_words(v: Variables, grading: Grading, targets: int = 0) -> np.ndarray:
    """The sorted words (count, length) with no summand of A, and with `targets` summands of C."""
    words = _words(v, [(np.setdiff1d(columns, v.a), power) for columns, power in grading])
    chosen = sorted(sorted(word) for word in words if sum(k >= v.odd for k in word) == targets)
    return np.array(chosen, int).reshape(len(chosen), sum(power for _, power in grading))


class Chase:
    """The total complex of a monad. A space of Laurent monomials has one row of powers for each."""

    def __init__(self, monad: Monad, scalars: Scalars) -> None:
        manifold = monad.manifold
        self.monad, self.ambient, self.scalars = monad, manifold.ambient, scalars
        self.variables = v = monad_variables(monad, scalars)

        self.degrees = np.zeros((v.width, len(v.factors)), int)
        self.degrees[v.summands] = monad.A + monad.B + monad.C
        self.degrees[v.e] = -np.reshape(manifold.degrees, (-1, len(v.factors)))
        self.positions = np.zeros(v.width, int)
        self.positions[v.a], self.positions[v.c], self.positions[v.e] = -1, 1, -1

        arrows: list[tuple[int, list[int], Terms]] = [
            (e, [], terms) for e, terms in zip(v.e, manifold.cocycles, strict=True)
        ]
        for (target, source, equations), terms in _monad_complex(monad).arrows.items():
            arrows.append((v.summands[source], [*v.e[list(equations)], v.summands[target]], terms))
        self._arrows = arrows
        self.images = {
            int(column): v.sum(v.polynomial(terms, ends) for start, ends, terms in arrows if start == column)
            for column in (*v.e, *v.summands)
        }

    def d(self, form: Cochain) -> Cochain:
        return form.derivation(self.images)

    def space(self, degree: int, power: int | Grading = 1, twist: Sequence[int] | int = 0) -> np.ndarray:
        """The Laurent monomials of total `degree` for (Lambda^power V)(twist), or for a graded part of it."""
        v, n = self.variables, self.variables.dimensions
        grading = [(v.summands, power)] if isinstance(power, int) else power
        words = math.prod(math.comb(len(columns) + k - 1, k) for columns, k in grading)
        if (bundles := words * 2 ** len(v.e)) > MAX_LINE_BUNDLES:
            raise SizeError(
                f"This complex has up to {bundles:,} line bundles, and the limit is {MAX_LINE_BUNDLES:,}. "
                "Use fewer summands or equations."
            )
        subsets = np.arange(2 ** len(v.e))[:, None] >> np.arange(len(v.e)) & 1
        koszul_degrees, levels = subsets @ self.degrees[v.e], subsets.sum(axis=1)
        blocks = []
        for word in _words(v, grading):
            k = koszul_degrees + self.degrees[word].sum(axis=0) + twist
            total = (k < 0) @ n + self.positions[word].sum() - levels
            for s in np.flatnonzero((total == degree) & ((k >= 0) | (k < -n)).all(axis=1)):
                blocks.append(([*word, *v.e[subsets[s] == 1]], k[s] < 0, np.maximum(k[s], -k[s] - n - 1)))
        if (size := sum(self.ambient.monomial_count(k) for _, _, k in blocks)) > MAX_MONOMIALS:
            raise SizeError(
                f"This needs {size:,} monomials of ambient cohomology, and the limit is {MAX_MONOMIALS:,}. "
                "Use smaller degrees."
            )
        return np.concatenate([np.zeros((0, v.width), np.int16), *(self._block(*block) for block in blocks)])

    def _block(self, word: list[int], top: np.ndarray, degree: np.ndarray) -> np.ndarray:
        v = self.variables
        if degree.max() > 10_000:
            raise SizeError(f"Expected degrees of at most 10,000, found {degree.max():,}.")
        exponents = np.array(self.ambient.monomials(degree.tolist()), int)
        rows = np.tile(np.bincount(word, minlength=v.width).astype(np.int16), (len(exponents), 1))
        rows[:, v.z] = np.where(top[list(self.ambient.factor_of)], -exponents - 1, exponents)
        for i in np.flatnonzero(top):
            rows[:, v.dw[v.factors[i][1:]]] = 1
        return rows

    def lift(self, laurent: Cochain) -> Cochain:
        """The smooth cochain of a vector of the finite complex. Cocycles go to cocycles."""
        v, parts = self.variables, [dolbeault.include(laurent)]
        while len(forms := parts[-1][parts[-1].degree(v.dw) + parts[-1].degree(v.twisted) > 0]):
            parts.append(-dolbeault.homotopy(self.d(forms)))
        return self.variables.sum(parts)

    def descend(self, form: Cochain, space: np.ndarray) -> SparseMap:
        """The vectors of the finite complex that cochains stand for: rows in `space`, a column per label."""
        return self._vectors(self._descents(form, self._tops(space)), space)

    def matrix(self, source: np.ndarray, target: np.ndarray) -> SparseMap:
        """The differential of the finite complex, higher differentials included."""
        laurent, tops = self.variables.monomials(source), self._tops(target)
        twisted = laurent.degree(self.variables.twisted) > 0
        smooth, laurent = twisted_parts(laurent[twisted], self.images, tops), laurent[~twisted]
        parts = [dolbeault.drop_exact(self.d(_reaching(laurent, tops, 0))), *smooth]
        start = self.d(dolbeault.include(_reaching(laurent, tops, 1)))
        return self._vectors(parts + self._descents(self._step(start, tops), tops), target)

    def _tops(self, space: np.ndarray) -> np.ndarray:
        """The distinct form degrees in a space, with shape (count, factors)."""
        degrees = dolbeault.form_degrees(self.variables.monomials(space))
        return degrees[np.unique(row_keys(degrees.T), return_index=True)[1]]

    def _step(self, form: Cochain, tops: np.ndarray) -> Cochain:
        lowered = dolbeault.homotopy(_reaching(form, tops, 1))
        return -self.d(_reaching(lowered, tops, 0))

    def _descents(self, form: Cochain, tops: np.ndarray) -> list[Cochain]:
        parts = []
        while len(form):
            parts.append(dolbeault.project(form))
            form = self._step(form, tops)
        return parts

    def _vectors(self, parts: list[Cochain], space: np.ndarray) -> SparseMap:
        laurent = self.variables.sum(parts)
        terms, rows = matching_rows(laurent.powers, space)
        return SparseMap(rows, laurent.labels[terms], laurent.values[terms], self.scalars)

    def vectors(self, space: np.ndarray, columns: SparseMap) -> Cochain:
        """The Laurent cochains whose coefficients in `space` are the columns of a matrix."""
        return Cochain(self.variables, space[columns.rows], columns.columns, columns.values)

    def norms(self, space: np.ndarray) -> np.ndarray:
        """The unitarily invariant norms of Laurent monomials, scaled so that d has entries of order 1."""
        v, logarithm = self.variables, np.zeros(len(space))
        exponents = np.maximum(space[:, v.z], -space[:, v.z] - 1)
        table = np.array([math.lgamma(k + 1) for k in range(exponents.sum(axis=1).max(initial=0) + 1)])
        for factor in v.factors:
            part = table[exponents[:, factor]].sum(axis=1) - table[exponents[:, factor].sum(axis=1)]
            logarithm += np.where(space[:, v.dw[factor[-1]]], -part, part)
        return np.exp(logarithm / 2 + space @ self._log_lengths)

    @cached_property
    def _log_lengths(self) -> np.ndarray:
        """Lengths for a, b, c and e, such that each is about as long as its image under d."""
        system, sizes = np.zeros((len(self._arrows), self.variables.width)), []
        for row, (start, ends, terms) in zip(system, self._arrows, strict=True):
            row[start], row[ends] = 1, -1
            weights = [
                math.sqrt(multinomial(powers[: len(self.variables.z)], self.ambient)) for powers in terms
            ]
            sizes.append(np.log(np.abs(Floats().convert(terms.values()) / weights).max()))
        return np.linalg.lstsq(system, sizes)[0]


def _reaching(form: Cochain, tops: np.ndarray, steps: int) -> Cochain:
    """The terms that could come down to one of the form degrees `tops`, in at least `steps` steps."""
    degrees, kept = dolbeault.form_degrees(form), form.degree(form.variables.twisted) > 0
    for top in tops:
        kept |= (degrees >= top).all(axis=1) & (degrees.sum(axis=1) >= top.sum() + steps)
    return form[kept]
