"""What a fitted metric shows about the stability of an indecomposable bundle.

On an unstable bundle the eigenvalues of Lambda F tend to distinct constants, the Harder-Narasimhan slopes.
On a stable one, Newton's method converges once the error is well below the gap of the Laplacian on
trace-free endomorphisms. That gap closes along with the error on a bundle that is only semistable.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from hymkit.numerics.estimate import Estimate
from hymkit.numerics.gauss_newton import jacobian_rows, points_needed
from hymkit.numerics.geometry import Pool
from hymkit.numerics.hym import BundleMetric, SummandMetric
from hymkit.numerics.non_abelian import non_abelian_problem, shape_change
from hymkit.numerics.normal_equations import NormalEquations, most_unknowns

_CONSTANT = 8.0  # An eigenvalue counts as constant if it stands this many of its spreads from the mean.
_GAP_OVER_ERROR = 5.0


@dataclass(frozen=True)
class Finding:
    """`verdict` is "stable", "unstable" or "undecided". Slopes are in the units of algebra's, falling."""

    verdict: str
    slopes: tuple[Estimate, ...]
    reason: str


def _gap(summand: SummandMetric, seed: int) -> tuple[float, float]:
    """min |d Lambda F| / |d log H| over the largest ansatz that is small enough, and that ansatz's error."""
    trials = [trial for trial in summand.solution.trials if trial.level.parameter_count <= most_unknowns()]
    if not trials or trials[-1].level.parameter_count < 12:
        return 0.0, np.inf
    trial, metric = trials[-1], summand.lines.metric
    problem = non_abelian_problem(metric, summand.fibres, symmetric=False)
    pool = Pool(problem.stream(seed, "gap"), problem.prepare)
    forms = []
    for function in (shape_change, problem.residual):
        system = NormalEquations()
        for block in pool.take(points_needed(problem, trial.level.parameter_count)):
            rows = jacobian_rows(function, trial, block)
            system.add(rows, np.zeros((len(rows), 1)))
        forms.append(system.matrix())
    sizes = forms[1].diagonal()
    stiffness = forms[1] + np.diag(1e-12 * sizes + 1e-14 * sizes.mean())
    top = [len(sizes) - 1] * 2
    largest = scipy.linalg.eigh(forms[0], stiffness, eigvals_only=True, subset_by_index=top)[0]
    return float(largest**-0.5), trial.error.value


def examine(hym: BundleMetric, number: int) -> Finding:
    """Judge one summand."""
    points, spectra = hym.spectra
    geometry, kahler = hym.metric.geometry, hym.metric.kahler
    n = geometry.manifold.dimension
    free = spectra[number] - spectra[number].mean(1, keepdims=True)
    means = points.weights @ free
    spreads = np.sqrt(points.weights @ (free - means) ** 2)
    to_slope = geometry.intersection(*[kahler] * n) / n
    slopes = tuple(Estimate((means + hym.slope) * to_slope, spreads * to_slope))
    if max(means[0] / spreads[0], -means[-1] / spreads[-1]) > _CONSTANT:
        return Finding("unstable", slopes, f"the eigenvalues of Lambda F settle on the slopes {slopes}")
    gap, error = _gap(hym.summands[number], hym.seed)
    if not np.isfinite(error):
        return Finding("undecided", slopes, "algebra gives no verdict, and the fit is too coarse to give one")
    verdict = "stable" if gap > _GAP_OVER_ERROR * error else "undecided"
    reason = (
        f"the Laplacian on trace-free endomorphisms has a gap of {gap:.2g} where the error is {error:.2g}"
    )
    return Finding(verdict, slopes, reason)
