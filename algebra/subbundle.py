"""The subbundle of a sum B of line bundles that some sections span.

For r sections of V(k), the minor in the rows I is a product  volume * P_I.  The volume is their determinant
in V, and P is the inclusion of det V in Lambda^r B. P is the solution of P ^ section = 0 of least degree,
which gives c1. The rank is constant exactly when neither the P_I nor the volumes have a common zero.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy

from hymkit.algebra import polynomials, topology
from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.coefficients import require_number, to_complex
from hymkit.algebra.complexes import Complex, monad_complex
from hymkit.algebra.errors import InputError, NotABundleError, SizeError, UndeterminedError
from hymkit.algebra.gluing import Charts
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.maps import difference, negated, read_degrees, read_map
from hymkit.algebra.monad import Degrees, Monad
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.regularity import Evidence, evidence_of, weakest
from hymkit.algebra.relations import Rows, divide, last_nonzero_wedge, relations, wedges
from hymkit.algebra.stability import Stability
from hymkit.algebra.surjectivity import MapOnLocus, is_onto
from hymkit.algebra.validation import as_list, seeded_generator

MAX_CANDIDATES = 5_000  # degrees that one search may try
_WEIGHT_BOUND = 2**30  # of the integers in a random combination of sections


def from_sections(manifold: CalabiYau, sections: Any, *, B: Any, twist: Any = None) -> Subbundle:
    """The bundle V inside the sum of the O(B[a]) such that `sections` span V(twist) at every point.

    A section is a list or a column of polynomials, of degrees B[a] + twist.

    >>> X = CalabiYau.generic([[1, 2], [2, 3]])
    >>> x, y, z = X.ambient.factors[1]
    >>> V = from_sections(X, [[y, -x, 0], [z, 0, -x], [0, z, -y]], B=[(0, 0)] * 3, twist=(0, 1))
    >>> V.rank, V.c1, V.as_monad()
    (2, (0, -1), ker(O(0, 0)^3 -> O(0, 1)))
    """
    if not isinstance(manifold, CalabiYau):
        raise InputError(f"Expected a CalabiYau as the first argument, found {manifold!r}.")
    manifold.require_ordinary("A bundle given by its sections")
    ambient = manifold.ambient
    B = read_degrees(B, ambient, "B")
    twist = (0,) * len(ambient.dimensions) if twist is None else ambient.as_degree(twist, "the twist")
    if isinstance(sections, sympy.MatrixBase):
        raise InputError("Expected a list of sections, found a matrix. For its columns pass M.T.tolist().")
    listed = [as_list(section, "a section") for section in as_list(sections, "the sections")]
    if not (B and listed) or any(len(section) != len(B) for section in listed):
        raise InputError(
            f"Expected at least one section, each with an entry for the {len(B)} summands of B, found "
            f"sections of lengths {[len(section) for section in listed]}."
        )
    columns = read_map(listed, negated(B), [twist] * len(listed), ambient, "sections")
    assert columns is not None
    for parameter in polynomials.free_symbols(itertools.chain(manifold.terms, *columns)):
        require_number(parameter)
    return _span(manifold, B, twist, columns)


def _span(manifold: CalabiYau, B: Degrees, twist: Degree, columns: TermMatrix) -> Subbundle:
    generator, rows = seeded_generator(0, 4), polynomials.transpose(columns, len(B))

    def combinations(count: int) -> TermMatrix:
        weights = generator.integers(-_WEIGHT_BOUND, _WEIGHT_BOUND, (count, len(columns))).tolist()
        return tuple(tuple(polynomials.add(*map(polynomials.scale, row, w)) for row in rows) for w in weights)

    first = combinations(min(len(B), len(columns)))
    if not (minors := last_nonzero_wedge(manifold, first)):
        raise InputError("Expected sections that span a bundle, but they all vanish on the manifold.")
    pivots = min(minors, key=lambda chosen: (sum(_total(B[a] for a in chosen)), len(minors[chosen])))
    rank = len(pivots)
    c1, pluecker = _determinant(manifold, B, twist, first[:rank], [pivots, *(minors.keys() - {pivots})])

    # Generic members of a system with no base point have no common zero, once they outnumber the dimension.
    frames = [first[:rank], *(combinations(rank) for _ in range(manifold.dimension * (len(columns) > rank)))]
    volumes = []
    for frame in frames:
        *_, square = wedges([[column[a] for a in pivots] for column in frame])
        if (volume := divide(manifold, square[tuple(range(rank))], pluecker[pivots])) is None:
            raise _not_polynomial()
        volumes.append(volume)
    evidence = weakest(*(_no_common_zero(manifold, row, columns) for row in (pluecker.values(), volumes)))
    return Subbundle(manifold, B, twist, columns, pivots, c1, tuple(frames), tuple(volumes), evidence)


def _determinant(
    manifold: CalabiYau, B: Degrees, twist: Degree, frame: TermMatrix, subsets: Sequence[Rows]
) -> tuple[Degree, dict[Rows, Terms]]:
    """c1, and the Pluecker coordinates P_I, of the span of columns with non-zero minors in `subsets`."""
    rank, larger = len(frame), _linking_rows(subsets, len(B))

    def entry(column: Sequence[Terms], rows: Rows, subset: Rows) -> Terms:
        slots = [k for k, a in enumerate(rows) if a not in subset]
        return polynomials.scale(column[rows[slots[0]]], (-1) ** slots[0]) if len(slots) == 1 else {}

    system = [[entry(column, rows, subset) for column in frame for rows in larger] for subset in subsets]
    highest = _total(B[a] for a in subsets[0])
    for degree in _by_slope(manifold, [0] * len(twist), _total([highest, *[twist] * rank])):
        c1 = difference(highest, degree)
        degrees = [difference(_total(B[a] for a in subset), c1) for subset in subsets]
        row_degrees = [difference(_total([twist, *(B[a] for a in rows)]), c1) for rows in larger] * rank
        if found := relations(manifold, system, degrees, row_degrees):
            return c1, dict(zip(subsets, found[0], strict=True))
    raise _not_polynomial()


def _linking_rows(subsets: Sequence[Rows], size: int) -> list[Rows]:
    """A few sets with one more row that link all the subsets. Each fixes the ratios of the P_I inside it."""
    reached, waiting, links = [subsets[0]], set(subsets[1:]), []
    for subset in reached:
        for extra in sorted(set(range(size)) - set(subset)):
            rows = tuple(sorted((*subset, extra)))
            if new := waiting.intersection(itertools.combinations(rows, len(subset))):
                links.append(rows)
                reached += sorted(new)
                waiting -= new
    return links


def _not_polynomial() -> UndeterminedError:
    return UndeterminedError(
        "Expected the minors of the sections to split into polynomial factors, but they do not. The "
        "determinant of their span is not an ambient line bundle, or needs sections that no polynomial gives."
    )


def _no_common_zero(manifold: CalabiYau, row: Iterable[Terms], written: TermMatrix) -> Evidence:
    """Long decimals count against a proof only in the `written` sections, not where solving brought them."""
    entries = tuple(filter(None, row))
    degrees = [manifold.ambient.degree_of(next(iter(terms))) for terms in entries]
    trivial = (0,) * len(degrees[0])
    answer = is_onto(MapOnLocus(manifold.ambient, manifold.terms, (entries,), negated(degrees), [trivial]))
    if answer.onto is False:
        raise NotABundleError(
            "Expected sections of constant rank, but their rank drops somewhere on the manifold, as shown by "
            f"{answer.method}. They span a sheaf, not a bundle. Add sections, or use a higher twist."
        )
    return evidence_of(answer, itertools.chain(*written, () if manifold.is_generic else manifold.terms))


def _total(degrees: Iterable[Sequence[int]]) -> Degree:
    return tuple(map(sum, zip(*degrees, strict=True)))


def _by_slope(manifold: CalabiYau, low: Sequence[int], high: Sequence[int]) -> list[Degree]:
    """The degrees in a box, in an order in which adding an effective divisor leads onwards."""
    ranges = [range(a, b + 1) for a, b in zip(low, high, strict=True)]
    if (count := math.prod(map(len, ranges))) > MAX_CANDIDATES:
        raise SizeError(f"This search has {count:,} degrees to try; the limit is {MAX_CANDIDATES:,}.")
    weights = [manifold.O(polynomials.unit_exponent(i, len(low))).slope() for i in range(len(low))]
    return sorted(itertools.product(*ranges), key=lambda degree: sum(map(operator.mul, weights, degree)))


@dataclass(frozen=True, eq=False, repr=False)
class Subbundle(Bundle):
    """The span of sections of B(twist). Make one with `Bundle.from_sections`.

    Rank, c1, slopes, twists and the HYM metric need no more. Higher Chern classes, cohomology and the dual
    come from `as_monad`.
    """

    manifold: CalabiYau
    B: Degrees
    _twist: Degree
    _sections: TermMatrix
    _pivots: Rows  # in which the sections have full rank
    _c1: Degree
    _frames: tuple[TermMatrix, ...]  # for each chart, `rank` combinations of the sections
    _volumes: tuple[Terms, ...]
    constant_rank: Evidence

    @property
    def rank(self) -> int:
        return len(self._pivots)

    @property
    def c1(self) -> Degree:
        return self._c1

    @property
    def k_class(self) -> topology.KClass:
        return self.as_monad().k_class

    @property
    def dual(self) -> Bundle:
        return self.twist(negated([self.c1])[0]) if self.rank == 2 else self.as_monad().dual

    def twist(self, degree: Degree) -> Subbundle:
        B, c1 = tuple(_total([d, degree]) for d in self.B), _total([self.c1, *[degree] * self.rank])
        twisted = replace(self, B=B, _twist=difference(self._twist, degree), _c1=c1)
        if "_monad" in vars(self):
            vars(twisted)["_monad"] = self._monad and self._monad.twist(degree)
        return twisted

    def subs(self, values: Mapping[Any, Any]) -> Subbundle:
        polynomials.parameter_values(values, ())
        return self

    def charts(self) -> Charts:
        """Frames and volumes, each scaled by one power of 2 so that its coefficients are about 1."""
        frames = (polynomials.transpose(frame, len(self.B)) for frame in self._frames)
        small, unit = _shrinking(itertools.chain(*self._frames[0])), _shrinking(self._volumes)
        return (
            self.B,
            tuple(
                tuple(tuple(polynomials.scale(p, small) for p in row) for row in frame) for frame in frames
            ),
            tuple(polynomials.scale(volume, unit) for volume in self._volumes),
        )

    def resolution(self) -> Complex:
        return monad_complex(self.as_monad())

    def sections(self, k: Any = None) -> Any:
        """A basis of H^0(V(k)), with components in the B of `as_monad`."""
        return self.as_monad().sections(k)

    def stability(self, t: Any = None) -> Stability:
        return self._monad.stability(t) if self._monad else super().stability(t)

    def as_monad(self) -> Monad:
        """The same bundle, as the kernel of a map from B or else as a quotient of the sum of its sections."""
        if self._monad is None:
            raise UndeterminedError(
                f"This needs a resolution of {self!r}, but within the size limits it is neither the kernel "
                "of a map from B to line bundles, nor a cokernel on its sections. Write it as a Monad."
            )
        return self._monad

    @cached_property
    def _monad(self) -> Monad | None:
        with contextlib.suppress(SizeError):
            if kernel := self._kernel(self.B, negated([self._twist] * self.rank), self._frames[0], self.c1):
                return kernel
        if self.rank == 1:
            return self.manifold.O(self.c1)
        with contextlib.suppress(SizeError):
            # The rows of the matrix of sections span the dual.
            rows = tuple(tuple(section[a] for section in self._sections) for a in self._pivots)
            sources, (c1,) = negated([self.B[a] for a in self._pivots]), negated([self.c1])
            if kernel := self._kernel((self._twist,) * len(self._sections), sources, rows, c1):
                return kernel.dual
        return None

    def _kernel(self, B: Degrees, sources: Degrees, columns: TermMatrix, c1: Degree) -> Monad | None:
        """The subbundle of B with this c1 that contains the columns, from O(sources), as a kernel.

        Independent relations embed B / V in a sum C of line bundles. If the c1 agree, that is an isomorphism.
        """
        manifold, count, rows = self.manifold, len(B) - self.rank, polynomials.transpose(columns, len(B))
        wanted, lowest = difference(_total(B), c1), tuple(map(min, zip(*B, strict=True)))
        f: list[tuple[Terms, ...]] = []
        C: list[Degree] = []
        for degree in _by_slope(manifold, lowest, difference(wanted, tuple((count - 1) * x for x in lowest))):
            least = [*C, *[degree] * (count - len(C))]  # the rows to come are no less steep than this one
            if len(C) >= count or manifold.O(difference(wanted, _total(least))).slope() < 0:
                break
            known = [(row, difference(degree, c)) for row, c in zip(f, C, strict=True)]
            degrees, row_degrees = ([difference(degree, d) for d in part] for part in (B, sources))
            for relation in relations(manifold, rows, degrees, row_degrees, known):
                f.append(tuple(relation))
                C.append(degree)
        if len(C) != count or _total([*C, c1]) != _total(B):
            return None
        if count and len(next(iter(last_nonzero_wedge(manifold, f)))) < count:
            return None
        return Monad.assemble(manifold, (), B, tuple(C), ((),) * len(B), tuple(f), self.constant_rank)

    def __repr__(self) -> str:
        return f"Subbundle(rank {self.rank} in {Monad(self.manifold, B=self.B)!r})"


def _shrinking(entries: Iterable[Terms]) -> sympy.Expr:
    largest = max(abs(to_complex(value)) for terms in entries for value in terms.values())
    return sympy.Integer(2) ** -math.frexp(largest)[1]
