"""Hoppe's criterion, for any number of factors.

A subsheaf of V of rank k has a determinant L, with a non-zero map to the k-th exterior power of V. So V is
stable if no L of degree >= k * slope has one. For V = ker f / im g, the subsheaf has a preimage in B of rank
k + rank A, so a sum of that many degrees of B, less det A and L, is effective. That leaves finitely many L.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction

from hymkit.algebra.ambient import Degree
from hymkit.algebra.cohomology import cohomology_dimension, resolution
from hymkit.algebra.complexes import Complex
from hymkit.algebra.divisors import MAX_DEGREE, effective_bound, has_ambient_picard_group
from hymkit.algebra.errors import SizeError, UndeterminedError
from hymkit.algebra.first_page import first_page
from hymkit.algebra.maps import negated
from hymkit.algebra.subsheaves import Polarised, Subsheaf
from hymkit.algebra.vanishing import possible_degrees

MAX_CANDIDATES = 200  # line bundles near the slope, for each exterior power
MAX_WEDGE_SUMMANDS = 400
MAX_TOPS = 2_000
# Work is counted in dimensions of the spaces whose maps are ranked. 30,000 take about a second.
MAX_PROOF_WORK = 100_000
MAX_NEARBY_WORK = 40_000
_CALL_OVERHEAD = 500
_ELIMINATION_STEPS = 500_000  # that cost as much as one dimension


class LineSearch:
    """Looks for maps from line bundles L into the exterior powers of V, with deg L >= power * slope.

    After a `run` that found no larger slope, `is_complete` says that every line bundle on the manifold was
    decided, and `is_empty` that none had a map. Degrees that fall short by `margin` or less count too.
    """

    def __init__(self, polarised: Polarised, margin: Fraction = Fraction(0)) -> None:
        self.polarised, self.bundle, self.manifold = polarised, polarised.bundle, polarised.manifold
        self.margin = margin
        self.is_complete, self.is_empty = has_ambient_picard_group(self.manifold), True
        self._work_left = MAX_PROOF_WORK
        self._barren: dict[int, list[Degree]] = {}

    def run(self) -> Subsheaf | None:
        best = None
        for subsheaf in self._all_subsheaves():
            if subsheaf.slope > self.polarised.slope:
                return subsheaf
            best = subsheaf
        return best

    def _all_subsheaves(self) -> Iterator[Subsheaf]:
        try:
            shape = Complex(resolution(self.bundle).summands)
        except (SizeError, UndeterminedError):
            self.is_complete = False
            return
        if self.is_complete:
            for power, wedge in self._powers(shape):
                lines = self._lowest(power, shape)
                self.is_complete &= lines is not None
                yield from self._subsheaves(power, wedge, lines or ())
        if not self.is_complete:
            # No proof is in reach, but a small line bundle may still destabilise.
            self._work_left = MAX_NEARBY_WORK
            for power, wedge in self._powers(shape):
                yield from self._subsheaves(power, wedge, self._nearby(power))

    def _powers(self, shape: Complex) -> Iterator[tuple[int, Complex]]:
        """The exterior powers with the summands of their resolutions, the small ones first."""
        rank = self.bundle.rank
        for power in sorted(range(1, rank), key=lambda k: min(k, rank - k)):
            low = min(power, rank - power)
            if math.comb(len(shape.summands) + low - 1, low) > MAX_WEDGE_SUMMANDS:
                self.is_complete = False
                return
            yield power, shape.wedge(low) if low == power else shape.dual.wedge(low).twist(self.bundle.c1)

    def _subsheaves(self, power: int, shape: Complex, lines: Iterable[Degree]) -> Iterator[Subsheaf]:
        barren, waiting = self._barren.setdefault(power, []), deque(lines)
        lightest = self.polarised.weights.index(min(self.polarised.weights))
        while waiting:
            line = waiting.popleft()
            if any(all(map(operator.ge, line, lower)) for lower in barren):
                continue
            (twist,) = negated([line])
            has_sections = self._has_sections(power, twist, shape.twist(twist))
            if has_sections is None:
                self.is_complete = False
                if self._work_left < 0:
                    return
            elif not has_sections:
                barren.append(line)
            else:
                self.is_empty = False
                slope = self.polarised.degree(line) / power
                # A middle power of a stable bundle may split, so there only a larger slope means anything.
                is_outer = power in (1, self.bundle.rank - 1)
                if slope > self.polarised.slope or (is_outer and slope == self.polarised.slope):
                    target = "V" if power == 1 else f"the exterior power {power} of V"
                    description = f"a map from {self.manifold.O(line)} to {target} gives a subsheaf"
                    yield Subsheaf(slope, power == 1, description)
                # The line bundles above this one are not ruled out yet.
                waiting.appendleft((*line[:lightest], line[lightest] + 1, *line[lightest + 1 :]))

    def _lowest(self, power: int, shape: Complex) -> list[Degree] | None:
        """Line bundles of which one has a map, if any of large enough degree has; None if too many."""
        tops = _tops(shape, power)
        if tops is None:
            return None
        least = power * self.polarised.slope - self.margin
        lines = effective_bound(self.manifold).lowest_lines(tops, self.polarised.weights, least)
        rank, c1 = self.bundle.rank, self.bundle.c1
        return lines and sorted(
            lines, key=lambda line: sum(abs(rank * x - power * c) for x, c in zip(line, c1, strict=True))
        )

    def _nearby(self, power: int) -> list[Degree]:
        """Line bundles of large enough degree, in shells around power * c1 / rank."""
        centre = tuple(math.floor(Fraction(power * x, self.bundle.rank)) for x in self.bundle.c1)
        seen, shell = {centre}, [centre]
        ordered = [centre]
        for _ in range(2 if len(centre) == 1 else 6):
            if len(seen) > MAX_CANDIDATES:
                break
            steps = itertools.product(shell, range(len(centre)), (-1, 1))
            shell = sorted({(*d[:i], d[i] + step, *d[i + 1 :]) for d, i, step in steps} - seen, key=sum)
            seen.update(shell)
            ordered += shell
        steep = (d for d in ordered if self.polarised.degree(d) >= power * self.polarised.slope)
        return list(itertools.islice(steep, MAX_CANDIDATES))

    def _has_sections(self, power: int, twist: Degree, shape: Complex) -> bool | None:
        """Whether the twisted power has sections; None if that would take too long."""
        if self._work_left < 0 or max(map(abs, twist)) > MAX_DEGREE:
            return None
        manifold = self.manifold
        self._work_left -= len(shape.summands) * (1 + 2 ** len(manifold.degrees) // 64)
        if 0 not in possible_degrees(manifold.chow, shape.summands):
            return False
        try:
            cells = first_page(manifold.ambient.dimensions, manifold.degrees, shape.summands)
            before, size, after = (sum(c.size for c in cells if c.total_degree == q) for q in (-1, 0, 1))
            if size == 0 or size > before + after:
                return size > 0
            work = _CALL_OVERHEAD + before + size + after
            work *= 1 + len(manifold.degrees) ** 2 // 8  # for the higher differentials
            work += sum(size * other * min(size, other) for other in (before, after)) // _ELIMINATION_STEPS
            if work > min(self._work_left, MAX_PROOF_WORK / 2):
                return None
            self._work_left -= work
            return cohomology_dimension(self.bundle.wedge(power).twist(twist), 0) > 0
        except (SizeError, UndeterminedError):
            return None


def _tops(shape: Complex, power: int) -> list[Degree] | None:
    """The degrees in a sum of line bundles that contains the exterior power; None if there are too many.

    With I the image in the middle term B of the resolution, the sum is Lambda^(power + rank I) B / det I.
    """
    middle = [degree for position, degree in shape.summands if position == 0]
    before = [(1 if position % 2 else -1, degree) for position, degree in shape.summands if position < 0]
    count = power + sum(sign for sign, _ in before)
    sums = {(0, tuple(-sum(sign * d[i] for sign, d in before) for i in range(len(middle[0]))))}
    for seen, degree in enumerate(middle, 1):
        sums |= {(used + 1, tuple(map(operator.add, total, degree))) for used, total in sums}
        sums = {(used, total) for used, total in sums if 0 <= count - used <= len(middle) - seen}
        if len(sums) > MAX_TOPS:
            return None
    tops = sorted(total for _, total in sums)
    return tops if all(max(map(abs, top)) <= MAX_DEGREE for top in tops) else None
