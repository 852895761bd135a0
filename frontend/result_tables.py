"""The numbers of a result, arranged once for plots, reports, notebooks and exports."""

from __future__ import annotations

import re
from typing import Any

import sympy

from hymkit.algebra.monad import Monad
from hymkit.algebra.validation import is_sequence
from hymkit.couplings import Couplings, distinct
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
    parts: dict[str, Any] = {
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


def sets_of_forms(result: Any) -> list[Any]:
    """The distinct legs of couplings, or the forms themselves, or none."""
    if isinstance(result, Couplings):
        return distinct(result.legs)
    return [result] if "forms" in result.lineage else []


def stages_of(result: Result) -> list[tuple[str, Any]]:
    """The lineage, with each set of forms."""
    return [
        (stage, each)
        for stage, part in result.lineage.items()
        for each in (sets_of_forms(result) if stage == "forms" else [part])
    ]


def bundle_name(forms: Any) -> str:
    return str(forms._selection.construction)


def leg_name(forms: Any, result: Result) -> str:
    """The bundle, and among several sets of forms the indices of Y that run over this one."""
    if len(sets_of_forms(result)) == 1:
        return bundle_name(forms)
    indices = (index for index, leg in zip("abc", vars(result)["legs"], strict=True) if leg is forms)
    return f"{bundle_name(forms)} ({', '.join(indices)})"


def stage_table(result: Result) -> Table:
    rows = []
    for stage, part in stages_of(result):
        (name, measure), error, settings = _MEASURES[stage], part.measured, part.settings
        name += f" in {leg_name(part, result)}" if stage == "forms" else ""
        shown = error if isinstance(error, Estimate) else float(f"{error:.2g}")
        rows.append([name, measure, shown, float(f"{settings.tol:.2g}"), part.converged, settings.seed])
    hym = result.lineage.get("hym")
    note = f"Stability of the bundle: {hym.stability.verdict}; {hym.stability.reason}." if hym else ""
    chosen = [
        f"{stage}, {part.settings.ansatz}"
        for stage, part in stages_of(result)
        if part.settings.ansatz != "auto"
    ]
    note += f" Ansätze asked for: {'; '.join(chosen)}." if chosen else ""
    return Table(
        "Stages", ["stage", "measure", "reached", "tolerance", "converged", "seed"], rows, note.strip()
    )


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
        note += " A step of the heat flow followed the last." * result.lineage["hym"].smoothed
    return Table("Ansätze", ["fit", "degree", "parameters", "value"], rows, note)


def matter_spectra(couplings: Couplings) -> list[Estimate]:
    """The eigenvalues of the G of each distinct leg, rising, with their scatter over the samples of G."""
    modes = couplings.eigenmodes()
    return [modes[couplings.legs.index(forms)][0] for forms in distinct(couplings.legs)]


def class_table(result: Result) -> Table:
    rows: list[list[Any]] = [
        [leg_name(forms, result), number, class_name(name, result)]
        for forms in sets_of_forms(result)
        for number, name in enumerate(forms.classes)
    ]
    if not isinstance(result, Couplings):
        return Table("Classes", ["bundle", "number", "class"], rows)
    rows = [[*row, result.matter_metric[k, k].real] for k, row in enumerate(rows)]
    return Table("Classes", ["bundle", "number", "class", "G_aa"], rows)


def coupling_table(couplings: Couplings, most: int | None = None) -> Table:
    names = [[class_name(name, couplings) for name in forms.classes] for forms in couplings.legs]
    rows, triples = [], couplings.triples()
    for triple in triples[:most]:
        y, kappa = couplings.normalised[triple], couplings.holomorphic[triple]
        rows.append([*triple, *(own[k] for own, k in zip(names, triple, strict=True)), abs(y), y, kappa])
    note = "Converged" if couplings.converged else "NOT converged"
    note += f": the largest error is {couplings.error:.2%} of the largest |Y|."
    note += f" a, b and c are classes of {', '.join(map(bundle_name, couplings.legs))}."
    if not couplings.physical:
        note += " The classes are normalised within their span, and may mix with those that were left out."
    columns = ["a", "b", "c", "class a", "class b", "class c", "|Y|", "Y", "κ"]
    return Table("Non-zero couplings, largest first", columns, rows, note).head(most, len(triples))


def budget_table(couplings: Couplings) -> Table:
    rows = ([source, float(f"{size:.2g}")] for source, size in couplings.error_budget.items())
    return Table("Sources of the error of G", ["source", "relative error"], rows)


def main_table(result: Result, most: int | None = None) -> Table:
    if isinstance(result, Couplings):
        return coupling_table(result, most)
    return (class_table(result) if "forms" in result.lineage else history_table(result)).head(most)
