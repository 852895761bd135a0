"""Slope stability, as far as algebra decides it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.coefficients import exact, require_number
from hymkit.algebra.divisors import has_ambient_picard_group
from hymkit.algebra.line_search import LineSearch
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.products import Tensor, Wedge
from hymkit.algebra.subsheaves import Polarised, Subsheaf, best_submonad
from hymkit.algebra.validation import is_sequence

Verdict = Literal["stable", "polystable", "unstable", "semistable", "undecided"]
_POLYSTABLE = ("stable", "polystable")
_ROUNDING = Fraction(1, 10**35)  # relative to a degree: above all that an error of 1e-50 in t can cause


@dataclass(frozen=True, repr=False)
class Stability:
    """A verdict, and what it rests on.

    "semistable" means that a proper subsheaf has the bundle's slope, that no splitting is visible, and
    that nothing worse was found. `slopes` end with the bundle's. Before it comes that of a destabilising
    subsheaf, if there is one; where `reason` says "at least", this is a lower bound.
    """

    verdict: Verdict
    slopes: tuple[Fraction, ...]
    reason: str

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"


def stability(bundle: Bundle, t: Any = None) -> Stability:
    for parameter in bundle.parameters:
        require_number(parameter)
    point = bundle.manifold.kahler_class(t)
    entries = {exact(x, "a Kähler parameter") for x in t} if is_sequence(t) else set()
    if len(entries) <= 1 or all(x.is_Rational for x in entries):  # rounding has not turned t
        return _stability(bundle, point, Fraction(0))
    margin = _ROUNDING * max(Polarised(bundle, point).weights)
    result = _stability(bundle, point, margin)
    if result.verdict == "unstable" and result.slopes[0] - result.slopes[-1] <= margin:
        reason = "the irrational Kähler class is on a wall, to within its rounding"
        return Stability("undecided", result.slopes[-1:], reason)
    return result


@lru_cache(maxsize=64)
def _stability(bundle: Bundle, t: tuple[Fraction, ...], margin: Fraction) -> Stability:
    """The verdict "stable" also holds where rounding has moved degrees by up to `margin`."""
    slope = bundle.slope(t)
    if bundle.rank == 1:
        return Stability("stable", (slope,), "it is a line bundle")
    if is_tangent(bundle) or is_tangent(bundle.dual):
        verdict: Verdict = "stable" if _has_irreducible_holonomy(bundle.manifold) else "polystable"
        return Stability(verdict, (slope,), "Yau's theorem, for the tangent bundle")
    if len(bundle.summands) > 1:
        return _of_sum([part for part, _ in bundle.summands], t, slope, margin)
    if (factors := _factors(bundle)) and all(
        _stability(V, t, margin).verdict in _POLYSTABLE for V in factors
    ):
        return Stability("polystable", (slope,), "products and powers of polystable bundles are polystable")

    polarised = Polarised(bundle, t)
    submonad = best_submonad(polarised)
    if submonad and submonad.slope > slope:
        return _with_subsheaf(submonad, slope)
    search = LineSearch(polarised, margin)
    if found := [subsheaf for subsheaf in (submonad, search.run()) if subsheaf]:
        return _with_subsheaf(max(found), slope)
    if search.is_complete and search.is_empty:
        group = "Z" if len(t) == 1 else f"Z^{len(t)}"
        return Stability(
            "stable", (slope,), f"Hoppe's criterion, with Pic X = {group} by the Lefschetz theorem"
        )
    if not has_ambient_picard_group(bundle.manifold):
        obstacle = "the ambient classes are not known to generate Pic X"
    elif search.is_complete:
        obstacle = "a line bundle of the same slope maps to an exterior power, so Hoppe's criterion fails"
    else:
        obstacle = "the search for a proof was too large"
    return Stability("undecided", (slope,), f"no destabilising subsheaf was found, but {obstacle}")


def _with_subsheaf(subsheaf: Subsheaf, slope: Fraction) -> Stability:
    verdict: Verdict = "unstable" if subsheaf.slope > slope else "semistable"
    bound = "" if subsheaf.is_exact else "at least "
    reason = f"{subsheaf.description} with slope {bound}{subsheaf.slope}, and the bundle has slope {slope}"
    return Stability(verdict, (subsheaf.slope, slope), reason)


def _of_sum(parts: Sequence[Bundle], t: tuple[Fraction, ...], slope: Fraction, margin: Fraction) -> Stability:
    slopes = [part.slope(t) for part in parts]
    if max(slopes) > slope:
        reason = f"the summands have slopes {', '.join(map(str, slopes))}, and their sum has slope {slope}"
        return Stability("unstable", (max(slopes), slope), reason)
    results = [_stability(part, t, margin) for part in parts]
    for verdict in ("unstable", "semistable", "undecided"):
        for part, result in zip(parts, results, strict=True):
            if result.verdict == verdict:
                return Stability(result.verdict, result.slopes, f"in the summand {part}, {result.reason}")
    return Stability("polystable", (slope,), f"the summands are polystable, and all have slope {slope}")


def _factors(bundle: Bundle) -> tuple[Bundle, ...]:
    if isinstance(bundle, Tensor):
        return bundle.left, bundle.right
    return (bundle.base,) if isinstance(bundle, Wedge) else ()


def is_tangent(bundle: Bundle) -> bool:
    """Whether the bundle is presented as a twist of TX."""
    if bundle.manifold.generalised or not (isinstance(bundle, Monad) and bundle.A):
        return False
    return bundle == bundle.manifold.tangent_bundle.twist(bundle.A[0])


def _has_irreducible_holonomy(manifold: CalabiYau) -> bool:
    """Whether no finite cover is a product, as far as the configuration shows it."""
    if all(min(degree) > 0 for degree in manifold.degrees):
        return True  # Lefschetz
    # Below dimension 4 a product has a torus as a factor, and so Euler number 0.
    return manifold.dimension <= 3 and manifold.euler_number != 0
