"""The bundles that one monad V gives: its dual, the exterior powers of both, and End V."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import CohomologyClass
from hymkit.algebra.errors import InputError
from hymkit.algebra.products import Wedge, line_bundles
from hymkit.algebra.representatives import require_monad
from hymkit.algebra.validation import is_sequence


@dataclass(frozen=True)
class Construction:
    """Lambda^up V (x) Lambda^down V*, where one power is 0 or both are 1."""

    base: Bundle
    up: int = 1
    down: int = 0

    @property
    def powers(self) -> tuple[int, int]:
        return self.up, self.down

    @property
    def charge(self) -> int:
        """Under the scaling of V. End V alone has none."""
        return self.up - self.down

    @property
    def is_product(self) -> bool:
        return self.up + self.down > 1

    @cached_property
    def bundle(self) -> Bundle:
        if not self.charge:
            return self.base.end
        side, power = self.base if self.up else self.base.dual, abs(self.charge)
        return side.wedge(power) if power == 1 or line_bundles(side) else Wedge(side, power)

    def __str__(self) -> str:
        if not self.charge:
            return "V.end"
        return "V" + f".wedge({abs(self.charge)})" * (abs(self.charge) > 1) + ".dual" * (self.charge < 0)


def constructions(base: Bundle) -> Iterator[Construction]:
    """All of them. Where two are equal as bundles, as V.wedge(2) and V.dual at rank 3, the first is meant."""
    yield Construction(base)
    require_monad(base, "forms in its dual, exterior powers and endomorphisms")
    yield Construction(base, 0, 1)
    for power in range(2, base.rank):
        yield from (Construction(base, power, 0), Construction(base, 0, power))
    yield Construction(base, 1, 1)


def read_construction(base: Bundle, bundle: Any = None, classes: Any = None) -> Construction:
    """The construction that `bundle` is; by default the one that the `classes` belong to, or else V."""
    if bundle is None:
        owners = (
            x.bundle for x in (classes if is_sequence(classes) else ()) if isinstance(x, CohomologyClass)
        )
        return _holding(base, next(owners, base))
    if isinstance(bundle, Bundle):
        for candidate in constructions(base):
            if candidate.bundle == bundle:
                return candidate
    raise InputError(
        f"Expected one of V, V.dual, V.wedge(k), V.wedge(k).dual and V.end for V = {base!r}, with k below "
        f"its rank, found {bundle!r:.120}."
    )


def _holding(base: Bundle, owner: Bundle) -> Construction:
    """The construction that is `owner`, or else the first that has it as a summand."""
    for whole in True, False:
        for found in constructions(base):
            if owner in ([found.bundle] if whole else [part for part, _ in found.bundle.summands]):
                return found
    raise InputError(
        f"Expected a class of V = {base!r}, of its dual, their exterior powers or V.end, found one of "
        f"another bundle, {owner!r}. Take it from the .h1_basis() of one of those, or give its .polynomial."
    )


def read_leg(base: Bundle, given: Any) -> tuple[Construction, Any]:
    """One of the three arguments of a coupling: a bundle, for all its classes, or a list of classes."""
    if isinstance(given, Bundle):
        return read_construction(base, given), None
    return read_construction(base, None, given), given
