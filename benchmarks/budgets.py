"""Error against time with no symmetry, and how closely `seconds=` is kept. Each run is a fresh process.

python benchmarks/budgets.py              every job at each of its budgets
python benchmarks/budgets.py sigma 3600   one job at one budget
"""

import sys
import time
import warnings

from problems import THREE_ROWS, hidden, in_fresh_processes

import hymkit as hk

SEED = 7


def sigma(manifold):
    model = manifold.compile()
    return lambda **budget: model.ricci_flat(**budget).sigma.value


def epsilon(bundle):
    model = bundle.compile()
    metric = model.ricci_flat(tol=0.05, seed=SEED)
    return lambda **budget: model.hym(metric, **budget).error.value


def couplings(bundle):
    model = bundle.compile()
    return lambda **budget: model.yukawas(**budget).error


JOBS = {
    "sigma": (lambda: sigma(hk.examples.bumpy_quintic(SEED)), (10, 30, 100)),
    "tetraquadric": (lambda: sigma(hk.CalabiYau.generic([[1, 2]] * 4, seed=SEED)), (10, 30)),
    "epsilon": (lambda: epsilon(THREE_ROWS(SEED)), (10, 30, 100)),
    "couplings": (lambda: couplings(THREE_ROWS(SEED)), (10, 30, 100)),
    "hidden": (lambda: couplings(hidden(hk.examples.su3_quintic(), SEED)), (30, 100)),
}

if __name__ == "__main__":
    if not sys.argv[1:]:
        in_fresh_processes((name, seconds) for name, (_, budgets) in JOBS.items() for seconds in budgets)
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    name, seconds = sys.argv[1], float(sys.argv[2])
    run, began = JOBS[name][0](), time.monotonic()
    error = run(tol=1e-9, seconds=seconds, seed=SEED)
    print(f"{name:14} budget {seconds:5.0f} s  spent {time.monotonic() - began:6.1f} s  error {error:.2e}")
