"""The matrix-free loops: their share of the machine's GEMM rate, and their growth with sections and points.

python benchmarks/main_loops.py                  every row, each in a fresh process
python benchmarks/main_loops.py hym 5 50000      one loop, twist and number of points

The rate counts only the real flops of the products with sections. The time is all of the steady state:
sampling, frames, curvature and the preconditioner too.
"""

import resource
import sys
import time
from contextlib import suppress
from itertools import islice

import jax
import numpy as np
from problems import THREE_ROWS, in_fresh_processes

from hymkit.numerics.ansatze import Algebraic
from hymkit.numerics.budget import Budget
from hymkit.numerics.corrections import Sections
from hymkit.numerics.device import block_size, double_precision
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.geometry import Pool
from hymkit.numerics.matrix_free import descend
from hymkit.numerics.non_abelian import non_abelian_problem
from hymkit.numerics.problem import Trial
from hymkit.numerics.ricci_flat import ricci_flat_problem
from hymkit.numerics.stochastic import Plan

ROWS = [
    ("metric", 4, 100_000),
    ("metric", 4, 1_000_000),
    ("metric", 9, 100_000),
    ("hym", 2, 60_000),
    ("hym", 5, 60_000),
    ("hym", 6, 60_000),
    ("forms", 5, 30_000),
    ("forms", 6, 30_000),
]


class Finished(Exception):
    pass


class TimedPool(Pool):
    """Notes when each block is asked for, and ends the run after some."""

    def __init__(self, stream, prepare, points):
        super().__init__(stream, prepare)
        self.times, self._blocks = [], points // block_size()

    def recycled(self, reuse, seed):
        for block in islice(super().recycled(reuse, seed), self._blocks):
            self.times.append(time.monotonic())
            yield block
        raise Finished


def gemm_rate(side=2048):
    matrix, product, times = jax.numpy.ones((side, side), "float32"), jax.jit(jax.numpy.matmul), []
    for _ in range(8):
        began = time.monotonic()
        product(matrix, matrix).block_until_ready()
        times.append(time.monotonic() - began)
    return 2 * side**3 / min(times)


def hermitian(problem, fitted, twist, points):
    best = fitted.best
    level = next(level for level in problem.levels() if level.spaces[0].degrees.min() == twist)
    trial = Trial(level, (best.forms[0].lifted(level.spaces[0]),))
    pool, (_, summands, width) = (
        TimedPool(problem.stream(0, ""), problem.prepare, points),
        level.spaces[0].layout,
    )
    with suppress(Finished):
        descend(problem, trial, pool, Budget(1e6), None, 0)
    # Eight real rows meet one real matrix, forwards and backwards.
    return pool, summands * width, 32 * (summands * width) ** 2


def forms(model, hym, twist, points):
    coarse = model.harmonic_forms(hym, tol=2.9)._solved[0].forms
    summand, reference = coarse.metric, coarse.reference
    metric, classes = summand.lines.metric, np.arange(len(reference.sectors))
    sections = Sections(metric, summand.fibres.bundle.degrees, np.array([twist]))
    pool = TimedPool(
        summand.fibres.stream(0, ""), lambda b: reference.gauge(metric.unitary(b), summand), points
    )
    products = len(sections.left) * len(sections.right)
    with suppress(Finished):
        FullCorrections(sections, classes).solve(
            pool, np.eye(len(classes)), Plan(products / 3, 0), Budget(1e6)
        )
    return pool, len(sections.left), 40 * len(classes) * products


@double_precision()
def main(loop, twist, points):
    model = THREE_ROWS(7).compile()
    metric = model.ricci_flat(tol=0.25)
    if loop == "metric":
        fitted = metric._fitted
        problem = ricci_flat_problem(
            fitted.geometry, fitted.kahler, fitted.geometry.manifold.symmetry, Algebraic()
        )
        pool, sections, flops = hermitian(problem, fitted.solution, twist, points)
    elif loop == "hym":
        hym = model.hym(metric, tol=2)._fitted.summands[0]
        problem = non_abelian_problem(metric._fitted, hym.fibres, True)
        pool, sections, flops = hermitian(problem, hym.solution, twist, points)
    else:
        pool, sections, flops = forms(model, model.hym(metric, tol=2), twist, points)
    steady = pool.times[len(pool.times) // 2 :]
    each = (steady[-1] - steady[0]) / (len(steady) - 1) / block_size()
    memory, rate = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, gemm_rate()
    print(
        f"{loop:7} {sections:5} sections {points:8} points {each * 1e6:6.1f} us each {memory:4.1f} GB "
        f"{flops / each / 1e9:4.0f} GF/s, {flops / each / rate:.0%} of {rate / 1e9:.0f}"
    )


if __name__ == "__main__":
    if not sys.argv[1:]:
        in_fresh_processes(ROWS)
    main(sys.argv[1], *map(int, sys.argv[2:]))
