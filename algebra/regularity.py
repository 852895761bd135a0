"""Smoothness of a manifold and constant rank of a map: proved, refused, or left to a numerical search."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.conormal import entangled, normal_map
from hymkit.algebra.errors import NotABundleError, SingularError
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.surjectivity import Answer, MapOnLocus, is_onto

if TYPE_CHECKING:
    from hymkit.algebra.manifold import CalabiYau

# A longer fraction may be the rounding of a bad value, such as exp(2 pi i / 5) in the Dwork family.
MAX_DENOMINATOR = 10**4
_MAX_ROW_KINDS = 12
_SLACKS, _GENERALISED_WORK = (1, 2, 3, 5), 80_000_000


@dataclass(frozen=True)
class Evidence:
    """What a claim rests on. If it is not `proved`, compiling searches numerically for bad points."""

    proved: bool
    reason: str

    def __str__(self) -> str:
        return f"{'proved' if self.proved else 'not proved'}: {self.reason}"


_NO_VALUES = Evidence(False, "the parameters have no values yet")


def weakest(*parts: Evidence) -> Evidence:
    """The evidence that all of several claims hold."""
    proved = all(part.proved for part in parts)
    return Evidence(proved, "; ".join(dict.fromkeys(part.reason for part in parts if part.proved == proved)))


def check_smooth(manifold: CalabiYau) -> Evidence:
    """Raise SingularError if the Jacobian drops rank on the manifold."""
    if manifold.parameters:
        return _NO_VALUES
    everything, core = list(range(len(manifold.degrees))), entangled(manifold)
    bertini = "Bertini's theorem, for random equations"
    if manifold.is_generic and not core:
        return Evidence(True, bertini)
    # That theorem says nothing on the base locus that most generalised equations have.
    test = partial(is_onto, max_work=_GENERALISED_WORK, slacks=_SLACKS) if core else is_onto
    if manifold.is_generic and core != everything:
        answer = test(normal_map(manifold, core))
        if answer.onto:
            return Evidence(True, f"{answer.method} for the equations {core}, and {bertini}")
    answer = test(normal_map(manifold, everything))
    if answer.onto is False and core and not manifold.is_generic:
        ordinary = [a for a in everything if a not in manifold.generalised]
        if not is_onto(normal_map(manifold, ordinary)).onto:
            return Evidence(False, "the polynomial equations alone are not known to be smooth")
    if answer.onto is False:
        advice = "Change the coefficients, or use CalabiYau.generic."
        raise SingularError(
            f"Expected a smooth manifold, but {manifold} is singular: its Jacobian drops rank on it, as "
            f"shown by {answer.method}. {'Change the configuration.' if manifold.is_generic else advice}"
        )
    return evidence_of(answer, () if manifold.is_generic else manifold.generators)


def check_onto(
    manifold: CalabiYau,
    matrix: TermMatrix,
    sources: Sequence[Degree],
    targets: Sequence[Degree],
    name: str,
    is_random: bool = False,
) -> Evidence:
    """Raise NotABundleError unless `matrix` is onto on every fibre. `is_random`: each entry is generic."""
    if is_random and _generic_map_is_onto(matrix, manifold.dimension):
        return Evidence(True, "a count of dimensions, for a random map")
    entries = list(itertools.chain(*matrix))
    if manifold.parameters or polynomials.free_symbols(entries):
        return _NO_VALUES
    answer = is_onto(MapOnLocus(manifold.ambient, manifold.generators, matrix, sources, targets))
    if answer.onto is False:
        raise not_a_bundle(name, answer.method)
    return evidence_of(answer, entries if manifold.is_generic else [*entries, *manifold.generators])


def not_a_bundle(name: str, method: str) -> NotABundleError:
    return NotABundleError(
        f"Expected {name} to have full rank everywhere, but it drops rank on the manifold, as shown by "
        f"{method}. That gives a sheaf, not a bundle. Change the map, or add summands to B."
    )


def evidence_of(answer: Answer, written: Iterable[Terms]) -> Evidence:
    if answer.onto is None:
        return Evidence(False, answer.method)
    fractions = (x for terms in written for c in terms.values() for x in c.atoms(sympy.Rational))
    if any(x.q > MAX_DENOMINATOR for x in fractions):
        return Evidence(False, "true as written, but long decimals may be the rounding of a bad value")
    return Evidence(True, answer.method)


def _generic_map_is_onto(matrix: TermMatrix, dimension: int) -> bool:
    """Whether no point and covector can kill a generic matrix with these non-zero entries.

    Points, with covectors that are supported on r given rows, form a family of dimension n + r - 1. Each
    column that meets those rows is one condition without base points.
    """
    patterns = [frozenset(j for j, entry in enumerate(row) if entry) for row in matrix]
    kinds = set(patterns)
    if len(kinds) > _MAX_ROW_KINDS:
        return False
    return all(
        len(frozenset().union(*chosen)) >= dimension + sum(map(patterns.count, chosen))
        for size in range(1, len(kinds) + 1)
        for chosen in itertools.combinations(kinds, size)
    )
