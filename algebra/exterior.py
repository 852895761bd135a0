"""Top-degree forms in local coordinates, with galgebra for the wedge products."""

from __future__ import annotations

import builtins
import functools
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
from sympy.printing.defaults import Printable

from hymkit.algebra.coefficients import as_expression
from hymkit.algebra.errors import InputError, SizeError
from hymkit.algebra.validation import as_list

MAX_DEGREE = 6  # a wedge product of k vectors has k! terms


def permutation_sign(order: Sequence[int]) -> int:
    return -1 if sum(a > b for a, b in itertools.combinations(order, 2)) % 2 else 1


@functools.lru_cache(maxsize=32)
def _basis(letter: str, indices: tuple[int, ...]) -> tuple[Any, ...]:
    if len(indices) > MAX_DEGREE:
        raise SizeError(f"A form of degree {len(indices)} is past the limit of {MAX_DEGREE}.")
    # Importing galgebra replaces `print` and the repr of all sympy objects, which is not ours to change.
    plain_print, plain_repr = builtins.print, Printable.__repr__
    from galgebra.ga import Ga

    builtins.print, Printable.__repr__ = plain_print, plain_repr
    names = [f"{letter}_{j}" for j in indices] + ["unused"] * (len(indices) == 1)  # Ga needs two vectors
    return tuple(Ga(" ".join(names), g=[1] * len(names)).mv())[: len(indices)]


@dataclass(frozen=True, repr=False)
class TopForm:
    """coefficient * theta_1 ^ ... ^ theta_k, where the rows of `coframe` are the covectors theta.

    They print as `letter` with one of `indices`. Call the form on k vectors for its value.
    """

    coefficient: sympy.Expr
    coframe: sympy.ImmutableMatrix
    letter: str
    indices: tuple[int, ...]

    @property
    def multivector(self) -> Any:
        """The form as an element of a galgebra algebra."""
        return self.coefficient * functools.reduce(operator.xor, _basis(self.letter, self.indices))

    def __call__(self, *vectors: Any) -> sympy.Expr:
        columns = [[as_expression(x, "a component") for x in as_list(v, "a vector")] for v in vectors]
        count, length = self.coframe.shape
        if [len(column) for column in columns] != [length] * count:
            raise InputError(
                f"Expected {count} vectors of {length} components, found lengths {list(map(len, columns))}."
            )
        # The product is taken of placeholders, since galgebra would expand large components at every step.
        local = self.coframe * sympy.Matrix(columns).T
        product, placeholders = _generic_product(self.letter, self.indices)
        return self.coefficient * product.xreplace(dict(zip(placeholders, local.T, strict=True)))

    def __repr__(self) -> str:
        return f"({self.coefficient}) " + "^".join(f"{self.letter}{j}" for j in self.indices)

    def _repr_latex_(self) -> str:
        product = r" \wedge ".join(f"{self.letter}_{{{j}}}" for j in self.indices)
        return rf"$\left({sympy.latex(self.coefficient)}\right) {product}$"


@functools.lru_cache(maxsize=32)
def _generic_product(letter: str, indices: tuple[int, ...]) -> tuple[sympy.Expr, list[sympy.Dummy]]:
    """The coefficient of the wedge product of k vectors with symbolic components, and those symbols."""
    basis = _basis(letter, indices)
    rows = [[sympy.Dummy() for _ in basis] for _ in basis]
    vectors = (functools.reduce(operator.add, map(operator.mul, row, basis)) for row in rows)
    top = functools.reduce(operator.xor, basis)
    return functools.reduce(operator.xor, vectors).blade_coefs([top])[0], list(itertools.chain(*rows))
