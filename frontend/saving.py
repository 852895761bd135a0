"""Results to and from the saved format. A file lists a result after all those that it was made from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from hymkit.archive import Document, FormatError, pack, parsing, unpack
from hymkit.model import Model
from hymkit.numerics.device import double_precision
from hymkit.result import CONVENTIONS, Saveable, require_model
from hymkit.saved_algebra import unknown
from hymkit.saved_fits import read_settings, settings_document
from hymkit.saved_results import KINDS
from hymkit.saved_sources import Sources


def _write(results: Sequence[Saveable], sources: Sources) -> tuple[Document, list[Saveable]]:
    entries: list[Document] = []
    written: list[Saveable] = []

    def refer(part: Any) -> int:
        if part not in written:
            kind = next((kind for kind in KINDS if type(part) is kind.cls), None)
            if kind is None:
                raise unknown(part)
            settings = settings_document(part.settings)
            entries.append({"kind": kind.name, "settings": settings, **kind.write(part, refer, sources)})
            written.append(part)
        return written.index(part)

    for result in results:
        refer(result)
    return {"conventions": CONVENTIONS, "manifold": sources.manifold_document(), "results": entries}, written


def _read(document: Document, sources: Sources) -> list[Any]:
    readers: dict[str, Callable[..., Saveable]] = {kind.name: kind.read for kind in KINDS}
    results: list[Saveable] = []
    for entry in document["results"]:
        settings = read_settings(entry["settings"])
        results.append(readers[entry["kind"]](entry, results, sources, settings.tol).made_with(settings))
    return results


@double_precision()
def to_bytes(*results: Any) -> bytes:
    """The contents of a file of results on one manifold. They are read back, so what is saved will load."""
    sources = Sources(getattr(results[0], "of", results[0]).manifold)
    document, written = _write(results, sources)
    data = pack(document)
    try:
        copies = _read(unpack(data, "its copy"), sources)
    except (FormatError, LookupError, TypeError, ValueError) as error:
        raise unknown(results[-1], f" that does not load again ({error!r:.200})") from error
    for result, copy in zip(written, copies, strict=True):
        if missing := [name for name in vars(result) if name not in dir(copy)]:
            raise unknown(result, f" with the attribute {missing[0]!r}")
    return data


@double_precision()
def all_from_bytes(data: bytes, model: Model | None = None, name: str = "the data") -> list[Any]:
    """Each result in the contents of a file. They share what they can with `model`; errors say `name`."""
    document, model = unpack(data, name), None if model is None else require_model(model)
    with parsing(name):
        if not document["results"]:
            raise ValueError("no results")
        return _read(document, Sources.read(document["manifold"], model))


def from_bytes(data: bytes, model: Model | None = None, name: str = "the data") -> Any:
    """The last result, which is the one that was saved."""
    return all_from_bytes(data, model, name)[-1]
