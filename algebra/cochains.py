"""Smooth forms with values in the Koszul and monad complexes, as polynomials in graded variables.

The odd variables are b_k (the summands of B), e_a (the equations) and dw_j. The even ones are a_i and c_l
(the summands of A and C), z_j and w_j. On each projective factor w = conj(z) / |z|^2, so z . w = 1. A term
is a row of powers, with its odd variables in the order of the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from hymkit.algebra.polynomials import Terms
    from hymkit.algebra.scalars import Scalars

_CHUNK = 2_000_000  # pairs of terms that a product holds at once


class Variables:
    """The columns of each kind of variable. `factors` holds the coordinates of each projective factor.

    `twisted` are the columns of the `generalised` equations, whose differential can raise the form degree.
    """

    def __init__(
        self,
        dimensions: Sequence[int],
        equations: int,
        ranks: Sequence[int],
        scalars: Scalars,
        generalised: Sequence[int] = (),
    ):
        self.scalars = scalars
        self.dimensions = np.array(dimensions)
        count = int(np.sum(self.dimensions + 1))
        ends = np.cumsum([ranks[1], equations, count, ranks[0], ranks[2], count, count])
        self.width, self.odd = int(ends[-1]), int(ends[2])
        self.b, self.e, self.dw, self.a, self.c, self.z, self.w = np.split(np.arange(self.width), ends[:-1])
        self.factors = np.split(np.arange(count), np.cumsum(self.dimensions + 1)[:-1])
        self.summands = np.concatenate([self.a, self.b, self.c])
        self.twisted = self.e[list(generalised)]
        self.of_section = np.concatenate([self.z, self.w, self.dw, self.e])

    def monomials(self, powers: np.ndarray) -> Cochain:
        """One term for each row of `powers`, with coefficient 1, labelled by the number of the row."""
        return Cochain(self, powers, np.arange(len(powers)), self.scalars.integers(np.ones(len(powers), int)))

    def polynomial(self, terms: Terms, times: Sequence[int] = ()) -> Cochain:
        """A polynomial in z or a section's cocycle, times the variables in the columns `times`, in order."""
        powers, length = np.zeros((len(terms), self.width), np.int16), len(next(iter(terms), ()))
        powers[:, self.of_section[:length]] = np.reshape(list(terms), (len(terms), length))
        result = Cochain(self, powers, np.zeros(len(terms), int), self.scalars.convert(terms.values()))
        for column in reversed(times):
            result = result.times(column)
        return result

    def product_of(self, columns: Iterable[int]) -> Cochain:
        """The product of the variables in `columns`, in the order of the columns."""
        powers = np.zeros((1, self.width), np.int16)
        powers[0, list(columns)] = 1
        return self.monomials(powers)

    def sum(self, parts: Iterable[Cochain]) -> Cochain:
        """The sum, with like terms collected."""
        held = [self.polynomial({})]
        for part in parts:
            held.append(part)
            if sum(map(len, held[1:])) > max(_CHUNK, len(held[0])):
                held = [self._collect(held)]
        return self._collect(held)

    def _collect(self, parts: Sequence[Cochain]) -> Cochain:
        powers = np.concatenate([part.powers for part in parts])
        labels = np.concatenate([part.labels for part in parts])
        values = np.concatenate([part.values for part in parts])
        self.scalars.spend(len(labels))
        kept, sums = _add_like_terms(
            row_keys([labels, *np.ascontiguousarray(powers.T)]), values, self.scalars
        )
        self.scalars.check_terms(len(kept))
        return Cochain(self, powers[kept], labels[kept], sums)


@dataclass(frozen=True, eq=False)
class Cochain:
    """A batch of forms: term k adds values[k] * prod(variables ** powers[k]) to form number labels[k]."""

    variables: Variables
    powers: np.ndarray
    labels: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, terms: np.ndarray) -> Cochain:
        return Cochain(self.variables, self.powers[terms], self.labels[terms], self.values[terms])

    def __neg__(self) -> Cochain:
        return self.scaled(self.variables.scalars.integers(np.array([-1])))

    def __mul__(self, other: Cochain) -> Cochain:
        """The graded product. Labels add."""
        return self.variables.sum(self._product_parts(other))

    def with_powers(self, powers: np.ndarray) -> Cochain:
        return Cochain(self.variables, powers, self.labels, self.values)

    def with_labels(self, labels: np.ndarray) -> Cochain:
        return Cochain(self.variables, self.powers, labels, self.values)

    def degree(self, columns: np.ndarray) -> np.ndarray:
        """The total power of some variables in each term."""
        return self.powers[:, columns].sum(axis=1)

    def scaled(self, factors: np.ndarray) -> Cochain:
        """Each term multiplied by its own scalar."""
        values = self.variables.scalars.multiply(self.values, factors)
        return Cochain(self.variables, self.powers, self.labels, values)

    def weighted(self, weight: Callable[..., Fraction | int], *arguments: np.ndarray) -> Cochain:
        """Each term multiplied by `weight` of its own entries in the integer arrays `arguments`."""
        _, first, which = np.unique(row_keys(arguments), return_index=True, return_inverse=True)
        table = [Fraction(weight(*(int(array[k]) for array in arguments))) for k in first]
        return self.scaled(self.variables.scalars.fractions(table)[which])

    def times(self, column: int) -> Cochain:
        """Multiplication from the left by one variable."""
        odd = column < self.variables.odd
        result = self[self.powers[:, column] == 0]._passed(column) if odd else self
        return result._stepped(column, 1)

    def derivative(self, column: int) -> Cochain:
        """The derivative from the left by one variable."""
        result = self[self.powers[:, column] != 0]
        if column < self.variables.odd:
            return result._passed(column)._stepped(column, -1)
        return result.scaled(self.variables.scalars.integers(result.powers[:, column]))._stepped(column, -1)

    def derivation(self, images: dict[int, Cochain]) -> Cochain:
        """The derivation that sends the variable in each column to its image."""
        return self.variables.sum(
            part for column, image in images.items() for part in image._product_parts(self.derivative(column))
        )

    def paired(self, other: Cochain, left: np.ndarray, right: np.ndarray) -> Cochain:
        """The products of terms self[left] and other[right], which share no odd variable. Not collected."""
        odd = self.variables.odd
        first, second = self[left], other[right]
        swaps = np.sum(first.powers[:, :odd] * np.cumsum(second.powers[:, :odd], axis=1), axis=1)
        product = Cochain(
            self.variables, first.powers + second.powers, first.labels + second.labels, first.values
        )
        return product.scaled(second.values)._signed(swaps)

    def _stepped(self, column: int, step: int) -> Cochain:
        powers = self.powers.copy()
        powers[:, column] += step
        return self.with_powers(powers)

    def _signed(self, swaps: np.ndarray) -> Cochain:
        return self.scaled(self.variables.scalars.integers(1 - 2 * (swaps % 2)))

    def _passed(self, column: int) -> Cochain:
        return self._signed(self.powers[:, :column].sum(axis=1))

    def _product_parts(self, other: Cochain) -> Iterator[Cochain]:
        """Pieces of the product, one for each set of odd variables in the left factor."""
        if not len(self) or not len(other):
            return
        odd = self.variables.odd
        kinds = row_keys(self.powers[:, :odd].T)
        for kind in np.unique(kinds):
            left = self[kinds == kind]
            present = left.powers[0, :odd]
            right = other[other.degree(np.flatnonzero(present)) == 0]
            right = right._signed(right.powers[:, :odd] @ np.cumsum(present[::-1])[::-1])
            self.variables.scalars.spend(len(left) * len(right))
            step = max(1, _CHUNK // len(left))
            for start in range(0, len(right), step):
                yield _commuting_product(left, right[np.arange(start, min(start + step, len(right)))])


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One integer for each row of a table that is given by columns. Equal rows, and no others, agree."""
    columns = list(columns)
    keys, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(keys) else ():
        low, high = int(column.min()), int(column.max())
        if high > low:
            if span * (high - low + 1) >= 2**62:
                keys, span = np.unique(keys, return_inverse=True)[1], len(keys)
            keys = keys * (high - low + 1) + (column - low)
            span *= high - low + 1
    return keys


def matching_rows(
    left: np.ndarray, right: np.ndarray, check: Callable[[int], None] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of indices (i, j) with left[i] == right[j], in the order of i. `check` sees their number."""
    wanted, offered = np.split(row_keys(np.concatenate([left, right]).T), [len(left)])
    order = np.argsort(offered, kind="stable")
    starts = np.searchsorted(offered[order], wanted)
    counts = np.searchsorted(offered[order], wanted, side="right") - starts
    if check:
        check(int(counts.sum()))
    rows = np.repeat(np.arange(len(left)), counts)
    return rows, order[np.arange(len(rows)) + (starts + counts - np.cumsum(counts))[rows]]


def _add_like_terms(keys: np.ndarray, values: np.ndarray, scalars: Scalars) -> tuple[np.ndarray, np.ndarray]:
    """For each key whose values do not cancel, the position of one of its terms and their sum."""
    if not len(keys):
        return np.zeros(0, int), values
    order = np.argsort(keys, kind="stable")
    starts = np.concatenate([[0], np.flatnonzero(np.diff(keys[order])) + 1])
    sums, nonzero = scalars.add_runs(values[order], starts)
    return order[starts[nonzero]], sums[nonzero]


def _commuting_product(left: Cochain, right: Cochain) -> Cochain:
    """All products of terms, with no signs. Keys add where they fit a word, which spares forming the rows."""
    scalars = left.variables.scalars
    tables = [np.column_stack([part.labels, part.powers]) for part in (left, right)]
    tables = [table - table.min(axis=0) for table in tables]
    spans = tables[0].max(axis=0) + tables[1].max(axis=0) + 1
    if np.log2(spans).sum() < 62:
        strides = np.cumprod(spans[::-1])[::-1] // spans
        keys = np.add.outer(tables[0] @ strides, tables[1] @ strides).ravel()
    else:
        keys = row_keys(
            np.add.outer(tables[0][:, k], tables[1][:, k]).ravel() for k in np.flatnonzero(spans > 1)
        )
    kept, sums = _add_like_terms(keys, scalars.multiply(left.values[:, None], right.values).ravel(), scalars)
    i, j = np.divmod(kept, len(right))
    return Cochain(left.variables, left.powers[i] + right.powers[j], left.labels[i] + right.labels[j], sums)
