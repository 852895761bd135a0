import math

import jax
import numpy as np
import pytest
import sampling_checks as checks
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.catalogue import fermat, two_cubics
from hymkit.algebra.manifold import CalabiYau
from hymkit.bridge.errors import ConvergenceError, InputError, SingularError, SizeError
from hymkit.bridge.lowering import lower_manifold
from hymkit.numerics import sampling
from hymkit.numerics.points import Points
from hymkit.numerics.roots import polynomial_roots
from hymkit.numerics.sampling import Sample, Sampler
from hymkit.numerics.slices import SliceKinds
from hymkit.numerics.tracking import PathSolver

UNEVEN = [[1, 2], [3, 4]]  # its slices have 2 or 4 roots
SCHOEN = [[1, 1, 1], [2, 3, 0], [2, 0, 3]]


def fermat_volume(d):
    return math.pi ** (d - 2) * (math.gamma(1 / d) / math.gamma(1 - 1 / d)) ** d / d ** (d - 1)


def volume(manifold, count, seed=0):
    return Points(Sampler(manifold).draw(count, seed)).omega_volume


def agree(first, second):
    return abs(first.value - second.value) < 4 * math.hypot(first.error, second.error)


def assert_well_formed(manifold, sample, count):
    assert all(isinstance(array, jax.Array) for array in sample)
    z, mass, cluster = map(np.asarray, sample)
    assert (z.shape, mass.shape, cluster.shape) == ((count, len(manifold.factor_of)), (count,), (count,))
    assert (z.dtype, mass.dtype) == (np.complex128, np.float64)
    assert cluster[0] == 0 and set(np.diff(cluster)) <= {0, 1}
    for factor in range(len(manifold.dimensions)):
        assert np.allclose(np.linalg.norm(z[:, manifold.factor_of == factor], axis=1), 1, 0, 1e-14)
    assert checks.distance_from(manifold, z) < 1e-12


@pytest.fixture(scope="module")
def quintic():
    return lower_manifold(fermat(5))


@pytest.mark.parametrize(
    ("degree", "exact"), [(3, 2.702876088), (4, 11.817045008), (5, 47.297560919), (6, None)]
)
def test_fermat_volumes(degree, exact):
    found = volume(lower_manifold(fermat(degree)), 100_000)
    assert abs(found.value - (exact or fermat_volume(degree))) < 4 * found.error < 0.012 * found.value


def test_exact_volume_by_tracking():
    """The Fermat quintic in a hyperplane of P5. The scale of the linear equation divides Omega."""
    ambient = Ambient([5])
    z = ambient.coordinates
    manifold = CalabiYau(ambient, [sum(x**5 for x in z[:5]), 2 * z[5] - z[0] + 3 * z[1]])
    found = volume(lower_manifold(manifold), 20_000)
    assert abs(found.value - fermat_volume(5) / 4) < 4 * found.error < 0.02 * found.value


@pytest.mark.parametrize(
    "configuration",
    [
        [[3, 2, 2]],
        [[1, 2], [1, 2]],
        [[1, 1, 1], [3, 1, 3]],
        UNEVEN,
        [[1, 2]] * 4,
        SCHOEN,
        [[5, 3, 3]],
        [[7, 2, 2, 2, 2]],
        [[2, 3, 0], [3, 0, 4]],
        [[1, 2], [4, 5]],
        [[1, 1, 1], [5, 2, 4]],
    ],
    ids=str,
)
def test_intersection_numbers(configuration):
    manifold = checks.generic(configuration)
    sample = Sampler(manifold).draw(4001, 0)
    assert_well_formed(manifold, sample, 4001)
    exact, measured = checks.intersection_numbers(manifold, sample)
    assert np.all(np.abs(measured.value - exact) < 4 * measured.error + 1e-9)
    assert np.all(measured.error < 0.05 * exact)
    assert Points(sample).effective_size > 0.5 * 4001


@pytest.mark.skipif(not checks.OXFORD_LIST.exists(), reason="the Oxford list is absent")
def test_intersection_numbers_on_the_oxford_list():
    """The two largest shapes and 28 random entries."""
    for entry in checks.list_entries(checks.OXFORD_LIST, 30):
        manifold = lower_manifold(entry.manifold())
        sample = Sampler(manifold).draw(3000, 0)
        assert_well_formed(manifold, sample, 3000)
        pulls = checks.pulls(manifold, sample)
        assert np.abs(pulls).max() < 4.5, entry.number


@pytest.mark.parametrize(
    ("configuration", "seeds"), [([[4, 5]], 400), (UNEVEN, 400), ([[5, 3, 3]], 100)], ids=str
)
def test_error_bars_match_the_scatter_over_seeds(configuration, seeds):
    sampler = Sampler(checks.generic(configuration))
    samples = [Points(sampler.draw(900, seed)) for seed in range(seeds)]
    for estimates in (
        [points.omega_volume for points in samples],
        [points.mean(points.z[:, -1] * points.z[:, -2].conj()) for points in samples],
    ):
        scatter = np.std([estimate.value for estimate in estimates], ddof=1)
        claimed = np.sqrt(np.mean([estimate.error**2 for estimate in estimates]))
        assert scatter / claimed == pytest.approx(1, abs=3.5 / math.sqrt(2 * seeds))


def test_every_position_of_a_plan_has_the_same_distribution():
    """H1 H2^2 = 4 counts three times in (H1 + H2)^3 = 14, so 6/7 of the points lie on slices of 4 roots."""
    kinds, random = SliceKinds(checks.generic(UNEVEN)), np.random.default_rng(0)
    plans = [kinds.plan(6, random) for _ in range(6000)]
    sizes = [np.repeat(kinds.roots[p.kinds], kinds.roots[p.kinds])[p.skipped :][:6] for p in plans]
    assert np.mean(np.equal(sizes, 4), axis=0) == pytest.approx(6 / 7, abs=4 * math.sqrt(6 / 49 / 6000))


def test_draws_smaller_than_a_slice_are_unbiased():
    manifold = checks.generic(UNEVEN)
    sampler = Sampler(manifold)
    z, mass, _ = map(np.concatenate, zip(*(sampler.draw(1, seed) for seed in range(2500)), strict=True))
    assert np.abs(checks.pulls(manifold, Sample(z, mass, np.arange(len(z))))).max() < 4


def test_row_and_column_order():
    manifold = CalabiYau.generic(SCHOEN, seed=1)
    ambient = Ambient([2, 2, 1])
    order = [5, 6, 7, 2, 3, 4, 0, 1]
    names = dict(zip([manifold.ambient.coordinates[j] for j in order], ambient.coordinates, strict=True))
    reordered = CalabiYau(ambient, [equation.xreplace(names) for equation in manifold.equations[::-1]])
    first, second = (Points(Sampler(lower_manifold(x)).draw(15_000, 0)) for x in (manifold, reordered))
    assert agree(first.omega_volume, second.omega_volume)
    for j in (0, 3, 6):
        assert agree(first.mean(abs(first.z[:, order[j]]) ** 2), second.mean(abs(second.z[:, j]) ** 2))


@pytest.mark.parametrize("factor", [1000**0.2, 1e6, 1e-4])
def test_badly_scaled_coordinate(quintic, factor):
    points = Points(Sampler(checks.scaled(quintic, [factor, 1, 1, 1, 1])).draw(20_000, 0))
    found = points.omega_volume
    assert abs(found.value - fermat_volume(5) / factor**2) < 4 * found.error
    assert points.effective_size > 0.75 * len(points)


@pytest.mark.parametrize("build", [lambda: fermat(5), lambda: two_cubics(0.5)], ids=["quintic", "two cubics"])
def test_linear_change_of_coordinates(build):
    manifold = lower_manifold(build())
    plain = Points(Sampler(manifold).draw(20_000, 0))
    hidden = Points(Sampler(checks.disguised(manifold, 30)).draw(20_000, 1))
    assert agree(plain.omega_volume, hidden.omega_volume)
    assert hidden.effective_size > 0.9 * plain.effective_size


def test_coordinates_too_bad_for_double_precision(quintic):
    with pytest.raises(SingularError, match="cannot tell"):
        Sampler(checks.disguised(quintic, 1e4))


def test_a_nearly_degenerate_manifold_is_sampled_with_a_warning():
    manifold = lower_manifold(two_cubics(10**4))
    with pytest.warns(RuntimeWarning, match="uneven"):
        sampler = Sampler(manifold)
    assert checks.distance_from(manifold, np.asarray(sampler.draw(900, 0).z)) < 1e-10


def test_a_slice_that_loses_a_root_is_solved_again(monkeypatch):
    """Reckless steps make many paths jump. The points must still be all the roots of the same slices."""
    sampler = Sampler(checks.generic([[5, 3, 3]]))
    careful = sampler.draw(900, 0)
    attempts, solve = [], PathSolver.solve

    def counting(self, slices, kinds, attempt=None):
        attempts.append(len(kinds))
        return solve(self, slices, kinds, attempt)

    monkeypatch.setattr(PathSolver, "solve", counting)
    monkeypatch.setattr("hymkit.numerics.tracking._CORRECTION", 0.2)
    reckless = sampler.draw(900, 0)
    assert attempts[1] > 30
    assert np.allclose(*(np.sort(np.asarray(s.mass).reshape(100, 9)) for s in (careful, reckless)), 1e-9, 0)


def test_a_slice_that_stays_unsolved_is_an_error(monkeypatch):
    sampler = Sampler(checks.generic([[3, 2, 2]]))
    monkeypatch.setattr("hymkit.numerics.tracking._STEPS", 0)
    with pytest.raises(ConvergenceError, match="distinct points"):
        sampler.draw(10, 0)


@given(st.integers(2, 7), st.integers(0, 2**32))
def test_polynomial_roots(degree, seed):
    random = np.random.default_rng(seed)
    roots = random.normal(size=(degree, 2)) @ [1, 1j] * 10 ** random.uniform(-1, 1, degree)
    coefficients = np.pad(np.poly(roots)[::-1], (0, 7 - degree))[:, None]
    found, solved = polynomial_roots(coefficients, np.array([degree]))
    assert solved.all()
    assert np.sort_complex(found[:degree, 0]) == pytest.approx(np.sort_complex(roots), rel=1e-10)


@pytest.mark.parametrize("configuration", [UNEVEN, [[1, 1, 1], [3, 1, 3]]], ids=str)
def test_the_compiled_route_that_a_gpu_takes(monkeypatch, configuration):
    manifold = checks.generic(configuration)
    sampler = Sampler(manifold)
    on_host = Points(sampler.draw(5000, 0))
    monkeypatch.setattr(sampling, "on_cpu", lambda: False)
    monkeypatch.setattr("hymkit.numerics.tracking._CORRECTION", 0.1)  # so that some slices are retried
    sampler._memory = 2**25  # so that there are several blocks
    sample = sampler.draw(5001, 0)
    assert_well_formed(manifold, sample, 5001)
    assert np.abs(checks.pulls(manifold, sample)).max() < 4
    assert agree(on_host.omega_volume, Points(sample).omega_volume)
    assert np.array_equal(sample.z, sampler.draw(5001, 0).z)


@pytest.mark.parametrize("configuration", [UNEVEN, SCHOEN], ids=str)
def test_seeds(configuration):
    manifold = checks.generic(configuration)
    used, fresh = Sampler(manifold), Sampler(manifold)
    seeds = [0, 1, -1, (0, 0), (0, 1), (1, 0), 2**70]
    draws = [np.asarray(used.draw(50, seed).z) for seed in seeds]
    assert len({z[0, 0] for z in draws}) == len(seeds)
    assert np.array_equal(draws[4], fresh.draw(np.int64(50), (np.int32(0), 1)).z)


@pytest.mark.parametrize("count", [0, -5, 2.5, 1e3, "10", True, None])
def test_bad_counts(quintic, count):
    with pytest.raises(InputError, match="positive whole number"):
        Sampler(quintic).draw(count, 0)


@pytest.mark.parametrize("seed", [None, 0.5, "a", (1, 2.0)])
def test_bad_seeds(quintic, seed):
    with pytest.raises(InputError, match="seed"):
        Sampler(quintic).draw(10, seed)


def test_too_many_points(quintic):
    with pytest.raises(SizeError, match="192000 GB"):
        Sampler(quintic).draw(10**12, 0)
