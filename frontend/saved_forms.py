"""Classes, their reference representatives and the corrections that make them harmonic, as data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import cohomology_class
from hymkit.algebra.constructions import Construction
from hymkit.archive import Document, FormatError
from hymkit.bridge.plain import ClassData, Polynomials
from hymkit.forms import Selection
from hymkit.numerics.corrections import Sections
from hymkit.numerics.families import Member
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.full_corrections import FullCorrections
from hymkit.numerics.harmonic import SummandForms
from hymkit.numerics.hym import SummandMetric
from hymkit.numerics.network_corrections import HeadedNetwork, NetworkCorrections
from hymkit.numerics.reference_forms import ReferenceForms
from hymkit.numerics.sector_corrections import SectorCorrections
from hymkit.saved_algebra import class_document, number, read_class, read_number, unknown
from hymkit.saved_fits import fields, locate, monomials_document


def selection_document(selection: Selection) -> Document:
    """`coordinates` are in `basis`, which lists those classes of `h1_basis()` that are needed."""
    fields(selection, Selection, "classes coordinates construction is_block")
    bundle, used = selection.construction.bundle, np.flatnonzero(selection.coordinates.any(axis=0))
    basis = bundle.h1_basis()

    def named(k: int) -> Document:
        polynomial = basis[k].polynomial
        name = None if polynomial is None else class_document(polynomial)
        return {"number": k, "monomial": number(basis[k]._name()), "name": name}

    return {
        "powers": selection.construction.powers,
        "classes": [class_document(name, bundle) for name in selection.classes],
        "orthogonal": selection.is_block,
        "basis": [named(k) for k in used.tolist()],
        "coordinates": selection.coordinates[:, used],
    }


def read_selection(stored: Document, base: Bundle) -> Selection:
    """If `h1_basis()` has changed since, the classes are found again from their polynomials."""
    construction = Construction(base, *stored["powers"])
    bundle, old = construction.bundle, {entry["number"]: entry for entry in stored["basis"]}
    basis = bundle.h1_basis()
    if all(k < len(basis) and basis[k]._name() == read_number(entry["monomial"]) for k, entry in old.items()):
        coordinates = np.zeros((len(stored["classes"]), len(basis)), complex)
        coordinates[:, list(old)] = stored["coordinates"]
        classes = tuple(read_class(name, bundle) for name in stored["classes"])
        return Selection(classes, coordinates, construction, stored["orthogonal"])
    if not all(entry["name"] for entry in old.values()) or any(c.get("bundle") for c in stored["classes"]):
        raise FormatError(
            f"Expected the basis of H^1({construction}) that the forms were saved in, found another, and no "
            "polynomials name their classes. Load them with the release that saved them, on "
            "the same kind of machine."
        )
    new = {k: cohomology_class(bundle, read_class(entry["name"], bundle)) for k, entry in old.items()}

    def moved(name: Document) -> Any:
        if "combination" not in name:
            return read_class(name, bundle)
        return sum(read_number(x) * new[k] for k, x in name["combination"])

    found = Selection.read(base, [moved(name) for name in stored["classes"]], bundle)
    return replace(found, is_block=stored["orthogonal"])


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


def sections_document(sections: Sections) -> Document:
    """The monomials m and t of the products conj(m) t of one twist."""
    monomials = {side: monomials_document(getattr(sections, side)) for side in ("left", "right")}
    return {"twist": sections.twist, **monomials}


class Products:
    """The stored products conj(m_i) t_j of a summand, and where they sit in its `sections`."""

    def __init__(self, stored: Document, hym: SummandMetric) -> None:
        self.sections = Sections(hym.lines.metric, hym.fibres.bundle.degrees, stored["twist"])
        self._left, self._right = (locate(stored[k], getattr(self.sections, k)) for k in ("left", "right"))

    def find(self, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(slot of m, number of t, factor): a stored product is the factor times that of the sections."""
        (left, of_left), (right, of_right) = self._left, self._right
        return self.sections.slots[left[i]], right[j], of_left[i] * of_right[j]

    def whole(self, values: np.ndarray) -> np.ndarray:
        """Stored coefficients (..., left, right), as those of the sections: (..., slots, monomials t)."""
        sections = self.sections
        table = np.zeros((*values.shape[:-2], np.prod(sections.layout), len(sections.right)), values.dtype)
        i, j = np.arange(values.shape[-2])[:, None], np.arange(values.shape[-1])
        slots, right, factors = self.find(i, j)
        table[..., slots, right] = values * factors
        return table


def _network_document(corrections: NetworkCorrections) -> Document:
    """The hidden layers, and the heads as [feature, real or imaginary, class, left, right]."""
    stored = fields(corrections, NetworkCorrections, "sections member")
    (*layers, heads), sections = stored["member"].parameters, stored["sections"]
    return sections_document(sections) | {"layers": layers, "values": heads[..., sections.slots, :]}


def _read_network(stored: Document, products: Products, classes: int) -> NetworkCorrections:
    layers = stored["layers"]
    family = HeadedNetwork(products.sections, tuple(layer.shape[1] for layer in layers), classes)
    parameters = *layers, products.whole(stored["values"])
    if [array.shape for array in parameters] != family.shapes:
        raise ValueError(f"a network whose arrays are not of the shapes {family.shapes}")
    return NetworkCorrections(products.sections, Member(family, parameters))


def _corrections_document(corrections: Any) -> Document:
    """c[class, left, right]: a whole array, or else its entries at `places` (entries, 3)."""
    if isinstance(corrections, NetworkCorrections):
        return _network_document(corrections)
    if not isinstance(corrections, FullCorrections | SectorCorrections):
        raise unknown(corrections)
    sections, table = corrections.sections, np.asarray(corrections._coefficients)
    stored = sections_document(sections)
    if isinstance(corrections, FullCorrections):
        return stored | {"values": table[:, sections.slots], "places": None}
    places: list[np.ndarray] = []
    values = []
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
    products = Products(stored, hym)
    sections = products.sections
    if "layers" in stored:
        return _read_network(stored, products, len(classes))
    corrections: Any
    if stored["places"] is None:
        corrections = FullCorrections(sections, classes)
        table = products.whole(stored["values"]).reshape(corrections._coefficients.shape)
    else:
        owner, i, j = stored["places"].T
        slots, right, factors = products.find(i, j)
        values, keys = stored["values"] * factors, slots * len(sections.right) + right
        groups = np.split(np.arange(len(classes)), np.flatnonzero(np.diff(sectors)) + 1)
        used = [np.unique(keys[np.isin(owner, group)]) for group in groups]
        pairs = [np.column_stack(np.divmod(found, len(sections.right))) for found in used]
        corrections = SectorCorrections(sections, pairs, [classes[group] for group in groups])
        table = np.zeros(corrections._coefficients.shape, complex)
        for sector, (group, found) in enumerate(zip(groups, used, strict=True)):
            own = np.isin(owner, group)
            rows = np.flatnonzero(corrections._used[sector])[found.searchsorted(keys[own])]
            table[sector].reshape(-1, table.shape[-1])[rows, owner[own] - group[0]] = values[own]
    corrections._coefficients = jnp.asarray(table)
    return corrections


def summand_document(forms: SummandForms) -> Document:
    stored = fields(
        forms, SummandForms, "classes sectors excess relative_excess training", "metric reference corrections"
    )
    return stored | {
        "reference": _reference_document(forms.reference),
        "corrections": forms.corrections and _corrections_document(forms.corrections),
    }


def read_summand(stored: Document, hym: SummandMetric) -> SummandForms:
    classes, sectors = stored["classes"], stored["sectors"]
    corrections = stored["corrections"] and _read_corrections(stored["corrections"], hym, classes, sectors)
    reference = _read_reference(stored["reference"], hym.fibres)
    measures = stored["excess"], stored["relative_excess"], stored.get("training", {})
    return SummandForms(hym, reference, classes, sectors, corrections, *measures)
