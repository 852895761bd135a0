"""Training a network's corrections on the Rayleigh quotient, and the curves that show its progress."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.ansatze import Network, read_ansatz
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.corrections import Sections
from hymkit.numerics.excess import Judge, Sampled
from hymkit.numerics.families import Member, Parameters
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.jets import Jet
from hymkit.numerics.network_corrections import Fields, HeadedNetwork, NetworkCorrections, exact_fields
from hymkit.numerics.optimisers import Curves, least_squares, optimiser_for, rounds
from hymkit.numerics.sampling_seeds import generator

WIDTHS, RATE = (48, 64, 48), 2.5e-4  # The HYM paper's.
_REUSE = 10  # A new point, with its metrics, costs as much as five to ten steps on it.
_LEAST_GAIN = 0.05  # In the residual, of a run that was twice as long as all before it.

Table = dict[str, np.ndarray]


def _gram_matrices(judge: Judge, fit: Sampled) -> Table:
    return {"forms": judge.gram(fit.forms), "codifferentials": judge.gram(fit.divergences[:, None])}


def untrained(judge: Judge) -> Table:
    """The curves of reference forms that need no correction."""
    row = {"points": 0, **_gram_matrices(judge, judge.history[0])}
    return {name: np.array([value]) for name, value in row.items()}


@quick_jit
def _training_data(reference: Fields, mixing: Array, raising: Jet, responses: Jet) -> tuple[Fields, Jet, Jet]:
    """Zero at a point where a metric is not positive, whose NaN would spoil the whole gradient."""
    data = Fields(*(jnp.einsum("ab,...bi->...ai", mixing, part) for part in reference)), raising, responses
    valid = jnp.isfinite(reference.divergences).all((1, 2))
    return jax.tree.map(lambda part: jnp.where(valid, part.T, 0).T, data)


def for_training(sections: Sections, mixing: np.ndarray, gauged: Block) -> Block:
    """With the reference `Fields` of the classes `mixing @ classes` and `Sections.responses` as its data."""
    reference = Fields(gauged.data.forms, gauged.data.divergences)
    return gauged._replace(data=_training_data(reference, mixing, *sections.responses(gauged)))


def trial_fields(phi: Jet, block: Block) -> Fields:
    """The reference forms plus dbar s, at a block from `for_training`."""
    reference, raising, responses = block.data
    return reference.plus(exact_fields(phi, raising, responses))


def _sampled(member: Member, blocks: list[Block]) -> Sampled:
    fields = (trial_fields(member.gram(block.z, block.tangents), block) for block in blocks)
    return Sampled(*map(np.concatenate, zip(*fields, strict=True)))


def train_corrections(
    sections: Sections,
    classes: np.ndarray,
    train: Pool,
    unseen: list[Block],
    judge: Judge,
    settings: Settings,
    budget: Budget,
) -> tuple[NetworkCorrections | None, Table]:
    """The best fit of ever longer runs, until the excess meets the tolerance or stops falling.

    With it come the Gram matrices of the forms and of their codifferentials on the way. They are taken at the
    gauged blocks `unseen`, where `judge` has seen the reference forms of the basis classes `classes`.
    """
    options = cast(Network, read_ansatz(settings.ansatz))
    family = HeadedNetwork(sections, options.widths or WIDTHS, len(classes))
    family.require_affordable()
    chosen = np.eye(unseen[0].data.divergences.shape[1], dtype=complex)[classes]
    unseen = [for_training(sections, chosen, block) for block in unseen]
    # Orthonormal classes, of the size of the sections, need heads of order 1 whatever the basis.
    white = judge.white * np.sqrt(np.mean(abs(np.asarray(unseen[0].data[1].value)) ** 2))
    unmixed = partial(family.mixed, mixing=np.linalg.inv(white))
    curves = Curves(lambda parameters: _gram_matrices(judge, _sampled(unmixed(parameters), unseen)))

    def residuals(parameters: Parameters, block: Block) -> Array:
        phi = family.gram(parameters, block.z, block.tangents)
        return trial_fields(phi, block).rayleigh_residuals(block.weight)

    start = jax.device_put(family.started(None, generator(settings.seed, "forms")).parameters)
    # Clipping large residuals, as for metrics, leaves a larger excess.
    objective = least_squares(residuals, lambda block: np.asarray(residuals(start, block)), outlier=1e6)
    blocks = Pool(train.fresh, partial(for_training, sections, white @ chosen)).recycled(_REUSE, 0)
    optimiser = optimiser_for(options.optimiser, objective, start, blocks, RATE)
    best, closing = None, 0.0

    def allowed() -> Budget:
        return budget.less(closing)

    for number, (parameters, _) in enumerate(rounds(optimiser, start, allowed, curves)):
        began, member, earlier = budget.spent, unmixed(parameters), judge.history[-1]
        if judge.accept(_sampled(member, unseen)):
            best = NetworkCorrections(sections, member)
            budget.report(f"error {judge.relative_excess:.1e}")
        closing = 2 * (budget.spent - began)
        before, after = (judge.residual(fit).sum() for fit in (earlier, judge.history[-1]))
        has_stalled = number > 1 and after > (1 - _LEAST_GAIN) * before
        is_met = judge.is_judged and judge.relative_excess <= settings.tol
        if is_met or has_stalled or budget.left < 2 * closing:
            break
    return best, curves.table


def class_curves(parts: Sequence[tuple[Table, np.ndarray]]) -> Table:
    """The curves of some classes, from those of each summand and the mixing (classes, its own) into them.

    The summands were trained in turn, so each is at its start until those before it have finished.
    """
    if not parts or not all(table for table, _ in parts):
        return {}
    ends = np.cumsum([0, *(table["points"][-1] for table, _ in parts)])
    timelines = [table["points"] + began for (table, _), began in zip(parts, ends, strict=False)]
    points = np.unique(np.concatenate(timelines))
    rows = [(np.searchsorted(own, points, "right") - 1).clip(0) for own in timelines]
    metric, residual = (
        np.sum([m @ table[name][row] @ m.conj().T for (table, m), row in zip(parts, rows, strict=True)], 0)
        for name in ("forms", "codifferentials")
    )
    sizes, squares = (np.einsum("taa->ta", matrices).real for matrices in (metric, residual))
    return {
        "points": points,
        "rayleigh": squares / sizes,
        "codifferential": np.sqrt(squares),
        "spectrum": np.linalg.eigvalsh(metric),
    }
