"""One self-contained HTML page about a result."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from matplotlib.figure import Figure

from hymkit.archive import header
from hymkit.information import facts
from hymkit.plots import separately
from hymkit.result import CONVENTIONS, Result
from hymkit.result_tables import (
    budget_table,
    class_table,
    coupling_table,
    history_table,
    model_table,
    stage_table,
)
from hymkit.tables import Table

_MOST_ROWS = 500
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1917; background: white; max-width: 64em;
       margin: 2em auto; padding: 0 1em }
h1, p { overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #d6d3d1; margin-top: 1.8em }
img { max-width: 100% }
p { margin: 1.3em 0 0.4em }
.rows { max-height: 40em; overflow: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.2em 0.7em; vertical-align: top }
th { background: #e7e5e4; position: sticky; top: 0 }
tr:nth-child(even) { background: #fafaf9 }
@media print { .rows { max-height: none } }
"""


def _html(part: Table | Figure | str) -> str:
    if isinstance(part, Table):
        return part.head(_MOST_ROWS).html()
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    part.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    titles = "; ".join(filter(None, (axes.get_title() for axes in part.axes)))
    return (
        f'<img alt="{escape(titles)}" src="data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}">'
    )


def page(title: str, sections: Mapping[str, Iterable[Table | Figure | str]]) -> str:
    """Text is escaped. The page runs no script and loads nothing, and tells the browser so."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    body = (
        "\n".join([f"<h2>{escape(heading)}</h2>", *map(_html, parts)]) for heading, parts in sections.items()
    )
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{escape(title)}</h1>",
        *body,
        f"<p><small>Written by hymkit {escape(header()['hymkit'])}.</small></p>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def report(result: Result, title: str | None = None) -> str:
    parts, figures = result.lineage, separately(result)
    topology = Table(
        "Topology and spectrum", ["quantity", "value"], facts(result.source, parts["metric"]._given)
    )
    sections: dict[str, list[Any]] = {
        "Summary": [stage_table(result)],
        "Model": [model_table(result), topology],
        "Convergence": [figures["convergence"], history_table(result)],
    }
    if "matter" in figures:
        couplings = parts["couplings"]
        sections["Matter metric"] = [figures["matter"], class_table(couplings), budget_table(couplings)]
        sections["Couplings"] = [figures["heat_maps"], coupling_table(couplings, _MOST_ROWS)]
    elif "forms" in parts:
        sections["Harmonic forms"] = [class_table(result)]
    sections["Conventions"] = [Table("Definitions", ["quantity", "definition"], CONVENTIONS.items())]
    return page(str(title or "hymkit report"), sections)
