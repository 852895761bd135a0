"""Fits the Kähler ansätze that are trained: the tensor network and the networks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hymkit.numerics.ansatze import MOST_SITES, Adam, TensorNetwork, Trained
from hymkit.numerics.balanced import balanced
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.families import Family, Member, SectionFamily
from hymkit.numerics.hermitian import Form
from hymkit.numerics.ladder import Climb, Solution
from hymkit.numerics.problem import Problem, Trial
from hymkit.numerics.restoring import restored, section_family
from hymkit.numerics.section_basis import SectionBasis
from hymkit.numerics.tensor_network import Chain
from hymkit.numerics.training import Training

_BASE_POINTS_PER_SECTION = 200  # Training soon removes the noise that so few leave.


def _shapes(options: Trained, family: Family, earlier: Family | None) -> Iterator[Family]:
    """The families to train in turn. Sizes that the options leave open start from the earlier ones."""
    if not (isinstance(options, TensorNetwork) and isinstance(family, Chain)):
        yield family
        return
    if isinstance(earlier, Chain):
        family = replace(family, sites=options.sites or earlier.sites, bond=options.bond or earlier.bond)
    while family.affordable and family.sites <= MOST_SITES:
        yield family
        if options.sites is None and (options.bond or family.sites <= family.bond * 2 / 3):
            family = replace(family, sites=2 * family.sites)
        elif options.bond is None:
            family = replace(family, bond=family.bond + (family.bond + 1) // 2)
        else:
            return


def _halves(family: Family) -> list[Family]:
    """Chains of half as many sites, shortest first. Two copies of one are the same metric."""
    if not isinstance(family, Chain) or family.sites % 2 or family.sites == 2:
        return []
    half = replace(family, sites=family.sites // 2)
    return [*_halves(half), half]


def _finish_in(training: Training, wanted: Family) -> None:
    """If the run ended before this shape, lift its best metric into it."""
    run = training.run
    best: object = run.trials[-1].forms[0]
    if not (isinstance(best, Member) and best.space.holds(wanted)):
        member = wanted.started(best if isinstance(best, Member) else None, training.random)
        run.trials = [*run.trials, run.offer(training.trial(member))]


def _basis(run: Climb, options: Trained, earlier: list[Trial]) -> SectionBasis:
    """Of an earlier form of the base degree, if it is positive, and else of the balanced metric."""
    level, (plain,) = run.trials[0].level, run.trials[0].forms
    space = plain.space
    blocks = run.train.take(max(2048, 8 * len(space.monomials)))
    basis = SectionBasis.of(plain, blocks)
    assert basis is not None
    section_family(options, basis).require_affordable()

    def candidates() -> Iterator[Form]:
        for form in (trial.forms[0] for trial in reversed(earlier) if len(trial.forms) == 1):
            if isinstance(form, Form) and np.array_equal(form.space.degrees, space.degrees):
                yield form.lifted(space)
        yield balanced(plain, run.train, run.budget, _BASE_POINTS_PER_SECTION)

    for form in candidates():
        if better := SectionBasis.of(form, blocks):
            run.offer(Trial(replace(level), (form,)))
            return better
    return basis


def _train_on_sections(training: Training, options: Trained) -> None:
    basis = _basis(training.run, options, training.earlier)
    shapes, member = list(_shapes(options, section_family(options, basis), None)), None
    for old in training.earlier_members:
        if isinstance(old.space, SectionFamily) and np.array_equal(
            old.space.basis.space.degrees, basis.space.degrees
        ):
            moved = restored(basis.space.geometry, *old.state())
            own = SectionBasis(basis.space, old.space.basis.matrix)
            larger = list(_shapes(options, section_family(options, own), moved.space))
            if larger and larger[0].holds(moved.space):
                shapes, member = larger, moved
                training.offer(member)
    if isinstance(options.optimiser, Adam):
        training.by_adam(shapes, member, options.optimiser)
    else:
        halves = [] if member else _halves(shapes[0])
        list(training.runs([*halves, *shapes], member, options.optimiser, len(halves)))
    if isinstance(options, TensorNetwork) and options.sites:
        _finish_in(training, shapes[0])


def train(problem: Problem, settings: Settings, options: Trained, start: Solution | None) -> Solution:
    """`problem` has one level: a family, or a base metric. Members of `start` that fit are carried on."""
    budget = Budget(settings.seconds)
    with budget.shown(problem.name):
        training = Training(problem, settings, budget, start)
        space: object = training.run.trials[0].level.spaces[0]
        if isinstance(space, Family):
            list(training.runs_of(space, options.optimiser))
        else:
            _train_on_sections(training, options)
        return training.solution()
