"""Whether a map of sums of line bundles is onto at every point of a complete intersection.

It is onto exactly when its cokernel, a graded module M, vanishes in one high enough degree. Macaulay's
matrix in that degree is huge, but M is small. So only a low degree is taken from Macaulay's matrix, and each
next one from the last: M_{d+1} is (variables) x M_d, modulo x_i (x_j m) = x_j (x_i m).
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.coefficients import PrimeField
from hymkit.algebra.elimination import components, flint_matrix
from hymkit.algebra.errors import SizeError
from hymkit.algebra.polynomials import TermMatrix, Terms

MAX_BRANCHES = 2_000
MAX_START = 20_000  # monomials in the first degree
MAX_WORK = 25_000_000  # matrix entries handled; about a second and a half
_BLOCK_OVERHEAD = 1_000


@dataclass(frozen=True, eq=False)
class MapOnLocus:
    """`matrix`, from the sum of O(sources) to that of O(targets), on the non-empty locus of `equations`."""

    ambient: Ambient
    equations: Sequence[Terms]
    matrix: TermMatrix
    sources: Sequence[Degree]
    targets: Sequence[Degree]

    @property
    def equation_degrees(self) -> list[Degree]:
        return [self.ambient.degree_of(next(iter(p))) for p in self.equations]

    @property
    def coefficients(self) -> set:
        return {c for terms in itertools.chain(self.equations, *self.matrix) for c in terms.values()}


class Answer(NamedTuple):
    """`onto` is None if the problem is past the size limit. `method` says what the answer rests on."""

    onto: bool | None
    method: str


def is_onto(problem: MapOnLocus, max_work: int = MAX_WORK, slacks: Sequence[int] = ()) -> Answer:
    """A yes is a proof. A no that comes from a prime field has been confirmed in a second one.

    A cokernel that vanishes in a low degree proves a yes too. For each of `slacks` that is tried first, in a
    degree so much above the lowest one that holds every column.
    """
    if len(problem.sources) < len(problem.targets):
        return Answer(False, "counting the summands")
    if (onto := _by_supports(problem)) is not None:
        return Answer(onto, "the monomials that occur")

    def proof(attempt: int, slack: int | None = None) -> Answer | None:
        field = PrimeField(problem.coefficients, attempt)
        if not _Cokernel(problem, field, max_work, slack).vanishes():
            return None
        if not field.faithful:
            return Answer(None, "the coefficients hold transcendental numbers")
        return Answer(True, f"ranks modulo the prime {field.prime}")

    with contextlib.suppress(SizeError):
        for slack in slacks:
            if answer := proof(0, slack):
                return answer
    try:
        return proof(0) or proof(1) or Answer(False, "ranks modulo two primes")
    except SizeError:
        return Answer(None, "the exact test is past its size limit")


def _by_supports(problem: MapOnLocus) -> bool | None:
    """Look for a point z and a covector y with y matrix(z) = 0, by setting factors of monomials to 0."""
    count = len(problem.ambient.coordinates)

    def supports(terms: Terms, extra: int = 0) -> list[int]:
        return [sum(1 << j for j, k in enumerate(exponent) if k) | extra for exponent in terms]

    conditions = [supports(p) for p in problem.equations]
    for column in zip(*problem.matrix, strict=True):
        conditions.append([m for c, terms in enumerate(column) for m in supports(terms, 1 << (count + c))])
    spans = [
        *((part.start, part.stop) for part in problem.ambient.slices),
        (count, count + len(problem.targets)),
    ]
    forbidden = [(1 << stop) - (1 << start) for start, stop in spans]
    pending, seen, is_complete = [0], set[int](), True
    while pending and len(seen) < MAX_BRANCHES:
        zeros = pending.pop()
        if zeros in seen or any(zeros & factor == factor for factor in forbidden):
            continue
        seen.add(zeros)
        left = [[m for m in condition if not m & zeros] for condition in conditions]
        if not any(left):
            return False
        if monomials := [terms[0] for terms in left if len(terms) == 1]:
            monomial = min(monomials, key=int.bit_count)
            pending += [zeros | 1 << j for j in range(monomial.bit_length()) if monomial >> j & 1]
        else:
            is_complete = False
    return True if is_complete and not pending else None


def _decisive_degree(problem: MapOnLocus, order: Sequence[int]) -> list[int]:
    """A twist in which a map that is onto is also onto on sections.

    The Buchsbaum-Rim complex of the map, times the Koszul complex of the equations, is then exact, and it is
    enough that term k + 1 has no H^k. If factor i is the last in `order` on which a line bundle has higher
    cohomology, k is at most the sum of the dimensions up to i.
    """
    degree, reach = [0] * len(order), 0
    rank = len(problem.targets)
    for i in order:
        reach += problem.ambient.dimensions[i]
        sources, targets = (sorted(d[i] for d in part) for part in (problem.sources, problem.targets))
        lowest = [targets[0], sources[0]]
        lowest += [
            sum(sources[: rank + k]) - sum(targets) - (k - 1) * targets[-1]
            for k in range(1, len(sources) - rank + 1)
        ]
        koszul = [0, *itertools.accumulate(sorted((d[i] for d in problem.equation_degrees), reverse=True))]
        pairs = itertools.product(enumerate(lowest), enumerate(koszul))
        worst = min(d - q for (a, d), (b, q) in pairs if a + b <= reach + 1)
        degree[i] = max(-problem.ambient.dimensions[i] - worst, -targets[0])
    return degree


class _Cokernel:
    """The cokernel modulo a prime, along the degree in the largest factor. Monomials are integer keys."""

    def __init__(
        self, problem: MapOnLocus, field: PrimeField, max_work: int, slack: int | None = None
    ) -> None:
        self.problem, self.field, self.work_left = problem, field, max_work
        ambient = problem.ambient
        order = np.argsort(ambient.dimensions, kind="stable").tolist()
        self.factor = i = order[-1]
        self.degree = _decisive_degree(problem, order)
        lowest_target = min(d[i] for d in problem.targets)
        tops = [d[i] - lowest_target for d in problem.equation_degrees] + [-d[i] for d in problem.sources]
        self.first = max(*tops, -lowest_target)
        self.last = max(self.degree[i], self.first)
        if slack is not None:
            # Multiples of the equations that do not fit are left out, which can only enlarge the cokernel.
            lowest = -np.min([*problem.sources, *problem.targets], axis=0)
            self.first, self.degree = max(int(lowest[i]), 0), (lowest + slack).tolist()
        self.degree[i] = self.last
        radices = (np.max(problem.targets, axis=0) + self.degree + 1)[list(ambient.factor_of)].tolist()
        if math.prod(radices) * len(problem.targets) >= 2**63:
            raise SizeError("The monomials do not fit 64 bits.")
        self.weights = np.cumprod([len(problem.targets), *radices[:-1]])
        self.variables = self.weights[ambient.slices[i]]

    def vanishes(self) -> bool:
        previous, monomials = self._free(self.first - 1), self._free(self.first)
        relations = self._macaulay(monomials)
        for level in itertools.count(self.first):
            basis, forms = self._reduce(monomials, *relations)
            if not len(basis) or level == self.last:
                break
            products = np.searchsorted(monomials, previous[:, None] + self.variables)
            previous, monomials = basis, np.unique(basis[:, None] + self.variables)
            relations = self._commutators(products, forms, monomials)
        return not len(basis)

    def _spend(self, work: float) -> None:
        self.work_left -= int(work)
        if self.work_left < 0:
            raise SizeError("The test is past its work limit.")

    def _keys(self, level: int, shift: Sequence[int] | np.ndarray) -> np.ndarray:
        degree = np.add(self.degree, shift).tolist()
        degree[self.factor] = level + shift[self.factor]
        if self.problem.ambient.monomial_count(degree) * len(self.problem.targets) > MAX_START:
            raise SizeError("The first degree has too many monomials.")
        return self._encode(self.problem.ambient.monomials(degree))

    def _encode(self, exponents: Sequence[tuple[int, ...]]) -> np.ndarray:
        return np.array(exponents, dtype=np.int64).reshape(-1, len(self.weights)) @ self.weights

    def _free(self, level: int) -> np.ndarray:
        return np.sort(np.concatenate([self._keys(level, t) + c for c, t in enumerate(self.problem.targets)]))

    def _generators(self) -> Iterator[tuple[np.ndarray, list[tuple[int, Terms]]]]:
        """The degree of each relation of the module, and its entries by row."""
        problem = self.problem
        for j, source in enumerate(problem.sources):
            yield np.array(source), [(c, row[j]) for c, row in enumerate(problem.matrix)]
        for c, target in enumerate(problem.targets):
            for equation, degree in zip(problem.equations, problem.equation_degrees, strict=True):
                yield np.subtract(target, degree), [(c, equation)]

    def _macaulay(self, monomials: np.ndarray) -> tuple[np.ndarray, ...]:
        pieces, count = [], 0
        for degree, entries in self._generators():
            multiples = self._keys(self.first, degree)
            keys = np.concatenate([self._encode(list(terms)) + c for c, terms in entries])
            values = np.array([self.field(x) for _, terms in entries for x in terms.values()], dtype=np.int64)
            self._spend(len(multiples) * len(keys))
            rows = np.repeat(count + np.arange(len(multiples)), len(keys))
            columns = np.searchsorted(monomials, (multiples[:, None] + keys).ravel())
            pieces.append((rows, columns, np.tile(values, len(multiples))))
            count += len(multiples)
        return tuple(map(np.concatenate, zip(*pieces, strict=True)))

    def _reduce(
        self, monomials: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """A basis of the quotient, and the normal forms (monomial's index, key in the basis, coefficient)."""
        prime, is_free, forms = self.field.prime, np.ones(len(monomials), dtype=bool), []
        blocks = []
        for block in components(rows, columns):
            used, j = np.unique(columns[block], return_inverse=True)
            i = np.unique(rows[block], return_inverse=True)[1]
            self._spend(_BLOCK_OVERHEAD + (i.max() + 1) * len(used) * (1 + min(i.max(), len(used)) / 200))
            blocks.append((used, i, j, values[block]))
        for used, i, j, entries in blocks:
            dense = np.zeros((i.max() + 1, len(used)), dtype=np.int64)
            np.add.at(dense, (i, j), entries)
            dense %= prime
            leading, free, rest = _echelon(dense[dense.any(axis=1)], prime)
            is_free[used[leading]] = False
            r, c = np.nonzero(rest)
            forms.append((used[leading][r], monomials[used[free]][c], prime - rest[r, c]))
        basis = monomials[is_free]
        forms.append((np.flatnonzero(is_free), basis, np.ones_like(basis)))
        index, keys, coefficients = map(np.concatenate, zip(*forms, strict=True))
        order = np.argsort(index, kind="stable")
        return basis, (index[order], keys[order], coefficients[order])

    def _commutators(
        self, products: np.ndarray, forms: tuple[np.ndarray, ...], monomials: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The relations x_i (x_j m) - x_j (x_i m), where products[m, j] is the index of x_j m."""
        index, keys, coefficients = forms
        starts, stops = np.searchsorted(index, products), np.searchsorted(index, products, side="right")
        pieces = []
        for number, (i, j) in enumerate(itertools.combinations(range(len(self.variables)), 2)):
            for outer, inner, sign in ((i, j, 1), (j, i, -1)):
                lengths = stops[:, inner] - starts[:, inner]
                self._spend(2 * lengths.sum())
                m = np.repeat(np.arange(len(products)), lengths)
                entry = np.arange(len(m)) + (stops[:, inner] - np.cumsum(lengths))[m]
                columns = np.searchsorted(monomials, keys[entry] + self.variables[outer])
                pieces.append((number * len(products) + m, columns, sign * coefficients[entry]))
        return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _echelon(dense: np.ndarray, prime: int) -> tuple[list[int], list[int], np.ndarray]:
    """The pivot columns, the others, and the reduced echelon form in those others."""
    reduced, rank = flint_matrix(dense, prime).rref()
    leading: list[int] = []
    free: list[int] = []
    for column in range(dense.shape[1]):
        (leading if len(leading) < rank and reduced[len(leading), column] != 0 else free).append(column)
    rest = [int(reduced[row, column]) for row in range(rank) for column in free]
    return leading, free, np.array(rest, dtype=np.int64).reshape(rank, len(free))
