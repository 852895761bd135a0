"""The HYM paper's alternating loop: a network of conformal factors, and an endomorphism for each summand."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from hymkit.bridge.plain import BundleData
from hymkit.numerics.ansatze import Network
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.conformal import ConformalTraining
from hymkit.numerics.degrees import twists
from hymkit.numerics.endomorphism import Deformation, Endomorphism
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block
from hymkit.numerics.groups import trivial
from hymkit.numerics.heads import HEADS
from hymkit.numerics.ladder import Solution
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.network import ConformalNetwork
from hymkit.numerics.non_abelian import non_abelian_problem, trace_free_entries
from hymkit.numerics.problem import Level, Problem
from hymkit.numerics.ricci_flat import KahlerMetric
from hymkit.numerics.training import Training, alternate
from hymkit.numerics.twisted_sections import given_twist, is_cokernel

_WIDTHS = (48, 48, 48)
_RANKS = {"low-rank": 16, "kronecker": 2}
_MOST_SECTIONS, _MOST_DEGREE = 72, 3  # At the twist that is chosen by default.
_ABELIAN_WEIGHT = 0.4  # Its time, against that of one summand.


def _twist(metric: KahlerMetric, offsets: np.ndarray, options: Network) -> np.ndarray:
    """The monomials have the degrees twist + offsets."""
    if options.twist is not None:
        return given_twist(options.twist, offsets)
    manifold = metric.geometry.manifold
    rising = twists(manifold, trivial(manifold.symmetry), metric.direction, offsets)
    twist = next(rising)
    while True:
        degrees = (higher := next(rising)) + offsets
        if (
            monomial_count(manifold.dimensions, degrees) > _MOST_SECTIONS
            or degrees.min(0).max() > _MOST_DEGREE
        ):
            return twist
        twist = higher


def _family(metric: KahlerMetric, bundle: BundleData, options: Network) -> tuple[Endomorphism, np.ndarray]:
    """With c1 / rank of the twisted bundle that its sections belong to."""
    sign = 1 if is_cokernel(bundle) else -1
    twist = _twist(metric, sign * bundle.degrees, options)
    summands, monomials = (
        tuple(map(tuple, a.tolist())) for a in (bundle.degrees, twist + sign * bundle.degrees)
    )
    for head in [options.head] if options.head else ["linear", "low-rank"]:
        sizes = options.widths or _WIDTHS, summands, monomials, sign > 0, options.rank or _RANKS.get(head, 0)
        if (family := HEADS[head](metric.geometry, *sizes)).affordable:
            break
    family.require_affordable()
    return family, twist + sign * bundle.c1 / bundle.rank


def _trace_free_curvature(tables: tuple[Deformation], constants: object, block: Block) -> Array:
    return trace_free_entries(tables[0].on(block.data).curvature())


def _problem(metric: KahlerMetric, fibres: Fibres, family: Any) -> Problem:
    changes: Any = {"levels": partial(iter, [Level((family,))]), "residual": _trace_free_curvature}
    return replace(non_abelian_problem(metric, fibres, symmetric=False), **changes)


def train_hym(
    metric: KahlerMetric,
    summands: list[Fibres],
    options: Network,
    settings: Settings,
    starts: list[Solution | None],
) -> list[Solution]:
    """The fit of the conformal factors, then those of the summands of rank above 1. `starts` are the same.

    det exp(h) = 1, so neither stage changes the residual of the other. The trace is held to the tolerance
    on the twisted bundles too.
    """
    budget, higher = Budget(settings.seconds), [fibres for fibres in summands if fibres.bundle.rank > 1]
    families = [_family(metric, fibres.bundle, options) for fibres in higher]
    slopes = [
        *(fibres.bundle.c1 / fibres.bundle.rank for fibres in summands),
        *(slope for _, slope in families),
    ]
    factors = ConformalNetwork(
        metric.geometry, options.widths or _WIDTHS, len(metric.kahler), options.from_kahler
    )
    factors.require_affordable()
    with budget.shown("HYM metric"):
        rough = replace(settings, tol=0.45 * settings.tol) if higher else settings
        abelian = ConformalTraining(
            metric, np.array(slopes), factors, options, rough, budget.less(0), starts[0]
        )
        turns: list[Any] = [(abelian, abelian.runs_of(factors, options.optimiser), _ABELIAN_WEIGHT)]
        finer = (
            settings if abelian.run.trials[-1].error < 1e-12 else replace(settings, tol=0.89 * settings.tol)
        )
        for fibres, (family, _), start in zip(higher, families, starts[1:], strict=True):
            training = Training(_problem(metric, fibres, family), finer, budget.less(0), start)
            turns.append((training, training.runs_of(family, options.optimiser), 1.0))
        alternate(turns, budget)
        return [training.solution() for training, _, _ in turns]
