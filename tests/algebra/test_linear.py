import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from hymkit.algebra.coefficients import PrimeField
from hymkit.algebra.elimination import flint_matrix, modular_rank
from hymkit.algebra.errors import InputError, SizeError, UndeterminedError
from hymkit.algebra.linear import SparseMatrix, kernel, pivots, rank, solve

UNITS = [sympy.Rational(2, 3), sympy.I, sympy.sqrt(2), sympy.exp(2 * sympy.pi * sympy.I / 3), sympy.pi]


def sparse(matrix):
    return SparseMatrix(matrix.shape, matrix.todok())


def planted(unit):
    """Rank 4 in two shuffled blocks, with a zero row and a zero column."""
    left = sympy.Matrix([[1, unit], [unit, 3], [2, 1 - unit]])
    block = (left * sympy.Matrix([[1, unit, 0, 2], [unit, unit**2, 1, 5]])).expand()
    whole = sympy.diag(block, block.T, 0)
    return whole.extract([4, 0, 7, 5, 1, 3, 2, 6], [0, 4, 1, 7, 5, 2, 6, 3])


@pytest.mark.parametrize("unit", UNITS, ids=str)
def test_the_arithmetics_give_the_same_kernel(unit):
    matrix = sparse(planted(unit))
    for arithmetic in ("exact", "complex", "modular"):
        assert rank(matrix, arithmetic) == 4
        assert pivots(matrix, arithmetic) == [0, 1, 4, 5]
    exact = kernel(matrix, "exact")
    assert exact.shape == (8, 4)
    assert np.allclose(matrix.dense() @ exact.astype(complex), 0)
    assert np.allclose(kernel(matrix, "complex"), exact.astype(complex))
    assert np.array_equal(kernel(matrix, "modular"), np.vectorize(matrix.field)(exact))


@pytest.mark.parametrize("unit", UNITS, ids=str)
def test_solve_finds_a_planted_solution_or_none(unit):
    matrix = planted(unit)
    wanted = sympy.Matrix(8, 2, lambda i, j: (i + j * unit) * int(i in (0, 1, 4, 5)))
    right = sparse((matrix * wanted).expand())
    field = PrimeField([unit, *matrix, *right.entries.values()])
    for arithmetic in ("exact", "complex"):
        found = solve(sparse(matrix), right, arithmetic)
        assert np.allclose(found.astype(complex), np.array(wanted, complex))
    assert np.array_equal(solve(sparse(matrix), right, field), sparse(wanted).dense(field))
    for arithmetic in ("exact", "complex", field):
        for row in (0, 2):
            assert solve(sparse(matrix), SparseMatrix((8, 1), {(row, 0): 1}), arithmetic) is None


@pytest.mark.parametrize("arithmetic", ["exact", "complex", "modular"])
def test_empty_and_zero_matrices(arithmetic):
    assert rank(SparseMatrix((2, 2), {(0, 0): sympy.S.Zero}), arithmetic) == 0
    assert np.array_equal(kernel(SparseMatrix((0, 2), {}), arithmetic), np.eye(2, dtype=int))
    assert kernel(SparseMatrix((2, 0), {}), arithmetic).shape == (0, 0)
    assert solve(SparseMatrix((2, 0), {}), SparseMatrix((2, 1), {}), arithmetic).shape == (0, 1)


def test_a_rank_is_not_taken_from_a_threshold():
    nearly = sparse(sympy.Matrix([[1, 1], [1, 1 + sympy.Rational(1, 10**30)]]))
    assert rank(nearly, "complex") == 2
    with pytest.raises(UndeterminedError, match="condition number"):
        solve(nearly, SparseMatrix((2, 1), {(0, 0): 1}), "complex")


def test_refusals():
    with pytest.raises(InputError, match="float"):
        rank(SparseMatrix((1, 1), {(0, 0): 1}), "float")
    with pytest.raises(SizeError, match="100,000"):
        kernel(SparseMatrix((1, 100_000), {}))


@settings(max_examples=30)
@given(st.integers(110, 200), st.integers(110, 200), st.integers(60, 150), st.integers(0, 10**6))
def test_sparse_elimination_agrees_with_dense(height, width, inner, seed):
    prime, generator = 2**31 - 1, np.random.default_rng(seed)
    left = generator.integers(prime, size=(height, inner)) * (generator.random((height, inner)) < 0.03)
    right = generator.integers(9, size=(inner, width)) * (generator.random((inner, width)) < 0.04)
    dense = left @ right % prime
    rows, columns = dense.nonzero()
    assert modular_rank(rows, columns, dense[rows, columns], prime) == flint_matrix(dense, prime).rank()
