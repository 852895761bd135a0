"""Points, Omega, sections and couplings on generalised CICYs, against charts and against algebra."""

import itertools
import math

import jax
import numpy as np
import pytest
import sympy
from chart_checks import values_at
from class_numerics import Forms, Frames
from generalised_examples import P, gradients_at, k3_equation, named, p, patches_of, sampled
from hypothesis import given
from hypothesis import strategies as st

import hymkit as hk
from hymkit.algebra import conormal
from hymkit.algebra.exterior import permutation_sign
from hymkit.algebra.polynomials import to_terms
from hymkit.algebra.residues import integral_sign
from hymkit.algebra.substitution import Substitution
from hymkit.bridge.class_lowering import lower_residues
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.sections import SectionEvaluator
from hymkit.numerics.degeneracy import check_smooth
from hymkit.numerics.device import double_precision
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sampler


@pytest.mark.parametrize(("name", "sigma"), [("x11", 0.71), ("x21", 0.46), ("x22", 0.62), ("k3", None)])
def test_the_volume_and_the_error_of_the_fubini_study_metric(name, sigma):
    X, (_, sample, _, omega) = named(name), sampled(name)
    points, eta, n = Points(sample), 1 / abs(omega) ** 2, X.dimension
    mean = points.mean(eta)
    volume = mean.value * points.omega_volume.value * math.factorial(n) / np.pi**n
    assert volume == pytest.approx(X.intersection_numbers.sum(), rel=0.03)
    if sigma:
        assert points.mean(abs(eta / mean.value - 1)).value == pytest.approx(sigma, abs=0.04)


@pytest.mark.parametrize("name", ["k3", "x22"])
@given(data=st.data())
def test_omega_and_eta_in_any_chart_and_implicit_coordinates(name, data):
    X, (_, sample, tangents, omega) = named(name), sampled(name)
    k, patch = data.draw(st.integers(0, 99)), data.draw(patches_of(X))
    z, factor_of = np.asarray(sample.z[k]), np.array(X.ambient.factor_of)
    scales, affine = z[list(patch)][factor_of], [j for j in range(len(z)) if j not in patch]
    w, equations = z / scales, conormal.affine_terms(X, patch)
    J = gradients_at(equations, w)
    assert abs(values_at(equations, w) / np.linalg.norm(J, axis=1)).max() < 1e-9
    choices = itertools.combinations(affine, len(J))
    solved = list(data.draw(st.sampled_from([s for s in choices if np.linalg.cond(J[:, s]) < 1e5])))
    free = [j for j in affine if j not in solved]

    T = np.zeros((len(z), X.dimension), complex)
    T[free], T[solved] = np.eye(X.dimension), -np.linalg.solve(J[:, solved], J[:, free])
    g = 0
    for own in X.ambient.slices:
        size, overlap = np.vdot(w[own], w[own]), w[own].conj() @ T[own]
        g = g + T[own].conj().T @ T[own] / size - np.outer(overlap.conj(), overlap) / size**2
    minor = np.linalg.det(J[:, solved])
    assert np.linalg.det(g) * abs(minor) ** 2 == pytest.approx(1 / abs(omega[k]) ** 2, rel=1e-6)

    dw = (tangents[k] - w * tangents[k][:, patch][:, factor_of]) / scales
    residue = permutation_sign([*patch, *free, *solved]) * np.linalg.det(dw[:, free]) / minor
    assert residue == pytest.approx(omega[k], rel=1e-6)


@pytest.mark.parametrize("name", ["k3", "two stages"])
@given(data=st.data())
def test_conormal_frames_change_by_a_cocycle(name, data):
    X, z = named(name), np.asarray(sampled(name, 100)[1].z[data.draw(st.integers(0, 99))])
    U, V, W = (data.draw(patches_of(X)) for _ in range(3))
    VU, WV, WU = (values_at(conormal.transition(X, *pair), z) for pair in ((V, U), (W, V), (W, U)))
    source, target = (gradients_at(conormal.affine_terms(X, patch), z) for patch in (U, V))
    assert pytest.approx(WU, abs=1e-8 * abs(WV).max() * abs(VU).max()) == WV @ VU
    assert VU @ source == pytest.approx(target, abs=1e-8 * abs(VU).max() * abs(source).max())


@pytest.mark.parametrize(("patch", "solved"), [((0, 2), (4, 5)), ((1, 4), (0, 3))])
def test_the_exact_residue_form(patch, solved):
    X, (_, sample, tangents, omega) = named("k3"), sampled("k3")
    form = X.residue_form(patch, solved)
    values = dict(
        zip(X.ambient.coordinates, map(sympy.sympify, np.asarray(sample.z[0]).tolist()), strict=True)
    )
    coframe = np.array(form.coframe.xreplace(values).evalf(), complex)
    value = complex(form.coefficient.xreplace(values)) * np.linalg.det(coframe @ tangents[0].T)
    assert value == pytest.approx(omega[0])


@double_precision()
def test_the_sections_of_x11_on_every_back_end():
    X, (geometry, sample, tangents, _) = named("x11"), sampled("x11")
    z, tangents, data = np.asarray(sample.z[:30]), tangents[:30], geometry.manifold.sections((1, 1))
    jets = np.asarray(SectionEvaluator(data)(z, tangents))
    assert np.asarray(SectionEvaluator(data, "numba")(z, tangents)) == pytest.approx(jets)
    assert np.linalg.matrix_rank(jets[:, 0], tol=1e-6) == 11

    # e = g0 y0^2 / y1, where g0 y0^3 are the terms of the first equation without y1.
    e = {(*m[:5], 2, -1): c for m, c in X.local_terms()[0].items() if not m[6]}
    expected = [
        [values_at(e, at), *(along @ gradients_at([e], at)[0])] for at, along in zip(z, tangents, strict=True)
    ]
    weights = np.linalg.lstsq(jets[:, 0], np.array(expected)[:, 0])[0]
    assert jets @ weights == pytest.approx(np.array(expected), abs=1e-7)


@double_precision()
def test_the_sampler_reads_generalised_equations_alike_on_a_device():
    geometry, sample, _, _ = sampled("k3")
    equations = geometry.sampler.equations
    w = equations.coordinates(np.asarray(sample.z[:9]).T)
    assert np.asarray(jax.jit(equations.jacobian)(w)) == pytest.approx(equations.jacobian(w))


def test_badly_scaled_coordinates_change_only_the_scale_of_omega():
    X = named("k3")
    change = sympy.diag(sympy.Matrix([[100, 1], [0, 1]]), 1, sympy.Rational(1, 50), 1, 1)
    moved = Substitution(X.ambient, change.tolist()).of_monad(X.O(0, 0)).manifold
    found, wanted = Points(Sampler(lower_manifold(moved)).draw(6000, 0)), Points(sampled("k3")[1])
    assert found.effective_size > 2000
    assert found.omega_volume.value * float(change.det()) ** 2 == pytest.approx(
        wanted.omega_volume.value, rel=0.05
    )


def test_the_search_finds_the_singular_point_that_algebra_proves(monkeypatch):
    monkeypatch.setattr("hymkit.algebra.manifold.check_smooth", lambda manifold: None)
    data = lower_manifold(hk.CalabiYau(P, [p, k3_equation(-1)]))
    with pytest.raises(hk.SingularError):
        check_smooth(data, Sampler(data))


class GeneralisedFrames(Frames):
    def __init__(self, name):
        geometry, self.sample, tangents, self.omega = sampled(name)
        self.z, self.in_factor = np.asarray(self.sample.z), geometry.axes.membership
        self.tangents = tangents.transpose(1, 0, 2)


def test_a_coupling_of_line_bundles_by_monte_carlo():
    V = hk.Monad(named("four factors"), B=[(-1, 2, 1, -1), (0, -2, 1, 0), (1, 0, -2, 1)])
    residues = lower_residues(V)
    largest = np.unravel_index(abs(residues).argmax(), residues.shape)
    value, error = Forms(
        V, GeneralisedFrames("four factors"), np.eye(len(residues))[list(largest)]
    ).coupling()
    assert abs(value - residues[largest]) < 4 * error < 0.5 * abs(value)


@pytest.mark.parametrize("name", ["ordinary", "x11"])
@double_precision()
def test_the_couplings_of_a_monad_are_sums_of_local_residues(name):
    """The sum of P_a P_b P_c Omega / (df_1 df_2 df_3 f_0) over the common zeros of f_1, f_2 and f_3."""
    X, (geometry, sample, _, _) = named(name), sampled(name)
    V = hk.Monad(X, B=[(1, 0), (1, 0), (0, 1), (0, 1)], C=[(2, 2)])
    f, z = evaluator(lower_bundle(V).presentation.f), np.asarray(sample.z[:1500])
    membership, units = geometry.axes.membership, np.eye(z.shape[1])
    for _ in range(25):
        z = z / np.sqrt(abs(z) ** 2 @ membership.T @ membership)
        maps = np.asarray(f(z, units))[:, :, 0]
        table = np.concatenate([maps[..., 1:], geometry.equations(z, units)], axis=2).mT
        euler = z[:, None] * membership
        duals = np.linalg.inv(np.concatenate([euler.conj(), table[..., 1:]], axis=1))[..., len(membership) :]
        at, z = z, z - (duals @ table[..., :1])[..., 0]
    found = np.flatnonzero(abs(z - at).max(axis=1) < 1e-11)
    found = found[np.unique(abs(at[found]).round(6), axis=0, return_index=True)[1]]
    assert len(found) == X.intersection_numbers @ [1, 2] @ [2, 1] @ [2, 1]

    weights = np.linalg.det(np.concatenate([euler, duals.mT], axis=1))[found] / maps[found, 0, 0]
    names = [to_terms(c.polynomial, X.ambient) for c in V.h1_basis()]
    values = np.array([values_at(names, point) for point in at[found]])
    sums = np.einsum("n,na,nb,nc->abc", weights, values, values, values)
    assert abs(integral_sign(V) * lower_residues(V) - sums).max() < 1e-9 * abs(sums).max()
