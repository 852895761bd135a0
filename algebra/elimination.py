"""Ranks modulo a prime of large sparse matrices, given as arrays of rows, columns and residues.

Matrices of polynomial maps are mostly triangular already, since leading monomials rarely collide. That
part is eliminated sparsely (as Faugere and Lachartre do for Macaulay matrices), and FLINT takes the rest.
"""

from collections.abc import Iterator

import flint
import numpy as np

from hymkit.algebra.errors import SizeError

MAX_DENSE_ENTRIES = 30_000_000  # of one block, after sparse elimination
_SMALL_ENTRIES = 10_000  # FLINT alone is quicker
_WORK_ENTRIES = 8_000_000
_LIMB_BITS = 11
_LIMB_TERMS = 2048  # this many products of a limb and a 31-bit residue add up exactly in float64


def components(rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """The positions of the entries of each diagonal block, that is, each connected component."""
    if not len(rows):
        return
    columns = columns + rows.max() + 1
    root = np.arange(columns.max() + 1)
    while not np.array_equal(left := root[rows], right := root[columns]):
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(above := root[root], root):
            root = above
    order = np.argsort(left, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(left[order])) + 1)


def check_dense_size(height: int, width: int) -> None:
    """Refuse a dense elimination that is past the limit."""
    if height * width > MAX_DENSE_ENTRIES:
        raise SizeError(
            f"This needs the rank of a dense {height:,} x {width:,} matrix ({8e-9 * height * width:.2g} GB), "
            f"and the limit is {MAX_DENSE_ENTRIES:,} entries. Use smaller degrees."
        )


def flint_matrix(dense: np.ndarray, prime: int) -> flint.nmod_mat:
    """An array of residues as a FLINT matrix."""
    return flint.nmod_mat(*dense.shape, dense.ravel().tolist(), prime)


def modular_rank(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, prime: int) -> int:
    """The rank modulo a prime below 2**31. No position may occur twice."""
    rows, columns, values = (array[values != 0] for array in (rows, columns, values))
    return sum(
        _block_rank(_renumber(rows[block]), _renumber(columns[block]), values[block], prime)
        if len(block) > 2
        else 1
        for block in components(rows, columns)
    )


def _renumber(indices: np.ndarray) -> np.ndarray:
    return np.unique(indices, return_inverse=True)[1]


def _block_rank(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, prime: int) -> int:
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    if width > height:
        return _block_rank(columns, rows, values, prime)
    if height * width <= _SMALL_ENTRIES:
        dense = np.zeros((height, width), np.int64)
        dense[rows, columns] = values
        return flint_matrix(dense, prime).rank()
    by_rows = _triangle(rows, columns)[::-1]
    by_columns = _triangle(columns, rows)[:, ::-1]
    diagonal = max(by_rows, by_columns, key=len)
    if len(diagonal) == width:
        return width
    check_dense_size(height - len(diagonal), width - len(diagonal))
    complement = _schur_complement(rows, columns, values, diagonal, prime)
    return len(diagonal) + flint_matrix(complement[complement.any(axis=1)], prime).rank()


def _triangle(lines: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Pairs (line, its first place), with distinct increasing places, each from its sparsest line."""
    first = np.full(lines.max() + 1, places.max())
    np.minimum.at(first, lines, places)
    order = np.argsort(np.bincount(lines), kind="stable")
    distinct, where = np.unique(first[order], return_index=True)
    return np.stack([order[where], distinct], axis=1)


def _schur_complement(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, diagonal: np.ndarray, prime: int
) -> np.ndarray:
    """D - C A^-1 B, where the pairs (row, column) of `diagonal` make A lower triangular in their order."""
    height, width, size = rows.max() + 1, columns.max() + 1, len(diagonal)
    rows, columns = _put_first(rows, diagonal[:, 0]), _put_first(columns, diagonal[:, 1])
    is_pivot = (rows == columns) & (rows < size)
    scale = np.ones(height, np.int64)
    scale[rows[is_pivot]] = [prime - pow(value, -1, prime) for value in values[is_pivot].tolist()]
    values = values * scale[rows] % prime

    left = np.flatnonzero((columns < size) & ~is_pivot)
    left = left[np.argsort(rows[left], kind="stable")]
    starts = np.searchsorted(rows[left], np.arange(height + 1))
    earlier = columns[left]
    shifts = _LIMB_BITS * np.arange(3)[:, None]
    limbs = ((values[left] >> shifts) & (2**_LIMB_BITS - 1)).astype(float)

    complement = np.empty((height - size, width - size), np.int64)
    step = max(1, _WORK_ENTRIES // height)
    for first in range(size, width, step):
        last = min(first + step, width)
        chosen = (columns >= first) & (columns < last)
        work = np.zeros((height, last - first))
        work[rows[chosen], columns[chosen] - first] = values[chosen]
        for row in np.flatnonzero(np.diff(starts)):
            for start in range(starts[row], starts[row + 1], _LIMB_TERMS):
                part = slice(start, min(start + _LIMB_TERMS, starts[row + 1]))
                low, middle, high = (limbs[:, part] @ work[earlier[part]]).astype(np.int64)
                upper = (middle + (high % prime << _LIMB_BITS)) % prime
                work[row] = (work[row].astype(np.int64) + low + (upper << _LIMB_BITS)) % prime
        complement[:, first - size : last - size] = work[size:]
    return complement


def _put_first(indices: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Renumber so that `first` become 0, 1, ... and the others follow."""
    order = np.concatenate([first, np.setdiff1d(np.arange(indices.max() + 1), first)])
    return np.argsort(order)[indices]
