"""Figure 9 of the HYM paper: the global ansatz for harmonic forms, and a local one with a transition loss.

The local ansatz (G.2) is a control. Its pieces agree only roughly, so its forms lie in no cohomology class,
and hymkit does not offer it: it is put together here from hymkit's internal parts. Both use AdamW, on equal
numbers of points.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from hym_paper import Study, print_table
from su3_families import QUICK, network_forms, save

import hymkit as hk
from hymkit import plots
from hymkit.numerics import layers
from hymkit.numerics.budget import Budget
from hymkit.numerics.device import double_precision
from hymkit.numerics.form_training import RATE, WIDTHS, for_training, trial_fields
from hymkit.numerics.geometry import Pool
from hymkit.numerics.optimisers import Curves, least_squares, optimiser_for, rounds
from hymkit.numerics.small import matmul, squared

CHARTS, CLASSES, ADAMW = 4, 4, hk.AdamW()


def local_section(weights, z, tangents, chart):
    """The jet (classes x rank B) of the section that the head of each point's chart i gives.

    The network sees x = z / z_i. Its outputs are components in the frame z_i (e_j - x_j^3 e_i) of ker f.
    """
    own, jets = jax.nn.one_hot(chart, CHARTS, dtype=z.real.dtype), jnp.concatenate([z[:, None], tangents], 1)
    pivot, d_pivot = jnp.split((jets[..., :CHARTS] * own[:, None]).sum(-1, keepdims=True), [1], 1)
    x = z[:, None] / pivot
    dx = (tangents - x * d_pivot) / pivot
    value, d = jnp.concatenate([x.real, x.imag], -1), jnp.concatenate([dx, -1j * dx], -1) / 2
    inputs = layers.Functions(value, jnp.concatenate([d.real, d.imag], 1), 0 * value)

    def chosen(outputs):
        heads = outputs.reshape(*outputs.shape[:2], CHARTS, 2, CLASSES, CHARTS)
        parts = (heads * own[:, None, :, None, None, None]).sum(2)
        return parts[:, :, 0] + 1j * parts[:, :, 1]

    components = layers.hidden(weights[:-1], inputs).affine(weights[-1]).jet().each(chosen)
    diagonal = jnp.concatenate([pivot, d_pivot], 1)[..., None] * jnp.eye(CHARTS, dtype=z.dtype)
    cubes = jnp.concatenate([pivot * x**3, d_pivot * x**3 + 3 * pivot * x**2 * dx], 1)[..., :CHARTS, None]
    return components.times_holomorphic(diagonal - cubes * own[:, None, None])


def mean(block, values):
    return jnp.tensordot(block.weight, values, 1) / block.weight.sum()


@jax.jit
def fields_and_gaps(weights, block):
    """The forms in each point's best chart i, and s^(j) - T s^(i) where |z_j| > |z_i| / 2, with its norms."""
    sizes = abs(block.z[:, :CHARTS])
    best, section = sizes.argmax(1), partial(local_section, weights, block.z, block.tangents)
    others = jnp.where(sizes > sizes.max(1, keepdims=True) / 2, jnp.arange(CHARTS), best[:, None])
    phi, into_unitary_frame = section(best), block.data[1].value
    values = jax.vmap(lambda chart: section(chart).value[:, 0], 1, 1)(others)
    gaps = matmul(values - phi.value, into_unitary_frame)
    return trial_fields(phi, block), gaps, jnp.sqrt(mean(block, squared(gaps).sum(-1)) + 1e-12)


@jax.jit
def residuals(multiplier, weights, block):
    """Their mean square is (G.3), summed over the classes."""
    fields, gaps, norms = fields_and_gaps(weights, block)
    gaps = (gaps * jnp.sqrt(multiplier[0].astype(norms.dtype) / norms)[..., None]).reshape(len(gaps), -1)
    return jnp.concatenate([fields.rayleigh_residuals(block.weight), gaps.real, gaps.imag], 1)


def watched(validation, weights):
    fields, _, norms = fields_and_gaps(weights, validation)
    sizes = mean(validation, squared(fields.forms).sum((1, 3)))
    squares = mean(validation, squared(fields.divergences).sum(2))
    return {
        "rayleigh": np.mean(squares / sizes),
        "codifferential": np.mean(np.sqrt(squares)),
        "trace": np.sum(sizes),
        "transition": np.mean(norms.sum(0)),
    }


@double_precision()
def local_curves(forms, multipliers, widths, steps):
    """For each multiplier, with the seed and the validation points of the global fit `forms`."""
    (solved,), seed = forms._solved, forms.settings.seed
    fit, metric = solved.forms, forms.hym.metric._fitted
    mixing = solved.mixing @ np.eye(len(fit.reference.sectors))[fit.classes]

    def prepared(block):
        return for_training(fit.corrections.sections, mixing, fit.gauged(metric.unitary(block)))

    train, check = (
        Pool(fit.metric.fibres.stream(seed, f"forms {use}"), prepared) for use in ("train", "check")
    )
    validation = jax.tree.map(lambda *parts: np.concatenate(parts), *check.take(2048))
    shapes = layers.hidden_shapes(10, [*widths, CHARTS * 2 * CLASSES * CHARTS])
    start, tables = layers.initial_weights(shapes, np.random.default_rng(seed)), []
    for multiplier in multipliers:
        loss, curves = partial(residuals, np.array([multiplier])), Curves(partial(watched, validation))
        objective = least_squares(loss, lambda block, loss=loss: np.asarray(loss(start, block)), outlier=1e6)
        optimiser = optimiser_for(ADAMW, objective, start, train.recycled(20, seed), RATE)
        next(rounds(optimiser, start, lambda: Budget(np.inf), curves, steps=steps))
        tables.append(curves.table)
    return tables


def global_curves(forms):
    own = forms.training
    means = {name: own[name].mean(1) for name in ("rayleigh", "codifferential")}
    return {"points": own["points"], **means, "trace": own["spectrum"].sum(1)}


study = Study(__doc__, seconds=120)
multipliers = [1.0] if study.quick else [0.1, 1.0, 10.0, 100.0]
fits = network_forms(study, CLASSES, optimiser=ADAMW)
steps = 20 if study.quick else fits[0].training["points"][-1] / ADAMW.batch
tables = [local_curves(forms, multipliers, QUICK.widths if study.quick else WIDTHS, steps) for forms in fits]
local = {f"local, λ = {value:g}": runs for value, *runs in zip(multipliers, *tables, strict=True)}
curves = {"global": list(map(global_curves, fits)), **local}

PANELS = {
    "codifferential": "Norm of the codifferential",
    "rayleigh": "Rayleigh quotient (4.9)",
    "transition": "Transition loss, without λ",
    "trace": "Trace of G",
}
ends = {
    name: [f"{np.mean([run[key][-1] for run in runs]):.3g}" if key in runs[0] else 0 for key in PANELS]
    for name, runs in curves.items()
}
print_table(f"After {steps:.0f} steps; all but the trace are means over the classes", PANELS.values(), ends)
save(plots.training_curves(curves, PANELS), "figure_9.png")
