"""Harmonic forms, by linear least squares on dbar^dagger eta = 0 with ever larger corrections."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, takewhile

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.errors import InputError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.corrections import Sections
from hymkit.numerics.degrees import twists
from hymkit.numerics.device import on_cpu
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.groups import phases_only, trivial
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.normal_equations import most_unknowns
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.sector_corrections import SectorCorrections, sector_pairs
from hymkit.numerics.small import matrix_power
from hymkit.numerics.stochastic import Plan
from hymkit.numerics.tied_corrections import MOST_PRODUCTS, tied_corrections

_CHECK_POINTS = 2048


@jax.jit
def overlaps(forms: Array, weight: Array) -> Array:
    """The sum of weight * eta_a conj(eta_b), for forms (N, m, classes, rank) in unitary frames."""
    rows = jnp.moveaxis(forms * jnp.sqrt(weight)[:, None, None, None], 2, 0).reshape(forms.shape[2], -1)
    return rows @ rows.conj().T


@jax.jit
def _corrected(reference: Array, classes: Array, exact: Array) -> Array:
    return reference[:, :, classes] + exact


@dataclass(frozen=True)
class SummandForms:
    """The harmonic forms of the basis classes numbered `classes`, which fill whole `sectors`.

    `excess` (classes, classes) estimates by how much <eta_a conj eta_b> lies above the matter metric, and
    `relative_excess` is its largest diagonal entry on orthonormal forms.
    """

    metric: SummandMetric
    reference: ReferenceForms
    classes: np.ndarray
    sectors: np.ndarray
    corrections: SectorCorrections | FullCorrections | None
    excess: np.ndarray
    relative_excess: float

    def gauged(self, block: Block, derivatives: bool = True) -> Block:
        """From a block whose data is the Kähler potential."""
        return self.reference.gauge(block, self.metric, derivatives)

    def at(self, gauged: Block, harmonic: bool = True) -> Array:
        """eta (N, m, classes, rank), or the reference forms."""
        return _forms(self.corrections if harmonic else None, self.classes, gauged)


def _forms(
    corrections: SectorCorrections | FullCorrections | None, classes: np.ndarray, block: Block
) -> Array:
    return _corrected(block.data.forms, classes, corrections.exact_forms(block) if corrections else 0.0)


@dataclass(frozen=True)
class _Check:
    """One fit on the unseen points: its forms, their Gram matrix and that of their codifferentials."""

    forms: np.ndarray
    sizes: np.ndarray
    residuals: np.ndarray


class _Judge:
    """Measures fits on unseen points, and estimates their excess from how they change."""

    def __init__(self, blocks: list[Block], classes: np.ndarray, sectors: np.ndarray) -> None:
        self._blocks, self._classes = blocks, classes
        weights = np.concatenate([block.weight for block in blocks])
        self._weights, self._related = weights / weights.sum(), sectors[:, None] == sectors
        self.history = [self.check(None)]

    def _gram(self, forms: np.ndarray) -> np.ndarray:
        return np.asarray(overlaps(forms, self._weights)) * self._related

    def check(self, corrections: SectorCorrections | FullCorrections | None) -> _Check:
        forms = np.concatenate([_forms(corrections, self._classes, block) for block in self._blocks])
        divergences = np.concatenate([np.asarray(b.data.divergences)[:, self._classes] for b in self._blocks])
        if corrections:
            divergences += np.concatenate([corrections.divergences(block) for block in self._blocks])
        return _Check(forms, self._gram(forms), self._gram(divergences[:, None]))

    def accept(self, new: _Check) -> np.ndarray | None:
        """The excess of a fit that beats all before it.

        The excess is the square of the error in eta, and is taken to fall like the residual's square.
        """
        inverse = matrix_power(new.sizes, -1)

        def by_sector(check: _Check) -> np.ndarray:
            return self._related @ np.diagonal(inverse @ check.residuals).real + 1e-300

        if not by_sector(new).sum() < by_sector(self.history[-1]).sum():
            return None
        worse = [old for old in self.history if by_sector(old).sum() > 2 * by_sector(new).sum()]
        older = worse[-1] if worse else self.history[0]
        ratio = np.minimum(by_sector(new) / by_sector(older), 0.8)
        self.history.append(new)
        return self._gram(older.forms - new.forms) * (ratio / (1 - ratio))[:, None]


def _require_independent(sizes: np.ndarray) -> None:
    """Rounding in G^-1/2 grows with the condition number of G, and no error bar would show it."""
    lengths = np.sqrt(sizes.diagonal().real)
    condition = np.linalg.cond(sizes / np.outer(lengths, lengths))
    if not condition < 1e12:
        raise InputError(
            "Expected a basis of classes that double precision can tell apart, but their overlaps have the "
            f"condition number {condition:.0e}. Write the equations and maps in better scaled coordinates."
        )


def _twists(
    metric: KahlerMetric, reference: ReferenceForms, symmetry: Symmetry, offsets: np.ndarray
) -> Iterator[np.ndarray]:
    """A line bundle's reference forms may hold the equations. Corrections gain little below their degree."""
    ladder = partial(twists, metric.geometry.manifold, symmetry, metric.direction)
    membership, exponents = metric.geometry.axes.membership.astype(int), reference.classes.forms.exponents
    if len(offsets) > 2 or not len(exponents):
        return ladder(offsets)
    own = (exponents[:, : membership.shape[1]] @ membership.T).max(0)
    return chain(takewhile(lambda k: (k <= own).all(), ladder(offsets)), ladder(np.vstack([offsets, -own])))


def solve_harmonic(
    hym: SummandMetric, reference: ReferenceForms, wanted: np.ndarray, settings: Settings
) -> SummandForms:
    """Solve for the sectors of the `wanted` classes, until the relative excess meets the tolerance."""
    budget, metric, bundle = Budget(settings.seconds), hym.lines.metric, hym.fibres.bundle
    symmetry = phases_only(bundle.symmetry) if settings.symmetry else trivial(bundle.symmetry)
    sectors = reference.sectors * settings.symmetry
    members = [np.flatnonzero(sectors == sector) for sector in np.unique(sectors[wanted])]
    charges = reference.classes.charges[[found[0] for found in members], : len(symmetry.orders)]
    classes, sector_count = np.concatenate(members), np.prod(symmetry.orders, dtype=float)
    dimensions = metric.geometry.manifold.dimensions

    most_by_sector = most_unknowns() * sector_count * (2 if sector_count > 8 else 1)
    may_tie = settings.symmetry and bool(bundle.symmetry.maps)
    most_tied = MOST_PRODUCTS * sector_count / len(classes) if may_tie else 0

    def too_full(products: float) -> bool:
        """Full matrices ignore the sectors, which is hopeless where there are many."""
        return sector_count > 8 or products * len(classes) > (2e7 if on_cpu() else 2e8)

    def by_sector(
        sections: Sections, products: float, block: Block
    ) -> tuple[SectorCorrections, float] | None:
        """The corrections that are quickest to factorise, with their work, if any are within the limits."""
        if products > max(most_by_sector, most_tied):
            return None
        pairs, options = sector_pairs(sections, symmetry, charges), []
        if products <= most_by_sector:
            work = sum((len(found) + 500.0) ** 2 * (len(found) + 3000) for found in pairs)
            options.append((SectorCorrections(sections, pairs, members), work))
        if products <= most_tied and (
            tied := tied_corrections(hym, reference, sections, pairs, members, block)
        ):
            options.append((tied, tied.work))
        return min(options, key=lambda option: option[1], default=None)

    def levels() -> Iterator[tuple[np.ndarray, float]]:
        """Twists, each with its number of products."""
        offsets, smaller = np.vstack([-bundle.degrees, 0 * bundle.degrees[0]]), 10 * sector_count
        for twist in _twists(metric, reference, symmetry, offsets):
            left, right = (monomial_count(dimensions, k) for k in (twist - bundle.degrees, twist))
            too_large = too_full(left * right) and left * right > max(most_by_sector, most_tied)
            if max(left, right) > 30_000 or too_large:
                return
            if left * right >= 1.6 * smaller:
                smaller = left * right
                yield twist, smaller

    with budget.shown("harmonic forms"):
        train, check = (
            Pool(
                hym.fibres.stream(settings.seed, f"forms {use}"),
                lambda b: reference.gauge(metric.unitary(b), hym),
            )
            for use in ("train", "check")
        )
        judge = _Judge(check.take(_CHECK_POINTS), classes, sectors[classes])
        # With no correction, G is known only to lie between zero and its trial value. But the codifferential
        # of an excess is at least the first eigenvalue times it, so a form that has none needs no correction.
        first = judge.history[0]
        _require_independent(first.sizes)
        harmonic = np.trace(np.linalg.solve(first.sizes, first.residuals)).real < 1e-20
        best: SectorCorrections | FullCorrections | None = None
        excess, relative = (0 * first.sizes, 0.0) if harmonic else (first.sizes / 2, 0.5)
        seconds_per_work, closing = 0.0, 0.0
        for level, following in pairwise(chain(levels(), [None])):
            if level is None or relative <= settings.tol or (best and budget.left < 2 * closing):
                break
            began, sections = budget.spent, Sections(metric, bundle.degrees, level[0])
            corrections: SectorCorrections | FullCorrections
            if option := by_sector(sections, level[1], check.take(1)[0]):
                corrections, work = option
                if best and seconds_per_work * work > budget.left - closing:
                    break
                corrections.solve(train, budget)
                seconds_per_work = (budget.spent - began) / work
            elif too_full(level[1]):
                break
            else:
                corrections = FullCorrections(sections, classes)
                plan = Plan(level[1] / bundle.rank, (following[1] / level[1]) ** 2 if following else 0)
                corrections.solve(
                    train, matrix_power(judge.history[-1].sizes, -0.5), plan, budget.less(3 * closing)
                )
            began = budget.spent
            estimate = judge.accept(judge.check(corrections))
            if estimate is not None:
                white = matrix_power(judge.history[-1].sizes, -0.5)
                best, excess, relative = (
                    corrections,
                    estimate,
                    float(np.diagonal(white @ estimate @ white).real.max()),
                )
                budget.report(f"error {relative:.1e}")
            closing = budget.spent - began
    return SummandForms(hym, reference, classes, sectors[classes], best, excess, relative)
