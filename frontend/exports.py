"""The model and the numbers of a result, for other programs: as JSON and in the Wolfram language."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.coefficients import exact
from hymkit.archive import header
from hymkit.couplings import Couplings, distinct
from hymkit.forms import HarmonicForms
from hymkit.numerics.estimate import Estimate
from hymkit.result import CONVENTIONS, Result
from hymkit.result_tables import bundle_name, definitions, histories, matter_spectra, stages_of
from hymkit.saved_fits import settings_document


@dataclass(frozen=True)
class _Sparse:
    """An array by its non-zero entries, since symmetry makes most couplings vanish."""

    array: np.ndarray

    @property
    def entries(self) -> tuple[list[Any], list[Any]]:
        return np.argwhere(self.array).tolist(), self.array[self.array != 0].tolist()


def _of_forms(forms: HarmonicForms) -> dict[str, Any]:
    return {"bundle": bundle_name(forms), "classes": [str(name) for name in forms.classes]}


def _of_couplings(couplings: Couplings) -> dict[str, Any]:
    spectra = dict(zip(distinct(couplings.legs), matter_spectra(couplings), strict=True))
    legs = [
        _of_forms(forms) | {"matter_metric": metric, "matter_spectrum": spectra[forms]}
        for forms, metric in zip(couplings.legs, couplings.matter_metrics, strict=True)
    ]
    tensors = {
        name: {"value": _Sparse(tensor.value), "error": _Sparse(tensor.error)}
        for name, tensor in (("holomorphic", couplings.holomorphic), ("normalised", couplings.normalised))
    }
    return {"legs": legs, "physical": couplings.physical, "error_budget": couplings.error_budget, **tensors}


def _contents(result: Result) -> dict[str, Any]:
    parts = result.lineage
    contents = {
        "hymkit": header()["hymkit"],
        "conventions": CONVENTIONS,
        **definitions(result),
        "kahler": [float(t) for t in parts["metric"].kahler],
        "volume": parts["metric"].volume,
        "stages": [
            {"stage": stage, "error": part.measured, "converged": part.converged}
            | settings_document(part.settings)
            for stage, part in stages_of(result)
        ],
        "ansatze": {
            name: [dict(zip(("degree", "parameters", "error"), row, strict=True)) for row in history]
            for name, history in histories(result).items()
        },
    }
    if "hym" in parts:
        contents["stability"] = {
            name: getattr(parts["hym"].stability, name) for name in ("verdict", "reason")
        }
    if isinstance(result, HarmonicForms):
        contents["forms"] = _of_forms(result)
    return contents | (_of_couplings(result) if isinstance(result, Couplings) else {})


def _plain(value: Any) -> Any:
    """Dictionaries and lists, down to single numbers, text and expressions."""
    if isinstance(value, Estimate):
        value = {"value": value.value, "error": value.error}
    if isinstance(value, np.ndarray | np.generic | sympy.MatrixBase):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    return [_plain(part) for part in value] if isinstance(value, list | tuple) else value


def _json(value: Any) -> Any:
    if isinstance(value, _Sparse):
        value = dict(
            zip(("shape", "indices", "values"), (list(value.array.shape), *value.entries), strict=True)
        )
    if isinstance(value, dict):
        return {key: _json(part) for key, part in value.items()}
    if isinstance(value, list | complex):
        return list(map(_json, value if isinstance(value, list) else (value.real, value.imag)))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, sympy.Basic) else value


def as_json(result: Result) -> str:
    """A complex number is [real, imaginary], an exact one is text, and one that is not finite is null."""
    return json.dumps(_json(_plain(_contents(result))), allow_nan=False) + "\n"


def _wolfram_text(text: str) -> str:
    def spelt(character: str) -> str:
        if " " <= character <= "~":
            return f"\\{character}" if character in '"\\' else character
        return f"\\:{ord(character):04x}" if ord(character) < 2**16 else f"\\|{ord(character):06x}"

    return f'"{"".join(map(spelt, text))}"'


def _wolfram_real(number: float) -> str:
    if not math.isfinite(number):
        return "Indeterminate" if math.isnan(number) else "-" * (number < 0) + "Infinity"
    mantissa, _, exponent = repr(number).partition("e")
    # Without a point it would be an exact number, and with 17 digits one of arbitrary precision.
    return mantissa + "." * ("." not in mantissa) + "`" + (f"*^{int(exponent)}" if exponent else "")


def as_mathematica(result: Result) -> str:
    """The coordinates are z[0], z[1], ... whatever their names, so no name of a user's becomes code."""
    renamed = {x: sympy.Symbol(f"z[{j}]") for j, x in enumerate(result.manifold.ambient.coordinates)}

    def code(value: Any) -> str:
        if isinstance(value, dict):
            return (
                "<|" + ",\n".join(f"{_wolfram_text(k)} -> {code(part)}" for k, part in value.items()) + "|>"
            )
        if isinstance(value, list):
            return "{" + ", ".join(map(code, value)) + "}"
        if isinstance(value, _Sparse):
            rules = (
                f"{code([k + 1 for k in at])} -> {code(x)}" for at, x in zip(*value.entries, strict=True)
            )
            return f"SparseArray[{{{', '.join(rules)}}}, {code(list(value.array.shape))}]"
        if isinstance(value, sympy.Basic):
            # Mathematica numbers the roots of a polynomial in another order.
            roots = value.atoms(
                sympy.CRootOf, sympy.AlgebraicNumber, sympy.Sum, sympy.Product, sympy.Integral
            )
            return str(
                sympy.mathematica_code(value.xreplace(renamed | {x: exact(x.evalf(30)) for x in roots}))
            )
        if isinstance(value, complex):
            return f"Complex[{code(value.real)}, {code(value.imag)}]"
        if isinstance(value, str):
            return _wolfram_text(value)
        return _wolfram_real(value) if isinstance(value, float) else "Null" if value is None else str(value)

    return code(_plain(_contents(result))) + "\n"
