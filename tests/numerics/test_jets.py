"""Small matrices, jets and potentials, against NumPy and automatic differentiation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from discs import assert_close, complex_normal, dagger

from hymkit.numerics import small
from hymkit.numerics.axes import Axes
from hymkit.numerics.device import double_precision
from hymkit.numerics.jets import Jet
from hymkit.numerics.potential import Potential

TERMS = complex_normal(0, 6, 2, 3)


@pytest.fixture(autouse=True)
def float64():
    with double_precision():
        yield


def derivatives(function):
    """f, d f, dbar f and d_mu dbar_nu f at the origin of C^2, with the directions first."""

    def real(x):
        return function(x[:2] + 1j * x[2:])

    parts = jax.jit(lambda x: (real(x), jax.jacfwd(real)(x), jax.jacfwd(jax.jacfwd(real))(x)))(np.zeros(4))
    (value, first, second), d = map(np.asarray, parts), np.hstack([np.eye(2), -1j * np.eye(2)]) / 2
    along = [np.einsum("mi,...i->m...", rows, first) for rows in (d, d.conj())]
    return value, *along, np.einsum("mi,nj,...ij->mn...", d, d.conj(), second)


def jet_of(function):
    value, d, dbar, mixed = derivatives(function)
    return Jet(value[None, None], d[None], dbar[None], np.trace(mixed)[None, None])


def holomorphic(w):
    return TERMS[0] + w[0] * TERMS[1] + jnp.sin(w[1]) * TERMS[2]


def smooth(w):
    return (
        holomorphic(w)
        + w[0].conj() * TERMS[3]
        + (1 + w[0]) * w[1].conj() * TERMS[4]
        + w @ w.conj() * TERMS[5]
    )


def positive(w):
    return smooth(w) @ dagger(smooth(w))


@pytest.mark.parametrize(
    ("rule", "function"),
    [
        (lambda a, h: h.times(a), lambda w: positive(w) @ smooth(w)),
        (lambda a, h: a.scaled(a.exp()), lambda w: smooth(w) * jnp.exp(smooth(w))),
        (lambda a, h: a.times(a.dagger()).plus(h, 2.0), lambda w: 3 * positive(w)),
        (lambda a, h: h.inverse(), lambda w: jnp.linalg.inv(positive(w))),
        (lambda a, h: h.log_det(), lambda w: jnp.log(jnp.linalg.det(positive(w)))[None, None]),
        (lambda a, h: h.times_holomorphic(TERMS[None, :3]), lambda w: positive(w) @ holomorphic(w)),
    ],
    ids=["times", "exp", "dagger", "inverse", "log_det", "holomorphic"],
)
def test_jets_follow_autodiff(rule, function):
    for found, expected in zip(
        jax.jit(rule)(jet_of(smooth), jet_of(positive)), jet_of(function), strict=True
    ):
        assert_close(found, expected)


def test_curvature_is_minus_dbar_of_the_connection():
    H, d, dbar, mixed = derivatives(positive)
    inverse, white = np.linalg.inv(H), np.linalg.inv(np.linalg.cholesky(H))
    F = ((d @ inverse @ dbar).sum(0) - np.trace(mixed)) @ inverse
    assert_close(jax.jit(Jet.curvature)(jet_of(positive))[0], white @ F @ np.linalg.inv(white))


def test_potentials_follow_autodiff():
    z, u, weights = complex_normal(1, 5), complex_normal(2, 2, 5), np.array([0.7, -2.0])
    membership = np.array([[1.0, 1, 0, 0, 0], [0, 0, 1, 1, 1]])
    axes = Axes(membership, complex_normal(3, 5, 5) * (membership.T @ membership))
    table = np.vstack([z, u]) @ axes.change

    def expected(w):
        squares = small.squared((z + w @ u) @ axes.change)
        return weights @ jnp.log(membership @ squares) + 3 * jnp.log(squares.sum()) + 0j

    @jax.jit
    def found():
        logarithm = Potential.logarithm((table @ dagger(table))[None, :, :, None, None])
        return Potential.fubini_study(weights, axes, z[None], u[None]).plus(logarithm, 3)

    value, d, _, mixed = derivatives(expected)
    for mine, theirs in zip(found(), (value, d, mixed), strict=True):
        assert_close(mine[0], theirs)


def test_small_matrices_follow_numpy():
    rows = complex_normal(0, 4, 3, 5)
    rows[0, :, 0] = 0
    gram = rows @ dagger(rows)
    white, log_det = jax.jit(small.whiten)(gram)
    assert_close(white, np.linalg.inv(np.linalg.cholesky(gram)))
    assert_close(log_det, np.linalg.slogdet(gram)[1])
    assert_close(jax.jit(small.right_inverse)(rows), np.linalg.pinv(rows))
    assert_close(small.matrix_power(gram, -1), np.linalg.inv(gram))
    rest = np.asarray(jax.jit(small.complement)(rows))
    assert_close(dagger(rest) @ rest, np.eye(5) - np.linalg.pinv(rows) @ rows)
    assert np.isnan(jax.jit(small.whiten)(-gram)[1]).all()
