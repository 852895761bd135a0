"""Results to and from the saved format. A file lists a result after all those that it was made from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hymkit.algebra.errors import InputError
from hymkit.archive import Document, FormatError, pack, parsing, unpack
from hymkit.model import Model
from hymkit.numerics.device import double_precision
from hymkit.result import CONVENTIONS, Result
from hymkit.saved_algebra import unknown
from hymkit.saved_fits import read_settings, settings_document
from hymkit.saved_results import KINDS
from hymkit.saved_sources import Sources


def _write(result: Result, sources: Sources) -> Document:
    entries: list[Document] = []
    numbers: dict[int, int] = {}

    def refer(part: Any) -> int:
        if id(part) not in numbers:
            kind = next((kind for kind in KINDS if type(part) is kind.cls), None)
            if kind is None:
                raise unknown(part)
            settings = settings_document(part.settings)
            entries.append({"kind": kind.name, "settings": settings, **kind.write(part, refer, sources)})
            numbers[id(part)] = len(entries) - 1
        return numbers[id(part)]

    refer(result)
    return {"conventions": CONVENTIONS, "manifold": sources.manifold_document(), "results": entries}


def _read(document: Document, sources: Sources) -> Any:
    readers: dict[str, Callable[..., Result]] = {kind.name: kind.read for kind in KINDS}
    results: list[Result] = []
    for entry in document["results"]:
        settings = read_settings(entry["settings"])
        results.append(readers[entry["kind"]](entry, results, sources, settings.tol).made_with(settings))
    return results[-1]


@double_precision()
def to_bytes(result: Result) -> bytes:
    """The contents of the file of a result. They are read back first, so that what is saved will load."""
    sources = Sources(result.manifold)
    data = pack(_write(result, sources))
    try:
        copy = _read(unpack(data, "its copy"), sources)
    except (FormatError, LookupError, TypeError, ValueError) as error:
        raise unknown(result, f" that does not load again ({error!r:.200})") from error
    if missing := [name for name in vars(result) if not hasattr(copy, name)]:
        raise unknown(result, f" with the attribute {missing[0]!r}")
    return data


@double_precision()
def from_bytes(data: bytes, model: Model | None = None, name: str = "the data") -> Any:
    """The result in the contents of a file. It shares what it can with `model`; errors call it `name`."""
    if model is not None and not isinstance(model, Model):
        raise InputError(f"Expected what .compile() returns for model=, found {model!r:.80}.")
    document = unpack(data, name)
    with parsing(name):
        return _read(document, Sources.read(document["manifold"], model))
