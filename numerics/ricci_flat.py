"""The Ricci-flat metric: a potential whose det g is a constant multiple of |Omega|^2."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit
from hymkit.bridge.errors import SizeError
from hymkit.bridge.plain import ManifoldData, Symmetry
from hymkit.numerics.ansatze import (
    Algebraic,
    Ansatz,
    Network,
    TensorNetwork,
    Trained,
    for_each_factor,
    read_ansatz,
)
from hymkit.numerics.balanced import balance
from hymkit.numerics.budget import Settings
from hymkit.numerics.degrees import twists
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.families import SectionFamily
from hymkit.numerics.geometry import Block, Geometry
from hymkit.numerics.groups import stabiliser, trivial
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.kahler_training import train
from hymkit.numerics.ladder import Solution, climb, fits_in_memory
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.network import SpectralNetwork
from hymkit.numerics.points import Points
from hymkit.numerics.potential import Mixture, Potential
from hymkit.numerics.problem import Level, Problem, Trial
from hymkit.numerics.small import matmul, squared, whiten

_MOST_BASE_MONOMIALS = 64
_WIDTHS = (42, 42, 42)


def _scales(dimensions: tuple[int, ...], kahler: np.ndarray) -> list[np.ndarray]:
    """Split t into few classes, each nearly a multiple of an affordable degree: a form reaches only those."""
    parts, rest = [], kahler.astype(float)
    while rest.any():
        unit, ratio = rest[rest > 0].min(), 3
        while ratio * unit < rest.max():
            if monomial_count(dimensions, np.minimum(rest // unit, ratio + 1).astype(int)) > 400:
                break
            ratio += 1
        top = rest.max() if rest.max() <= 1.5 * ratio * unit else ratio * unit
        parts.append(np.minimum(rest, top))
        rest = rest - parts[-1]
    return parts


def _degrees(manifold: ManifoldData, symmetry: Symmetry, part: np.ndarray) -> Iterator[np.ndarray]:
    """A form that leaves out a factor soon stalls, so start with all of them if that is affordable."""
    least = (part > 0) * (monomial_count(manifold.dimensions, (part > 0) * 1) <= 256) * 1
    return filter(np.any, twists(manifold, symmetry, part, np.zeros((1, len(part)), int), least))


def _ladder(manifold: ManifoldData, symmetry: Symmetry, parts: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Degrees (parts, factors) of one form for each part, up to the size limit."""
    rungs = zip(*(_degrees(manifold, symmetry, part) for part in parts), strict=True)
    return map(
        np.array,
        takewhile(lambda ks: all(fits_in_memory(manifold.dimensions, k, symmetry) for k in ks), rungs),
    )


def _split(parts: list[np.ndarray], degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest c_j with c_j degrees[j] <= parts[j], and what they leave of the sum of the parts."""
    coefficients = np.array([min(t[k > 0] / k[k > 0]) for t, k in zip(parts, degrees, strict=True)])
    return coefficients, np.maximum(np.sum(parts, 0) - coefficients @ degrees, 0)


def _base_degree(manifold: ManifoldData, symmetry: Symmetry, kahler: np.ndarray) -> np.ndarray:
    """The lowest degree that leaves Fubini-Study at most a fifth of each t_i, or the nearest small one."""
    rising = twists(manifold, symmetry, kahler, np.zeros((1, len(kahler)), int), 1)
    lowest = next(rising)
    small = takewhile(lambda k: monomial_count(manifold.dimensions, k) <= _MOST_BASE_MONOMIALS, rising)
    return min([lowest, *small], key=lambda k: max(*_split([kahler], k[None])[1] / kahler, 0.2))


def _fixed_degree(
    manifold: ManifoldData, symmetry: Symmetry, kahler: np.ndarray, options: Ansatz
) -> np.ndarray:
    """The degree that the options give, or else that of the base metric of a trained ansatz."""
    if options.degree is None:
        return _base_degree(manifold, symmetry, kahler)
    return for_each_factor(options.degree, "degree", len(manifold.dimensions))


def _require_fitting(manifold: ManifoldData, symmetry: Symmetry, degree: np.ndarray) -> None:
    if not fits_in_memory(manifold.dimensions, degree, symmetry):
        raise SizeError(
            f"Expected a Hermitian form within the size limit, but the degree {tuple(degree.tolist())} has "
            f"{monomial_count(manifold.dimensions, degree):,} monomials. Lower it, or use ansatz='auto'."
        )


def _levels(geometry: Geometry, kahler: np.ndarray, symmetry: Symmetry, options: Ansatz) -> Iterator[Level]:
    """K = sum_j c_j log(s_j h_j s_j^dagger) + Fubini-Study terms for what is left of t, none negative."""
    manifold, parts = geometry.manifold, [kahler]
    rungs: Iterable[np.ndarray]
    if isinstance(options, Network) and options.degree is None:
        family: Any = SpectralNetwork(geometry, options.widths or _WIDTHS)
        family.require_affordable()
        yield Level((family,), Mixture(kahler.mean(keepdims=True), kahler, geometry.axes))
        return
    if options.degree is not None or isinstance(options, Trained):
        degree = _fixed_degree(manifold, symmetry, kahler, options)
        _require_fitting(manifold, trivial(symmetry) if isinstance(options, Trained) else symmetry, degree)
        # The power of a form whose degree divides this one lies in its family.
        powers = range(np.gcd.reduce(degree) if isinstance(options, Algebraic) else 1, 0, -1)
        rungs = [degree[None] // power for power in powers if not (degree % power).any()]
    else:
        # Only a fit can make a sum of forms Ricci-flat.
        parts = _scales(manifold.dimensions, kahler) if isinstance(options, Algebraic) else parts
        rungs = _ladder(manifold, symmetry, parts)
    for degrees in rungs:
        spaces = tuple(FormSpace(geometry, k, symmetry) for k in degrees)
        yield Level(spaces, Mixture(*_split(parts, degrees), geometry.axes))


def _log_ratio(grams: tuple[Array, ...], mixture: Mixture, block: Block) -> Array:
    """log(det g / |Omega|^2)."""
    metric = mixture.potential(grams, block.z, block.tangents).hessian
    return (whiten(metric)[1] - jnp.log(squared(block.omega)))[:, None]


def sigma(log_ratios: np.ndarray, points: Points) -> Estimate:
    """<|1 - eta / <eta>|>. Its error includes that of <eta>."""
    ratio = np.exp(log_ratios[:, 0] - log_ratios.mean())
    ratio /= points.weights @ ratio
    pull = points.weights @ (np.sign(1 - ratio) * ratio)
    return points.mean(abs(1 - ratio) + pull * (ratio - 1))


def fitted_forms(trials: list[Trial] | tuple[Trial, ...]) -> tuple[Form, ...]:
    """The main form of each trial that has one, best first. Their products are nearly Ricci-flat too."""
    return tuple(trial.forms[0] for trial in reversed(trials) if isinstance(trial.forms[0], Form))


@quick_jit
def _potential(grams: tuple[Array, ...], mixture: Mixture, z: Array, tangents: Array) -> Potential:
    return mixture.potential(grams, z, tangents)


def potential_of(trial: Trial, z: Array, tangents: Array) -> Potential:
    return _potential(
        tuple(form.gram(z, tangents) for form in trial.forms), trial.level.constants, z, tangents
    )


@quick_jit
def _in_unitary_frame(block: Block, potential: Potential) -> Block:
    change, log_det = whiten(potential.hessian)
    omega = block.omega * jnp.exp(-log_det / 2)
    return block._replace(tangents=matmul(change, block.tangents), omega=omega, data=potential.along(change))


@dataclass(frozen=True)
class KahlerMetric:
    """A fitted metric in the class 2 pi sum_i kahler[i] H_i."""

    geometry: Geometry
    kahler: np.ndarray
    solution: Solution

    @property
    def direction(self) -> np.ndarray:
        """The ray along which later stages raise their degrees. Small fibres need resolving too."""
        return np.sqrt(self.kahler)

    def potential(self, z: Array, tangents: Array) -> Potential:
        return potential_of(self.solution.best, z, tangents)

    def along(self, block: Block) -> Block:
        """The block with the Kähler potential as its data."""
        return block._replace(data=self.potential(block.z, block.tangents))

    def unitary(self, block: Block) -> Block:
        """The block with g-unitary tangents, and the Kähler potential along them as its data."""
        return _in_unitary_frame(block, self.potential(block.z, block.tangents))

    def share(self, degree: np.ndarray) -> tuple[float, np.ndarray]:
        """(a, b) for which a K + sum_i b_i log |z_i|^2 is a nearly harmonic potential of the given class."""
        multiple = self.geometry.mean_curvature(degree, self.kahler) / self.geometry.manifold.dimension
        return multiple, degree - multiple * self.kahler


def usable_symmetry(symmetry: Symmetry, geometry: Geometry, marks: np.ndarray, wanted: bool) -> Symmetry:
    return stabiliser(symmetry, geometry.manifold, marks) if wanted else trivial(symmetry)


def ricci_flat_problem(
    geometry: Geometry, kahler: np.ndarray, symmetry: Symmetry, options: Ansatz
) -> Problem:
    return Problem(
        name="Ricci-flat metric",
        stream=geometry.stream,
        levels=partial(_levels, geometry, kahler, symmetry, options),
        prepare=lambda block: block,
        residual=_log_ratio,
        measure=sigma,
        multipliers=fitted_forms,
        centred=True,
        outlier=2.5,
        reuse=min(len(geometry.manifold.degrees) ** 2, 16),
    )


def solve_ricci_flat(
    geometry: Geometry, kahler: np.ndarray, settings: Settings, start: KahlerMetric | None = None
) -> KahlerMetric:
    symmetry = usable_symmetry(geometry.manifold.symmetry, geometry, kahler, settings.symmetry)
    options, earlier = read_ansatz(settings.ansatz), start.solution if start else None
    last: object = earlier.best.forms[0].space if earlier else None
    if isinstance(options, TensorNetwork) and options.degree is None and isinstance(last, SectionFamily):
        options = replace(options, degree=tuple(last.basis.space.degrees[0].tolist()))
    if options.degree is not None:
        # A form has no use for symmetries that move its degree.
        marks = np.array([kahler, _fixed_degree(geometry.manifold, symmetry, kahler, options)])
        symmetry = stabiliser(symmetry, geometry.manifold, marks)
    problem = ricci_flat_problem(geometry, kahler, symmetry, options)
    if isinstance(options, Trained):
        solution = train(problem, settings, options, earlier)
    elif isinstance(options, Algebraic):
        forms = tuple(t for t in earlier.trials if isinstance(t.forms[0], Form)) if earlier else ()
        solution = climb(problem, settings, replace(earlier, trials=forms) if earlier else None)
    else:
        solution = balance(problem, settings, earlier)
    return KahlerMetric(geometry, kahler, solution)
