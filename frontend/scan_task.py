"""One point of a scan, as any process can solve it from plain data."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import combinations
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
import sympy

from hymkit.algebra import errors
from hymkit.algebra.validation import is_sequence
from hymkit.archive import Document
from hymkit.numerics.estimate import Estimate
from hymkit.runs import solve
from hymkit.saved_algebra import read_source
from hymkit.scan_points import Point
from hymkit.scan_table import Row

MOST_COUPLINGS = 8**3  # beyond which a row does not list single couplings
_UNPHYSICAL = "The classes are normalised within their span, which may mix with the other classes."

# The first that fits. What has the status "failed" is no property of the point, and is tried again.
_STATUSES = (
    (errors.SingularError, "singular"),
    (errors.NotABundleError, "not a bundle"),
    (errors.UnstableError, "unstable"),
    (errors.UndecidedStabilityError, "undecided"),
    ((errors.InputError, errors.SizeError, errors.UndeterminedError), "refused"),
    (Exception, "failed"),
)


class Outcome(NamedTuple):
    """A row, and the saved result, which is empty if there is none."""

    row: Row
    data: bytes = b""

    @classmethod
    def of_error(cls, point: Point, error: Exception) -> Outcome:
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        reason = str(error) if isinstance(error, errors.HymkitError) else f"{type(error).__name__}: {error}"
        return cls(Row(point, status, reason))


def missed_by(result: Any) -> str:
    """Empty if the result met its tolerance."""
    return (
        ""
        if result.converged
        else f"The error is {float(result.measured):.1e}, not {result.settings.tol:.1e}."
    )


def symbols_in(value: Any) -> set[sympy.Symbol]:
    if is_sequence(value):
        return set().union(*map(symbols_in, value))
    return set(value.free_symbols) if isinstance(value, sympy.Expr) else set()


def _at(value: Any, point: Point) -> Any:
    if is_sequence(value):
        return [_at(part, point) for part in value]
    moduli = {x: point[x.name] for x in symbols_in(value) if x.name in point}
    return value.xreplace(moduli) if moduli else value


def _measured(result: Any) -> dict[str, Estimate]:
    """The numbers of a row, those of the last stage first."""
    stages, values = result.lineage, {}
    if couplings := stages.get("couplings"):
        sizes = abs(couplings.normalised)
        if sizes.value.size != 1:
            values["sum |Y|^2"] = couplings.derived(lambda tensor: np.sum(abs(tensor) ** 2))
        if sizes.value.size <= MOST_COUPLINGS:
            same = [(m, n) for m, n in combinations(range(3), 2) if couplings.legs[m] is couplings.legs[n]]
            for triple in np.ndindex(sizes.shape):
                if all(triple[m] <= triple[n] for m, n in same):
                    values[f"|Y[{','.join(map(str, triple))}]|"] = sizes[triple]
    if "forms" in stages:
        error = max(forms.error for forms in getattr(result, "legs", [result]))
        values["form error"] = Estimate(float(f"{error:.2g}"), 0)  # Only its size is known.
    if "hym" in stages:
        values["HYM error"] = stages["hym"].error
    return values | {"sigma": stages["metric"].sigma}


@dataclass(frozen=True)
class Task:
    """A family in its saved form, and the options of `hymkit.runs.solve`, which may hold its symbols."""

    family: Document
    backend: str
    options: dict[str, Any]

    def _solve(self, point: Point, start: bytes) -> Outcome:
        from hymkit.saving import from_bytes, to_bytes

        began, family = monotonic(), read_source(self.family)
        model = family.compile(self.backend, {x: point[x.name] for x in family.parameters})
        options = {name: _at(value, point) for name, value in self.options.items()}
        with warnings.catch_warnings(action="ignore", category=errors.ConvergenceWarning):
            result = solve(model, start=from_bytes(start) if start else None, **options)
        miss = missed_by(result)
        reason = miss if getattr(result, "physical", True) else f"{miss} {_UNPHYSICAL}".strip()
        values, data = _measured(result), to_bytes(result)
        return Outcome(Row(point, "missed" if miss else "ok", reason, values, monotonic() - began), data)

    def __call__(self, point: Point, start: bytes) -> Outcome:
        """The outcome at a point, from the saved result of a neighbour. No error ends a scan."""
        try:
            return self._solve(point, start)
        except Exception as error:
            return Outcome.of_error(point, error)
