"""Test and time all that runs on a GPU, within 9 minutes. Fails if a job does, or if there is no GPU.

First the tests and the small jobs of `make benchmarks` run side by side. Then each target has the card to
itself, on a budget that is scaled down to fit. `make benchmarks JOBS=gpu-hidden` runs one at its full budget.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

BEGAN = time.monotonic()

from jobs import GPU, SMALL, job  # noqa: E402
from run import describe_machine, succeeds  # noqa: E402
from runner import Outcome, run, summary  # noqa: E402

TESTS = [
    job("test-cupy", "cupy", "pytest -q tests/bridge/test_evaluators.py -k cupy"),
    job("test-sampler", "", "pytest -q tests/numerics/test_sampling.py -k compiled_route"),
]
# These have no part on a GPU, or share it with another job.
LEFT_OUT = {"algebra", "peers", "dask"}
TWINS = {"import", "first-sigma", "first-sigma-again", "fermat-jax", "hym-jax", "hym-numba", "cli-run-numba"}
RATES = {
    job("gpu-sampling", "", "sampling.py --entries=0 --only dense P5[3,3]"): 35,
    job("gpu-evaluators", "", "evaluators.py"): 35,
}
SIDE_BY_SIDE = 0.33  # The share of the time for the tests and small jobs.
# A solver gets this share of its limit, since it cannot break off a compilation, less the seconds to start.
CLOSING, STARTING = 0.8, 3


def side_by_side(jobs, deadline, workers):
    def within_deadline(job):
        left = deadline - time.monotonic()
        if left <= 0:
            return Outcome(job, "stopped", "no time was left to start it")
        return run(job, limit=left, environment={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})

    with ThreadPoolExecutor(workers) as pool:
        yield from pool.map(within_deadline, jobs)


def in_turn(weights, deadline):
    """Each job has its weight's share of the time that is left, so what one saves goes to those after it."""
    weights = dict(weights)
    for each, weight in list(weights.items()):
        limit = max(deadline - time.monotonic(), 0) * weight / sum(weights.values())
        del weights[each]
        budget = f" --seconds={max(CLOSING * limit - STARTING, 1):.1f}" * (each in GPU)
        yield run(replace(each, command=each.command + budget), limit=limit)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=520, help="for the whole check")
    parser.add_argument(
        "--dry-run", action="store_true", help="do without a GPU and CuPy, to try the command"
    )
    given = parser.parse_args(arguments)
    if not given.dry_run and not succeeds(sys.executable, "-c", "import jax; jax.devices('gpu')"):
        return "JAX finds no GPU. Install with: make gpu-check EXTRAS=test,cuda12"
    describe_machine()
    left_out = LEFT_OUT | ({"cupy"} if given.dry_run else set())
    paths = [each for each in TESTS + SMALL[::-1] if not each.tags & left_out and each.name not in TWINS]
    # A chain of stages compiles for far longer than a metric, and so needs more time to show anything.
    weights = RATES | {each: 25 if "metric" in each.tags else 70 for each in GPU}
    outcomes = []
    for phase in (
        side_by_side(paths, BEGAN + SIDE_BY_SIDE * given.seconds, max((os.cpu_count() or 1) - 2, 1)),
        in_turn(weights, BEGAN + given.seconds),
    ):
        for outcome in phase:
            outcomes.append(outcome)
            print(outcome, flush=True)
    print(summary(outcomes))
    print(f"\n{time.monotonic() - BEGAN:.0f} s. A target that is MISSED at a scaled budget is still open.")
    # A target that is stopped has shown its error against time. Any other job has shown nothing.
    targets = {each.name for each in GPU}
    bad = [
        o.job.name
        for o in outcomes
        if o.status == "failed" or (o.status == "stopped" and o.job.name not in targets)
    ]
    return f"Failed, or stopped before the end: {', '.join(bad)}" if bad else 0


if __name__ == "__main__":
    sys.exit(main())
