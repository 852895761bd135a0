"""Tensor networks and residual networks against dense NumPy versions that share no code with them."""

from functools import cache, reduce

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

import hymkit as hk
from hymkit.numerics.device import double_precision
from hymkit.numerics.families import Member
from hymkit.numerics.network import ResidualNetwork
from hymkit.numerics.potential import Potential
from hymkit.numerics.restoring import RESIDUAL_WIDTHS, restored
from hymkit.numerics.sampling_arrays import gaussian
from hymkit.numerics.section_basis import SectionBasis, UnitSections, check_sections, plain_space
from hymkit.numerics.tensor_network import Chain

RANDOM = np.random.default_rng(0)
Z, U = gaussian(RANDOM, (4, 3)), gaussian(RANDOM, (4, 2, 3))  # Potentials are defined on all of P2.


@cache
def basis():
    geometry = hk.examples.fermat(3).compile()._stages.geometry
    return SectionBasis(plain_space(geometry, np.array([1])), gaussian(RANDOM, (3, 3)))


def sections(vectors):
    space = basis().space
    return vectors @ space.geometry.axes.change @ space.monomials.exponents.T @ basis().matrix


def random_member(family, seed=0):
    random = np.random.default_rng(seed)
    return Member(family, tuple(gaussian(random, shape) / 2 for shape in family.shapes))


def dense(member):
    """The potential, from the whole operator B and the whole vector s^m."""
    chain, s, ds = member.space, sections(Z), sections(U)
    m, operator = chain.sites, np.ones((1, 1, 1))
    for core in member.parameters[:m]:
        site = np.einsum("aqc,qu->auc", core, member.parameters[m]) if chain.dictionary else core
        operator = np.einsum("xya,aipc->xiypc", operator, site.reshape(len(core), 3, 3, -1))
        operator = operator.reshape(3 * len(operator), 3 * len(operator), -1)
    h = operator[..., 0] @ operator[..., 0].conj().T + chain.epsilon * np.eye(3**m)
    tables = []
    for value, moved in zip(s, ds, strict=True):
        rows = [
            sum(reduce(np.kron, [d if k == j else value for k in range(m)]) for j in range(m)) for d in moved
        ]
        rows = np.array([reduce(np.kron, [value] * m), *rows])
        tables.append(rows @ h @ rows.conj().T)
    return [part / m for part in logarithm(np.array(tables))]


def logarithm(tables):
    size = tables[:, 0, 0].real
    d = tables[:, 1:, 0] / size[:, None]
    return np.log(size), d, tables[:, 1:, 1:] / size[:, None, None] - d[:, :, None] * d.conj()[:, None]


def base():
    jets = np.concatenate([sections(Z)[:, None], sections(U)], 1)
    return logarithm(jets @ jets.conj().mT)


@double_precision()
def contracted(member):
    return logarithm(np.asarray(member.gram(Z, U))[..., 0, 0])


def assert_same(found, expected, tolerance=1e-10):
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=tolerance)


@pytest.mark.parametrize("shape", [(2, 3, None), (4, 2, 5)])
def test_the_sweeps_give_the_potential_of_the_dense_operator(shape):
    member = random_member(Chain(basis(), *shape, epsilon=0.6))
    assert_same(contracted(member), dense(member))


@double_precision()
def test_a_long_chain_does_not_overflow_in_single_precision():
    """With the same matrix S at 100 sites, F is |S s|^200, here about 1e800."""
    site, jets = 1e4 * gaussian(RANDOM, (3, 3)), np.eye(3, dtype="complex64")[None]
    nothing = Potential(np.zeros(1, "float32"), 0 * jets[:, 0, 1:], jets[:, 1:, 1:])
    cores = (site.reshape(1, 9, 1).astype("complex64"),) * 100
    found = jax.jit(Chain(basis(), 100, 1).potential)(cores, UnitSections(nothing, jets))
    assert found.hessian.dtype == "complex64"
    assert_same(found, logarithm((site @ site.conj().T)[None]), 2e-3)


@given(st.integers(2, 4), st.integers(1, 3), st.sampled_from([None, 1, 4]))
def test_the_lift_is_exact(sites, bond, dictionary):
    assert_same(dense(Chain(basis(), sites, bond, dictionary, epsilon=0.3).started(None, RANDOM)), base())


@given(st.sampled_from([(None, None), (4, 4), (4, 7), (4, None)]), st.integers(2, 4), st.integers(0, 99))
def test_larger_bonds_and_dictionaries_keep_the_function(dictionaries, bond, seed):
    small = random_member(Chain(basis(), 3, 2, dictionaries[0]), seed)
    large = Chain(basis(), 3, bond, dictionaries[1]).started(small, RANDOM)
    assert [array.shape for array in large.parameters] == large.space.shapes
    assert abs(large.parameters[0][:, :, -1]).max() > 0  # Or the new channels would get no gradient.
    assert_same(dense(large), dense(small))


def test_copies_keep_the_function_and_further_sites_add_the_base_metric():
    small = random_member(Chain(basis(), 2, 2, epsilon=1e-14))
    four, five = (Chain(basis(), m, 3, epsilon=1e-14).started(small, RANDOM) for m in (4, 5))
    assert_same(dense(four), dense(small))
    assert_same(dense(five), [(4 * own + plain) / 5 for own, plain in zip(dense(small), base(), strict=True)])


@double_precision()
def test_tidying_makes_the_dictionary_orthonormal_and_then_leaves_it():
    member = random_member(Chain(basis(), 2, 2, 5))
    tidy = jax.jit(member.space.tidied)
    once = jax.device_get(tidy(member.parameters))
    np.testing.assert_allclose(once[-1] @ once[-1].conj().T, np.eye(5), atol=1e-12)
    assert_same(dense(Member(member.space, once)), dense(member))
    assert_same(tidy(once), once)


@pytest.mark.parametrize(
    ("d", "shape", "count"),
    [
        (45, (3, 5), 141_750),
        (45, (3, 13), 789_750),
        (11, (8, 8), 96_800),
        (11, (12, 8), 158_752),
        (11, (20, 8), 282_656),
        (11, (16, 12), 493_680),
        (17, (4, 5), 34_680),
        (17, (4, 5, 22), 15_356),
        (17, (4, 5, 60), 41_880),
        (17, (6, 5, 60), 47_880),
        (17, (4, 5, 22, False), 2_640),
    ],
)
def test_parameter_counts_are_the_papers(d, shape, count):
    assert Chain(SectionBasis(None, np.eye(d)), *shape).parameter_count == count


def test_the_network_has_the_papers_parameter_count():
    assert ResidualNetwork(SectionBasis(None, np.eye(45)), RESIDUAL_WIDTHS).parameter_count == 142_626


def test_the_network_carries_the_derivatives_of_its_value():
    family = ResidualNetwork(basis(), (5, 4))
    weights = tuple(RANDOM.standard_normal(shape) / 2 for shape in family.shapes)

    def plain(z):
        s = sections(z)
        size = (abs(s) ** 2).sum(1)
        products = s[:, :, None] * s.conj()[:, None] / size[:, None, None]
        x = 3 * (products.real + products.imag).reshape(len(z), -1)
        for layer in weights[:-1]:
            x = x @ layer[:-1] + layer[-1]
            x = x * (1 + erf(x / np.sqrt(2))) / 2
        return np.log(size) + 0.1 * (x @ weights[-1])[:, 0]

    value, d, hessian = contracted(Member(family, weights))
    np.testing.assert_allclose(value, plain(Z), atol=1e-12)
    for mixing in np.array([[1, 0], [0, 1], [1, 1], [1, 1j]]):
        right, up, left, down = (plain(Z + 1e-4 * 1j**k * mixing @ U) for k in range(4))
        np.testing.assert_allclose(d @ mixing, (right - left - 1j * (up - down)) / 4e-4, rtol=1e-4)
        laplacian = (right + up + left + down - 4 * value) / 4e-8
        np.testing.assert_allclose(mixing @ hessian @ mixing.conj(), laplacian, rtol=1e-4, atol=1e-6)


def test_a_member_is_restored_from_its_state():
    member, geometry = random_member(Chain(basis(), 3, 2, 4, False, 0.2)), basis().space.geometry
    numbers, arrays = member.state()
    assert_same(dense(restored(geometry, numbers, arrays)), dense(member), 0)
    for wrong in {"bond": 3}, {"degree": [2]}:
        with pytest.raises(hk.InputError, match="Expected the arrays"):
            restored(geometry, numbers | wrong, arrays)


@double_precision()
def test_the_checks_see_base_points_branch_points_and_missing_products():
    """On the Fermat cubic, (x, y) is a branched cover of P1, and (x + y, z) vanishes at a point."""
    space = basis().space
    linear = space.monomials.exponents @ np.linalg.inv(space.geometry.axes.change)
    whole, cover, pencil = (
        check_sections(SectionBasis(space, linear @ np.transpose(rows)), 4, 3, 12)
        for rows in (np.eye(3), np.eye(3)[:2], [[1, 1, 0], [0, 0, 1]])
    )
    assert (whole.product_rank, cover.product_rank) == (12, 5)
    assert min(whole.base_point_margin, whole.immersion_margin, cover.base_point_margin) > 0.3
    assert max(cover.immersion_margin, pencil.base_point_margin) < 0.01
