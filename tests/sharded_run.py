"""Runs the sampler and the kernels of every stage on one simulated device and on four, and compares them."""

import jax
import numpy as np

import hymkit as hk
from hymkit.bridge.evaluators import evaluator
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.bridge.numba_kernel import NumbaKernel
from hymkit.numerics import device, sampling
from hymkit.numerics.ansatze import Algebraic
from hymkit.numerics.corrections import Sections
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.groups import trivial
from hymkit.numerics.jets import Jet
from hymkit.numerics.ladder import Solution
from hymkit.numerics.non_abelian import non_abelian_problem
from hymkit.numerics.problem import Trial
from hymkit.numerics.ricci_flat import KahlerMetric, ricci_flat_problem

DEVICES = 4
X = hk.examples.fermat(3)
V = hk.Monad(X, B=[0] * 3, C=[1], f=[list(X.ambient.coordinates)])


def plain(problem):
    level = next(problem.levels())
    return Trial(level, tuple(space.fubini_study() for space in level.spaces))


def residuals_and_gradient(problem, block):
    trial, block = plain(problem), problem.prepare(block)
    (space,), (table,) = trial.level.spaces, trial.grams(block)
    residuals = problem.residual((table,), trial.level.constants, block)
    return residuals, space.gram_gradient(table.conj(), block.z, block.tangents)


def kernels(geometry):
    """A function of a block, with the metric's, the HYM and the forms' sums over sections."""
    kahler, fibres = np.ones(1), Fibres(geometry, lower_bundle(V))
    ricci_flat = ricci_flat_problem(geometry, kahler, trivial(geometry.manifold.symmetry), Algebraic())
    metric = KahlerMetric(geometry, kahler, Solution((plain(ricci_flat),), hk.Estimate(1.0, 0.0)))
    hym = non_abelian_problem(metric, fibres, False)
    forms = FullCorrections(Sections(metric, fibres.bundle.degrees, np.array([2])), np.arange(2))
    coefficients = np.random.default_rng(0).standard_normal(forms._coefficients.shape) + 0j

    def run(block):
        responses = Jet(*[(block.z[:, :, None] * block.z[:, None, :2].conj())[:, None]] * 4)
        divergences = forms._divergences(coefficients, responses, block.z, block.tangents)
        tested = forms._tested(divergences, responses.value, block.z)
        return (
            *residuals_and_gradient(ricci_flat, block),
            *residuals_and_gradient(hym, block),
            divergences,
            tested,
        )

    return run


def results(memory):
    sampler = sampling.Sampler(lower_manifold(X))
    sampler._memory = memory
    geometry = Geometry(sampler.manifold)
    geometry.sampler = sampler
    block = next(geometry.stream(0, ""))
    compiled = jax.jit(kernels(geometry)).lower(block).compile()
    return block, compiled(block), compiled.as_text(), sampler._device._size


@device.double_precision()
def main():
    sampling.on_cpu = lambda: False  # the compiled sampler of a GPU
    device.fitting = lambda *_: 32  # several slices on each device
    with jax.default_device(jax.devices()[0]):
        assert device.device_name() == "cpu"
        *alone, _, large = results(2**27)
    block, values, code, small = results(2**24)
    assert device.device_name() == f"{DEVICES} x cpu" and small < large

    for one, several in zip(jax.tree.leaves(alone), jax.tree.leaves([block, values]), strict=True):
        assert len(one.devices()) == 1 and len(several.devices()) == DEVICES
        np.testing.assert_allclose(several, one, rtol=1e-9, atol=1e-10)
    share = device.block_size() // DEVICES
    for array in *jax.tree.leaves(block), *values[::2]:
        assert [len(shard.data) for shard in array.addressable_shards] == [share] * DEVICES
    # No device ever holds a whole block, and only sums pass between them.
    assert f"[{device.block_size()}," not in code and "all-gather" not in code and "all-reduce" in code

    sizes, fill = [], NumbaKernel._fill
    NumbaKernel._fill = lambda self, out, jets: (sizes.append(len(jets)), fill(self, out, jets))
    equations = evaluator(lower_manifold(X).equation_sections.numerators, "numba")(block.z)
    assert abs(np.asarray(equations)).max() < 1e-12 and sizes == [share] * DEVICES


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", DEVICES + 1)  # The odd one stays idle.
    main()
