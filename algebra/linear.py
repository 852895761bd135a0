"""Linear algebra on sparse matrices of exact numbers, in three arithmetics.

The `arithmetic` of a function is one of

- "exact": results are arrays of sympy numbers;
- "complex": complex128, with ranks and pivots taken modulo a prime, never from a threshold;
- a `PrimeField`, or "modular" for the matrix's own `.field`: int64 residues.

All three use the reduced row echelon form, so they return images of the same vectors. Each connected
component of a matrix is treated alone, which makes symmetric examples cheap.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import flint
import numpy as np
import sympy
from sympy.polys.matrices import DomainMatrix

from hymkit.algebra.coefficients import PrimeField, gaussian_parts, to_complex
from hymkit.algebra.elimination import check_dense_size, components, flint_matrix, modular_rank
from hymkit.algebra.errors import InputError, SizeError, UndeterminedError

Arithmetic = Literal["exact", "complex", "modular"] | PrimeField

MAX_EXACT_ENTRIES = 1_000_000  # of one connected block
MAX_CONDITION = 1e11


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A shape, and a mapping (row, column) -> integer or exact sympy number."""

    shape: tuple[int, int]
    entries: Mapping[tuple[int, int], Any]

    @property
    def T(self) -> SparseMatrix:
        return SparseMatrix(self.shape[::-1], {(j, i): value for (i, j), value in self.entries.items()})

    def beside(self, other: SparseMatrix) -> SparseMatrix:
        """The matrix [self | other]."""
        height, width = self.shape
        if other.shape[0] != height:
            raise InputError(f"Expected a matrix with {height} rows, found one with {other.shape[0]}.")
        shifted = {(i, j + width): value for (i, j), value in other.entries.items()}
        return SparseMatrix((height, width + other.shape[1]), {**self.entries, **shifted})

    @cached_property
    def field(self) -> PrimeField:
        """A prime field that holds all the entries."""
        return PrimeField(self._indexed[3])

    def dense(self, arithmetic: Arithmetic = "complex") -> np.ndarray:
        rows, columns = self._indexed[:2]
        array = _zeros(self.shape, arithmetic)
        array[rows, columns] = self._values(arithmetic)
        return array

    @cached_property
    def _indexed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[sympy.Expr]]:
        """Rows, columns, and indices into the list of distinct non-zero values, which is usually short."""
        distinct: dict[Any, int] = {0: 0}
        which = np.array([distinct.setdefault(x, len(distinct)) for x in self.entries.values()], np.int64)
        rows, columns = np.array(list(self.entries), np.int64).reshape(-1, 2)[which > 0].T
        return rows, columns, which[which > 0], [sympy.sympify(x, strict=True) for x in distinct]

    def _values(self, arithmetic: Arithmetic) -> np.ndarray:
        which, distinct = self._indexed[2:]
        if arithmetic == "exact":
            return np.array(distinct, object)[which]
        if arithmetic == "complex":
            return np.array([to_complex(x) for x in distinct], complex)[which]
        return np.array(list(map(self._field_of(arithmetic), distinct)), np.int64)[which]

    def _field_of(self, arithmetic: Arithmetic) -> PrimeField:
        if isinstance(arithmetic, PrimeField):
            return arithmetic
        if arithmetic not in ("modular", "complex"):
            raise InputError(
                f'Expected "exact", "complex", "modular" or a prime field, found {arithmetic!r}.'
            )
        return self.field


def rank(matrix: SparseMatrix, arithmetic: Arithmetic = "modular") -> int:
    """The rank. Modulo a prime it can only come out too low, with a chance of about 1 in 10**9."""
    if arithmetic == "exact":
        return len(pivots(matrix, arithmetic))
    field = matrix._field_of(arithmetic)
    return modular_rank(*matrix._indexed[:2], matrix._values(field), field.prime)


def pivots(matrix: SparseMatrix, arithmetic: Arithmetic = "modular") -> list[int]:
    """The columns that are independent of those before them. For rows, pass `matrix.T`."""
    blocks = _echelon_blocks(matrix, arithmetic, matrix.shape[1], with_values=False)
    return sorted(j for columns, leading, _ in blocks for j in columns[leading].tolist())


def kernel(matrix: SparseMatrix, arithmetic: Arithmetic = "exact") -> np.ndarray:
    """A basis of the kernel, shape (columns, nullity). Its rows outside `pivots` form the unit matrix."""
    width = matrix.shape[1]
    blocks = list(_echelon_blocks(matrix, arithmetic, width))
    is_free = np.ones(width, bool)
    for columns, leading, _ in blocks:
        is_free[columns[leading]] = False
    number = np.cumsum(is_free) - 1
    basis = _zeros((width, int(is_free.sum())), arithmetic)
    basis[is_free, number[is_free]] = sympy.S.One if arithmetic == "exact" else 1
    for columns, leading, rest in blocks:
        basis[np.ix_(columns[leading], number[np.delete(columns, leading)])] = -rest
    return basis % matrix._field_of(arithmetic).prime if basis.dtype == np.int64 else basis


def solve(matrix: SparseMatrix, right: SparseMatrix, arithmetic: Arithmetic = "exact") -> np.ndarray | None:
    """The X with matrix X = right that vanishes outside the rows `pivots(matrix)`; None if there is none."""
    if arithmetic == "modular":
        arithmetic = matrix.field  # so that the caller knows the prime
    width = matrix.shape[1]
    solution = _zeros((width, right.shape[1]), arithmetic)
    for columns, leading, rest in _echelon_blocks(matrix.beside(right), arithmetic, width):
        if (columns[leading] >= width).any():
            return None
        others = np.delete(columns, leading)
        solution[np.ix_(columns[leading], others[others >= width] - width)] = rest[:, others >= width]
    return solution


def _zeros(shape: tuple[int, int], arithmetic: Arithmetic) -> np.ndarray:
    check_dense_size(*shape)
    if arithmetic == "exact":
        return np.full(shape, sympy.S.Zero, object)
    return np.zeros(shape, complex if arithmetic == "complex" else np.int64)


def _echelon_blocks(
    matrix: SparseMatrix, arithmetic: Arithmetic, width: int, with_values: bool = True
) -> Iterator[tuple[np.ndarray, list[int], np.ndarray]]:
    """For each block: its columns, which of them are pivots, and the others in terms of the pivots.

    Columns from `width` on are right-hand sides: they join no blocks, and blocks without any are skipped.
    """
    rows, columns = matrix._indexed[:2]
    field = None if arithmetic == "exact" else matrix._field_of(arithmetic)
    values = matrix._values(field or "exact")
    floats = matrix._values("complex") if arithmetic == "complex" and with_values else None
    for block in components(rows, np.where(columns < width, columns, width + rows)):
        used, j = np.unique(columns[block], return_inverse=True)
        if used[-1] < width < matrix.shape[1]:
            continue
        i = np.unique(rows[block], return_inverse=True)[1]
        dense = _zeros((int(i.max()) + 1, len(used)), field or "exact")
        dense[i, j] = values[block]
        if field is None:
            yield used, *_exact_echelon(dense)
            continue
        reduced, count = flint_matrix(dense, field.prime).rref()
        leading = _leading_columns(reduced, count)
        rest = np.zeros((0, 0))
        if floats is not None:
            dense = np.zeros(dense.shape, complex)
            dense[i, j] = floats[block]
            rest = least_squares(dense[:, leading], np.delete(dense, leading, axis=1))
        elif with_values:
            free = np.delete(np.arange(len(used)), leading).tolist()
            rest = np.array([int(reduced[r, c]) for r in range(count) for c in free], np.int64)
            rest = rest.reshape(count, len(free))
        yield used, leading, rest


def _leading_columns(reduced: Any, count: int) -> list[int]:
    leading, column = [], 0
    for row in range(count):
        while reduced[row, column] == 0:
            column += 1
        leading.append(column)
    return leading


def least_squares(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a consistent system with independent columns, after scaling its rows and columns."""
    if not (left.size and right.size):
        return np.zeros((left.shape[1], right.shape[1]), complex)
    by_row = np.abs(left).max(axis=1, keepdims=True)
    by_row[by_row == 0] = 1
    by_column = np.abs(left / by_row).max(axis=0)
    solution, _, _, singular = np.linalg.lstsq(left / by_row / by_column, right / by_row, rcond=0)
    if singular[0] > MAX_CONDITION * singular[-1]:
        raise UndeterminedError(
            f"Expected a linear system with a condition number below {MAX_CONDITION:.0e}, found singular "
            f"values from {singular[-1]:.1e} to {singular[0]:.1e}. The coefficients are close to a special "
            "point: move away from it, or write that point exactly."
        )
    return solution / by_column[:, None]


def _exact_echelon(dense: np.ndarray) -> tuple[list[int], np.ndarray]:
    height, width = dense.shape
    if dense.size > MAX_EXACT_ENTRIES:
        raise SizeError(
            f"This needs exact elimination in a {height:,} x {width:,} matrix, and the limit is "
            f"{MAX_EXACT_ENTRIES:,} entries. Use smaller degrees."
        )
    parts = {value: gaussian_parts(value) for value in set(dense.flat)}
    if None in parts.values():
        domain_matrix = DomainMatrix.from_list_sympy(height, width, dense.tolist(), extension=True)
        reduced, found = domain_matrix.to_field().to_sparse().rref()
        array = np.array(reduced.to_Matrix().tolist(), object)[: len(found)]
        return list(found), np.delete(array, list(found), axis=1)

    # a + b i acts as [[a, -b], [b, a]], and the echelon form keeps that shape.
    rational = {x: [flint.fmpq(part.p, part.q) for part in pair or ()] for x, pair in parts.items()}
    size = 2 if any(b for _, b in rational.values()) else 1
    regular = flint.fmpq_mat(size * height, size * width)
    for i, j in np.argwhere(dense).tolist():
        a, b = rational[dense[i, j]]
        regular[size * i, size * j] = a
        if size == 2:
            regular[2 * i + 1, 2 * j + 1], regular[2 * i + 1, 2 * j], regular[2 * i, 2 * j + 1] = a, b, -b
    reduced, count = regular.rref()
    leading = [j // size for j in _leading_columns(reduced, count)[::size]]
    rest = _zeros((len(leading), width - len(leading)), "exact")
    for k, j in enumerate(np.delete(np.arange(width), leading).tolist()):
        for row in range(count):
            if x := reduced[row, size * j]:
                rest[row // size, k] += sympy.Rational(int(x.p), int(x.q)) * sympy.I ** (row % size)
    return leading, rest
