"""A table, as HTML, CSV and LaTeX. Text in it stays text in all three."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Integral, Number
from typing import Any

import numpy as np

from hymkit.numerics.estimate import Estimate

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\ they would be read as its options.
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "\n": " ", "\r": " "},
    **{"σ": r"$\sigma$", "ε": r"$\epsilon$", "κ": r"$\kappa$", "ψ": r"$\psi$", "λ": r"$\lambda$"},
}


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


@dataclass(frozen=True)
class Formula:
    """A cell that is `latex` in LaTeX, which must hold no text of users, and `text` elsewhere."""

    text: str
    latex: str

    def __str__(self) -> str:
        return self.text


def _shown(cell: Any) -> Any:
    """Without an imaginary part that is only rounding."""
    is_real = isinstance(cell, Estimate) and abs(cell.value.imag) <= 1e-12 * abs(cell.value)
    return cell.real if is_real else cell


def _text(cell: Any) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, Number) and not isinstance(cell, Integral):
        return f"{cell:.6g}" if isinstance(cell, float | complex) else str(cell)
    return "" if cell is None else str(_shown(cell))


def _latex(cell: Any) -> str:
    if isinstance(cell, Estimate):
        return _shown(cell)._repr_latex_() or ""
    return f"${cell.latex}$" if isinstance(cell, Formula) else latex_text(_text(cell))


def _inert(cell: Any) -> Any:
    """Spreadsheets run text that begins like a formula, unless an apostrophe leads it."""
    if cell is None or isinstance(cell, Number | np.bool_):
        return cell
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) or text.startswith(("\t", "\r")) else text


def _split(name: str, cells: Sequence[Any]) -> dict[str, list[Any]]:
    """One column as columns of text or real numbers."""
    if not any(isinstance(cell, Estimate | complex) for cell in cells):
        return {name: list(cells)}
    values = [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
    columns = {name: values}
    if any(isinstance(value, complex) for value in values):
        columns = {
            f"{name} {part}": [getattr(value, part, value) for value in values] for part in ("real", "imag")
        }
    if any(isinstance(cell, Estimate) for cell in cells):
        columns[f"{name} error"] = [getattr(cell, "error", None) for cell in cells]
    return columns


class Table:
    """Cells are text, numbers, booleans, scalar `Estimate`s, `Formula`s or None."""

    def __init__(
        self, title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], note: str = ""
    ) -> None:
        self.title, self.columns, self.rows, self.note = title, list(columns), list(map(list, rows)), note

    def head(self, count: int | None, total: int = 0) -> Table:
        """The first rows, with a note of how many there are: `total`, if not all were made."""
        rows, total = self.rows[:count], max(total, len(self.rows))
        cut = f"The first {len(rows)} of {total:,} rows. " * (total > len(rows))
        return Table(self.title, self.columns, rows, cut + self.note)

    def html(self) -> str:
        columns = range(len(self.columns))
        sides = [
            "left" if any(isinstance(row[k], str | Formula) for row in self.rows) else "right"
            for k in columns
        ]

        def cell(tag: str, value: Any, side: str) -> str:
            text = _text(value)
            style = f"text-align:{side};" + (
                "white-space:nowrap" if len(text) < 40 else "overflow-wrap:anywhere"
            )
            if isinstance(value, bool | np.bool_) and not value:
                style += ";color:#c2410c;font-weight:bold"
            return f'<{tag} style="{style}">{escape(text)}</{tag}>'

        def row(tag: str, values: list[Any]) -> str:
            return f"<tr>{''.join(cell(tag, *pair) for pair in zip(values, sides, strict=True))}</tr>"

        body = "\n".join(row("td", values) for values in self.rows)
        note = f"<br><small>{escape(self.note)}</small>" * bool(self.note)
        return (
            f'<p><b>{escape(self.title)}</b>{note}</p><div class="rows"><table>\n'
            f"<thead>{row('th', self.columns)}</thead>\n<tbody>{body}</tbody></table></div>"
        )

    def csv(self, **constants: Any) -> str:
        """Every digit is kept. A complex column becomes two; errors and `constants` get their own."""
        columns = [
            [heading, *cells]
            for k, name in enumerate(self.columns)
            for heading, cells in _split(name, [row[k] for row in self.rows]).items()
        ]
        columns += [[name, *[value] * len(self.rows)] for name, value in constants.items()]
        csv.writer(text := io.StringIO()).writerows(map(_inert, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    def latex(self) -> str:
        """A longtable, which breaks across pages and needs the package of that name."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [self.columns, *self.rows])
        caption = latex_text(f"{self.title}. {self.note}".strip())
        top = [rf"\begin{{longtable}}{{{'l' * len(self.columns)}}}", rf"\caption{{{caption}}} \\"]
        heads = [header + r" \hline \endfirsthead", header + r" \hline \endhead"]
        return "\n".join(
            [r"{\footnotesize\setlength{\tabcolsep}{3pt}", *top, *heads, *rows, "\\end{longtable}}\n"]
        )

    _repr_html_ = html
