"""Sphinx settings. `make docs` builds the manual."""

import re
from importlib import metadata
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.util import logging

project = "hymkit"
release = metadata.version(project)
extensions = ["sphinx.ext.autodoc"]
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "undoc-members": True}
smartquotes = False
html_show_copyright = False
html_theme_options = {"page_width": "1180px", "sidebar_width": "230px"}


def _link_pages(app: Any, tree: nodes.document, page: str) -> None:
    """Pages link to each other's files, which works where the source is read. Point those links at HTML."""
    for link in tree.findall(nodes.reference):
        file, mark, section = link.get("refuri", "").partition("#")
        if file.endswith(".rst") and "//" not in file:
            if not (Path(app.srcdir) / file).exists():
                logging.getLogger(project).warning("no page %s", file, location=link)
            link["refuri"] = app.builder.get_relative_uri(page, file.removesuffix(".rst")) + mark + section


def _escape_formulas(app: Any, kind: str, name: str, target: Any, options: Any, lines: list[str]) -> None:
    """Docstrings are plain text, with `code` in backticks. Their |z| and V* are no markup."""
    prose, mark, examples = "\n".join(lines).partition(">>>")
    prose = re.sub(r"(`[^`]+`)|[|*]", lambda match: rf"{match[1]}\ " if match[1] else rf"\{match[0]}", prose)
    lines[:] = (prose + mark + examples).split("\n")


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _escape_formulas)
    app.connect("doctree-resolved", _link_pages)
