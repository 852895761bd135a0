"""The lowest eigenvalues of dbar^dagger dbar on sections of a bundle, from ever larger twists.

Here it is -g^{nu mu} nabla_mu dbar_nu, in the metric as it was fitted.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from hymkit.bridge.errors import SizeError
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.control_variates import Average, volume_weights
from hymkit.numerics.degrees import twists
from hymkit.numerics.eigenpairs import Eigenpairs, Measured
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.matter import truncation_floor, under_fibre_metric, under_metric
from hymkit.numerics.monomials import monomial_count
from hymkit.numerics.normal_equations import most_unknowns
from hymkit.numerics.ricci_flat import potential_of, usable_symmetry
from hymkit.numerics.spectrum_sectors import Basis, Modes, gauged

_CHECK_POINTS = 8192
_MOST_PRODUCTS = 4e6
# At volume 1, about half the first eigenvalue on functions of a round threefold.
_SHIFT = 5.0


def _bases(hym: SummandMetric, symmetric: bool) -> Iterator[Basis]:
    metric, bundle = hym.lines.metric, hym.fibres.bundle
    manifold, smaller = metric.geometry.manifold, 0
    symmetry = usable_symmetry(bundle.symmetry, metric.geometry, metric.kahler, symmetric)
    most = min(most_unknowns() * np.prod(symmetry.orders, dtype=float), _MOST_PRODUCTS)
    for twist in twists(manifold, symmetry, metric.direction, np.vstack([-bundle.degrees, 0 * bundle.c1])):
        left, right = (monomial_count(manifold.dimensions, k) for k in (twist - bundle.degrees, twist))
        if left * right > most or max(left, right) > 30_000:
            return
        if left * right >= 1.6 * smaller:
            smaller, basis = left * right, Basis(hym, symmetry, twist)
            if basis.unknowns > most_unknowns():
                return
            yield basis


def _images(
    modes: list[Modes], pools: list[Pool], points: int, with_dbar: bool = False
) -> Iterator[tuple[int, Block, np.ndarray]]:
    """For each block and each of the modes: their number, the block, and their `Basis.images` there."""
    for summand, group in groupby(range(len(modes)), lambda number: modes[number].summand):
        numbers = list(group)
        for block in pools[summand].take(points):
            tables = modes[numbers[0]].basis.images(block, [modes[k].sector for k in numbers], with_dbar)
            for number, table in zip(numbers, tables, strict=True):
                yield number, block, table @ modes[number].coefficients


def _measure(modes: list[Modes], check: list[Pool], random: np.random.Generator) -> list[Measured]:
    averages = [Average() for _ in modes]
    for number, block, images in _images(modes, check, _CHECK_POINTS):
        both = np.hstack(list(images))
        averages[number].add(float(volume_weights(block).sum()), both.conj().T @ both)
    return [Measured.of(part, average, random) for part, average in zip(modes, averages, strict=True)]


def _with_metric_errors(pairs: Eigenpairs, check: list[Pool]) -> Eigenpairs:
    """Rayleigh's quotient is stationary, so it shows what coarser metrics change with no new fit."""
    modes = [part.modes for part in pairs.found]
    sums = [np.zeros((3, 2, part.coefficients.shape[1])) for part in modes]
    last = None
    for number, block, images in _images(modes, check, _CHECK_POINTS // 2, with_dbar=True):
        hym, ones = modes[number].basis.hym, np.ones(len(block.z))
        if block is not last:
            coarser = hym.lines.metric.solution.coarser[0]
            last, metric = block, potential_of(coarser, block.z, block.tangents).hessian
            fibre_metric = hym.at(block._replace(data=block.data.kahler), True, False).jet.value
        table = images.reshape(len(images), len(ones), -1, images.shape[2]).transpose(1, 0, 3, 2)
        forms, volumes = under_metric(table[:, 1:], ones, metric)
        variants = [
            table,
            np.concatenate([table[:, :1], forms], 1) * np.sqrt(volumes)[:, None, None, None],
            under_fibre_metric(table, block.data.white, fibre_metric),
        ]
        # A coarse metric may fail to be positive at a point where the best one is.
        squares = np.nansum(abs(np.array(variants)) ** 2, (1, 4))
        sums[number] += np.stack([squares[:, 0], squares[:, 1:].sum(1)], 1)
    changes: dict[str, list[np.ndarray]] = {"metric": [], "hym": []}
    for part, total in zip(pairs.found, sums, strict=True):
        hym, (fine, by_metric, by_fibre) = part.modes.basis.hym, total[:, 1] / total[:, 0]
        kahler = hym.lines.metric
        hym_floor = kahler.kahler.mean() * max(
            map(truncation_floor, [hym.solution, *hym.lines.solutions.values()])
        )
        for name, changed, factor, floor in (
            ("metric", by_metric, kahler.solution.coarser[1], truncation_floor(kahler.solution)),
            ("hym", by_fibre, hym.coarser_factor, hym_floor),
        ):
            changes[name].append(np.maximum(factor * abs(changed - fine), floor * abs(part.values)))
    return replace(pairs, sources=pairs.sources | {name: pairs.spread(c) for name, c in changes.items()})


def _lowest(
    bases: tuple[Basis, ...],
    train: list[Pool],
    count: int,
    shift: float,
    kept: dict[tuple[int, bytes], int],
    budget: Budget,
) -> list[Modes]:
    """The modes up to well above eigenvalue number `count`, or none if the bases have too few."""
    solved = {}
    for summand, basis in enumerate(bases):
        counts = {
            sector: 2 * max(count // len(copies), kept.get((summand, sector), 0)) + 16
            for sector, copies in basis.orbits.items()
        }
        for sector, found in basis.solve(train[summand], shift, counts, budget).items():
            solved[summand, sector] = found
    values = np.concatenate([np.repeat(v, len(bases[n].orbits[s])) for (n, s), (v, _) in solved.items()])
    if len(values) < count:
        return []
    cut = 1.2 * (np.sort(values)[count - 1] + shift) - shift
    return [Modes(n, bases[n], s, c[:, v <= cut]) for (n, s), (v, c) in solved.items() if (v <= cut).any()]


def solve_spectrum(summands: tuple[SummandMetric, ...], count: int, settings: Settings) -> Eigenpairs:
    """At least the lowest `count` eigenpairs of a direct sum."""
    budget, metric = Budget(settings.seconds), summands[0].lines.metric
    shift = _SHIFT * metric.geometry.volume(metric.kahler) ** (-1 / metric.geometry.manifold.dimension)
    random = np.random.default_rng(settings.seed)

    def pool(hym: SummandMetric, use: str) -> Pool:
        return Pool(
            hym.fibres.stream(settings.seed, f"spectrum {use}"), lambda b: gauged(hym, metric.unitary(b))
        )

    train, check = ([pool(hym, use) for hym in summands] for use in ("train", "check"))
    history: dict[tuple[int, bytes], list[Measured]] = {}
    best, fits, seconds_per_work = None, 0, 0.0
    with budget.shown("spectrum"):
        for bases in zip(*(_bases(hym, settings.symmetry) for hym in summands), strict=False):
            began, work = budget.spent, sum(basis.work for basis in bases)
            if fits > 1 and seconds_per_work * work > budget.left:
                break
            if (
                sum(len(copy.pairs) for basis in bases for copies in basis.orbits.values() for copy in copies)
                < count
            ):
                continue
            kept = {key: len(earlier[-1].values) for key, earlier in history.items()}
            if not (modes := _lowest(bases, train, count, shift, kept, budget)):
                continue
            found, excess = _measure(modes, check, random), []
            for part in found:
                earlier = history.setdefault((part.modes.summand, part.modes.sector), [])
                excess.append(part.excess(earlier, shift))
                earlier.append(part)
            best, fits = Eigenpairs.sorted(found, excess, shift), fits + 1
            seconds_per_work = (budget.spent - began) / work
            error = best.relative(best.estimate.error, count)
            budget.report(f"error {error:.1e}")
            # Only a second twist can show that the first missed no mode altogether.
            if fits > 1 and error <= 0.8 * settings.tol:
                break
        if best is None:
            raise SizeError(
                f"Expected {count} independent sections among at most {most_unknowns():,} products in each "
                "symmetry sector, found fewer. Ask for fewer eigenvalues, or use a bundle of lower degrees."
            )
        return _with_metric_errors(best, check)
