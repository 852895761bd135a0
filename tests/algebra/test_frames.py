import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import fermat, two_cubics
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad

QUINTIC, CUBICS = fermat(5), two_cubics(0.5)
x0, x1, *y = Ambient([1, 3]).coordinates
K3 = CalabiYau(
    Ambient([1, 3]),
    [x0 * y[0] + x1 * y[1], x0 * sum(w**3 for w in y) + x1 * sum(k * w**3 for k, w in enumerate(y, 2))],
)
z = QUINTIC.ambient.coordinates
KERNEL = Monad(QUINTIC, B=[1] * 4, C=[4], f=[[x**3 for x in z[:4]]])
BUNDLES = [KERNEL, KERNEL.dual(2), CUBICS.tangent_bundle, K3.tangent_bundle(1, -1), K3.O(2, -1) + K3.O(0, 1)]


def at(expression, X, point):
    values = {x: sympy.sympify(w) for x, w in zip(X.ambient.coordinates, point, strict=True)}
    matrix = expression if expression.is_Matrix else sympy.Matrix([expression])
    return np.array([complex(entry.xreplace(values)) for entry in matrix]).reshape(matrix.shape)


@cache
def point_on(X):
    """By Newton's method from a random start."""
    point = np.random.default_rng(1).standard_normal((len(X.ambient.coordinates), 2)) @ [1, 1j]
    p = sympy.lambdify(X.ambient.coordinates, X.equations)
    jacobian = sympy.lambdify(X.ambient.coordinates, X.tangent_bundle.f)
    for _ in range(50):
        point = point - np.linalg.pinv(jacobian(*point)) @ p(*point)
    return point


def null_vectors(matrix, count):
    vectors = np.random.default_rng(2).standard_normal((matrix.shape[1], count))
    return vectors - np.linalg.pinv(matrix) @ matrix @ vectors


@pytest.mark.parametrize("V", BUNDLES, ids=repr)
@given(data=st.data())
def test_transitions_form_a_cocycle_of_degree_zero(V, data):
    i, j, k = (data.draw(st.integers(0, len(V.atlas) - 1)) for _ in range(3))
    X = V.manifold
    point = point_on(X)
    rescaled = point * (2 + 1j * np.array(X.ambient.factor_of))
    product = at(V.transition(i, j), X, point) @ at(V.transition(j, k), X, rescaled)
    assert product == pytest.approx(at(V.transition(i, k), X, point), abs=1e-7)
    assert at(V.transition(i, i), X, point) == pytest.approx(np.eye(V.rank), abs=1e-9)


@pytest.mark.parametrize("V", BUNDLES, ids=repr)
def test_frames_span_the_fibre_and_the_volume_is_the_same_in_every_chart(V):
    X = V.manifold
    point = point_on(X)
    g, f = at(V.g, X, point), at(V.f, X, point)
    vectors = null_vectors(f, V.rank)
    volume = np.linalg.det(np.hstack([g, vectors, np.linalg.pinv(f)]))
    first = at(V.frame(0), X, point)
    for chart in V.atlas[:: 1 + len(V.atlas) // 6]:
        frame = at(V.frame(chart), X, point)
        assert f @ frame == pytest.approx(0, abs=1e-8)
        difference = frame - first @ at(V.transition(0, chart), X, point)
        assert g @ np.linalg.pinv(g) @ difference == pytest.approx(difference, abs=1e-8)
        assert at(V.volume_form(chart)(*vectors.T), X, point).item() == pytest.approx(volume)


@pytest.mark.parametrize(
    ("X", "charts"),
    [
        (QUINTIC, [(None, None), ([1], [0]), ([4], [2])]),
        (CUBICS, [(None, None), ([3], [0, 4]), ([5], [1, 2])]),
        (K3, [(None, None), ([1, 4], [0, 3]), ([0, 5], [2, 4])]),
    ],
)
def test_omega_is_the_same_in_every_chart(X, charts):
    point, T = point_on(X), X.tangent_bundle
    euler, jacobian = at(T.g, X, point), at(T.f, X, point)
    vectors = null_vectors(jacobian, X.dimension)
    omega = np.linalg.det(np.hstack([euler, vectors, np.linalg.pinv(jacobian)]))
    for chart in charts:
        assert at(X.residue_form(*chart)(*vectors.T), X, point).item() == pytest.approx(omega)


def test_textbook_formulae():
    assert QUINTIC.O(3).transition(0, 1) == sympy.Matrix([(z[1] / z[0]) ** 3])
    omega = QUINTIC.residue_form()
    assert repr(omega) == "(z0**4/(5*z4**4)) dw1^dw2^dw3"
    assert r"dw_{1} \wedge dw_{2}" in omega._repr_latex_()
    assert omega.multivector.pure_grade() == 3
    assert fermat(3).residue_form()([0, 1, 0]) == z[0] / (3 * z[2] ** 2)


@pytest.mark.parametrize("chart", [20, -1, 0.5, ((0,), (), (7,)), ((0, 1), (), (0,))])
def test_bad_charts_are_refused(chart):
    with pytest.raises(InputError):
        KERNEL.transition(0, chart)


def test_empty_charts_are_left_out():
    W = KERNEL + QUINTIC.O(0)
    assert len(W.atlas) == len(KERNEL.atlas) == 20
    with pytest.raises(InputError, match="empty"):
        W.frame(((0,), (), (4,)))


def test_galgebra_leaves_printing_alone():
    program = (
        "import builtins, sympy; from hymkit.algebra.catalogue import fermat; before = print\n"
        "fermat(3).residue_form().multivector\n"
        "assert builtins.print is before and repr(sympy.Function('f')(1 + sympy.Symbol('x'))) == 'f(x + 1)'"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
