"""The matter metric G_ab = <eta_a conj eta_b>, with samples of its error from every stage."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import block_diag

from hymkit.bridge.compiled import quick_jit
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import DRAWS, Average, Controls, controlled_sums, volume_weights
from hymkit.numerics.device import on_cpu
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.excess import likely_share, overlaps
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.geometry import Block
from hymkit.numerics.groups import trivial
from hymkit.numerics.harmonic import SummandForms
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.ladder import Solution
from hymkit.numerics.ricci_flat import potential_of
from hymkit.numerics.small import dagger, matmul, matrix_power, squared, whiten
from hymkit.numerics.training import TrainedSolution

_TRUNCATION_BLOCKS = 8


@dataclass(frozen=True)
class MatterMetric:
    """G (classes, classes) and <|Omega|^2 / det g>, and samples of their errors on a leading axis.

    Any function of G gets its error from its scatter over `samples`. `sources` gives the typical relative
    error of a diagonal entry that each stage causes. The `replicates` each lack one group of the points.
    """

    value: np.ndarray
    samples: np.ndarray
    omega: float
    omega_samples: np.ndarray
    sources: dict[str, float]
    replicates: np.ndarray | None = None
    omega_replicates: np.ndarray | None = None

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, np.sqrt(np.mean(abs(self.samples - self.value) ** 2, 0)))

    def mixed(self, mixing: np.ndarray) -> MatterMetric:
        """For the classes `mixing @ classes`."""
        value, samples = (mixing @ matrix @ mixing.conj().T for matrix in (self.value, self.samples))
        replicates = None if self.replicates is None else mixing @ self.replicates @ mixing.conj().T
        return replace(self, value=value, samples=samples, replicates=replicates)


@quick_jit
def _products(forms: Array, omega: Array, left: Array, right: Array) -> Array:
    products = (forms[:, :, left] * forms[:, :, right].conj()).sum((1, 3))
    return jnp.column_stack([squared(omega), products.real, products.imag])


@quick_jit
def under_metric(forms: Array, weights: Array, metric: Array) -> tuple[Array, Array]:
    white, log_det = whiten(metric)
    return (white.conj()[..., None, None] * forms[:, None]).sum(2), weights * jnp.exp(log_det)


@quick_jit
def under_fibre_metric(forms: Array, white: Array, metric: Array) -> Array:
    relative = matmul(matmul(white, metric[:, 0]), dagger(white))
    return matmul(forms, matmul(relative, dagger(whiten(relative)[0]))[:, None])


def _coarser_factors(hym: SummandMetric) -> tuple[float, float]:
    """What turns the changes of G under a coarser Kähler metric and HYM metric into errors."""
    # A least-squares residual is nearly orthogonal to smooth sources, so G converges almost like its square.
    is_least = not (hym.lines.network or isinstance(hym.solution, TrainedSolution))
    ratio = (hym.coarser_factor / (1 + hym.coarser_factor)) ** (1.5 if is_least else 1)
    return hym.lines.metric.solution.coarser[1], ratio / (1 - ratio)


def _felt_variance(deviations: np.ndarray, white: np.ndarray, related: np.ndarray) -> float:
    """Of the worst entry of G^-1/2 dG G^-1/2, or of a row as the largest coupling feels it, if more.

    Each entry of a row brings in another coupling. Where sectors set many entries to zero, a typical one is
    far smaller than the largest. With no sectors, the largest coupling's error can exceed that of the row.
    """
    variances = (abs(white @ deviations @ white) ** 2).sum(0)
    return float(max(variances.max(), variances.sum(1).max() / (2 if related.all() else 8)))


def _coarser_values(
    forms: SummandForms, related: np.ndarray, blocks: Iterator[Block], tol: float, budget: Budget
) -> list[np.ndarray]:
    """G, then G with a coarser Kähler metric, then G with a coarser HYM metric.

    G is stationary in the forms, so to first order they need no new fit. The noise in the changes would
    pass for an error, so points are added until it is below `tol`.
    """
    coarser = forms.metric.lines.metric.solution.coarser[0]
    fine, *coarse = averages = Average(), Average(), Average()
    for number, block in enumerate(blocks, 1):
        gauged, weights = forms.gauged(block, derivatives=False), volume_weights(block)
        values = forms.at(gauged)
        fibre_metric = forms.metric.at(block, coarser=True, derivatives=False).jet.value
        variants = (
            (values, weights),
            under_metric(values, weights, potential_of(coarser, block.z, block.tangents).hessian),
            (under_fibre_metric(values, gauged.data.white, fibre_metric), weights),
        )
        for average, variant in zip(averages, variants, strict=True):
            # A coarse metric may fail to be positive at a point where the best one is.
            changed, weight = (np.nan_to_num(part) for part in variant)
            average.add(weight.sum(), np.asarray(overlaps(changed, weight)))
        if number % _TRUNCATION_BLOCKS == 0:
            white, pairs = (
                matrix_power(fine.value, -0.5),
                zip(_coarser_factors(forms.metric), coarse, strict=True),
            )
            noise = max(
                _felt_variance(k * (other.deviations - fine.deviations), white, related) for k, other in pairs
            )
            if noise <= tol**2 or budget.left < 0:
                break
    return [average.value for average in averages]


def _truncation_draws(
    change: np.ndarray, floor: float, related: np.ndarray, normals: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Random relative errors (DRAWS, classes, classes) of the size of an observed change.

    The error that is left need not have that change's pattern, so no entry counts for less than the mean of
    its kind. The diagonal moves as one, by `normals`, as it does when a metric is off in scale.
    """
    diagonal, squares = np.eye(len(change), dtype=bool), abs(change) ** 2
    others = related & ~diagonal
    sizes = np.sqrt(np.maximum(squares, squares[others].mean() if others.any() else 0)) * others
    noise = np.triu(random.standard_normal((DRAWS, *change.shape, 2)) @ [1, 1j]) / np.sqrt(2)
    common = np.sqrt(np.maximum(squares, max(squares[diagonal].mean(), floor**2))) * diagonal
    own = np.maximum(abs(change.diagonal() - change.diagonal().mean()), common.diagonal() / 2)
    scattered = (noise + np.swapaxes(noise, 1, 2).conj()) * sizes + _diagonal_draws(own, random)
    return scattered + np.multiply.outer(normals, common)


def _diagonal_draws(sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Errors of each class alone. Those that all share cancel in a ratio of masses."""
    return random.standard_normal((DRAWS, len(sizes), 1)) * np.diag(sizes)


def _unit_normals(random: np.random.Generator) -> np.ndarray:
    normals = random.standard_normal(DRAWS)
    return normals / np.sqrt(np.mean(normals**2))


def truncation_floor(solution: Solution) -> float:
    """The least relative error of G that a residual is taken to cause: more if no coarser fit can tell."""
    return solution.error.value * (0.01 if len(solution.trials) > 1 else 0.5)


def _shifted(root: np.ndarray, relative: np.ndarray) -> np.ndarray:
    """G^1/2 exp(relative) G^1/2, which stays positive however large the change."""
    sizes, vectors = np.linalg.eigh(relative)
    vectors = root @ vectors
    return (vectors * np.exp(np.clip(sizes, -3, 2))[..., None, :]) @ np.swapaxes(vectors, -1, -2).conj()


def _of_summand(forms: SummandForms, settings: Settings, number: int) -> MatterMetric:
    budget, hym = Budget(settings.seconds), forms.metric
    metric, symmetry = hym.lines.metric, hym.fibres.bundle.symmetry
    related = forms.sectors[:, None] == forms.sectors
    left, right = np.nonzero(np.triu(related))
    random = np.random.default_rng([settings.seed, number])

    def integrand(block: Block) -> Array:
        return _products(forms.at(forms.gauged(block, derivatives=False)), block.omega, left, right)

    def as_matrix(flat: np.ndarray) -> np.ndarray:
        matrix = np.zeros((*flat.shape[:-1], *related.shape), complex)
        entries = flat[..., 1 : 1 + len(left)] + 1j * flat[..., 1 + len(left) :] * (left != right)
        matrix[..., right, left], matrix[..., left, right] = entries.conj(), entries
        return matrix

    with budget.shown("matter metric"):
        blocks = map(metric.unitary, hym.fibres.stream(settings.seed, f"matter {number}"))
        fine, *coarse = _coarser_values(
            forms, related, blocks, settings.tol, budget.less(0.75 * settings.seconds)
        )
        most = int(np.clip(2 / max(settings.tol, 1e-9), 100, 1500 if settings.seconds > 8 else 100))
        most *= 1 if on_cpu() else 4
        controls = Controls(metric, symmetry if settings.symmetry else trivial(symmetry), most)
        average, white = Average(), matrix_power(fine, -0.5)

        def enough() -> bool:
            return _felt_variance(as_matrix(average.deviations), white, related) <= settings.tol**2

        average.gather(controlled_sums(integrand, blocks, controls), enough, budget)

    trial, sampled = as_matrix(average.value), average.draws(random)
    root, white = matrix_power(trial, 0.5), matrix_power(trial, -0.5)
    shares = likely_share(forms.relative_excess, isinstance(forms.corrections, FullCorrections))
    excess, doubt = (share * white @ forms.excess @ white for share in shares)
    # All summands rest on the same metrics, so their truncation errors move together.
    shared = np.random.default_rng(settings.seed)
    common = {name: _unit_normals(shared) for name in ("forms", "metric", "hym")}
    errors = {"sampling": white @ as_matrix(sampled) @ white}
    errors["forms"] = np.multiply.outer(common["forms"], doubt) + _diagonal_draws(
        0.4 * doubt.diagonal().real, random
    )
    # Lambda F falls like 1 / t, but the error that it leaves in G does not.
    hym_floor = metric.kahler.mean() * max(
        map(truncation_floor, [hym.solution, *hym.lines.solutions.values()])
    )
    floors = {"metric": truncation_floor(metric.solution), "hym": hym_floor / 3}
    for (name, floor), factor, changed in zip(floors.items(), _coarser_factors(hym), coarse, strict=True):
        errors[name] = _truncation_draws(
            factor * white @ (changed - fine) @ white, floor, related, common[name], random
        )
    shifts = sum(errors.values(), -excess)
    left_out = average.left_out()
    jackknife = white @ (as_matrix(left_out) - trial) @ white - excess
    value, samples, replicates = (_shifted(root, shift) * related for shift in (-excess, shifts, jackknife))
    sources = {name: float(np.sqrt((abs(draws) ** 2).sum(2).mean(0).max())) for name, draws in errors.items()}
    omega = average.value[0]
    return MatterMetric(value, samples, omega, omega + sampled[:, 0], sources, replicates, left_out[:, 0])


def integrate_matter(summands: list[SummandForms], settings: Settings) -> MatterMetric:
    """G for the classes of each summand in turn. Classes of different summands are orthogonal."""
    if not summands:
        return MatterMetric(np.zeros((0, 0)), np.zeros((DRAWS, 0, 0)), 1.0, np.ones(DRAWS), {})
    budget = Budget(settings.seconds)
    parts = [
        _of_summand(forms, replace(settings, seconds=budget.left / (len(summands) - number)), number)
        for number, forms in enumerate(summands)
    ]
    value = block_diag(*(part.value for part in parts))
    samples, replicates = (
        np.array(list(map(block_diag, *(getattr(part, name) for part in parts))))
        for name in ("samples", "replicates")
    )
    sources = {name: max(part.sources[name] for part in parts) for name in parts[0].sources}
    return replace(parts[0], value=value, samples=samples, sources=sources, replicates=replicates)
