"""Dimensions of hypercohomology, from as few ranks as possible.

With e_q the dimension of the first page in total degree q and r_q the rank of the induced differential
from degree q to q + 1,  h^q = e_q - r_(q-1) - r_q.  So each h^q known beforehand, from either end
inwards, gives a rank for free. The other ranks are taken modulo a prime, which can only raise an h^q.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.complexes import Complex
from hymkit.algebra.errors import NotABundleError
from hymkit.algebra.first_page import Cell, first_page
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.transfer import Transfer


class SpectralSequence:
    """The hypercohomology of `complex_` on the complete intersection of `equations`.

    It is taken to vanish outside the degrees in `support` and to have the dimensions in `known`. By default
    nothing is assumed, and every rank is computed.
    """

    def __init__(
        self,
        ambient: Ambient,
        equations: Sequence[Terms],
        complex_: Complex,
        support: range | None = None,
        known: Mapping[int, int] | None = None,
    ) -> None:
        degrees = [ambient.degree_of(next(iter(terms))) for terms in equations]
        self._transfer = Transfer(ambient, equations, complex_)
        self._count(ambient, degrees, complex_, support, known)

    def _count(
        self,
        ambient: Ambient,
        degrees: Sequence[Degree],
        complex_: Complex,
        support: range | None,
        known: Mapping[int, int] | None,
    ) -> None:
        """The dimensions on the first page, and the ranks that follow from them."""
        self._cells: dict[int, list[Cell]] = defaultdict(list)
        self._sizes: Counter[int] = Counter()
        for cell in first_page(ambient.dimensions, degrees, complex_.summands):
            self._cells[cell.total_degree].append(cell)
            self._sizes[cell.total_degree] += cell.size
        self._known = {q: 0 for q in self._sizes if support is not None and q not in support}
        self._known.update(known or {})
        self._ranks = {q - step: 0 for q in self._sizes for step in (0, 1)}
        for q in self._sizes:
            if q + 1 in self._sizes:
                del self._ranks[q]
        self._deduce()

    def dimension(self, q: int) -> int:
        """h^q."""
        if q in self._known or q not in self._sizes:
            return self._known.get(q, 0)
        return self._sizes[q] - self._rank(q - 1) - self._rank(q)

    def _rank(self, q: int) -> int:
        if q not in self._ranks:
            self._ranks[q] = self._differential_rank(q)
            self._deduce()
        return self._ranks[q]

    def _differential_rank(self, q: int) -> int:
        return self._transfer.rank(*self._transfer.linked(self._cells[q], self._cells[q + 1]))

    def _deduce(self) -> None:
        """Fill in the ranks that follow from a known h^q, or from a neighbour that uses up all of e_q."""
        count = -1
        while count != len(self._ranks):
            count = len(self._ranks)
            for q, size in self._sizes.items():
                for given, other in ((q - 1, q), (q, q - 1)):
                    if given in self._ranks:
                        self._bound(
                            other, size - self._known.get(q, 0) - self._ranks[given], q in self._known
                        )

    def _bound(self, q: int, limit: int, is_attained: bool) -> None:
        """Record that r_q <= limit."""
        if is_attained or limit == 0:
            self._ranks.setdefault(q, limit)
        if not max(0, is_attained * limit) <= self._ranks.get(q, limit) <= limit:
            raise NotABundleError(
                f"The ranks in degree {q} contradict the vanishing theorems. Expected a bundle on a smooth "
                "manifold: check the equations, and that the maps keep their rank."
            )
