"""The manifold and bundles of one saved file, each made and lowered once."""

from __future__ import annotations

from typing import Any

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.manifold import CalabiYau
from hymkit.archive import Document
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.model import Model
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Geometry
from hymkit.saved_algebra import (
    bundle_document,
    manifold_document,
    read_bundle,
    read_manifold,
    without_evidence,
)


class Sources:
    """What exists already is reused, since it holds compiled code and may be equal only to itself."""

    def __init__(self, manifold: CalabiYau, backend: str = "jax") -> None:
        self.manifold, self._backend = manifold, backend
        self._bundles: list[tuple[Document, Bundle]] = []
        self._geometries: list[Geometry] = []
        self._fibres: list[tuple[Bundle, Fibres]] = []

    @classmethod
    def read(cls, stored: Document, model: Model | None) -> Sources:
        if model is None or without_evidence(manifold_document(model.manifold)) != without_evidence(stored):
            return cls(read_manifold(stored), model.backend if model else "jax")
        sources, stages = cls(model.manifold, model.backend), model._stages
        sources.change(stages.geometry)
        if model.bundle is not None:
            sources.bundle_document(model.bundle, stages.fibres)
        return sources

    def manifold_document(self) -> Document:
        return manifold_document(self.manifold)

    def bundle_document(self, bundle: Bundle, fibres: list[Fibres] | None = None) -> Document:
        stored = bundle_document(bundle)
        self._bundles.append((without_evidence(stored), bundle))
        if fibres is not None:
            self._fibres += zip((part for part, _ in bundle.summands), fibres, strict=True)
        return stored

    def bundle(self, stored: Document) -> Any:
        wanted = without_evidence(stored)
        if wanted not in (known for known, _ in self._bundles):
            self._bundles.append((wanted, read_bundle(stored, self.manifold)))
        return next(bundle for known, bundle in self._bundles if known == wanted)

    def change(self, geometry: Geometry) -> np.ndarray:
        """The matrix that leads to the coordinates in which monomials are taken."""
        self._geometries.append(geometry)
        return np.asarray(geometry.axes.change)

    def geometry(self, change: np.ndarray) -> Geometry:
        """With the coordinates of the file, which another release or machine need not choose."""
        for geometry in self._geometries:
            if np.array_equal(geometry.axes.change, change):
                return geometry
        geometry = Geometry(lower_manifold(self.manifold), self._backend)
        geometry.axes = geometry.axes._replace(change=change)
        self._geometries.append(geometry)
        return geometry

    def fibres(self, part: Bundle, change: np.ndarray) -> Fibres:
        geometry = self.geometry(change)
        for known, fibres in self._fibres:
            if known == part and fibres.geometry is geometry:
                return fibres
        self._fibres.append((part, Fibres(geometry, lower_bundle(part))))
        return self._fibres[-1][1]
