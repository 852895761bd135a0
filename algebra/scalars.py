"""Arrays over the three fields in which a diagram chase can run.

Residues modulo a prime decide ranks and zeros, floats feed the numerics, and exact numbers are for users.
"""

from __future__ import annotations

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

import numpy as np
import sympy
from sympy.polys.constructor import construct_domain
from sympy.polys.matrices import DomainMatrix

from hymkit.algebra import linear
from hymkit.algebra.coefficients import PrimeField, to_complex
from hymkit.algebra.errors import SizeError, UndeterminedError
from hymkit.algebra.sparse_map import SparseMap

ROUNDING = 1e-12  # a sum this much smaller than its terms has cancelled
_OPERATIONS_PER_TERM = 150


class Scalars(ABC):
    """A field that holds the given coefficients, for one job.

    `max_terms` bounds the size of one form, and `max_entries` that of a block to be eliminated.
    """

    name: str
    max_terms = 6_000_000
    max_entries: float = 10_000_000
    _advice = "Use smaller degrees."
    _operations = 0

    @abstractmethod
    def convert(self, values: Iterable[sympy.Expr]) -> np.ndarray:
        """Some of the coefficients that the field was made for, as an array."""

    @abstractmethod
    def fractions(self, values: Sequence[Fraction]) -> np.ndarray: ...

    def integers(self, values: np.ndarray) -> np.ndarray:
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        return self.fractions([Fraction(k) for k in range(low, high + 1)])[values - low]

    def multiply(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left * right

    @abstractmethod
    def add_runs(self, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of consecutive runs, and which of them are not zero."""

    def check_terms(self, terms: int) -> None:
        """Refuse a form that is too long to hold."""
        self._require(terms, self.max_terms, "terms in one form")

    def spend(self, operations: int) -> None:
        """Count work that is about to be done, and refuse it if the job grows past its limit."""
        self._operations += operations
        self._require(self._operations, _OPERATIONS_PER_TERM * self.max_terms, "operations")

    def _require(self, needed: int, limit: int, unit: str) -> None:
        if needed > limit:
            raise SizeError(
                f"This diagram chase needs at least {needed:,} {unit}, and the limit in {self.name} "
                f"arithmetic is {limit:,}. Use smaller degrees, fewer classes, or sparser polynomials."
            )

    def check_blocks(self, matrix: SparseMap) -> None:
        """Refuse a matrix with a connected block that is too large to eliminate."""
        for rows, columns, _ in matrix.blocks() if len(matrix) ** 2 > self.max_entries else ():
            if len(rows) * len(columns) > self.max_entries:
                raise SizeError(
                    f"This needs {self.name} elimination in a {len(rows):,} x {len(columns):,} matrix, and "
                    f"the limit is {self.max_entries:,} entries. {self._advice}"
                )

    @abstractmethod
    def solve(self, matrix: SparseMap, right: SparseMap) -> SparseMap:
        """A solution of a consistent system. In floats the rows or the columns must be independent."""


def at_generic_parameters(value: sympy.Expr) -> sympy.Expr:
    """`value` with each symbol replaced by a fixed, unremarkable number between 0.1 and 0.2."""
    numbers = {x: random.Random(sympy.srepr(x)).randrange(10**9, 2 * 10**9) for x in value.free_symbols}
    return value.xreplace({x: sympy.Rational(k, 10**10) for x, k in numbers.items()}) if numbers else value


class Residues(Scalars):
    """The integers modulo a prime. Symbols take generic values."""

    name = "modular"

    def __init__(self, coefficients: Iterable[sympy.Expr], only_if_cheap: bool = False) -> None:
        if only_if_cheap:
            self.max_terms, self.max_entries = 500_000, 1_000_000
        self.field = PrimeField(map(at_generic_parameters, coefficients))
        self.prime = self.field.prime

    def convert(self, values: Iterable[sympy.Expr]) -> np.ndarray:
        return np.array([self.field(at_generic_parameters(x)) for x in values], np.int64)

    def fractions(self, values: Sequence[Fraction]) -> np.ndarray:
        return np.array([x.numerator * pow(x.denominator, -1, self.prime) % self.prime for x in values], int)

    def integers(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64) % self.prime

    def multiply(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left * right % self.prime

    def add_runs(self, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.add.reduceat(values, starts) % self.prime
        return sums, sums != 0

    def solve(self, matrix: SparseMap, right: SparseMap) -> SparseMap:
        self.check_blocks(matrix)
        return SparseMap.from_dense(_solved(matrix, right, np.ndarray.tolist, self.field), self)

    def pivots(self, matrix: SparseMap) -> np.ndarray:
        """The columns that are independent of those before them."""
        self.check_blocks(matrix)
        return np.array(linear.pivots(matrix.as_matrix(matrix.values.tolist()), self.field), int)


class Floats(Scalars):
    """Complex numbers in double precision. Symbols take generic values."""

    name = "floating-point"
    max_entries = math.inf  # the large systems are solved by iteration

    def convert(self, values: Iterable[sympy.Expr]) -> np.ndarray:
        return np.array([to_complex(at_generic_parameters(x)) for x in values], complex)

    def fractions(self, values: Sequence[Fraction]) -> np.ndarray:
        if any(x and not 1e-150 < abs(x) < 1e150 for x in values):
            raise SizeError("These forms have coefficients past 1e150. Use smaller degrees.")
        return np.array([float(x) for x in values], complex)

    def integers(self, values: np.ndarray) -> np.ndarray:
        return values.astype(complex)

    def add_runs(self, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.add.reduceat(values, starts)
        return sums, np.abs(sums) > ROUNDING * np.add.reduceat(np.abs(values), starts)

    def solve(self, matrix: SparseMap, right: SparseMap) -> SparseMap:
        solution = right[np.zeros(0, int)]
        for rows, columns, block in matrix.blocks():
            if len(part := right.take_rows(rows)):
                used = np.unique(part.columns)
                wanted = part.take_columns(used).dense(len(rows), len(used))
                found = SparseMap.from_dense(_checked_solution(block.dense(*block.shape), wanted), self)
                solution |= SparseMap(columns[found.rows], used[found.columns], found.values, self)
        return solution


class Exact(Scalars):
    """The smallest field of sympy's that holds the coefficients, symbols included."""

    name = "exact"
    _advice = "Use smaller degrees, or compile the bundle, which works in floating point."

    def __init__(self, coefficients: Iterable[sympy.Expr]) -> None:
        values = sorted({sympy.S.One, *coefficients}, key=sympy.default_sort_key)
        self.domain, images = construct_domain(values, field=True, extension=True)
        self._images = dict(zip(values, images, strict=True))
        self.max_terms = 1_500_000 if self.domain.is_QQ else 20_000 if self.domain.is_EX else 150_000
        self.max_entries = linear.MAX_EXACT_ENTRIES if self.domain.is_QQ else 100_000

    def convert(self, values: Iterable[sympy.Expr]) -> np.ndarray:
        images = (self._images[x] if x in self._images else self.domain.from_sympy(x) for x in values)
        return np.fromiter(images, object)

    def to_sympy(self, values: np.ndarray) -> list[sympy.Expr]:
        distinct, which = _distinct_objects(values)
        return np.fromiter(map(self.domain.to_sympy, distinct), object)[which].tolist()

    def multiply(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.domain.is_QQ:
            return left * right
        # Products are slow in the other fields, and most of them repeat or are signs.
        (lefts, i), (rights, j) = _distinct_objects(left), _distinct_objects(right)
        pairs = i * len(rights) + j
        distinct, which = np.unique(pairs, return_inverse=True)
        i, j = np.divmod(distinct, max(len(rights), 1))
        products, one = lefts[i], self.domain.one
        signs = np.array([(x == one) - (x == -one) for x in rights], int)[j]
        products[signs == -1] = -products[signs == -1]
        products[signs == 0] *= rights[j[signs == 0]]
        return products[which].reshape(pairs.shape)

    def fractions(self, values: Sequence[Fraction]) -> np.ndarray:
        return self.convert(sympy.Rational(x.numerator, x.denominator) for x in values)

    def add_runs(self, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.add.reduceat(values, starts)
        return sums, sums.astype(bool)

    def solve(self, matrix: SparseMap, right: SparseMap) -> SparseMap:
        self.check_blocks(matrix)
        if self.domain.is_AlgebraicField:
            return self._solved_in_field(matrix, right)
        found = SparseMap.from_dense(_solved(matrix, right, self.to_sympy, "exact"), self)
        return SparseMap(found.rows, found.columns, self.convert(found.values), self)

    def _solved_in_field(self, matrix: SparseMap, right: SparseMap) -> SparseMap:
        """Expressions are no way round here: sympy is very slow to find one in a number field again."""
        width = matrix.shape[1]
        both = matrix | right.with_columns(right.columns + width)
        entries = dict(
            zip(zip(both.rows.tolist(), both.columns.tolist(), strict=True), both.values, strict=True)
        )
        reduced, pivots = DomainMatrix.from_dok(entries, both.shape, self.domain).rref(method="GJ")
        if pivots and pivots[-1] >= width:
            raise _no_solution()
        found = {(pivots[i], j - width): x for (i, j), x in reduced.to_dok().items() if j >= width}
        rows, columns = np.array(list(found), int).reshape(-1, 2).T
        return SparseMap(rows, columns, np.fromiter(found.values(), object), self)


def _distinct_objects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct objects in an array, and which of them stands in each place."""
    identities = np.fromiter(map(id, values.flat), np.uint64, values.size)
    _, first, which = np.unique(identities, return_index=True, return_inverse=True)
    return values.ravel()[first], which.reshape(values.shape)


def _checked_solution(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    lengths = np.abs(matrix).max(axis=0)
    solution = linear.least_squares(matrix / lengths, right) / lengths[:, None]
    miss = np.abs(matrix @ solution - right).max(axis=0)
    if (miss > 1e-8 * (np.abs(matrix) @ np.abs(solution)).max(axis=0)).any():
        raise UndeterminedError(
            f"Expected floats to solve a system of the diagram chase, but they miss by {miss.max():.1e}. "
            "The coefficients are close to a special point: move away from it, or write that point exactly."
        )
    return solution


def _solved(
    matrix: SparseMap, right: SparseMap, numbers: Callable[[np.ndarray], list], arithmetic: linear.Arithmetic
) -> np.ndarray:
    height = max(matrix.shape[0], right.shape[0])
    left, wanted = (part.as_matrix(numbers(part.values), height) for part in (matrix, right))
    solution = linear.solve(left, wanted, arithmetic)
    if solution is None:
        raise _no_solution()
    return solution


def _no_solution() -> UndeterminedError:
    return UndeterminedError(
        "Expected a linear system of the diagram chase to have a solution, but it has none. The manifold "
        "may be singular, or a map may drop rank on it."
    )
