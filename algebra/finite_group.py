"""Finite groups of automorphisms of a product of projective spaces, given by matrices."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy
from sympy import ImmutableMatrix

from hymkit.algebra import linear
from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.coefficients import exact, is_zero, require_number, to_complex
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.lattice import PhaseEquations
from hymkit.algebra.validation import as_list

MAX_ORDER = 256
Character = tuple[sympy.Expr, ...]  # its value on each generator


def read_matrix(given: Any, size: int, what: str) -> ImmutableMatrix:
    """An invertible matrix of exact numbers."""
    listed = given.tolist() if isinstance(given, sympy.MatrixBase) else as_list(given, f"{what}, a matrix")
    rows = [as_list(row, f"a row of {what}, which is one of a list of matrices") for row in listed]
    if [len(row) for row in rows] != [size] * size:
        raise InputError(
            f"Expected {what} to be a {size} x {size} matrix, found rows of lengths {list(map(len, rows))}."
        )
    matrix = ImmutableMatrix([[sympy.expand(exact(x, f"an entry of {what}")) for x in row] for row in rows])
    for entry in matrix:
        require_number(entry)
    if len(independent_columns(matrix)) < size:
        raise InputError(f"Expected {what} to be invertible, found {matrix.tolist()}.")
    return matrix.applyfunc(lambda x: 0 if is_zero(x) else x)


def independent_columns(matrix: ImmutableMatrix) -> list[int]:
    return linear.pivots(linear.SparseMatrix(matrix.shape, matrix.todok()))


def in_floats(matrix: ImmutableMatrix) -> np.ndarray:
    array = np.zeros(matrix.shape, complex)
    for place, value in matrix.todok().items():
        array[place] = to_complex(value)
    return array


def matrix_product(*matrices: ImmutableMatrix) -> ImmutableMatrix:
    """With expanded entries, so that long products stay short."""
    result = matrices[0]
    for matrix in matrices[1:]:
        entries = {place: sympy.expand(x) for place, x in (result * matrix).todok().items()}
        result = ImmutableMatrix.from_dok(
            result.rows, matrix.cols, {place: x for place, x in entries.items() if not is_zero(x)}
        )
    return result


def are_equal(left: ImmutableMatrix, right: ImmutableMatrix) -> bool:
    return all(is_zero(sympy.expand(x)) for x in (left - right).values())


def root_of_unity(turns: Fraction) -> sympy.Expr:
    return sympy.exp(2 * sympy.pi * sympy.I * sympy.Rational(turns.numerator, turns.denominator))


@lru_cache(maxsize=4096)
def exact_root(value: sympy.Expr, order: int) -> sympy.Expr:
    """A root of a non-zero number, written with one root of unity where that is possible."""
    size, angle = cmath.polar(to_complex(value))
    square, turns = (Fraction(x).limit_denominator(10**3) for x in (size**2, angle / (2 * math.pi)))
    modulus = sympy.sqrt(sympy.Rational(square.numerator, square.denominator))
    if is_zero(sympy.expand(value - modulus * root_of_unity(turns))):
        return sympy.root(modulus, order) * root_of_unity(turns % 1 / order)
    return sympy.root(sympy.expand(value), order)


def factor_sources(ambient: Ambient, matrix: ImmutableMatrix, what: str = "the matrix") -> tuple[int, ...]:
    """The factor that each projective factor of `matrix @ z` takes its coordinates from."""
    links = sorted({(ambient.factor_of[i], ambient.factor_of[j]) for i, j in matrix.todok()})
    if len(links) > len(ambient.dimensions):
        raise InputError(
            f"Expected {what} to have one block in the rows of each factor of {ambient}, so that it maps "
            f"factors to factors, found blocks at (factor, factor) = {links}."
        )
    return tuple(source for _, source in links)


class ProjectiveGroup:
    """The group that the maps z -> generators[k] @ z generate, where each factor's scale does not count.

    `elements` has a matrix for each member, the identity first; `steps[k, n]` is the number of generator k
    times member n. Each such pair is a relation: that product is its member's matrix, with the rows of each
    factor rescaled by `scalings[k][n]`. Floats find the relations, and exact arithmetic confirms every one.
    """

    def __init__(self, ambient: Ambient, generators: Any) -> None:
        listed, size = as_list(generators, "the generators, a list of matrices"), len(ambient.coordinates)
        if not listed:
            raise InputError("Expected at least one generator, found none.")
        self.ambient = ambient
        self.generators = tuple(read_matrix(m, size, f"generator {k}") for k, m in enumerate(listed))
        self.sources = [factor_sources(ambient, m, f"generator {k}") for k, m in enumerate(self.generators)]
        self._parents, self.steps = self._enumerate()
        self.elements = self.along_words(self.generators)
        self.scalings = [
            [
                self._scaling(matrix_product(matrix, element), self.elements[target])
                for element, target in zip(self.elements, targets, strict=True)
            ]
            for matrix, targets in zip(self.generators, self.steps, strict=True)
        ]

    def __len__(self) -> int:
        return self.steps.shape[1]

    def _enumerate(self) -> tuple[list[tuple[int, int]], np.ndarray]:
        """The generator and earlier member that make each later member, and `steps`."""
        factor_of = np.array(self.ambient.factor_of)
        membership = factor_of == np.arange(len(self.ambient.dimensions))[:, None]
        generators = list(map(in_floats, self.generators))

        def normalised(matrix: np.ndarray) -> np.ndarray:
            return matrix / np.sqrt(membership @ (abs(matrix) ** 2).sum(1))[factor_of, None]

        found, parents, steps = [normalised(np.eye(len(factor_of)))], [], []
        for number, element in enumerate(found):
            for k, generator in enumerate(generators):
                image = normalised(generator @ element)
                overlaps = abs((np.conj(found) * image).sum(2) @ membership.T).min(1)
                if overlaps.max() > 1 - 1e-13:
                    steps.append(int(overlaps.argmax()))
                    continue
                if len(found) == MAX_ORDER:
                    raise SizeError(
                        f"Expected a finite group of at most {MAX_ORDER} elements, but the generators make "
                        "more, and perhaps infinitely many. Check them, and write their entries exactly."
                    )
                steps.append(len(found))
                found.append(image)
                parents.append((k, number))
        return parents, np.reshape(steps, (-1, len(generators))).T

    def _scaling(self, product: ImmutableMatrix, member: ImmutableMatrix) -> tuple[sympy.Expr, ...]:
        entries = member.todok()
        places = [next(place for place in entries if place[0] == part.start) for part in self.ambient.slices]
        ratios = tuple(sympy.expand(product[place] / member[place]) for place in places)
        if not are_equal(product, sympy.diag(*(ratios[i] for i in self.ambient.factor_of)) * member):
            raise InputError(
                "Expected generators of a finite group, but products of them agree only to rounding. Write "
                "their entries exactly, such as sympy.exp(2 * sympy.pi * sympy.I / 5), and check their order."
            )
        return ratios

    def along_words(self, matrices: Sequence[ImmutableMatrix]) -> list[ImmutableMatrix]:
        """For each member, the product of these stand-ins for the generators along its word."""
        products = [ImmutableMatrix(sympy.eye(matrices[0].rows))]
        for k, earlier in self._parents:
            products.append(matrix_product(matrices[k], products[earlier]))
        return products

    @cached_property
    def table(self) -> np.ndarray:
        """The number of the product of members m and n, at [m, n]."""
        rows = [np.arange(len(self))]
        for k, earlier in self._parents:
            rows.append(self.steps[k, rows[earlier]])
        return np.array(rows)

    def powers(self, member: int) -> list[int]:
        """The cyclic subgroup of a member, from the member to the identity."""
        found = [member]
        while found[-1]:
            found.append(int(self.table[member, found[-1]]))
        return found

    def word(self, member: int) -> str:
        if not member:
            return ""
        k, earlier = self._parents[member - 1]
        return f"g{k} {self.word(earlier)}".strip()

    @cached_property
    def _phases(self) -> PhaseEquations:
        """Multiplying generator k by exp(2 pi i theta_k) turns relation (k, n) by its row times theta."""
        units = np.eye(len(self.generators), dtype=np.int64)
        counts = np.zeros((len(self), len(units)), np.int64)
        for member, (k, earlier) in enumerate(self._parents, 1):
            counts[member] = counts[earlier] + units[k]
        return PhaseEquations((units[:, None] + counts - counts[self.steps]).reshape(-1, len(units)))

    @cached_property
    def _character_turns(self) -> list[tuple[Fraction, ...]]:
        orders, charges = self._phases.torsion
        common = math.lcm(*orders.tolist())
        choices = itertools.product(*map(range, orders))
        sums = (np.array(choice, int) * (common // orders) @ charges % common for choice in choices)
        return sorted(tuple(Fraction(int(x), common) for x in row) for row in sums)

    @cached_property
    def characters(self) -> tuple[Character, ...]:
        """The representations of dimension one, the trivial one first."""
        return tuple(tuple(map(root_of_unity, turns)) for turns in self._character_turns)

    @cached_property
    def _scaling_turns(self) -> np.ndarray:
        numbers = [[[to_complex(x) for x in scaling] for scaling in row] for row in self.scalings]
        return np.angle(numbers) / (2 * np.pi)

    def is_unobstructed(self, degree: Sequence[int] | np.ndarray) -> bool:
        """Whether the group lifts to the line bundle of an invariant degree. Its order kills obstructions."""
        turns = self._scaling_turns @ np.mod(degree, len(self))
        return self._phases.solve(turns.reshape(-1)) is not None

    def broken_relation(self, matrices: Sequence[ImmutableMatrix], degrees: Sequence[Degree]) -> str | None:
        """A relation that fails for matrices on a sum of line bundles, where (z, v) ~ (s z, s^degree v)."""
        products = self.along_words(matrices)
        for (k, member), target in np.ndenumerate(self.steps):
            scales = [math.prod(map(pow, self.scalings[k][member], degree)) for degree in degrees]
            if not are_equal(matrices[k] * products[member], sympy.diag(*scales) * products[target]):
                return f"g{k} {self.word(member)}".strip() + f" = {self.word(target) or 1}"
        return None

    def rescaled(self, matrices: Sequence[ImmutableMatrix], degrees: Sequence[Degree]) -> Character | None:
        """Factors for matrices that keep the relations up to scalars, with which they keep them; or None.

        Each factor is a root of a known number. Among all solutions, the first has the least phases.
        """
        orders = [len(self.powers(int(member))) for member in self.steps[:, 0]]
        roots = []
        for generator, matrix, order in zip(self.generators, matrices, orders, strict=True):
            scales = matrix_product(*[generator] * order).diagonal()
            wanted = math.prod(
                scales[part.start] ** d for part, d in zip(self.ambient.slices, degrees[0], strict=True)
            )
            roots.append(exact_root(sympy.expand(wanted / matrix_product(*[matrix] * order)[0, 0]), order))
        floats = [to_complex(root) * in_floats(matrix) for root, matrix in zip(roots, matrices, strict=True)]
        products = [np.eye(len(degrees), dtype=complex)]
        for k, earlier in self._parents:
            products.append(floats[k] @ products[earlier])
        rows = np.array(products)[:, 0]
        found = np.array([matrix[0] @ np.array(products) for matrix in floats])
        defects = np.angle((found * rows[self.steps].conj()).sum(2)) / (2 * np.pi)
        solution = self._phases.solve((self._scaling_turns @ degrees[0] - defects).reshape(-1))
        if solution is None:
            return None
        turns = [Fraction(round(x * order), order) for x, order in zip(solution, orders, strict=True)]
        least = min(
            tuple((x + y) % 1 for x, y in zip(turns, shift, strict=True)) for shift in self._character_turns
        )
        return tuple(root * root_of_unity(x) for root, x in zip(roots, least, strict=True))
