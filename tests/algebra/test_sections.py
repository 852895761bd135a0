import numpy as np
import pytest
import sympy
from class_examples import as_cokernel, as_kernel, cubes, four_lines, quartic, quintic, two_equations, z
from class_numerics import frames, slope

from hymkit.algebra.errors import SizeError, UndeterminedError
from hymkit.algebra.monad import Monad


def paper_bundles():
    first = Monad(quintic(), A=[-1], B=[0] * 4, g=[[x] for x in z[:4]])
    second = Monad(quartic(), A=[-3], B=[-1] * 3, g=[[x**2] for x in z[:3]])
    return first, second, cubes().dual


@pytest.mark.parametrize(("bundle", "twist", "count"), [(0, 2, 55), (1, 3, 29), (2, 4, 139), (2, 5, 275)])
def test_the_papers_sections_are_monomials(bundle, twist, count):
    sections = paper_bundles()[bundle].sections(twist)
    assert len(set(sections)) == count
    for section in sections:
        (entry,) = (x for x in section if x != 0)
        assert entry.as_poly(*z).is_monomial


def test_sections_of_a_kernel_are_the_koszul_syzygies():
    sections = cubes().sections(2)
    assert len(sections) == 6
    assert all((cubes().f * section).expand().is_zero_matrix for section in sections)


@pytest.mark.parametrize(
    ("bundle", "is_polynomial"),
    [
        (lambda: four_lines().O(-1, 2, 2, 2), False),
        (lambda: as_kernel(four_lines().O(-1, 2, 2, 2)), False),
        (lambda: as_cokernel(four_lines().O(0, 1, 0, 0)), False),
        (lambda: two_equations().O(-1, 1, 2), False),
        (lambda: quartic().tangent_bundle(2), True),
    ],
)
def test_sections_are_holomorphic_and_independent(bundle, is_polynomial):
    V = bundle()
    sections = sympy.Matrix.hstack(*V.sections())
    assert sections.cols == V.cohomology(0) > 0
    assert sections.has(sympy.conjugate) != is_polynomial

    at, x = frames(V.manifold, 200), V.manifold.ambient.coordinates
    bar = sympy.symbols(f"bar:{len(x)}")
    function = sympy.lambdify(
        [x, bar], sections.xreplace(dict(zip(map(sympy.conjugate, x), bar, strict=True)))
    )
    g, f = (sympy.lambdify([x], list(matrix)) for matrix in (V.g, V.f))
    values = []
    for point, tangent in zip(at.z[::10], at.tangents[0, ::10], strict=True):
        image = np.reshape(g(point), V.g.shape)
        modulo_g = np.eye(len(V.B)) - image @ np.linalg.pinv(image)
        values.append(modulo_g @ function(point, point.conj()))
        dbar = slope(lambda w, point=point: function(point, w), point.conj(), tangent.conj())
        assert np.abs(modulo_g @ dbar).max() < 1e-7 * np.abs(values[-1]).max()
        assert np.allclose(np.reshape(f(point), V.f.shape) @ values[-1], 0, atol=1e-9)
    assert np.linalg.matrix_rank(np.vstack(values), tol=1e-7) == sections.cols


@pytest.mark.parametrize("degree", [(0, 1, -1, 0), (0, 0, 0, -3), (-2, -2, -2, -2)])
def test_a_bundle_without_sections_has_an_empty_basis(degree):
    assert four_lines().O(*degree).sections() == ()


def test_twist_zero_is_a_value():
    assert quintic().O(0).sections(0) == (sympy.ImmutableMatrix([1]),)
    assert len(quintic().O(1).sections(0)) == 5


def test_a_huge_twist_is_refused_with_the_estimate():
    with pytest.raises(SizeError, match=r"needs [\d,]+ monomials"):
        cubes().sections(10**4)


def test_a_bundle_that_is_no_monad_says_so():
    with pytest.raises(UndeterminedError, match="Expected a monad"):
        cubes().end.sections(1)
