"""Subsheaves whose slope is at least that of the bundle, and the search for them among sub-monads."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.maps import negated
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import TermMatrix
from hymkit.algebra.surjectivity import MapOnLocus, is_onto
from hymkit.algebra.syzygies import in_ideal
from hymkit.algebra.validation import seeded_generator

MAX_SUBSET_BITS = 13
MAX_SUBMONADS = 6  # whose ranks are checked, the most promising first
_MAX_SLICE_TERMS = 200
_RANK_WORK = 4_000_000


class Subsheaf(NamedTuple):
    """A proper subsheaf with at least this slope, and exactly this slope if `is_exact`."""

    slope: Fraction
    is_exact: bool
    description: str


class Polarised:
    """A bundle and a Kähler class. The excess of a sheaf is its degree less its rank times V's slope."""

    def __init__(self, bundle: Bundle, t: Sequence[Fraction]) -> None:
        self.bundle, self.manifold, self.t = bundle, bundle.manifold, t
        count = len(t)
        self.weights = [self.manifold.O(polynomials.unit_exponent(i, count)).slope(t) for i in range(count)]
        self.slope = bundle.slope(t)

    def degree(self, line_bundle: Degree) -> Fraction:
        return sum(map(operator.mul, self.weights, line_bundle), Fraction(0))


class _Submonad(NamedTuple):
    """The summands A' -> B' -> C' of V or of its dual, and the subsheaf of V that they give."""

    gain: Fraction  # its slope less V's
    rank: int
    monad: Monad
    is_dual: bool
    A: list[int]
    B: list[int]
    C: list[int]


def best_submonad(polarised: Polarised) -> Subsheaf | None:
    """A subsheaf that comes from a subset of the summands of a monad, or of its dual."""
    monad = polarised.bundle
    if not isinstance(monad, Monad):
        return None
    candidates = [*_submonads(polarised, monad, False), *_submonads(polarised, monad.dual, True)]
    candidates.sort(key=lambda candidate: -candidate.gain)
    found: list[Subsheaf] = []
    for candidate in candidates[:MAX_SUBMONADS]:
        if subsheaf := _confirmed(polarised, candidate):
            found.append(subsheaf)
            if subsheaf.slope > polarised.slope:
                break
    return max(found, default=None)


def _submonads(polarised: Polarised, monad: Monad, is_dual: bool) -> Iterator[_Submonad]:
    """The subsets of B with an excess of at least 0, if their maps have the largest rank that they can."""
    sign = -1 if is_dual else 1
    exact = [
        [polarised.degree(d) - sign * polarised.slope for d in part] for part in (monad.A, monad.B, monad.C)
    ]
    scale = math.lcm(*(x.denominator for part in exact for x in part))
    excess_a, excess_b, excess_c = ([int(x * scale) for x in part] for part in exact)
    columns, rows = (
        [sum(1 << b for b, entry in enumerate(line) if entry) for line in lines]
        for lines in (polynomials.transpose(monad.g_terms, len(monad.A)), monad.f_terms)
    )
    for subset in _subsets(excess_b, columns + rows):
        A = [a for a, support in enumerate(columns) if not support & ~subset]
        B = [b for b in range(len(excess_b)) if subset >> b & 1]
        C = [c for c, support in enumerate(rows) if support & subset]
        excess = sum(excess_b[b] for b in B) - sum(excess_a[a] for a in A) - sum(excess_c[c] for c in C)
        rank = len(B) - len(A) - len(C)
        if excess >= 0 and 0 < rank < monad.rank:
            # The annihilator of a subsheaf of the dual has the same excess.
            rank = monad.rank - rank if is_dual else rank
            yield _Submonad(Fraction(excess, scale * rank), rank, monad, is_dual, A, B, C)


def _subsets(excess: Sequence[int], supports: Sequence[int]) -> Iterator[int]:
    """Bit masks: all subsets, or unions of like summands, or failing that the steepest few summands."""
    groups = [1 << b for b in range(len(excess))]
    if len(groups) > MAX_SUBSET_BITS:
        alike: dict[tuple[int, ...], int] = {}
        for b, value in enumerate(excess):
            kind = (value, *(support >> b & 1 for support in supports))
            alike[kind] = alike.get(kind, 0) | 1 << b
        groups = [alike[kind] for kind in sorted(alike, reverse=True)]
    if len(groups) > MAX_SUBSET_BITS:
        return itertools.accumulate(groups)
    return map(sum, itertools.product(*((0, group) for group in groups)))


def _confirmed(polarised: Polarised, candidate: _Submonad) -> Subsheaf | None:
    """Check the ranks that the candidate assumes. Where f drops rank on a divisor, the slope is larger."""
    monad, n = candidate.monad, polarised.manifold.dimension
    outside_a = [a for a in range(len(monad.A)) if a not in candidate.A]
    outside_b = [b for b in range(len(monad.B)) if b not in candidate.B]
    f = _Block(monad, monad.f_terms, monad.B, monad.C, candidate.B, candidate.C)
    g_columns = polynomials.transpose(monad.g_terms, len(monad.A))
    g = _Block(monad, g_columns, negated(monad.B), negated(monad.A), outside_b, outside_a)
    if not g.has_full_rank():
        return None
    on_curve = f.is_onto_on_slice(n - 1)
    if not (on_curve or f.has_full_rank()):
        return None
    slope = polarised.slope + candidate.gain
    if on_curve is False:
        slope += min(polarised.t) ** (n - 1) / candidate.rank  # no divisor has a smaller degree
    # In the dual, a divisor on which g drops rank would also enlarge the annihilator.
    is_exact = bool(on_curve and (not candidate.is_dual or g.is_onto_on_slice(n - 1)))
    source = "the quotient onto" if candidate.is_dual else "the sub-monad on"
    return Subsheaf(
        slope, is_exact, f"{source} the summands {candidate.B} of B gives a subsheaf of rank {candidate.rank}"
    )


class _Block:
    """Some rows and columns of a map."""

    def __init__(
        self,
        monad: Monad,
        matrix: TermMatrix,
        sources: Sequence[Degree],
        targets: Sequence[Degree],
        columns: Sequence[int],
        rows: Sequence[int],
    ) -> None:
        self.manifold = monad.manifold
        self.matrix = tuple(tuple(matrix[i][j] for j in columns) for i in rows)
        self.sources, self.targets = [sources[j] for j in columns], [targets[i] for i in rows]

    def is_onto_on_slice(self, cuts: int) -> bool | None:
        """Whether it is onto on a random ample slice, so that it drops rank in a higher codimension only."""
        if not self.matrix:
            return True
        ambient, generator = self.manifold.ambient, seeded_generator(0, 2)
        ample = (1,) * len(ambient.dimensions)
        if ambient.monomial_count(ample) > _MAX_SLICE_TERMS:
            return None
        equations = [
            *self.manifold.generators,
            *(polynomials.random_terms(ambient, ample, generator) for _ in range(cuts)),
        ]
        return is_onto(
            MapOnLocus(ambient, equations, self.matrix, self.sources, self.targets), _RANK_WORK
        ).onto

    def has_full_rank(self) -> bool:
        """Whether it is shown to be onto somewhere on the manifold."""
        if len(self.matrix) == 1:
            return not all(in_ideal(self.manifold, entry) for entry in self.matrix[0])
        return bool(self.is_onto_on_slice(self.manifold.dimension))
