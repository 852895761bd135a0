"""Fits the Kähler ansätze that do not climb as Hermitian forms do: balanced, tensor network and network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.errors import InputError
from hymkit.numerics.ansatze import MOST_SITES, Adam, Network, TensorNetwork, Trained, read_ansatz
from hymkit.numerics.balanced import balanced
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.families import Family, Member, Parameters
from hymkit.numerics.geometry import Block, Geometry
from hymkit.numerics.hermitian import Form
from hymkit.numerics.ladder import Climb, Solution, worthwhile
from hymkit.numerics.network import ResidualNetwork
from hymkit.numerics.preconditioner import Matrices
from hymkit.numerics.problem import Level, Problem, Trial
from hymkit.numerics.sampling_seeds import generator
from hymkit.numerics.section_basis import SectionBasis, plain_space
from hymkit.numerics.stochastic import Linearised, Objective, cast
from hymkit.numerics.tensor_network import Chain
from hymkit.numerics.tracking_descent import Descent

_BASE_POINTS_PER_SECTION = 200  # Training soon removes the noise that so few leave.
_PASSES = 10.0  # Residuals for each parameter, in the first run of a shape.
_LEAST_GAIN = 0.03


def _family(options: Trained, basis: SectionBasis) -> Family:
    """The smallest that the options allow."""
    if isinstance(options, Network):
        return ResidualNetwork(basis, options.widths)
    assert isinstance(options, TensorNetwork)
    units = len(basis) ** 2
    if (options.dictionary or 0) > units:
        raise InputError(
            f"Expected at most d^2 = {units} matrices for dictionary=, found {options.dictionary}. Leave it "
            "out for the complete dictionary."
        )
    dictionary = None if options.dictionary == units else options.dictionary
    return Chain(basis, options.sites or 2, options.bond or 4, dictionary, options.learned, options.epsilon)


def restored(geometry: Geometry, numbers: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Member:
    """The member that has this `state()`."""
    options = read_ansatz(numbers)
    space = plain_space(geometry, np.array(options.degree))
    family = _family(options, SectionBasis(space, arrays["basis"])) if isinstance(options, Trained) else None
    expected = family and {f"parameters{number}": shape for number, shape in enumerate(family.shapes)}
    found = {name: array.shape for name, array in arrays.items() if name != "basis"}
    if not family or found != expected or len(family.basis.matrix) != len(space.monomials):
        raise InputError(f"Expected the arrays of {dict(numbers)}, found some of the shapes {found}.")
    return Member(family, tuple(arrays[f"parameters{number}"] for number in range(len(found))))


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


def _log_ratio(problem: Problem, level: Level, parameters: Parameters, block: Block) -> Array:
    """In the precision of the block."""
    family: Any = level.spaces[0]
    gram = family.gram(parameters, block.z, block.tangents)
    return problem.residual((gram,), cast(level.constants, gram.dtype == jnp.complex64), block)


def _reshaped(arrays: Parameters, shapes: list[tuple[int, ...]]) -> Parameters:
    return tuple(array.reshape(shape) for array, shape in zip(arrays, shapes, strict=True))


class _Training:
    """One run: the base metric, and then ever larger members of a family."""

    def __init__(self, run: Climb, settings: Settings, purpose: str) -> None:
        self._run, self._tol = run, settings.tol
        self._base, self._random = run.trials[0].level, generator(settings.seed, purpose)
        self._closing = 0.0

    def _trial(self, member: Any) -> Trial:
        """A Member and its Family stand in for a Form and its FormSpace."""
        return Trial(Level((member.space,), self._base.constants), (member,))

    def offer(self, member: Member) -> float:
        budget = self._run.budget
        began = budget.spent
        error = self._run.offer(self._trial(member)).error.value
        self._closing = 5 * (budget.spent - began)  # The final points are four times as many.
        budget.report(f"error {self._run.trials[-1].error.value:.1e}")
        return error

    def _descent(self, first: Member) -> Descent:
        problem, trial = self._run.problem, self._trial(first)

        def linearise(matrices: Matrices, block: Block) -> Linearised:
            def residuals(matrices: Matrices) -> Array:
                return _log_ratio(problem, trial.level, _reshaped(matrices, first.space.shapes), block)

            values, pull_back = jax.vjp(residuals, matrices)
            # JAX's gradient in a complex parameter is the conjugate of the direction of ascent.
            return values, lambda cotangent: tuple(map(jnp.conj, pull_back(cotangent)[0]))

        objective = Objective(
            linearise,
            lambda block: problem.residuals(trial, [block]),
            hermitian=False,
            outlier=problem.outlier,
            centred=True,
        )
        blocks = self._run.train.recycled(problem.reuse, first.space.parameter_count)
        return Descent(objective, _reshaped(first.parameters, first.space.matrix_shapes), blocks)

    @property
    def _goes_on(self) -> bool:
        return not self._run.converged and self._run.budget.left > 2 * self._closing

    def by_adam(self, shapes: list[Family], member: Member | None, schedule: Adam) -> None:
        from hymkit.numerics.adam import adam  # Importing optax is slow.

        run = self._run
        for shape in takewhile(lambda _: self._goes_on, shapes):
            member = shape.started(member, self._random)
            log_ratio = partial(_log_ratio, run.problem, self._trial(member).level)
            allowed = run.budget.less(self._closing)
            member = adam(log_ratio, member, run.train, schedule, allowed, self._tol, self._random)
            self.offer(member)

    def by_descent(self, shapes: list[Family], member: Member | None) -> None:
        """A run for the first shape and for each other that there is time for, then ever longer ones."""
        wanted, budget = shapes[0], self._run.budget
        shapes = shapes[:] if member else [*_halves(wanted), *shapes]
        passes, seconds, error = _PASSES, 0.0, np.inf
        while self._goes_on:
            # Steps and their cost both grow like the number of parameters.
            growth = shapes[0].parameter_count / member.space.parameter_count if shapes and member else 1
            if grows := wanted in shapes or (bool(shapes) and 2 * seconds * growth**2 < budget.left):
                member = shapes.pop(0).started(member, self._random)
                descent, seconds, passes = self._descent(member), seconds * growth**2, _PASSES
            else:
                seconds, passes = 3 * seconds, 3 * passes
            assert member is not None
            family, began, allowed = member.space, budget.spent, budget.less(self._closing)
            if wanted in shapes:
                allowed = allowed.less(0.85 * allowed.left)
            elif 3 * seconds > budget.left:  # No longer run would fit after this one.
                passes = np.inf
            matrices = descent.run(
                _reshaped(member.parameters, family.matrix_shapes), passes, self._tol, allowed
            )
            fitted = Member(family, tuple(map(np.asarray, family.tidied(_reshaped(matrices, family.shapes)))))
            seconds, before, error = budget.spent - began, error, self.offer(fitted)
            member = fitted if np.isfinite(error) else member
            if not grows and not error < (1 - _LEAST_GAIN) * before:
                return

    def finish_in(self, wanted: Family) -> None:
        """If the run ended before this shape, lift its best metric into it."""
        run, best = self._run, self._run.trials[-1].forms[0]
        if not (isinstance(best, Member) and best.space.holds(wanted)):
            member = wanted.started(best if isinstance(best, Member) else None, self._random)
            run.trials = [*run.trials, run.offer(self._trial(member))]


def _solution(run: Climb, restarts: int) -> Solution:
    """Trials that hardly differ would give later stages too small an error, so then only the last stays."""
    solution = replace(run.solution(), restarts=restarts)
    alike = solution.trials[0].error.value < 1.1 * solution.best.error.value
    return replace(solution, trials=solution.trials[-1:]) if alike else solution


def _basis(run: Climb, options: Trained, earlier: list[Trial]) -> SectionBasis:
    """Of an earlier form of the base degree, if it is positive, and else of the balanced metric."""
    level, (plain,) = run.trials[0].level, run.trials[0].forms
    space = plain.space
    blocks = run.train.take(max(2048, 8 * len(space.monomials)))
    basis = SectionBasis.of(plain, blocks)
    assert basis is not None
    _family(options, basis).require_affordable()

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


def train(problem: Problem, settings: Settings, options: Trained, start: Solution | None) -> Solution:
    """`problem` has one level, that of the base metric. Of `start`, the members that fit are carried on."""
    budget, restarts = Budget(settings.seconds), start.restarts + 1 if start else 0
    earlier, purpose = list(start.trials[1:] or start.trials) if start else [], f"{problem.name} {restarts}"
    with budget.shown(problem.name):
        run = Climb(problem, settings, budget, purpose)
        training, basis = _Training(run, settings, purpose), _basis(run, options, earlier)
        shapes, member = list(_shapes(options, _family(options, basis), None)), None
        forms: list[object] = [form for trial in earlier for form in trial.forms]
        olds = [form for form in forms if isinstance(form, Member)]
        for old in olds[-2:]:
            if np.array_equal(old.space.basis.space.degrees, basis.space.degrees):
                moved = restored(basis.space.geometry, *old.state())
                larger = list(_shapes(options, _family(options, moved.space.basis), moved.space))
                if larger and larger[0].holds(moved.space):
                    shapes, member = larger, moved
                    training.offer(member)
        if isinstance(options.optimiser, Adam):
            training.by_adam(shapes, member, options.optimiser)
        else:
            training.by_descent(shapes, member)
        if isinstance(options, TensorNetwork) and options.sites:
            training.finish_in(shapes[0])
        return _solution(run, restarts)


def balance(problem: Problem, settings: Settings, start: Solution | None) -> Solution:
    """The balanced metrics of the problem's levels in turn. Each is unique, so `start` cannot change it."""
    budget, restarts = Budget(settings.seconds), start.restarts + 1 if start else 0
    with budget.shown(problem.name):
        run = Climb(problem, settings, budget, f"{problem.name} {restarts}")
        seconds, size = 0.0, 0
        for level in worthwhile(problem.levels()):
            if size and (run.converged or seconds * level.parameter_count / size > budget.left):
                break
            began, lower = budget.spent, run.trials[-1].forms[0]
            form = balanced(lower.lifted(level.spaces[0], problem.multipliers(run.trials)), run.train, budget)
            trial = run.offer(Trial(level, (form,)))
            if not size:  # Fubini-Study is no answer here, even where it is better.
                run.trials = [*(plain for plain in run.trials[:1] if plain.error > trial.error.value), trial]
            seconds, size = budget.spent - began, level.parameter_count
        return _solution(run, restarts)
