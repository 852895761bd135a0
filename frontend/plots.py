"""Figures of a result. They are made without pyplot, so they touch no global state and need no screen."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from hymkit.algebra.errors import InputError
from hymkit.couplings import Couplings
from hymkit.result import Result
from hymkit.result_tables import histories, leg_name, matter_spectra, sets_of_forms

_WIDTH, _ROW_HEIGHT = 9.0, 3.2
_MOST_SLICES = 4
_FAINTEST_VOXEL = 0.02  # Of the largest.
_TITLES = {
    "holomorphic": r"$|\kappa_{abc}|$",
    "normalised": "$|Y_{abc}|$",
    "eigenbasis": "$|Y_{abc}|$ in the eigenbasis of G",
}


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
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend()


def _whole_ticks(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _heat_map(axes: Any, values: np.ndarray, top: float, title: str, indices: str) -> Any:
    """Exact zeros are left blank. A small map shows its numbers."""
    shown = np.ma.masked_less_equal(values, 1e-12 * top)
    image = axes.imshow(shown, vmin=0, vmax=top, interpolation="none", aspect="auto")
    axes.set(title=title, ylabel=f"class {indices[0]}", xlabel=f"class {indices[1]}", box_aspect=1)
    _whole_ticks(axes.xaxis, axes.yaxis)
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
    _whole_ticks(left.xaxis)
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


def _sizes(couplings: Couplings, kind: str) -> np.ndarray:
    if kind not in tuple(_TITLES):
        raise InputError(f"Expected one of {tuple(_TITLES)} for the kind of couplings, found {kind!r}.")
    if not couplings.normalised.value.size:
        raise InputError("Expected couplings to draw, found a leg with no classes.")
    return abs((couplings.in_eigenbasis() if kind == "eigenbasis" else getattr(couplings, kind)).value)


def _grid(
    count: int, most_columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure with `count` panels of this size."""
    columns = min(count, most_columns)
    rows = -(-count // columns)
    figure = Picture((size[0] * columns + 0.8, size[1] * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, k + 1, **options) for k in range(count)]


def slices(couplings: Couplings, kind: str = "normalised") -> Figure:
    """A heat map for each first index of the "holomorphic", "normalised" or "eigenbasis" couplings."""
    sizes = _sizes(couplings, kind)
    figure, panels = _grid(
        len(sizes), max(4 * (len(sizes) <= 4), int(np.ceil(len(sizes) ** 0.5))), (2.3, 2.55)
    )
    for k, (axes, name) in enumerate(zip(panels, couplings.legs[0].classes, strict=True)):
        image = _heat_map(axes, sizes[k], sizes.max() or 1, "", "bc")
        title = f"a = {k}" if kind == "eigenbasis" else f"a = {k}: {name!s:.20}"
        axes.set(xlabel="c", ylabel="b")
        axes.set_title(title, fontsize=9, parse_math=False)
    figure.suptitle(_TITLES[kind])
    figure.colorbar(image, ax=panels, shrink=0.8, aspect=30)
    return figure


def voxels(
    couplings: Couplings, kinds: Sequence[str] = ("holomorphic", "eigenbasis"), sliced: bool = False
) -> Figure:
    """A cube for each coupling above 2% of the largest, or if `sliced` a tile in the plane of its index c."""
    tensors = [_sizes(couplings, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    figure, panels = _grid(len(tensors), 3, (5, 4.4), projection="3d", computed_zorder=False)
    for axes, kind, sizes in zip(panels, np.atleast_1d(kinds), tensors, strict=True):
        colours = ScalarMappable(Normalize(0, sizes.max() or 1))
        shown, sides = sizes > _FAINTEST_VOXEL * sizes.max(), np.array([0.9, 0.9, 0.04 if sliced else 0.9])
        limits = [(-0.5, count - 0.5) for count in sizes.shape]
        for c in range(sizes.shape[2]) if sliced else ():
            axes.plot_surface(*np.meshgrid(*limits[:2]), np.full((2, 2), c), color="grey", alpha=0.15)
        if shown.any():
            corners = np.argwhere(shown) - sides / 2
            faces = colours.to_rgba(sizes[shown])
            axes.bar3d(*corners.T, *sides, color=faces, shade=False, edgecolor="black", linewidth=0.3)
        axes.set(xlim=limits[0], ylim=limits[1], zlim=limits[2], xlabel="a", ylabel="b", zlabel="c")
        axes.set_title(_TITLES[kind])
        axes.view_init(14 if sliced else 25, -60)
        _whole_ticks(axes.xaxis, axes.yaxis, axes.zaxis)
        figure.colorbar(colours, ax=axes, shrink=0.6, pad=0.1)
    return figure


def _band(
    axes: Any, runs: Sequence[Mapping[str, np.ndarray]], key: str, label: str | None, colour: Any
) -> None:
    """Runs are read off at the points of the shortest. Each column of a quantity is one line."""
    points = min((run["points"] for run in runs), key=max)
    columns = [np.reshape(run[key], (len(run["points"]), -1)).T for run in runs]
    values = np.array(
        [[np.interp(points, run["points"], y) for y in own] for run, own in zip(runs, columns, strict=True)]
    )
    # The start has no place on a logarithmic axis, so it stands one step before the first record.
    points = np.where(points > 0, points, points[points > 0].min(initial=2 * points.max() + 2) / 2)
    for k, (mean, spread) in enumerate(zip(values.mean(0), values.std(0, ddof=len(runs) > 1), strict=True)):
        (line,) = axes.plot(points, mean, color=colour, linewidth=1.2, label=None if k else label)
        low = np.maximum(mean - 2 * spread, values[:, k].min(0) / 2)
        axes.fill_between(points, low, mean + 2 * spread, color=line.get_color(), alpha=0.2, linewidth=0)


def training_curves(
    runs: Mapping[str, Sequence[Mapping[str, np.ndarray]]], quantities: Mapping[str, str]
) -> Figure:
    """A panel for each key of `quantities`, under its value, against the number of training points.

    `runs` holds the `.training` of some results under each label. Lines are their means, and bands two
    standard deviations. A label is left out of the panels whose key it lacks.
    """
    having = {
        key: [name for name, own in runs.items() if own and all(key in r for r in own)] for key in quantities
    }
    if missing := [key for key, names in having.items() if not names] or not having:
        raise InputError(
            f"Expected the .training of networks, with {list(quantities)}, found none of {missing}."
        )
    figure, panels = _grid(len(quantities), 2 if len(quantities) == 4 else 3, (4, _ROW_HEIGHT))
    for axes, (key, title) in zip(panels, quantities.items(), strict=True):
        for name in having[key]:
            _band(axes, runs[name], key, name, f"C{list(runs).index(name)}" if len(runs) > 1 else None)
        axes.set(xscale="log", yscale="log", xlabel="training points", title=title)
        if len(runs) > 1:
            axes.legend()
    return figure
