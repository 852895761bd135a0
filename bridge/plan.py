"""The evaluation plan that every printer shares: each monomial is a product of two lower ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from hymkit.bridge.errors import InputError
from hymkit.bridge.plain import Polynomials


@dataclass(frozen=True, eq=False)
class Plan:
    """Index tables that evaluate an array of polynomials without a division.

    The nodes are monomials. Node 0 is 1, node 1 + j is x_j, and every later node i is the product of the
    nodes factors[i]. The nodes levels[l] <= i < levels[l + 1] need only nodes below levels[l]. The entry with
    flat index e is the sum, over starts[e] <= k < starts[e + 1], of coefficients[k] times the product of the
    nodes terms[k]. Derivatives follow by the product rule. Shapes: factors (nodes, 2), terms (terms, 2),
    coefficients (terms,), starts (entries + 1,).
    """

    shape: tuple[int, ...]
    variables: int
    levels: np.ndarray
    factors: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    starts: np.ndarray

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def entries(self) -> np.ndarray:
        """The flat index of each term's entry."""
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.starts))

    @property
    def is_monomial(self) -> bool:
        """Whether term k is entry k, as in a basis of sections."""
        return bool(np.all(np.diff(self.starts) == 1))

    def tables(self, dtype: DTypeLike) -> tuple[np.ndarray, ...]:
        """What a compiled loop reads: levels, factors, terms, coefficients and starts."""
        return self.levels, self.factors, self.terms, self.coefficients.astype(dtype), self.starts


def checked(polynomials: Polynomials) -> Polynomials:
    """A copy with fixed dtypes, no zero coefficient, and its terms in the order of their entries."""
    shape = tuple(int(length) for length in polynomials.shape)
    entries = np.asarray(polynomials.entries, dtype=np.int64)
    exponents = np.asarray(polynomials.exponents, dtype=np.int64)
    coefficients = np.asarray(polynomials.coefficients, dtype=np.complex128)
    if exponents.ndim != 2 or not entries.shape == coefficients.shape == exponents.shape[:1]:
        raise InputError(
            "Expected entries (terms,), exponents (terms, variables) and coefficients (terms,), but found "
            f"the shapes {entries.shape}, {exponents.shape} and {coefficients.shape}."
        )
    if np.any(exponents < 0) or np.any(exponents != polynomials.exponents):
        raise InputError("Expected whole exponents of at least 0. Give an inverse its own variable.")
    if np.any(entries < 0) or np.any(entries >= math.prod(shape)):
        raise InputError(
            f"Expected flat indices into the shape {shape}, but found {entries.min()} to {entries.max()}."
        )
    if not np.all(np.isfinite(coefficients)):
        raise InputError("Expected finite coefficients, but found an infinity or a NaN.")
    order = np.argsort(entries, kind="stable")
    order = order[coefficients[order] != 0]
    return Polynomials(shape, entries[order], exponents[order], coefficients[order])


def make_plan(polynomials: Polynomials) -> Plan:
    """Plan the evaluation of `checked` polynomials. Degree d takes about log2(d) levels."""
    variables, size = polynomials.exponents.shape[1], math.prod(polynomials.shape)
    if np.all(np.diff(polynomials.entries) > 0):
        polynomials = _padded(polynomials)
    halves = _halves(polynomials.exponents)
    needed = [np.eye(1 + variables, variables, -1, dtype=np.int64), _distinct(halves)[0]]
    while np.any(needed[-1].sum(axis=1) > 1):
        needed.append(_distinct(_halves(needed[-1]))[0])
    nodes = _distinct(np.concatenate(needed))[0]
    degrees = nodes.sum(axis=1)
    order = np.argsort(degrees, kind="stable")
    nodes, degrees = nodes[order], degrees[order]
    bounds = 2 ** np.arange(int(max(degrees[-1] - 1, 0)).bit_length() + 1)
    return Plan(
        shape=polynomials.shape,
        variables=variables,
        levels=np.unique(np.searchsorted(degrees, bounds, side="right")).astype(np.int32),
        factors=_node_pairs(nodes, _halves(nodes)),
        terms=_node_pairs(nodes, halves),
        coefficients=polynomials.coefficients,
        starts=np.searchsorted(polynomials.entries, np.arange(size + 1)).astype(np.int32),
    )


def _padded(monomials: Polynomials) -> Polynomials:
    """Give each empty entry the term 0 * 1, so that no sum is needed."""
    size = math.prod(monomials.shape)
    exponents = np.zeros((size, monomials.exponents.shape[1]), np.int64)
    coefficients = np.zeros(size, complex)
    exponents[monomials.entries], coefficients[monomials.entries] = (
        monomials.exponents,
        monomials.coefficients,
    )
    return Polynomials(monomials.shape, np.arange(size), exponents, coefficients)


def _halves(exponents: np.ndarray) -> np.ndarray:
    """Cut each monomial, written as a sorted word, in the middle: all first halves, then all second."""
    middle = (exponents.sum(axis=1, keepdims=True) + 1) // 2
    first = np.diff(np.minimum(np.cumsum(exponents, axis=1), middle), axis=1, prepend=0)
    return np.concatenate([first, exponents - first])


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, with x_0 before x_1, and the position of each row among them."""
    order = np.lexsort(-rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    is_new = np.ones(len(rows), dtype=bool)
    is_new[1:] = np.any(np.diff(rows[order], axis=0), axis=1)
    positions = np.empty(len(rows), dtype=np.int64)
    positions[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], positions


def _node_pairs(nodes: np.ndarray, halves: np.ndarray) -> np.ndarray:
    positions = _distinct(np.concatenate([nodes, halves]))[1]
    node_at = np.argsort(positions[: len(nodes)])
    return np.ascontiguousarray(node_at[positions[len(nodes) :]].reshape(2, -1).T, dtype=np.int32)
