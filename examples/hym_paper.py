"""What the examples for section 3 and appendix D of the HYM paper share: options, tables and figures."""

import argparse
import sys
import warnings

import numpy as np

import hymkit as hk
from hymkit import plots

PANELS = {
    "trace-free": "Non-Abelian objective (2.10)",
    "variance": "Variance of the trace (2.17)",
    "bound": "Upper bound (D.3)",
    "codifferential": "Squared codifferential (2.6)",
}
ABELIAN = {"from_kahler": False, "objective": "codifferential"}  # As the paper has that stage.
ROWS = (
    "mean of the diagonal",
    "largest mean off it",
    "largest diagonal deviation",
    "largest off-diagonal deviation",
    "mean of the trace",
    "spread of the trace",
    "tau (2.16)",
    "variance of the trace (2.17)",
    "bound (D.3)",
    "HYM error",
)


class Study:
    """The command line of one script, and the fits that it asks for."""

    def __init__(self, description, seconds):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="only show that the script works")
        parser.add_argument("--seconds", type=float, default=seconds, help="for each network")
        parser.add_argument("--runs", type=int, default=1, help="of each network; the paper has 3")
        options = parser.parse_args(sys.argv[1:])
        self.quick, self.seconds, self._runs = options.quick, options.seconds, max(options.runs, 1)
        self.points = 4096 if self.quick else 2**15
        warnings.simplefilter("ignore", hk.ConvergenceWarning)  # Networks run for a time, to no tolerance.

    def variants(self, *all_of_them):
        return all_of_them[:1] if self.quick else all_of_them

    def networks(self, stage, quick_tol, **options):
        """One fit for each run. A quick one has a tiny network, and stops at `quick_tol`."""
        ansatz = hk.Network(widths=(8,) if self.quick else None, **options)
        tol = quick_tol if self.quick else 0
        return [stage(ansatz=ansatz, tol=tol, seconds=self.seconds, seed=n) for n in range(self._runs)]


def print_table(title, rows, columns):
    """`columns` has the cells under each heading."""
    cells = [["", *rows], *([name, *map(str, column)] for name, column in columns.items())]
    widths = [max(map(len, column)) + 2 for column in cells]
    print(f"\n{title}")
    for row in zip(*(column + [""] * (len(rows) + 1 - len(column)) for column in cells), strict=True):
        print("".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def column(measures, error=""):
    """The cells of ROWS."""
    rank = len(measures.mean)
    others = [abs(measures.mean[a, b]) for a in range(rank) for b in range(rank) if a != b]
    means = measures.trace / rank, max(others, key=float)
    sizes = measures.diagonal, measures.off_diagonal, measures.trace, measures.spread, measures.tau
    return [*means, *sizes, measures.variance, measures.bound, error]


def numbered(name, runs):
    return {name + (f" {n + 1}" if len(runs) > 1 else ""): run for n, run in enumerate(runs)}


def trained(curves):
    if not curves:
        sys.exit("Expected training curves, but compiling took all the time. Raise --seconds.")
    return curves


def abelian_curves(hym):
    """In the paper's units. hymkit records root mean squares of tr(Lambda F) / rank, and of its gradient."""
    own, scale = trained(hym.training["Abelian"]), hym.source.rank / 2
    return {
        "points": own["points"],
        "variance": (scale * own["error"]) ** 2,
        "codifferential": (scale * own["codifferential"]) ** 2,
    }


def non_abelian_curves(hym):
    """Neither stage changes the other's residual, so the bound pairs them after equal numbers of points."""
    own, rank, variance = trained(hym.training["non-Abelian"][0]), hym.source.rank, 0
    free = rank * (own["error"] / 2) ** 2
    if not hym.settings.ansatz.from_kahler:  # which is exact on these manifolds
        abelian = abelian_curves(hym)
        variance = np.interp(own["points"], abelian["points"], abelian["variance"])
    return {"points": own["points"], "trace-free": free, "bound": free + variance / rank}


def save_figure(name, runs, quantities):
    plots.training_curves(runs, quantities).savefig(name, dpi=130)
    print(f"\nThe training curves are in {name}.")


def section_3(number, study, model, tol, twist, dual, printed, quick_tol=None):
    """The paper's table and figure of that number. Returns the algebraic fit and the measures by column.

    All columns share one algebraic Kähler metric, and the same points. `printed` has the paper's columns.
    A quick run with no `quick_tol` leaves out the network and the balanced metric.
    """
    metric = model.ricci_flat(tol=2e-3 if study.quick else 1e-4, seconds=300)
    algebraic = model.hym(metric, tol=tol, seconds=600)
    print(f"sigma = {metric.sigma}; {algebraic.stability.verdict}: {algebraic.stability.reason}")

    def stage(**options):
        return model.hym(metric, require_stable=False, **options)

    fits, networks = {"algebraic": algebraic}, []
    if quick_tol or not study.quick:
        networks = study.networks(stage, quick_tol, twist=twist, **ABELIAN)
        fits |= {"balanced": stage(ansatz=hk.Balanced(twist=twist)), **numbered("network", networks)}
    measures = {"background": algebraic.measures(twist, dual=dual, background=True, points=study.points)}
    measures |= {name: fit.measures(twist, dual=dual, points=study.points) for name, fit in fits.items()}
    columns = {name: column(own, fits[name].error if name in fits else "") for name, own in measures.items()}
    title = f"Table {number}: Lambda F / 2 on V{'*' * dual}({twist})"
    print_table(title, ROWS, {"paper's background": printed[0], **columns, "paper's network": printed[1]})
    if networks:
        curves = {"Abelian": map(abelian_curves, networks), "non-Abelian": map(non_abelian_curves, networks)}
        save_figure(f"figure_{number}.png", {name: list(runs) for name, runs in curves.items()}, PANELS)
    return algebraic, measures
