"""Points in the cores of a map lie on X, have the stated density, and leave averages unbiased."""

from functools import cache
from itertools import islice

import numpy as np
import pytest

import hymkit as hk
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.numerics.cores import Cores, find_cores
from hymkit.numerics.device import double_precision
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Geometry, as_points


@pytest.fixture(autouse=True)
def _in_double_precision():
    with double_precision():
        yield


def fibres_of(V):
    return Fibres(Geometry(lower_manifold(V.manifold)), lower_bundle(V))


@cache
def generic():
    return fibres_of(hk.Monad(hk.examples.fermat(5), B=[1] * 6, C=[2] * 3, seed=1))


@pytest.mark.parametrize("configuration", [[[2, 3], [2, 3]], [[5, 3, 3]]])
def test_a_patch_has_the_volume_that_slices_give_it(configuration):
    geometry = Geometry(lower_manifold(hk.CalabiYau.generic(configuration, seed=1)))
    rows = np.random.default_rng(0).standard_normal((len(geometry.axes.change), 4)) / 4

    def linear(z, tangents):
        return np.concatenate([z[:, None], np.tile(tangents, (len(z), 1, 1))], 1)[:, :, None] @ rows

    patches = find_cores(geometry, linear, np.asarray(geometry.pilot.z[:32]))
    # So wide that patches overlap, and that Newton's method often fails.
    wide = patches._replace(tangents=1.6 * patches.tangents, depth=np.full(len(patches.depth), 0.7))
    cores = Cores(geometry, wide)
    z, density = cores.draw(4096, np.random.default_rng(1))
    z, kept = z[density > 0], density[density > 0]
    assert abs(geometry.equations(z)).max() < 1e-12
    assert cores.density(z * 1.7j) == pytest.approx(kept, rel=1e-6)

    sample = geometry.sampler.draw(20_000, 3)
    inside = np.asarray(sample.mass) * (cores.density(np.asarray(sample.z)) > 0)
    error = np.hypot(inside.std() / len(inside) ** 0.5, np.sqrt((kept**-2.0).sum()) / len(density))
    assert error < 0.06 * inside.mean()
    assert (1 / kept).sum() / len(density) == pytest.approx(inside.mean(), abs=3.5 * error)


def test_cores_leave_the_average_of_a_peaked_function_and_lower_its_error():
    fibres = generic()

    def tail(sharpness):
        points = as_points(list(islice(fibres.geometry.stream(0, "test", sharpness), 64)))
        sharp = np.concatenate([sharpness.at(z) for z in np.split(points.z, 8)])
        return points.mean(np.minimum(sharp, 300) * (sharp > 30))

    enriched, plain = tail(fibres.sharpness), tail(fibres.sharpness._replace(cores=None))
    assert enriched.value == pytest.approx(plain.value, abs=3.5 * np.hypot(enriched.error, plain.error))
    assert enriched.error < 0.6 * plain.error


def test_every_block_has_its_share_of_the_cores():
    fibres = generic()
    z = np.concatenate([block.z for block in islice(fibres.stream(1, "test"), 8)])
    assert (fibres.sharpness.at(z) > 30).reshape(8, -1).sum(1).min() >= 2


def test_a_map_that_keeps_well_away_from_a_lower_rank_has_no_cores():
    assert fibres_of(hk.examples.rank3_quintic()).sharpness.cores is None


def test_a_cokernel_has_the_cores_of_its_dual():
    V = hk.Monad(hk.examples.fermat(5), B=[1] * 6, C=[2] * 3, seed=1)
    depths = [fibres.sharpness.cores.patches.depth for fibres in (fibres_of(V.dual), generic())]
    assert depths[0][:5] == pytest.approx(depths[1][:5], rel=1e-3)
