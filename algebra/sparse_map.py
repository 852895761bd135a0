"""Sparse matrices whose entries are an array over one of the fields of `scalars`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hymkit.algebra import linear
from hymkit.algebra.elimination import check_dense_size, components

if TYPE_CHECKING:
    from hymkit.algebra.scalars import Scalars


@dataclass(frozen=True, eq=False)
class SparseMap:
    """The non-zero entries of a matrix. No position occurs twice."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    scalars: Scalars

    @classmethod
    def from_dense(cls, dense: np.ndarray, scalars: Scalars) -> SparseMap:
        rows, columns = np.nonzero(dense)
        return cls(rows, columns, dense[rows, columns], scalars)

    @classmethod
    def units(cls, rows: np.ndarray, scalars: Scalars) -> SparseMap:
        """The matrix whose column k is the unit vector rows[k]."""
        return cls(rows, np.arange(len(rows)), scalars.integers(np.ones(len(rows), int)), scalars)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, entries: np.ndarray) -> SparseMap:
        return SparseMap(self.rows[entries], self.columns[entries], self.values[entries], self.scalars)

    def __or__(self, other: SparseMap) -> SparseMap:
        """The entries of both matrices, which share no position."""
        pairs = (self.rows, other.rows), (self.columns, other.columns), (self.values, other.values)
        rows, columns, values = map(np.concatenate, pairs)
        return SparseMap(rows, columns, values, self.scalars)

    @property
    def T(self) -> SparseMap:
        return SparseMap(self.columns, self.rows, self.values, self.scalars)

    @property
    def shape(self) -> tuple[int, int]:
        """The smallest shape that holds the entries."""
        return int(self.rows.max(initial=-1)) + 1, int(self.columns.max(initial=-1)) + 1

    def with_columns(self, columns: np.ndarray) -> SparseMap:
        return SparseMap(self.rows, columns, self.values, self.scalars)

    def take_columns(self, columns: np.ndarray) -> SparseMap:
        """The matrix of some distinct columns, in the given order."""
        number = np.full(max(self.shape[1], columns.max(initial=-1) + 1), -1)
        number[columns] = np.arange(len(columns))
        return self.with_columns(number[self.columns])[number[self.columns] >= 0]

    def take_rows(self, rows: np.ndarray) -> SparseMap:
        return self.T.take_columns(rows).T

    def dense(self, height: int, width: int) -> np.ndarray:
        check_dense_size(height, width)
        array = np.full((height, width), self.scalars.integers(np.zeros(1, int))[0], self.values.dtype)
        array[self.rows, self.columns] = self.values
        return array

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, SparseMap]]:
        """The connected blocks: their rows, their columns, and their entries numbered from zero."""
        for entries in components(self.rows, self.columns):
            rows, i = np.unique(self.rows[entries], return_inverse=True)
            columns, j = np.unique(self.columns[entries], return_inverse=True)
            yield rows, columns, SparseMap(i, j, self.values[entries], self.scalars)

    def as_matrix(self, values: Iterable[Any], height: int = 0) -> linear.SparseMatrix:
        """The matrix of `linear` that has `values` in these positions."""
        positions = zip(self.rows.tolist(), self.columns.tolist(), strict=True)
        entries = dict(zip(positions, values, strict=True))
        return linear.SparseMatrix((max(height, self.shape[0]), self.shape[1]), entries)
