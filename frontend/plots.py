"""Figures of a result. They are made without pyplot, so they touch no global state and need no screen."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from hymkit.couplings import Couplings
from hymkit.result import Result
from hymkit.result_tables import histories, leg_name, matter_spectra, sets_of_forms

_WIDTH, _ROW_HEIGHT = 9.0, 3.2
_MOST_SLICES = 4


class Picture(Figure):
    """A figure that a notebook shows whether or not pyplot was imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=110)
        return image.getvalue()


def convergence(result: Any, figure: FigureBase) -> None:
    """The error of each ansatz against its size, and the tolerance."""
    fits = histories(result)
    groups = {
        stage: chosen
        for stage, symbol in (("metric", "σ"), ("hym", "ε"))
        if (chosen := [name for name in fits if name.startswith(symbol)])
    }
    for axes, (stage, names) in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups.items(), strict=True
    ):
        for name in names:
            _, sizes, errors = zip(*fits[name], strict=True)
            axes.errorbar(sizes, [e.value for e in errors], [e.error for e in errors], fmt="o-", label=name)
        if tol := result.lineage[stage].settings.tol:
            axes.axhline(tol, color="grey", linestyle="--", label="tolerance")
        title = "Ricci-flat metric" if stage == "metric" else "HYM metric, trace-free part"
        axes.set(xscale="log", yscale="log", xlabel="real parameters", ylabel=names[0][0], title=title)
        axes.legend()


def _heat_map(axes: Any, values: np.ndarray, top: float, title: str, indices: str) -> Any:
    """Exact zeros are left blank. A small map shows its numbers."""
    shown = np.ma.masked_less_equal(values, 1e-12 * top)
    image = axes.imshow(shown, vmin=0, vmax=top, interpolation="none", aspect="auto")
    axes.set(title=title, ylabel=f"class {indices[0]}", xlabel=f"class {indices[1]}", box_aspect=1)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    for (row, column), value in np.ma.ndenumerate(shown) if max(shown.shape) <= _MOST_SLICES else ():
        colour = "black" if value > top / 2 else "white"
        axes.text(column, row, f"{value:.2g}", color=colour, ha="center", va="center", fontsize=8)
    return image


def matter(couplings: Couplings, figure: FigureBase) -> None:
    """The spectrum of G, and how far the classes are from orthogonal."""
    left, right = figure.subplots(1, 2)
    for forms, spectrum in zip(sets_of_forms(couplings), matter_spectra(couplings), strict=True):
        numbers = np.arange(len(forms))
        left.errorbar(
            numbers, spectrum.value, spectrum.error, fmt="o", markersize=3, label=leg_name(forms, couplings)
        )
    left.legend()
    left.set(yscale="log", title="Spectrum of G", xlabel="number", ylabel="eigenvalue")
    left.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    metric = couplings.matter_metric.value
    lengths = np.sqrt(metric.diagonal().real)
    title = r"$|G_{ab}| / \sqrt{G_{aa} G_{bb}}$"
    figure.colorbar(_heat_map(right, abs(metric) / np.outer(lengths, lengths), 1, title, "ab"))


def heat_maps(couplings: Couplings, figure: FigureBase) -> None:
    """|Y| for each class of the smallest leg. If it has many, the largest over them and the strongest few."""
    axis = int(np.argmin(couplings.normalised.shape))
    sizes, fixed = np.moveaxis(abs(couplings.normalised.value), axis, 0), "abc"[axis]
    chosen, panels = np.arange(len(sizes)), {}
    if len(sizes) > _MOST_SLICES:
        chosen = np.sort(np.argsort(-(sizes**2).sum((1, 2)), kind="stable")[: _MOST_SLICES - 2])
        panels[f"Largest $|Y_{{abc}}|$ over {fixed}"] = sizes.max(0)
    panels |= {f"$|Y_{{abc}}|$ at {fixed} = {k}": sizes[k] for k in chosen}
    row, top = figure.subplots(1, len(panels), squeeze=False)[0], sizes.max() or 1
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        image = _heat_map(axes, values, top, title, "abc".replace(fixed, ""))
    figure.colorbar(image, ax=row, shrink=0.8)


def _rows(result: Result) -> list[Callable[[Any, FigureBase], None]]:
    has_couplings = isinstance(result, Couplings) and result.normalised.value.size
    return [convergence, matter, heat_maps] if has_couplings else [convergence]


def _drawn(result: Result, rows: list[Callable[[Any, FigureBase], None]], figure: Figure | None) -> Figure:
    figure = Picture((_WIDTH, _ROW_HEIGHT * len(rows))) if figure is None else figure
    figure.set_layout_engine("constrained")
    for draw, part in zip(rows, figure.subfigures(len(rows), squeeze=False)[:, 0], strict=True):
        draw(result, part)
    return figure


def overview(result: Result, figure: Figure | None = None) -> Figure:
    return _drawn(result, _rows(result), figure)


def separately(result: Result) -> dict[str, Figure]:
    """Each row of the overview, by the name of the function that draws it."""
    return {draw.__name__: _drawn(result, [draw], None) for draw in _rows(result)}
