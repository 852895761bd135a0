"""The three bundles of a coupling by name, so that a file or a scan can state them before V has values."""

from __future__ import annotations

from typing import Any

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.constructions import constructions
from hymkit.algebra.errors import InputError
from hymkit.algebra.validation import as_list
from hymkit.algebra.vertices import Vertex


def named_vertex(source: Any, names: Any) -> Vertex:
    """For names such as ["V", "V", "V.wedge(2)"], which are looked up. The bundles must couple."""
    if not isinstance(source, Bundle):
        raise InputError("Expected a bundle V for the bundles of a coupling, found a manifold alone.")
    known = {str(construction): construction for construction in constructions(source)}
    listed = as_list(names, "the bundles of a coupling")
    if len(listed) != 3 or not all(isinstance(name, str) and name in known for name in listed):
        raise InputError(f"Expected three names among {list(known)}, found {names!r:.80}.")
    return Vertex(tuple(known[name] for name in listed))
