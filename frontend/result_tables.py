"""The numbers of a result, arranged once for plots, reports, notebooks and exports."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.monad import Monad
from hymkit.algebra.validation import is_sequence
from hymkit.couplings import Couplings
from hymkit.numerics.estimate import Estimate
from hymkit.result import Result
from hymkit.tables import Formula, Table

_MEASURES = {
    "metric": ("Ricci-flat metric", "σ"),
    "hym": ("HYM metric", "ε"),
    "forms": ("harmonic forms", "excess of the squared norms"),
    "couplings": ("couplings", "error over the largest |Y|"),
}
_PLAIN_SYMBOL = re.compile(r"[A-Za-z]+_?[0-9]*")


def class_name(name: Any, result: Result) -> Formula | str:
    """Symbols may have any name, so only plain ones are set as mathematics."""
    if not all(_PLAIN_SYMBOL.fullmatch(x.name) for x in result.manifold.ambient.coordinates):
        return str(name)
    return Formula(str(name), sympy.latex(list(name) if is_sequence(name) else name))


def definitions(result: Result) -> dict[str, Any]:
    """The ambient space, the equations, and the bundle with its maps."""
    manifold, source = result.manifold, result.source
    parts = {
        "ambient": manifold.ambient.dimensions,
        "coordinates": manifold.ambient.coordinates,
        "equations": manifold.equations,
    }
    if "hym" in result.lineage:
        parts["bundle"] = repr(source)
    return parts | ({name: getattr(source, name) for name in "ABCgf"} if isinstance(source, Monad) else {})


def model_table(result: Result) -> Table:
    parts = definitions(result)
    rows = [
        ["ambient space", str(result.manifold.ambient)],
        ["coordinates", ", ".join(map(str, parts["coordinates"]))],
    ]
    rows += [[f"equation {a}", str(equation)] for a, equation in enumerate(parts["equations"])]
    rows += [["bundle", parts["bundle"]]] if "bundle" in parts else []
    for name in filter(parts.get, "gf"):
        rows += [[f"row {k} of {name}", str(row)] for k, row in enumerate(parts[name].tolist())]
    return Table("Definition", ["part", "as given"], rows)


def stage_table(result: Result) -> Table:
    rows = []
    for stage, part in result.lineage.items():
        (name, measure), error, settings = _MEASURES[stage], part.measured, part.settings
        shown = error if isinstance(error, Estimate) else float(f"{error:.2g}")
        rows.append([name, measure, shown, float(f"{settings.tol:.2g}"), part.converged, settings.seed])
    return Table("Stages", ["stage", "measure", "reached", "tolerance", "converged", "seed"], rows)


def histories(result: Result) -> dict[str, tuple[Any, ...]]:
    """(degree, parameters, error) of the ansätze of each fit."""
    parts = result.lineage
    fits = {"σ of the metric": parts["metric"].history}
    summands = parts["hym"].history if "hym" in parts else ()
    for number, history in enumerate(summands):
        if history[0][2].value:  # A line bundle has no trace-free part to fit.
            fits[f"ε of summand {number}" if len(summands) > 1 else "ε of the bundle"] = history
    return fits


def history_table(result: Result) -> Table:
    rows = (
        [name, ", ".join(map(str, degree)), parameters, error]
        for name, history in histories(result).items()
        for degree, parameters, error in history
    )
    note = "Measured on the points that chose among the ansätze."
    if "hym" in result.lineage:
        note += " ε is that of the trace-free part alone."
    return Table("Ansätze", ["fit", "degree", "parameters", "value"], rows, note)


def matter_spectrum(couplings: Couplings) -> Estimate:
    """The eigenvalues of G, rising. Each is off by its scatter over the samples of G."""
    matter = couplings._normalisation.matter
    values = np.linalg.eigvalsh(matter.value)
    return Estimate(values, np.sqrt(np.mean((np.linalg.eigvalsh(matter.samples) - values) ** 2, 0)))


def class_table(result: Any) -> Table:
    rows = [[number, class_name(name, result)] for number, name in enumerate(result.classes)]
    if not isinstance(result, Couplings):
        return Table("Classes", ["a", "class"], rows)
    norms = [result.matter_metric[a, a].real for a in range(len(rows))]
    return Table("Classes", ["a", "class", "G_aa"], ([*row, x] for row, x in zip(rows, norms, strict=True)))


def coupling_table(couplings: Couplings) -> Table:
    triples = couplings.triples()
    names = [class_name(name, couplings) for name in couplings.classes]
    rows = (
        [
            *triple,
            *(names[k] for k in triple),
            abs(y := couplings.normalised[triple]),
            y,
            couplings.holomorphic[triple],
        ]
        for triple in triples
    )
    note = "Converged" if couplings.converged else "NOT converged"
    note += f": errors are at most {couplings.error:.2%} of the largest |Y|."
    if not couplings.physical:
        note += " The classes are normalised within their span, and may mix with those that were left out."
    columns = ["a", "b", "c", "class a", "class b", "class c", "|Y|", "Y", "κ"]
    return Table("Non-zero couplings, largest first", columns, rows, note)


def budget_table(couplings: Couplings) -> Table:
    rows = ([source, float(f"{size:.2g}")] for source, size in couplings.error_budget.items())
    return Table("Sources of the error of G", ["source", "relative error"], rows)


def main_table(result: Result) -> Table:
    if isinstance(result, Couplings):
        return coupling_table(result)
    return class_table(result) if "forms" in result.lineage else history_table(result)
