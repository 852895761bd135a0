"""A manifold's equations in the sampler's own linear coordinates, evaluated by matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from hymkit.bridge.plain import ManifoldData, Polynomials
from hymkit.numerics.sampling_arrays import Array, namespace, product, squared

Exponent = tuple[int, ...]
Terms = dict[Exponent, complex]


class Equations:
    """q_a(w) = p_a(frame w) / scales[a], with `frame` block diagonal and the largest coefficient of q_a 1.

    Points are columns: w is (coordinates, N). `rounding` bounds the error in q from the rounding of p.

    Near a point, a generalised equation stands for sum conj(D) N / sum |D|^2 over its representatives N / D,
    with the D frozen at that point. This is a polynomial, and `degrees` are those of these polynomials.
    """

    def __init__(self, manifold: ManifoldData, frame: np.ndarray) -> None:
        self.manifold = manifold
        self.frame = frame
        self.factor_of = manifold.factor_of
        self.membership = np.equal.outer(np.arange(len(manifold.dimensions)), self.factor_of)
        given = manifold.equation_sections
        self._owners, self._poles = given.owners, given.denominators.exponents
        self._rows = [np.flatnonzero(given.owners == a) for a in range(given.count)]
        self.degrees = manifold.degrees + self._poles[[rows[0] for rows in self._rows]] @ self.membership.T
        # Coordinates of unit size make all the representatives of an equation comparable.
        lengths = np.linalg.norm(frame, axis=1)
        self._unit_frame, units = frame / lengths[:, None], np.prod(lengths**self._poles, axis=1)
        polynomials = [self._substituted(row) for row in range(len(units))]
        sizes = np.array([max(map(abs, terms.values())) for terms in polynomials]) / units
        self.scales = np.array([sizes[rows].max() for rows in self._rows])
        divisors = units * self.scales[self._owners]
        self.rounding = float(np.max(rounding_bound(given.numerators, frame) / divisors))
        gradients = [_gradient(terms) for terms in polynomials]
        self._monomials = [_Monomials(list(gradient)) for gradient in gradients]
        self.monomial_count = sum(map(len, gradients))
        self._matrices = [
            np.stack(list(gradient.values()), axis=1) / divisor
            for gradient, divisor in zip(gradients, divisors, strict=True)
        ]
        self._denominators = {
            a: _Monomials(list(map(tuple, self._poles[rows].tolist())))
            for a, rows in enumerate(self._rows)
            if self._poles[rows].any()
        }

    def jacobian(self, w: Array) -> Array:
        """dq_a / dw_j, of shape (equations, coordinates, N)."""
        tables: dict[tuple[Exponent, ...], Array] = {}
        gradients = []
        for monomials, matrix in zip(self._monomials, self._matrices, strict=True):
            if monomials.exponents not in tables:
                tables[monomials.exponents] = monomials(w)
            gradients.append(product(matrix, tables[monomials.exponents]))
        result = [gradients[rows[0]] for rows in self._rows]
        for a, monomials in self._denominators.items():
            denominators = monomials(product(self._unit_frame, w))
            weights = denominators.conj() * (1 / squared(denominators).sum(axis=0))
            result[a] = sum(
                gradients[row] * weight for row, weight in zip(self._rows[a], weights, strict=True)
            )
        return namespace(w).stack(result)

    def values(self, w: Array, jacobian: Array) -> Array:
        """q_a (equations, N), by Euler's identity."""
        return (jacobian * w).sum(axis=1) * (1 / self.degrees.sum(axis=1, keepdims=True)).astype(w.dtype)

    def moments(self) -> np.ndarray:
        """sum_a <d_j q_a, d_k q_a> / <q_a, q_a> within each factor, in the unitarily invariant product."""
        total = np.zeros((len(self.frame),) * 2, complex)
        for monomials, matrix, a in zip(self._monomials, self._matrices, self._owners, strict=True):
            gram = (matrix * monomials.factorials) @ matrix.conj().T
            total += gram * self.degrees[a].sum() / (np.trace(gram).real * len(self._rows[a]))
        return total * np.equal.outer(self.factor_of, self.factor_of)

    def factor_sums(self, array: Array) -> Array:
        """(coordinates, ...) -> (factors, ...)."""
        ends = np.cumsum(self.membership.sum(axis=1))
        parts = [array[start:end].sum(axis=0) for start, end in zip([0, *ends[:-1]], ends, strict=True)]
        return namespace(array).stack(parts)

    def spread(self, array: Array) -> Array:
        """(factors, ...) -> an array that broadcasts to (coordinates, ...)."""
        return array if len(array) == 1 else array[self.factor_of]

    def normalise(self, w: Array) -> Array:
        """The same points, with unit norm in each factor."""
        return w * self.spread((1 / namespace(w).sqrt(self.factor_sums(squared(w)))).astype(w.dtype))

    def coordinates(self, z: np.ndarray) -> np.ndarray:
        """The points w, of unit norm, that have the manifold's own coordinates z (coordinates, N)."""
        return self.normalise(np.linalg.solve(self.frame, z))

    def _substituted(self, row: int) -> Terms:
        equations, index = self.manifold.equations, self._owners[row]
        chosen = equations.entries == row
        exponents = equations.exponents[chosen]
        bases = [
            _basis(int(own.sum()), int(degree))
            for own, degree in zip(self.membership, self.degrees[index], strict=True)
        ]
        tensor = np.zeros([len(basis) for basis in bases], complex)
        positions = tuple(
            [basis[tuple(exponent)] for exponent in exponents[:, own].tolist()]
            for basis, own in zip(bases, self.membership, strict=True)
        )
        np.add.at(tensor, positions, equations.coefficients[chosen])
        for own, degree in zip(self.membership, self.degrees[index], strict=True):
            # Each contraction moves the first axis to the end, so a full round restores the order.
            tensor = np.tensordot(tensor, _symmetric_power(self.frame[np.ix_(own, own)], degree), (0, 0))
        listed = [list(basis) for basis in bases]
        return {
            sum((basis[k] for basis, k in zip(listed, position, strict=True)), ()): tensor[tuple(position)]
            for position in np.argwhere(tensor)
        }


def rounding_bound(polynomials: Polynomials, frame: np.ndarray) -> np.ndarray:
    """For each entry, the sum of the rounding errors of its terms at z = frame w, for w of unit norm."""
    sizes = np.prod(np.linalg.norm(frame, axis=1) ** polynomials.exponents, axis=1)
    errors = np.finfo(float).eps * np.abs(polynomials.coefficients) * sizes
    return np.bincount(polynomials.entries, errors, math.prod(polynomials.shape)).reshape(polynomials.shape)


class _Monomials:
    """Evaluates monomials of one total degree, each as the product of two of half the degree."""

    def __init__(self, exponents: Sequence[Exponent]) -> None:
        self.exponents = tuple(exponents)
        self.factorials = np.array([math.prod(map(math.factorial, row)) for row in exponents], float)
        words = [tuple(np.repeat(np.arange(len(exponent)), exponent).tolist()) for exponent in exponents]
        self._degree = len(words[0])
        levels = {self._degree: {word: k for k, word in enumerate(words)}}
        self._splits: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for degree in range(self._degree, 1, -1):
            if degree in levels:
                halves = [(word[: degree // 2], word[degree // 2 :]) for word in levels[degree]]
                left, right = np.array([[_enter(levels, half) for half in pair] for pair in halves]).T
                self._splits[degree] = left, right
        self._variables = np.array([word[0] for word in levels.get(1, ())])

    def __call__(self, w: Array) -> Array:
        if self._degree == 0:
            return namespace(w).ones_like(w[:1])
        tables = {1: w[self._variables]}
        for degree, (left, right) in reversed(self._splits.items()):
            table = tables[degree // 2][left]
            table *= tables[degree - degree // 2][right]
            tables[degree] = table
        return tables[self._degree]


def _enter(levels: dict[int, dict[Exponent, int]], word: Exponent) -> int:
    level = levels.setdefault(len(word), {})
    return level.setdefault(word, len(level))


def _gradient(terms: Terms) -> dict[Exponent, np.ndarray]:
    """For each monomial of the gradient, its coefficient in every partial derivative."""
    gradient: dict[Exponent, np.ndarray] = {}
    for exponent, coefficient in terms.items():
        for j, power in enumerate(exponent):
            if power:
                column = gradient.setdefault(_shifted(exponent, j, -1), np.zeros(len(exponent), complex))
                column[j] += power * coefficient
    return gradient


def _shifted(exponent: Exponent, variable: int, change: int) -> Exponent:
    return (*exponent[:variable], exponent[variable] + change, *exponent[variable + 1 :])


@cache
def _basis(variables: int, degree: int) -> dict[Exponent, int]:
    """The position of each monomial of a degree."""
    words = combinations_with_replacement(range(variables), degree)
    return {tuple(map(word.count, range(variables))): k for k, word in enumerate(words)}


def _symmetric_power(matrix: np.ndarray, degree: int) -> np.ndarray:
    """S with (matrix w)^m = sum_n S[m, n] w^n, for the monomials of a degree."""
    size = len(matrix)
    power = np.ones((1, 1), complex)
    for level in range(1, degree + 1):
        lower, upper = _basis(size, level - 1), _basis(size, level)
        firsts = [int(np.flatnonzero(exponent)[0]) for exponent in upper]
        parents = power[[lower[_shifted(m, j, -1)] for m, j in zip(upper, firsts, strict=True)]]
        power = np.zeros((len(upper), len(upper)), complex)
        for j in range(size):
            power[:, [upper[_shifted(n, j, 1)] for n in lower]] += parents * matrix[firsts, j, None]
    return power
