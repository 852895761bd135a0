"""The inner loops, against plain complex formulas and automatic differentiation."""

import jax
import numpy as np
import pytest
from discs import assert_close, complex_normal, dagger

from hymkit.numerics import kernels
from hymkit.numerics.device import blockwise, double_precision, in_slices
from hymkit.numerics.normal_equations import NormalEquations

# In the second, all summands have the same sections.
LAYOUTS = pytest.mark.parametrize(("layout", "alike"), [((3, 2, 4), False), ((1, 3, 5), True)])


@pytest.fixture(autouse=True)
def float64():
    with double_precision():
        yield


def jets_and_form(layout, alike):
    half = complex_normal(1, layout[0], *[layout[1] * layout[2]] * 2)
    jets = complex_normal(0, 5, 3, *layout)
    return np.broadcast_to(jets[:, :, :, :1], jets.shape) if alike else jets, half + dagger(half)


def plain_gram(jets, form):
    blocks = form.reshape(*jets.shape[2:], *jets.shape[3:])
    return jax.numpy.einsum("pmkai,kaibj,pnkbj->pmnab", jets, blocks, jets.conj())


@LAYOUTS
def test_gram_is_the_table_of_the_form(layout, alike):
    jets, form = jets_and_form(layout, alike)
    found = jax.jit(kernels.gram)(kernels.real_matrix(form, layout, alike), jets)
    assert_close(found, plain_gram(jets, form))


@LAYOUTS
def test_gram_gradient_is_the_direction_of_ascent(layout, alike):
    jets, form = jets_and_form(layout, alike)
    cotangent = complex_normal(2, 5, 3, 3, layout[1], layout[1])
    ascent = np.conj(jax.jit(jax.grad(lambda form: (cotangent * plain_gram(jets, form)).sum().real))(form))
    found = jax.jit(lambda *a: kernels.hermitian_gradient(kernels.gram_gradient(*a, alike)))(cotangent, jets)
    assert_close(found, (ascent + dagger(ascent)) / 2)


def test_bilinear_is_the_table_of_the_coefficients():
    c, right = complex_normal(0, 2, 3, 8, 4), complex_normal(1, 5, 6, 4)
    left = complex_normal(2, 5, 7, 3, 8)
    found = jax.jit(lambda c, *rest: kernels.bilinear(kernels.real_coefficients(c), *rest))(c, right, left)
    assert_close(found, np.einsum("pmbi,cbij,pnj->pnmcb", left, c, right))


def test_products_in_real_arithmetic():
    c, right = complex_normal(0, 2, 3, 4), complex_normal(1, 5, 6, 4)
    assert_close(jax.jit(kernels.product)(c, dagger(c)), c @ dagger(c))
    assert_close(kernels.from_real(kernels.outer_sum(right[0], right[1])), right[0].T @ right[1])


def test_slices_and_blocks_change_no_answer():
    z = complex_normal(0, 1001, 2)
    assert_close(blockwise(lambda part: part**2, z), z**2)
    assert_close(in_slices(lambda part: part**2, 16, z[:64]), z[:64] ** 2)


@pytest.mark.parametrize("part", [np.real, np.asarray])
def test_normal_equations_solve_least_squares(part):
    rows, targets, system = part(complex_normal(0, 20, 4)), part(complex_normal(1, 20, 2)), NormalEquations()
    for half in (slice(7), slice(7, None)):
        system.add(rows[half], targets[half])
    assert_close(system.solve(0), np.linalg.lstsq(rows, targets)[0])
