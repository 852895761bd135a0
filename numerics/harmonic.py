"""Harmonic forms by linear least squares on dbar^dagger eta = 0, one factorisation for each sector."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.corrections import Corrections
from hymkit.numerics.degrees import twists
from hymkit.numerics.device import on_cpu
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.groups import phases_only, trivial
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.normal_equations import NormalEquations
from hymkit.numerics.reference_forms import ReferenceForms

_CHECK_POINTS = 2048


def _most_unknowns() -> int:
    return 9000 if on_cpu() else 24000


@jax.jit
def _corrected(reference: Array, exact: Array, classes: Array, slots: Array) -> Array:
    return reference[:, :, classes] + exact[:, :, slots]


@jax.jit
def overlaps(forms: Array, weight: Array) -> Array:
    """sum over points of weight * eta_a conj(eta_b), for forms (N, m, classes, rank) in unitary frames."""
    rows = jnp.moveaxis(forms * jnp.sqrt(weight)[:, None, None, None], 2, 0).reshape(forms.shape[2], -1)
    return rows @ rows.conj().T


@dataclass(frozen=True)
class Fit:
    """Corrected forms for the basis classes numbered `classes`, which sit at `slots` of the coefficients.

    `residuals` (classes,) is <|dbar^dagger eta|^2> on unseen points, and `excess` (classes, classes)
    estimates by how much <eta_a conj eta_b> lies above the true matter metric.
    """

    corrections: Corrections | None
    coefficients: np.ndarray
    classes: np.ndarray
    slots: np.ndarray
    residuals: np.ndarray
    excess: np.ndarray

    @cached_property
    def _on_device(self) -> Array:
        return jnp.asarray(self.coefficients)

    def at(self, block: Block) -> Array:
        """eta (N, m, classes, rank), at a block whose data is a `Gauge`."""
        if self.corrections is None:
            return block.data.forms[:, :, self.classes]
        exact = self.corrections.exact_forms(self._on_device, block)
        return _corrected(block.data.forms, exact, self.classes, self.slots)


@dataclass(frozen=True)
class SummandForms:
    """The harmonic forms of one summand: whole sectors of its basis of classes."""

    metric: SummandMetric
    reference: ReferenceForms
    fit: Fit
    sectors: np.ndarray
    relative_excess: float

    def gauged(self, block: Block) -> Block:
        """From a block whose data is the Kähler potential."""
        return self.reference.gauge(block, self.metric.at(block))


def _targets(block: Block, classes: np.ndarray) -> np.ndarray:
    """-sqrt(weight) * the reference forms' divergences, (N * rank, classes)."""
    divergences = (
        np.asarray(block.data.divergences)[:, classes] * np.sqrt(np.asarray(block.weight))[:, None, None]
    )
    return -divergences.swapaxes(1, 2).reshape(-1, len(classes))


def _solved(
    corrections: Corrections, members: list[np.ndarray], train: Pool, rank: int, budget: Budget
) -> np.ndarray:
    """The coefficients, or none if time runs out well before the end."""
    coefficients = np.zeros((*corrections.used.shape, max(map(len, members))), complex)
    points = (4 * corrections.unknowns + 1000) // rank
    # One sector needs each block's monomials once, and many sectors share them.
    designs = [corrections.designs(block) for block in train.take(points.max())] if len(members) > 1 else None
    for sector, classes in enumerate(members):
        used = corrections.used[sector].reshape(-1)
        kept = used if on_cpu() else np.ones_like(used)
        if not used.any():
            continue
        system = NormalEquations()
        for number, block in enumerate(train.take(points[sector])):
            design = (designs[number] if designs else corrections.designs(block))(sector)
            system.add(design if kept.all() else np.compress(kept, design, 1), _targets(block, classes))
            budget.report()
        damping = 1e-10
        while not np.isfinite(solution := system.solve(damping)).all() and damping < 1:
            damping *= 1000
        coefficients[sector].reshape(len(used), -1)[kept, : len(classes)] = solution
    return coefficients


def _residuals(
    corrections: Corrections, coefficients: np.ndarray, members: list[np.ndarray], blocks: list[Block]
) -> np.ndarray:
    totals = [np.zeros(len(classes)) for classes in members]
    for block in blocks:
        designs = corrections.designs(block)
        for sector, classes in enumerate(members):
            image = _image(designs(sector), coefficients[sector])
            totals[sector] += (abs(np.asarray(image)[:, : len(classes)] - _targets(block, classes)) ** 2).sum(
                0
            )
    return np.concatenate(totals) / _mass(blocks)


@jax.jit
def _image(design: Array, coefficients: Array) -> Array:
    return design @ coefficients.reshape(design.shape[1], -1)


def _mass(blocks: list[Block]) -> float:
    return float(sum(np.sum(np.asarray(block.weight)) for block in blocks))


def _mean_overlaps(forms: list[np.ndarray], blocks: list[Block]) -> np.ndarray:
    parts = [np.asarray(overlaps(form, block.weight)) for form, block in zip(forms, blocks, strict=True)]
    return np.sum(parts, 0) / _mass(blocks)


def solve_harmonic(
    hym: SummandMetric, reference: ReferenceForms, wanted: np.ndarray, settings: Settings
) -> SummandForms:
    """Solve for the sectors of the `wanted` classes, until each G_aa is within `tol` of its limit."""
    budget, metric, bundle = Budget(settings.seconds), hym.lines.metric, hym.fibres.bundle
    manifold = metric.geometry.manifold
    symmetry = phases_only(bundle.symmetry) if settings.symmetry else trivial(bundle.symmetry)
    sectors = reference.sectors * settings.symmetry
    members = [np.flatnonzero(sectors == sector) for sector in np.unique(sectors[wanted])]
    charges = reference.classes.charges[[classes[0] for classes in members], : len(symmetry.orders)]
    classes, most = np.concatenate(members), max(map(len, members))
    slots = np.concatenate([number * most + np.arange(len(found)) for number, found in enumerate(members)])
    related = sectors[classes][:, None] == sectors[classes]

    def prepare(block: Block) -> Block:
        block = metric.unitary(block)
        return reference.gauge(block, hym.at(block))

    def levels() -> Iterator[Corrections]:
        offsets, unknowns = np.vstack([-bundle.degrees, 0 * bundle.degrees[0]]), 10
        for twist in twists(manifold, symmetry, metric.direction, offsets):
            left, right = (monomial_count(manifold.dimensions, k) for k in (twist - bundle.degrees, twist))
            if left > 30_000 or left * right > 2 * _most_unknowns() * np.prod(symmetry.orders, dtype=float):
                return
            level = Corrections(metric, bundle.degrees, twist, symmetry, charges)
            if level.used[0].size > _most_unknowns():
                return
            if level.unknowns.max() >= 1.6 * unknowns:
                unknowns = level.unknowns.max()
                yield level

    with budget.shown("harmonic forms"):
        train, check = (
            Pool(metric.geometry.stream(settings.seed, f"forms {u}"), prepare) for u in ("train", "check")
        )
        unseen = check.take(_CHECK_POINTS)
        residuals = np.sum([(abs(_targets(block, classes)) ** 2).sum(0) for block in unseen], 0) / _mass(
            unseen
        )
        fit = Fit(None, np.zeros(0), classes, slots, residuals, np.zeros(related.shape))
        history = [(fit, [np.asarray(fit.at(block)) for block in unseen])]
        sizes = _mean_overlaps(history[0][1], unseen) * related
        # With no correction at all, all that is known is that G lies between zero and its trial value.
        fit, relative, seconds_per_work = replace(fit, excess=sizes / 2), 0.5, 0.0
        for corrections in levels():
            began, unknowns = budget.spent, corrections.unknowns.astype(float)
            work = ((unknowns + 400) ** 2 * (unknowns + 1500)).sum()
            if relative <= settings.tol or (len(history) > 1 and seconds_per_work * work > budget.left):
                break
            coefficients = _solved(corrections, members, train, bundle.rank, budget)
            residuals = _residuals(corrections, coefficients, members, unseen)
            candidate = Fit(corrections, coefficients, classes, slots, residuals, fit.excess)
            forms = [np.asarray(candidate.at(block)) for block in unseen]
            sizes = _mean_overlaps(forms, unseen) * related
            scale = 1 / sizes.diagonal().real
            if residuals @ scale < fit.residuals @ scale:
                # The excess of G is the square of the error in eta, taken to fall like the residual's square.
                worse = [
                    old for old in history if old[0].residuals @ scale > 2 * residuals @ scale
                ] or history[:1]
                older, older_forms = worse[-1]
                change = (
                    _mean_overlaps([a - b for a, b in zip(older_forms, forms, strict=True)], unseen) * related
                )
                ratio = np.minimum(residuals / np.maximum(older.residuals, 1e-300), 0.8)
                factor = np.sqrt(ratio / (1 - ratio))
                fit = replace(candidate, excess=change * np.outer(factor, factor))
                relative = float((fit.excess.diagonal().real * scale).max())
                history.append((fit, forms))
                budget.report(f"error {relative:.1e}")
            seconds_per_work = (budget.spent - began) / work
    return SummandForms(hym, reference, fit, sectors[classes], relative)
