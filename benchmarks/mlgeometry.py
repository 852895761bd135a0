"""The peer MLGeometry-JAX on the Fermat quintic: its sampling rate, and sigma on unseen points against time.

python benchmarks/mlgeometry.py SECONDS

The network and the 50,000 points are those of its guide. Adam starts at ten times its rate, which does
better in minutes, and slows to zero at the deadline.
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

POINTS, UNSEEN, BATCH, RATE = 50_000, 10_000, 200, 1e-2


class Potential(flax.linen.Module):
    @flax.linen.compact
    def __call__(self, z):
        x = mlg.bihomoNN.Bihomogeneous()(z)
        for width in 70, 100:
            x = mlg.bihomoNN.SquareDense(width)(x)
        return jax.numpy.log(mlg.bihomoNN.SquareDense(1, activation=None)(x))


def draw():
    """Training points and unseen ones. They are drawn together, since each data set compiles afresh."""
    z, began = sympy.symbols("z:5"), time.monotonic()
    surface = mlg.hypersurface.Hypersurface(z, sum(x**5 for x in z), (POINTS + UNSEEN) // 5)
    drawn = time.monotonic()
    table = jax.device_get(mlg.dataset.generate_dataset(surface))
    rate, weighing = (POINTS + UNSEEN) / (drawn - began), time.monotonic() - drawn
    print(f"{rate:,.0f} points/s, then {weighing:.0f} s for their weights")
    parts = np.split(np.random.permutation(POINTS + UNSEEN), [POINTS])
    return [{name: column[rows] for name, column in table.items()} for rows in parts]


def main(seconds):
    np.random.seed(7)
    (train, unseen), model, adam = draw(), Potential(), optax.adam(RATE)
    parameters = mlg.trainer.init_params(model, (5,))
    state = adam.init(parameters)

    @jax.jit
    def sigma(parameters, points):
        return mlg.loss.compute_loss(model, parameters, points, mlg.loss.weighted_MAPE)

    @jax.jit
    def step(parameters, state, batch, share):
        updates, state = adam.update(jax.grad(sigma)(parameters, batch), state)
        return jax.tree.map(lambda p, u: p + share * u, parameters, updates), state

    for deadline in seconds / 2, seconds:
        while (spent := time.monotonic() - BEGAN) < deadline:
            rows = np.random.randint(POINTS, size=BATCH)
            batch = {name: column[rows] for name, column in train.items()}
            parameters, state = jax.block_until_ready(step(parameters, state, batch, 1 - spent / seconds))
        error = float(sigma(parameters, unseen))
        logging.getLogger("hymkit").debug("MLGeometry: error %.1e", error)
    print(f"sigma {error:.2e}")


if __name__ == "__main__":
    main(float(sys.argv[1]))
