import dataclasses
import re

import numpy as np
import pytest
import sampling_checks as checks

from hymkit.algebra.catalogue import dwork, fermat, tetraquadric
from hymkit.algebra.polynomials import to_terms
from hymkit.bridge.errors import InputError, NotABundleError, SingularError
from hymkit.bridge.lowering import lower_manifold, lower_polynomials
from hymkit.bridge.plain import Polynomials
from hymkit.numerics.degeneracy import check_constant_rank, check_smooth
from hymkit.numerics.sampling import Sampler

pytestmark = pytest.mark.filterwarnings("ignore:the weights are very uneven")

QUINTIC = fermat(5)
z = QUINTIC.ambient.coordinates


def member(family, psi):
    """A member, unchecked by algebra, of a family whose parameter multiplies all the coordinates."""
    manifold = lower_manifold(family(2))
    p = manifold.equations
    coefficients = np.where((p.exponents == 1).all(axis=1), p.coefficients * psi / 2, p.coefficients)
    return checks.with_equations(manifold, dataclasses.replace(p, coefficients=coefficients))


def dwork_quintic(psi):
    return member(lambda value: dwork(5, value), psi)


def keeping(manifold, kept):
    p = manifold.equations
    equations = Polynomials(p.shape, p.entries[kept], p.exponents[kept], p.coefficients[kept])
    return checks.with_equations(manifold, equations)


def search(manifold):
    check_smooth(manifold, Sampler(manifold))


def point_in(error):
    return np.array([complex(x) for x in re.search(r"\[(.*?)\]", str(error.value))[1].split(" : ")])


@pytest.mark.parametrize("condition", [1, 30])
def test_dwork_nodes_in_any_coordinates(condition):
    manifold = dwork_quintic(1)
    with pytest.raises(SingularError) as error:
        search(checks.disguised(manifold, condition))
    node = checks.random_change(manifold, condition) @ point_in(error)
    assert (node / node[0]) ** 5 == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("configuration", "seed"), [([[4, 5]], 0), ([[4, 5]], 1), ([[5, 3, 3]], 0)], ids=str)
def test_single_node(configuration, seed):
    """Every equation vanishes at [1 : 0 : ... : 0], and the first does so to second order."""
    manifold = checks.generic(configuration, seed)
    p = manifold.equations
    nodal = keeping(manifold, p.exponents[:, 1:].sum(axis=1) > (p.entries == 0))
    with pytest.raises(SingularError) as error:
        search(checks.disguised(nodal, 3, seed))
    node = checks.random_change(manifold, 3, seed) @ point_in(error)
    assert node[1:] / node[0] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("psi", [0, 6, 8, 12, 24])
def test_singular_tetraquadrics(psi):
    with pytest.raises(SingularError, match="singular"):
        search(member(tetraquadric, psi))


@pytest.mark.parametrize("order", [0, 2], ids=["cone", "repeated factor"])
def test_worse_singularities(order):
    manifold = checks.generic([[4, 5]])
    power = manifold.equations.exponents[:, 0]
    with pytest.raises(SingularError):
        search(keeping(manifold, power >= order if order else power == 0))


def test_dependent_equations():
    manifold = checks.generic([[3, 2, 2]])
    p = manifold.equations
    twice = np.tile(p.coefficients[p.entries == 0], 2)
    with pytest.raises(SingularError, match="independent"):
        search(checks.with_equations(manifold, dataclasses.replace(p, coefficients=twice)))


@pytest.mark.parametrize(
    "build",
    [
        lambda: dwork_quintic(1 + 1e-7),
        lambda: dwork_quintic(1e4),
        lambda: checks.disguised(dwork_quintic(0.99), 30),
        lambda: checks.scaled(dwork_quintic(0.5), [1e-5, 1, 1, 1e3, 1e6]),
        lambda: member(tetraquadric, 2),
        lambda: checks.generic([[1, 1, 1], [2, 3, 0], [2, 0, 3]]),
    ],
)
def test_no_false_alarm(build):
    search(build())


@pytest.fixture(scope="module")
def check():
    manifold = lower_manifold(QUINTIC)
    sampler = Sampler(manifold)

    def run(rows, row_degrees, column_degrees, rank):
        entries = dict(enumerate(to_terms(entry, QUINTIC.ambient) for row in rows for entry in row))
        matrix = lower_polynomials((len(rows), len(rows[0])), entries, 5)
        check_constant_rank(manifold, sampler, matrix, row_degrees, column_degrees, rank)

    return run


def test_three_quadrics_have_common_zeros(check):
    row = [
        z[0] ** 2 + z[1] * z[2],
        10**9 * (z[2] ** 2 - 2 * z[3] * z[4]),
        z[1] ** 2 + z[4] ** 2 + z[0] * z[3],
    ]
    with pytest.raises(NotABundleError, match="sheaf") as error:
        check([row], [3], [1, 1, 1], 1)
    zero = dict(zip(z, point_in(error), strict=True))
    assert (
        max(abs(complex(f.subs(zero))) for f in [row[0], row[1] / 10**9, row[2], *QUINTIC.equations]) < 1e-4
    )


def test_multiple_zeros(check):
    with pytest.raises(NotABundleError):
        check([[z[0] ** 4, z[1] ** 3, z[2]]], [5], [1, 2, 4], 1)


def test_rank_two_drops_on_a_tall_matrix(check):
    with pytest.raises(NotABundleError, match="drops"):
        check([[z[0], z[1]], [z[1], z[2]], [z[2], z[3]], [z[3], z[4] + z[0]]], [1] * 4, [0, 0], 2)


def test_bundles_pass(check):
    check(
        [[z[0] ** 3 / 10**15, 10**15 * z[1] ** 3, z[2] ** 3, z[3] ** 3, 0, *QUINTIC.equations]],
        [5],
        [2] * 5 + [0],
        1,
    )
    check([[*z[:4], 0], [0, *z[:4]]], [1, 1], [0] * 5, 2)
    check([[1, z[0]]], [1], [1, 0], 1)


def test_rank_below_the_shape(check):
    skew = [[a**2 * b - a * b**2 for a in z] for b in z]
    with pytest.raises(NotABundleError, match="higher rank"):
        check(skew, [3] * 5, [0] * 5, 1)
    with pytest.raises(NotABundleError, match="drops"):
        check([[a * b for a in z[:3]] for b in z[:4]], [2] * 4, [0] * 3, 1)
    check([[a * b for a in z[:4]] for b in z[:4]], [2] * 4, [0] * 4, 1)


def test_wrong_degrees(check):
    with pytest.raises(InputError, match=r"entry \(0, 1\)"):
        check([[z[0], z[1] ** 2]], [1], [0, 0], 1)
    with pytest.raises(InputError, match="shape"):
        check([[z[0], z[1]]], [1], [0], 1)
