"""Harmonic forms: dbar^dagger eta = 0, solved with ever larger corrections."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise, takewhile

import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.errors import InputError, SizeError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.ansatze import Network, read_ansatz
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.corrections import Sections
from hymkit.numerics.degrees import twists
from hymkit.numerics.device import on_cpu
from hymkit.numerics.excess import Judge, Sampled
from hymkit.numerics.form_training import Table, train_corrections, untrained
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.groups import phases_only, trivial
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.monomials import MOST_MONOMIALS, monomial_count
from hymkit.numerics.network_corrections import NetworkCorrections
from hymkit.numerics.normal_equations import most_unknowns
from hymkit.numerics.reduced_classes import reduced
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.sector_corrections import SectorCorrections, sector_pairs
from hymkit.numerics.stochastic import Plan
from hymkit.numerics.tied_corrections import MOST_PRODUCTS, tied_corrections

_CHECK_POINTS = 2048
_MOST_PASSES = 8  # The problem is linear and starts well, so more would gain nothing.

Corrections = SectorCorrections | FullCorrections | NetworkCorrections


@quick_jit
def _corrected(reference: Array, classes: Array, exact: Array) -> Array:
    return reference[:, :, classes] + exact


@dataclass(frozen=True)
class SummandForms:
    """The harmonic forms of the basis classes numbered `classes`, which fill whole `sectors`.

    `excess` (classes, classes) estimates by how much <eta_a conj eta_b> lies above the matter metric, and
    `relative_excess` is its largest diagonal entry on orthonormal forms. A network has `training`, as
    `train_corrections` gives it.
    """

    metric: SummandMetric
    reference: ReferenceForms
    classes: np.ndarray
    sectors: np.ndarray
    corrections: Corrections | None
    excess: np.ndarray
    relative_excess: float
    training: Table = field(default_factory=dict)

    def gauged(self, block: Block, derivatives: bool = True) -> Block:
        """From a block whose data is the Kähler potential."""
        return self.reference.gauge(block, self.metric, derivatives)

    def at(self, gauged: Block, harmonic: bool = True) -> Array:
        """eta (N, m, classes, rank), or the reference forms."""
        return _forms(self.corrections if harmonic else None, self.classes, gauged)


def _forms(corrections: Corrections | None, classes: np.ndarray, block: Block) -> Array:
    return _corrected(block.data.forms, classes, corrections.exact_forms(block) if corrections else 0.0)


def _sampled(corrections: Corrections | None, classes: np.ndarray, blocks: list[Block]) -> Sampled:
    divergences = np.concatenate([np.asarray(block.data.divergences)[:, classes] for block in blocks])
    if corrections:
        divergences += np.concatenate([corrections.divergences(block) for block in blocks])
    return Sampled(np.concatenate([_forms(corrections, classes, block) for block in blocks]), divergences)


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
    return chain(
        takewhile(lambda k: (k <= own).all(), ladder(offsets)), ladder(np.vstack([offsets, -own, -own]))
    )


def _network_sections(metric: KahlerMetric, degrees: np.ndarray, extra: int) -> Sections:
    """`extra` above the lowest twist, the first at which every summand has monomials."""
    twist, dimensions = degrees.max(0).clip(0) + extra, metric.geometry.manifold.dimensions
    count = max(monomial_count(dimensions, k) for k in (twist - degrees, twist))
    if count > MOST_MONOMIALS:
        raise SizeError(
            f"Expected at most {MOST_MONOMIALS:,} monomials in the sections of the harmonic forms, found "
            f"{count:,} at the twist {twist.tolist()}. Lower extra_twist=, or the degrees of the bundle."
        )
    return Sections(metric, degrees, twist)


class _Choices:
    """The sectors of the wanted classes, and which corrections can be afforded for them."""

    def __init__(
        self, hym: SummandMetric, reference: ReferenceForms, wanted: np.ndarray, symmetric: bool
    ) -> None:
        self._hym, self._reference, bundle = hym, reference, hym.fibres.bundle
        self._symmetry = phases_only(bundle.symmetry) if symmetric else trivial(bundle.symmetry)
        sectors = reference.sectors * symmetric
        self._members = [np.flatnonzero(sectors == sector) for sector in np.unique(sectors[wanted])]
        self.classes = np.concatenate(self._members)
        self.sectors = sectors[self.classes]
        count = np.prod(self._symmetry.orders, dtype=float)
        # Limits on the number of products. Full matrices ignore the sectors: hopeless where there are many.
        self._least = 10 * count
        self._most_by_sector = most_unknowns() * count * (2 if count > 8 else 1 if count > 1 else 1 / 3)
        self._most_tied = (
            MOST_PRODUCTS * count / len(self.classes) if symmetric and bundle.symmetry.maps else 0
        )
        self.most_in_full = 0 if count > 8 else (2e7 if on_cpu() else 2e8) / len(self.classes)

    def levels(self) -> Iterator[tuple[np.ndarray, float]]:
        """Twists, each with its number of products."""
        metric, degrees, smaller = self._hym.lines.metric, self._hym.fibres.bundle.degrees, self._least
        most = max(self._most_by_sector, self._most_tied, self.most_in_full)
        for twist in _twists(metric, self._reference, self._symmetry, np.vstack([-degrees, 0 * degrees[0]])):
            left, right = (
                monomial_count(metric.geometry.manifold.dimensions, k) for k in (twist - degrees, twist)
            )
            if max(left, right) > MOST_MONOMIALS or left * right > most:
                return
            if left * right >= 1.6 * smaller:
                smaller = left * right
                yield twist, smaller

    def by_sector(self, sections: Sections, block: Block) -> tuple[SectorCorrections, float] | None:
        """The corrections that are quickest to factorise, with their work, if any are within the limits."""
        products, members = len(sections.left) * len(sections.right), self._members
        if products > max(self._most_by_sector, self._most_tied):
            return None
        charges = self._reference.classes.charges[
            [found[0] for found in members], : len(self._symmetry.orders)
        ]
        pairs, options = sector_pairs(sections, self._symmetry, charges), []
        if products <= self._most_by_sector:
            work = sum((len(found) + 500.0) ** 2 * (len(found) + 3000) for found in pairs)
            options.append((SectorCorrections(sections, pairs, members), work))
        if products <= self._most_tied and (
            tied := tied_corrections(self._hym, self._reference, sections, pairs, members, block)
        ):
            options.append((tied, tied.work))
        return min(options, key=lambda option: option[1], default=None)


def _climb(
    hym: SummandMetric,
    choices: _Choices,
    train: Pool,
    unseen: list[Block],
    judge: Judge,
    settings: Settings,
    budget: Budget,
) -> Corrections | None:
    """The best algebraic corrections, of ever larger twists."""
    metric, bundle, classes = hym.lines.metric, hym.fibres.bundle, choices.classes
    best: Corrections | None = None
    seconds_per_work, closing = 0.0, 0.0
    for number, (level, following) in enumerate(pairwise(chain(choices.levels(), [None]))):
        # The two smallest fits take moments, and are worth trying whatever the time.
        may_stop = best is not None or number > 1
        is_met = judge.is_judged and judge.relative_excess <= settings.tol
        if level is None or is_met or (may_stop and budget.left < 2 * closing):
            break
        began, sections = budget.spent, Sections(metric, bundle.degrees, level[0])
        corrections: Corrections
        if option := choices.by_sector(sections, unseen[0]):
            corrections, work = option
            if may_stop and seconds_per_work * work > budget.left - closing:
                break
            corrections.solve(train, budget)
            seconds_per_work = (budget.spent - began) / work
        elif level[1] > choices.most_in_full:
            break
        else:
            corrections = FullCorrections(sections, classes)
            if isinstance(best, FullCorrections):
                corrections.start_from(best, unseen[0])
            growth = (following[1] / level[1]) ** 2 if following else 0
            plan = Plan(level[1] / bundle.rank, growth, most_passes=_MOST_PASSES)
            corrections.solve(train, judge.white, plan, budget.less(3 * closing))
        began = budget.spent
        if judge.accept(_sampled(corrections, classes, unseen)):
            best = corrections
            budget.report(f"error {judge.relative_excess:.1e}")
        closing = budget.spent - began
    return best


def solve_harmonic(
    hym: SummandMetric, reference: ReferenceForms, wanted: np.ndarray, settings: Settings
) -> SummandForms:
    """Solve for the sectors of the `wanted` classes, until the relative excess meets the tolerance."""
    budget, metric, bundle = Budget(settings.seconds), hym.lines.metric, hym.fibres.bundle
    reference = reduced(reference)
    choices = _Choices(hym, reference, wanted, settings.symmetry)
    classes = choices.classes
    with budget.shown("harmonic forms"):
        train, check = (
            Pool(
                hym.fibres.stream(settings.seed, f"forms {use}"),
                lambda b: reference.gauge(metric.unitary(b), hym),
            )
            for use in ("train", "check")
        )
        unseen = check.take(_CHECK_POINTS)
        weights = np.concatenate([block.weight for block in unseen])
        judge = Judge(weights, choices.sectors, _sampled(None, classes, unseen), metric.kahler.mean())
        _require_independent(judge.sizes)
        forms = partial(SummandForms, hym, reference, classes, choices.sectors)
        options = read_ansatz(settings.ansatz)
        # The codifferential of an excess is at least the first eigenvalue times it: with none, there is none.
        if judge.residual(judge.history[0]).max() < 1e-20:
            return forms(
                None, 0 * judge.excess, 0.0, untrained(judge) if isinstance(options, Network) else {}
            )
        best: Corrections | None
        if isinstance(options, Network):
            sections = _network_sections(metric, bundle.degrees, options.extra_twist)
            best, training = train_corrections(sections, classes, train, unseen, judge, settings, budget)
        else:
            best, training = _climb(hym, choices, train, unseen, judge, settings, budget), {}
    return forms(best, judge.excess, judge.relative_excess, training)
