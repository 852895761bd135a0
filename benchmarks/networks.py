"""The HYM paper's networks against the targets: `sigma`, `rates`, or a table: `3.1`, `3.2` or `3.3`.

A table takes the time limit of the HYM stage as a second argument.
"""

import resource
import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import problems  # noqa: F401  It turns the kernel cache off.

import hymkit as hk
from hymkit.numerics.tracking_descent import Descent

SEED = 11
# The bundle, the paper's twist of it or of its dual, our ansatz, and the tolerance that halves its deviation.
TABLES = {
    "3.1": (hk.examples.rank3_quintic, {"twist": 2}, hk.Network(twist=2), 0.0105),
    "3.2": (hk.examples.su2_quartic, {"twist": 3}, hk.Network(twist=3), 0.02),
    "3.3": (
        hk.examples.su3_quintic,
        {"twist": 5, "dual": True},
        hk.Network(twist=4, widths=(64, 64, 40)),
        0.045,
    ),
}


def peak():
    return f"at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB so far"


def timed(name, call):
    began = time.monotonic()
    result = call()
    print(f"{name}: {result} in {time.monotonic() - began:.0f} s, {peak()}", flush=True)
    return result


def metric_of(model):
    return timed("metric", partial(model.ricci_flat, ansatz="network", tol=1e-3, seconds=120, seed=SEED))


def table(name, seconds=1200):
    bundle, twisted, ansatz, tol = TABLES[name]
    model = bundle().compile()
    solve = partial(model.hym, metric_of(model), ansatz=ansatz, tol=tol, seconds=float(seconds), seed=SEED)
    hym = timed("HYM metric", solve)
    print(hym.history[0], hym.measures(**twisted), sep="\n")
    return hym


def rates(*heads):
    """Points a second in steps 12 to 41, with the drawing of points and the solver's own work."""
    model = hk.examples.su3_quintic().compile()
    metric, step = model.ricci_flat(tol=1e-2), Descent.step
    for head in heads or ("low-rank", "kronecker", "linear", "ldl"):
        times = {}

        def counted(descent, matrices, number, length, times=times):
            result = step(descent, matrices, number, length)
            times.setdefault(descent, []).append(time.monotonic())
            if len(times) == 2 and number == 41:
                raise KeyboardInterrupt
            return result

        ansatz = hk.Network(
            twist=4,
            from_kahler=False,
            head=head,
            objective="variance" if head == "kronecker" else "codifferential",
        )
        try:
            with patch.object(Descent, "step", counted), patch("hymkit.numerics.training.FIRST_STEPS", 42):
                model.hym(metric, ansatz=ansatz, seconds=1e5)
        except KeyboardInterrupt:
            abelian, other = (round(descent.batch / np.diff(t[11:42]).mean()) for descent, t in times.items())
            print(f"{ansatz.objective}: {abelian} points/s; {head}: {other} points/s; {peak()}", flush=True)


if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    if job == "sigma":
        metric_of(hk.examples.fermat(5).compile())
    else:
        rates(*arguments) if job == "rates" else table(job, *arguments)
