"""Classes, their reference representatives and the corrections that make them harmonic, as data."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.archive import Document
from hymkit.bridge.plain import ClassData, Polynomials
from hymkit.numerics.corrections import Sections
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.harmonic import SummandForms
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.sector_corrections import SectorCorrections
from hymkit.saved_algebra import unknown
from hymkit.saved_fits import fields, locate, monomials_document


def basis_names(bundle: Bundle) -> list[Any]:
    """The Laurent monomial that names each class of `h1_basis()`."""
    return [element._name() for element in bundle.h1_basis()]


def _reference_document(reference: ReferenceForms) -> Document:
    if type(reference) is not ReferenceForms:
        raise unknown(reference)
    stored = fields(reference.classes, ClassData, "forms potentials charges")
    for name in ("forms", "potentials"):
        stored[name] = fields(stored[name], Polynomials, "shape entries exponents coefficients")
    return stored


def _read_reference(stored: Document, fibres: Fibres) -> ReferenceForms:
    forms, potentials = (
        Polynomials(**stored[name] | {"shape": tuple(stored[name]["shape"])})
        for name in ("forms", "potentials")
    )
    return ReferenceForms(fibres, ClassData(forms, potentials, stored["charges"]))


def _corrections_document(corrections: Any) -> Document:
    """c[class, left, right]: a whole array, or else its entries at `places` (entries, 3)."""
    if not isinstance(corrections, FullCorrections | SectorCorrections):
        raise unknown(corrections)
    sections, table = corrections.sections, np.asarray(corrections._coefficients)
    stored = {
        "twist": sections.twist,
        **{k: monomials_document(getattr(sections, k)) for k in ("left", "right")},
    }
    if isinstance(corrections, FullCorrections):
        return stored | {"values": table[:, sections.slots], "places": None}
    places, values = [], []
    for sector, members in enumerate(corrections._members):
        used = corrections._used[sector]
        slots, right = corrections._pairs[sector][used].T
        for column in range(len(members)):
            places.append(
                np.column_stack([0 * right + len(places), sections.slots.searchsorted(slots), right])
            )
            values.append(table[sector][used][:, column])
    return stored | {"values": np.concatenate(values), "places": np.concatenate(places).astype(np.int32)}


def _read_corrections(stored: Document, hym: SummandMetric, classes: np.ndarray, sectors: np.ndarray) -> Any:
    sections = Sections(hym.lines.metric, hym.fibres.bundle.degrees, stored["twist"])
    (left, of_left), (right, of_right) = (locate(stored[k], getattr(sections, k)) for k in ("left", "right"))
    slots = sections.slots[left]
    corrections: Any
    if stored["places"] is None:
        corrections = FullCorrections(sections, classes)
        table = np.zeros(corrections._coefficients.shape, complex)
        table[:, slots[:, None], right] = stored["values"] * np.outer(of_left, of_right)
    else:
        owner, i, j = stored["places"].T
        values, keys = stored["values"] * of_left[i] * of_right[j], slots[i] * len(sections.right) + right[j]
        groups = np.split(np.arange(len(classes)), np.flatnonzero(np.diff(sectors)) + 1)
        products = [np.unique(keys[np.isin(owner, group)]) for group in groups]
        pairs = [np.column_stack(np.divmod(found, len(sections.right))) for found in products]
        corrections = SectorCorrections(sections, pairs, [classes[group] for group in groups])
        table = np.zeros(corrections._coefficients.shape, complex)
        for sector, (group, found) in enumerate(zip(groups, products, strict=True)):
            own = np.isin(owner, group)
            rows = np.flatnonzero(corrections._used[sector])[found.searchsorted(keys[own])]
            table[sector].reshape(-1, table.shape[-1])[rows, owner[own] - group[0]] = values[own]
    corrections._coefficients = jnp.asarray(table)
    return corrections


def summand_document(forms: SummandForms) -> Document:
    stored = fields(
        forms, SummandForms, "classes sectors excess relative_excess", "metric reference corrections"
    )
    return stored | {
        "reference": _reference_document(forms.reference),
        "corrections": forms.corrections and _corrections_document(forms.corrections),
    }


def read_summand(stored: Document, hym: SummandMetric, fibres: Fibres) -> SummandForms:
    classes, sectors = stored["classes"], stored["sectors"]
    corrections = stored["corrections"] and _read_corrections(stored["corrections"], hym, classes, sectors)
    reference = _read_reference(stored["reference"], fibres)
    return SummandForms(
        hym, reference, classes, sectors, corrections, stored["excess"], stored["relative_excess"]
    )
