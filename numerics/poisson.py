"""The Poisson equations that make the potentials of the ambient classes harmonic.

The potential of a class c is K_c = a K + sum_i b_i log |z_i|^2 + s h s^dagger exp(-K_k), with (a, b) from
`KahlerMetric.share` and monomials s of degree k. Its Laplacian is linear in the Hermitian matrix h, which
need not be positive. So one factorisation serves all classes, and a symmetry carries h to related ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.plain import MonomialMap, Symmetry
from hymkit.numerics.axes import Axes
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.degrees import twists
from hymkit.numerics.geometry import Block, Pool, as_points
from hymkit.numerics.groups import factor_source, phases_only
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.ladder import Solution, fits_in_memory
from hymkit.numerics.matrix_free import descend
from hymkit.numerics.normal_equations import NormalEquations, most_unknowns
from hymkit.numerics.potential import Potential
from hymkit.numerics.problem import Level, Problem, Trial, root_mean_square, sensitivities
from hymkit.numerics.ricci_flat import KahlerMetric, usable_symmetry
from hymkit.numerics.small import trace

_CHECK_POINTS = 4096
Share = tuple[float, np.ndarray]


class Shares(NamedTuple):
    """(a, b) of the class c, and of the degree k of the correction."""

    own: Share
    weight: Share
    axes: Axes

    @classmethod
    def of(cls, metric: KahlerMetric, c1: np.ndarray, space: FormSpace) -> Shares:
        return cls(metric.share(c1), metric.share(space.degrees[0]), metric.geometry.axes)


@quick_jit
def shared_potential(share: Share, axes: Axes, block: Block) -> Potential:
    """a K + sum_i b_i log |z_i|^2, at a block whose data is the Kähler potential K."""
    plain = Potential.fubini_study(jnp.asarray(share[1]), axes, block.z, block.tangents)
    return plain.plus(block.data, share[0])


@quick_jit
def corrected_potential(gram: Array, shares: Shares, block: Block) -> Potential:
    """K_c, from the table of s h s^dagger."""
    weight = shared_potential(shares.weight, shares.axes, block)
    table = gram[..., 0, 0] * jnp.exp(-weight.value)[:, None, None]
    value, d = table[:, :1, :1].real, table[:, 1:, :1] - table[:, :1, :1] * weight.d[:, :, None]
    crossed = d * weight.d[:, None].conj() + weight.d[:, :, None] * table[:, :1, 1:]
    correction = Potential(value[:, 0, 0], d[..., 0], table[:, 1:, 1:] - crossed - value * weight.hessian)
    return shared_potential(shares.own, shares.axes, block).plus(correction)


def _excess_curvature(grams: tuple[Array, ...], shares: Shares, block: Block) -> Array:
    """Lambda F less its mean, which is that of a K. The tangents are g-unitary."""
    hessian = corrected_potential(grams[0], shares, block).hessian
    return trace(hessian).real[:, None] - shares.own[0] * hessian.shape[1]


_sources = quick_jit(_excess_curvature)


def _moved(form: Form, element: MonomialMap) -> Form:
    """The form whose function at z is that of `form` at the image of z."""
    space, (i, j) = form.space, form.space.pairs
    image, phase = space.monomials.moved(element)
    places = space.place(image[j], image[i]) if element.conjugate else space.place(image[i], image[j])
    matrix = np.zeros(space.shape, complex)
    matrix.reshape(-1)[places] = phase[i] * phase[j].conj() * form.matrix.reshape(-1)[space.place(i, j)]
    return Form(space, matrix)


class _Classes:
    """The needed ambient classes, the `first` of each orbit, and the steps from those to the rest."""

    def __init__(self, metric: KahlerMetric, factors: list[int], symmetry: Symmetry) -> None:
        self.factors, self.first = factors, list[int]()
        self._steps: dict[int, tuple[int, MonomialMap]] = {}
        for factor in factors:
            if factor in self._steps:
                continue
            self.first.append(factor)
            for known in (orbit := [factor]):
                for element in symmetry.maps:
                    if (new := int(factor_source(element, metric.geometry.manifold)[known])) not in orbit:
                        self._steps[new] = known, element
                        orbit.append(new)

    def spread(self, forms: list[Form]) -> tuple[Form, ...]:
        """The forms of all classes, from those of the first ones."""
        found = dict(zip(self.first, forms, strict=True))
        for new, (known, element) in self._steps.items():
            found[new] = _moved(found[known], element)
        return tuple(found[factor] for factor in self.factors)


class _Solver:
    """Fits and measures. A trial holds one form for each needed class, all in one space without ties."""

    def __init__(self, metric: KahlerMetric, needed: dict[int, np.ndarray], settings: Settings) -> None:
        geometry, self._metric = metric.geometry, metric
        self._units, self._coefficients = np.eye(len(metric.kahler)), np.array(list(needed.values()))
        self._whole = usable_symmetry(geometry.manifold.symmetry, geometry, metric.kahler, settings.symmetry)
        self._classes = _Classes(metric, list(needed), self._whole)
        marks = np.vstack([metric.kahler, self._units[self._classes.first]])
        self._fixing = usable_symmetry(self._whole, geometry, marks, settings.symmetry)
        self._tol = settings.tol / np.linalg.norm(self._coefficients, axis=0).max()
        self._train, check = (
            Pool(geometry.stream(settings.seed, f"Poisson {use}"), metric.unitary)
            for use in ("train", "check")
        )
        self._check, self._seconds_per_work = check.take(_CHECK_POINTS), 0.0
        self._problem = Problem(
            name="harmonic metrics",
            stream=geometry.stream,
            levels=self.levels,
            prepare=metric.unitary,
            residual=_excess_curvature,
            measure=root_mean_square,
            multipliers=lambda _: (),
            reuse=4,
        )

    def levels(self) -> Iterator[Level]:
        """From degree 0, where h is only a constant. Each costs a compilation, so some are left out."""
        geometry, parameters = self._metric.geometry, 0
        for twist in twists(
            geometry.manifold, self._whole, self._metric.direction, 0 * self._units[:1].astype(int)
        ):
            if not fits_in_memory(geometry.manifold.dimensions, twist, self._fixing):
                return
            space = FormSpace(geometry, twist, self._fixing)
            if not parameters or space.parameter_count >= max(2.5 * parameters, 24):
                parameters = space.parameter_count
                yield Level((space,))

    def _of_class(self, factor: int, form: Form) -> Trial:
        return Trial(Level((form.space,), Shares.of(self._metric, self._units[factor], form.space)), (form,))

    def _factorised(self, tied: FormSpace, points: int, budget: Budget) -> list[np.ndarray]:
        system = NormalEquations()
        shares = [Shares.of(self._metric, self._units[factor], tied) for factor in self._classes.first]
        for block in self._train.take(points):
            orders = 1 + block.tangents.shape[1]
            grams = (np.zeros((len(block.z), orders, orders, 1, 1), complex),)
            (table,) = sensitivities(_excess_curvature, grams, shares[0], block)
            sources = np.hstack([_sources(grams, own, block) for own in shares])
            weights = np.sqrt(np.asarray(block.weight))[:, None]
            system.add(tied.jacobian(block.z, block.tangents, table)[:, 0], -weights * sources)
            budget.report()
        return [(tied.expansion @ np.nan_to_num(x)).reshape(tied.shape) for x in system.solve(1e-10).T]

    def _descended(
        self, tied: FormSpace, following: Level | None, starts: dict[int, Form], budget: Budget
    ) -> Iterator[np.ndarray]:
        for done, factor in enumerate(first := self._classes.first):
            matrix = tied.symmetrised(
                starts[factor].matrix if factor in starts else np.zeros(tied.shape, complex)
            )
            allowed = budget.less(budget.left * (1 - 0.9 / (len(first) - done)))
            trial = self._of_class(factor, Form(tied, matrix))
            yield descend(self._problem, trial, self._train, allowed, following, self._tol).forms[0].matrix

    def fitted(
        self, level: Level, following: Level | None, start: dict[int, Solution], budget: Budget
    ) -> Trial:
        (tied,), unknowns, began = level.spaces, level.parameter_count, budget.spent
        points = 5 * unknowns + 1500
        work = points * (tied.entry_count + unknowns**2 / 60 + 2e4)
        if not tied.degrees.any():
            matrices = [np.zeros(tied.shape, complex)] * len(self._classes.first)
        elif unknowns <= 2 * most_unknowns() and self._seconds_per_work * work <= 1.5 * budget.left:
            matrices = self._factorised(tied, points, budget)
            self._seconds_per_work = (budget.spent - began) / work
        else:
            starts = {
                factor: form
                for factor, solution in start.items()
                for form in (trial.forms[0] for trial in solution.trials)
                if (form.space.degrees == tied.degrees).all()
                and np.array_equal(form.space.sector, tied.sector)
            }
            matrices = list(self._descended(tied, following, starts, budget))
        space = FormSpace(tied.geometry, tied.degrees, phases_only(tied.symmetry))
        forms = self._classes.spread([Form(space, matrix) for matrix in matrices])
        trials = map(self._of_class, self._classes.factors, forms)
        residuals = np.hstack([self._problem.residuals(trial, self._check) for trial in trials])
        points_seen = as_points(self._check)
        errors = [
            root_mean_square(column[:, None], points_seen) for column in (residuals @ self._coefficients).T
        ]
        return Trial(Level((space,)), forms, max(errors, key=float))


def solve_poisson(
    metric: KahlerMetric, needed: dict[int, np.ndarray], settings: Settings, start: dict[int, Solution]
) -> dict[int, Solution]:
    """The form h of each needed class, at ever higher degrees.

    Line bundle number n is the sum of needed[i][n] O(e_i), up to a multiple of t. The error of every trial is
    that of the worst of these line bundles.
    """
    budget, trials, longest = Budget(settings.seconds), list[Trial](), 0.0
    with budget.shown("harmonic metrics"):
        solver = _Solver(metric, needed, settings)
        for level, following in pairwise(chain(solver.levels(), [None])):
            assert level is not None
            began = budget.spent
            trial = solver.fitted(level, following, start, budget)
            if not trials or trial.error.value < trials[-1].error.value:
                trials.append(trial)
            error, longest = trials[-1].error, max(longest, budget.spent - began)
            budget.report(f"error {error.value:.1e}")
            # Later stages need a coarser trial for their error bars, unless the first is exact.
            is_met = len(trials) > 1 and 1.03 * error.value + 2 * error.error <= settings.tol
            if is_met or error.value < 1e-12 or budget.left < longest:
                break
    return {
        factor: Solution(tuple(replace(t, forms=t.forms[n : n + 1]) for t in trials), trials[-1].error)
        for n, factor in enumerate(needed)
    }
