"""The rows of a scan, as a table, a plot and a page."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hymkit.algebra.coefficients import to_complex
from hymkit.algebra.errors import InputError
from hymkit.numerics.estimate import Estimate
from hymkit.scan_points import Point
from hymkit.tables import Table

_MOST_PANELS = 8


@dataclass(frozen=True)
class Row:
    """One point of a scan: its exact `moduli`, and the `values` that were measured there in `seconds`.

    `status` is "ok", or "missed" if the tolerance was not met. Otherwise there are no values, and it is
    "singular", "not a bundle", "unstable", "undecided", "refused" or "failed"; `reason` says why. `file`
    holds the whole result.
    """

    moduli: Point
    status: str
    reason: str = ""
    values: dict[str, Estimate] = field(default_factory=dict)
    seconds: float = 0.0
    file: str = ""

    def __str__(self) -> str:
        moduli = ", ".join(f"{name} = {_plain(value):.6g}" for name, value in self.moduli.items())
        values = ", ".join(f"{name} = {value}" for name, value in list(self.values.items())[:4])
        return f"{moduli}: {'. '.join(filter(None, (self.status, values, self.reason)))}"


def _plain(value: Any) -> float | complex:
    number = to_complex(value)
    return number if number.imag else number.real


class Scan(Sequence[Row]):
    """The rows of a scan, in the order of its points. `scan[k]` is a `Row`, and `scan["psi"]` a column.

    A column of moduli is an array. One of measured values is an `Estimate`, with NaN where a row has none.
    """

    def __init__(self, rows: Sequence[Row], title: str, load: Callable[[str], Any]) -> None:
        self._rows, self.title, self._load = tuple(rows), title, load
        self.moduli = list(rows[0].moduli) if rows else []
        self.columns = list(dict.fromkeys(name for row in rows for name in row.values))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self._rows[key]
        if key in self.moduli:
            return np.array([_plain(row.moduli[key]) for row in self])
        if key not in self.columns:
            raise InputError(f"Expected a column among {self.moduli + self.columns}, found {key!r}.")
        cells = [row.values.get(key, Estimate(np.nan, np.nan)) for row in self]
        return Estimate([cell.value for cell in cells], [cell.error for cell in cells])

    def result(self, number: int) -> Any:
        """The whole result at a point: its metric, HYM metric, harmonic forms or couplings."""
        if not self[number].file:
            raise InputError(f"Expected a point that has a result, found {self[number]}")
        return self._load(self[number].file)

    def _shown(self) -> list[str]:
        """Couplings that vanish exactly at every point are left out."""
        return [name for name in self.columns if np.nanmax(abs(self[name].value))]

    def table(self) -> Table:
        names = self._shown()
        cells = (
            [*map(_plain, row.moduli.values()), row.status, *map(row.values.get, names)]
            + [round(row.seconds, 1), row.file, row.reason]
            for row in self
        )
        return Table(self.title, [*self.moduli, "status", *names, "seconds", "file", "reason"], cells)

    def to_csv(self) -> str:
        return self.table().csv()

    def _axes(self) -> dict[str, np.ndarray]:
        """The real directions in which the points differ."""
        parts: dict[str, np.ndarray] = {}
        for name in self.moduli:
            values = self[name]
            is_real = np.isrealobj(values)
            parts |= {name: values} if is_real else {f"Re {name}": values.real, f"Im {name}": values.imag}
        return {name: values for name, values in parts.items() if np.ptp(values)}

    def plot(self, *columns: str) -> Any:
        """A matplotlib figure of these columns, by default the first few.

        One real modulus gives error bars against it, and two a map. More give error bars against each.
        """
        from matplotlib.figure import Figure

        names = columns or self._shown()[:_MOST_PANELS]
        axes = self._axes() or {"point": np.arange(len(self))}
        views = [tuple(axes)] if len(axes) == 2 else [(name,) for name in axes][:_MOST_PANELS]
        shape = max(len(names), 1), len(views)
        figure = Figure(figsize=(7 if shape[1] == 1 else 3 * shape[1], 3 * shape[0]), layout="constrained")
        for name, panels in zip(names, figure.subplots(*shape, squeeze=False), strict=False):
            for view, panel in zip(views, panels, strict=True):
                self._draw(panel, name, {label: axes[label] for label in view})
        if names and any(row.status != "ok" for row in self):
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        return figure

    def _draw(self, panel: Any, name: str, view: dict[str, np.ndarray]) -> None:
        column, statuses = self[name], np.array([row.status for row in self])
        (label, x), *other = view.items()
        panel.set_xlabel(label, parse_math=False)
        panel.set_ylabel(other[0][0] if other else name, parse_math=False)
        if other:
            dots = panel.scatter(x, other[0][1], c=column.value, s=60)
            panel.figure.colorbar(dots).set_label(name, parse_math=False)
        for number, status in enumerate(dict.fromkeys(["ok", *statuses])):
            at, style = statuses == status, {"color": f"C{number}", "label": status}
            if not at.any() or (other and status == "ok"):
                continue
            if other:
                panel.plot(x[at], other[0][1][at], "x", **style)
            elif status in ("ok", "missed"):
                panel.errorbar(x[at], column.value[at], column.error[at], fmt="o", ms=3, capsize=2, **style)
            else:
                on_axis = {"transform": panel.get_xaxis_transform(), "clip_on": False}
                panel.plot(x[at], np.zeros(at.sum()), "x", **on_axis, **style)

    def to_html(self) -> str:
        """One self-contained page."""
        from hymkit.report import page

        return page(self.title, {"Plots": [self.plot()] if self.columns else [], "Points": [self.table()]})

    def _repr_html_(self) -> str:
        return self.table().head(100).html()

    def __repr__(self) -> str:
        return "\n".join([*map(str, self._rows[:40]), *["..."] * (len(self) > 40)])
