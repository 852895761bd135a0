"""The peer MLGeometry-JAX on the Fermat quintic: its sampling rate, and sigma on unseen points against time.

python benchmarks/mlgeometry.py SECONDS

The network, the 50,000 points and the batches are those of its guide. Adam's rate falls linearly to zero.
"""

import logging
import sys
import time

BEGAN = time.monotonic()

import flax.linen  # noqa: E402
import jax  # noqa: E402
import MLGeometry as mlg  # noqa: E402
import numpy as np  # noqa: E402
import optax  # noqa: E402
import sympy  # noqa: E402

POINTS, BATCH, RATE = 50_000, 1000, 1e-2


class Potential(flax.linen.Module):
    @flax.linen.compact
    def __call__(self, z):
        x = mlg.bihomoNN.Bihomogeneous()(z)
        for width in 70, 100:
            x = mlg.bihomoNN.SquareDense(width)(x)
        return jax.numpy.log(mlg.bihomoNN.SquareDense(1, activation=None)(x))


def draw():
    z = sympy.symbols("z:5")
    surface = mlg.hypersurface.Hypersurface(z, sum(x**5 for x in z), POINTS // 5)
    return mlg.dataset.generate_dataset(surface, jax=False)


def main(seconds):
    np.random.seed(7)
    train, began = draw(), time.monotonic()
    unseen = mlg.dataset.to_jax(draw())
    print(f"{POINTS / (time.monotonic() - began):,.0f} points/s, with what it compiles for each new sample")
    model, adam = Potential(), optax.adam(RATE)
    train, parameters = jax.device_get(mlg.dataset.to_jax(train)), mlg.trainer.init_params(model, (5,))
    state = adam.init(parameters)

    @jax.jit
    def sigma(parameters, points):
        return mlg.loss.compute_loss(model, parameters, points, mlg.loss.weighted_MAPE)

    @jax.jit
    def step(parameters, state, batch, share):
        updates, state = adam.update(jax.grad(sigma)(parameters, batch), state)
        return jax.tree.map(lambda p, u: p + share * u, parameters, updates), state

    for deadline in seconds / 2, 3 * seconds / 4, seconds:
        while (spent := time.monotonic() - BEGAN) < deadline:
            rows = np.random.randint(POINTS, size=BATCH)
            batch = {name: column[rows] for name, column in train.items()}
            parameters, state = jax.block_until_ready(step(parameters, state, batch, 1 - spent / seconds))
        error = float(sigma(parameters, unseen))
        logging.getLogger("hymkit").debug("MLGeometry: error %.1e", error)
    print(f"sigma {error:.2e}")


if __name__ == "__main__":
    main(float(sys.argv[1]))
