"""Bounded complexes of sums of ambient line bundles, with polynomial differentials.

On X = {p_1 = ... = p_K = 0} a differential need square to zero only modulo the equations. A `Complex`
therefore carries the homotopies too: it is a free module over the Koszul algebra, the exterior algebra on
symbols e_a of position -1 with D e_a = p_a, and on a summand s

    D s = sum over arrows (t, s, U) of  polynomial * e_U * t,        D D = 0 exactly.

Arrows with U = () are the maps of the complex on X. `total` writes out all the e_S, which gives a plain
complex on the ambient space with the same cohomology sheaves.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product
from operator import add
from typing import TYPE_CHECKING, NamedTuple

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.errors import UndeterminedError
from hymkit.algebra.linear import SparseMatrix, solve
from hymkit.algebra.polynomials import Terms

if TYPE_CHECKING:
    from hymkit.algebra.manifold import CalabiYau
    from hymkit.algebra.monad import Monad

Subset = tuple[int, ...]  # increasing indices of equations


class Summand(NamedTuple):
    """The line bundle O(degree), placed at `position`. The differential raises the position by one."""

    position: int
    degree: Degree


class Arrow(NamedTuple):
    """The part of D that takes summand `source` to e_equations times summand `target`."""

    target: int
    source: int
    equations: Subset = ()


@dataclass(frozen=True, eq=False)
class Complex:
    """Summands, and the non-zero polynomials of the differential. A bundle sits at position 0."""

    summands: tuple[Summand, ...]
    arrows: Mapping[Arrow, Terms] = field(default_factory=dict)

    @cached_property
    def outgoing(self) -> tuple[list[tuple[Arrow, Terms]], ...]:
        """For each summand, the arrows that leave it."""
        leaving: tuple[list[tuple[Arrow, Terms]], ...] = tuple([] for _ in self.summands)
        for arrow, terms in self.arrows.items():
            leaving[arrow.source].append((arrow, terms))
        return leaving

    def at(self, position: int) -> list[int]:
        """The indices of the summands at one position."""
        return [i for i, summand in enumerate(self.summands) if summand.position == position]

    def twist(self, degree: Sequence[int]) -> Complex:
        """The tensor product with O(degree)."""
        return Complex(tuple(Summand(p, _sum(d, degree)) for p, d in self.summands), self.arrows)

    @property
    def dual(self) -> Complex:
        """The dual complex, with the summands in the same order."""
        arrows = (
            (Arrow(s, t, U), -_passing_sign(self.summands[t].position, U), terms)
            for (t, s, U), terms in self.arrows.items()
        )
        return _assemble((Summand(-p, tuple(-k for k in d)) for p, d in self.summands), arrows)

    def __add__(self, other: Complex) -> Complex:
        """The direct sum."""
        n = len(self.summands)
        shifted = {Arrow(t + n, s + n, U): terms for (t, s, U), terms in other.arrows.items()}
        return Complex(self.summands + other.summands, {**self.arrows, **shifted})

    def tensor(self, other: Complex) -> Complex:
        """The tensor product. Summand (i, j) has the index i * len(other.summands) + j."""
        n = len(other.summands)

        def arrows() -> Iterator[tuple[Arrow, int, Terms]]:
            for ((t, s, U), terms), j in product(self.arrows.items(), range(n)):
                yield Arrow(t * n + j, s * n + j, U), 1, terms
            for (i, left), ((t, s, U), terms) in product(enumerate(self.summands), other.arrows.items()):
                yield Arrow(i * n + t, i * n + s, U), _passing_sign(left.position, U), terms

        pairs = product(self.summands, other.summands)
        return _assemble((Summand(p + q, _sum(d, e)) for (p, d), (q, e) in pairs), arrows())

    def words(self, power: int) -> list[tuple[int, ...]]:
        """The summands of `wedge(power)` as sorted indices. Only those at odd positions may repeat."""
        even, odd = ([i for i, s in enumerate(self.summands) if s.position % 2 == r] for r in (0, 1))
        return sorted(
            tuple(sorted(distinct + repeated))
            for k in range(power + 1)
            for repeated in combinations_with_replacement(odd, k)
            for distinct in combinations(even, power - k)
        )

    def wedge(self, power: int) -> Complex:
        """The exterior power: antisymmetric in even positions and symmetric in odd ones."""
        positions = [summand.position for summand in self.summands]
        index = {word: i for i, word in enumerate(self.words(power))}

        def arrows() -> Iterator[tuple[Arrow, int, Terms]]:
            for word, source in index.items():
                for slot, letter in enumerate(word):
                    before, after = word[:slot], word[slot + 1 :]
                    for (t, _, U), terms in self.outgoing[letter]:
                        target = index.get(tuple(sorted((*before, t, *after))))
                        if target is not None:
                            crossed = [i for i in before if i > t] + [i for i in after if i < t]
                            swaps = sum(1 + positions[i] * positions[t] for i in crossed)
                            sign = _passing_sign(sum(positions[i] for i in before), U)
                            yield Arrow(target, source, U), sign * (-1) ** (swaps % 2), terms

        zero = (0,) * len(self.summands[0].degree)
        summands = (
            Summand(sum(positions[i] for i in word), _sum(zero, *(self.summands[i].degree for i in word)))
            for word in index
        )
        return _assemble(summands, arrows())

    def total(self, manifold: CalabiYau) -> Complex:
        """The plain ambient complex of all e_S * summand, in the order of `product(subsets(K), summands)`."""
        equations = manifold.terms
        pairs = product(subsets(len(equations)), range(len(self.summands)))
        index = {pair: i for i, pair in enumerate(pairs)}

        def arrows() -> Iterator[tuple[Arrow, int, Terms]]:
            for (S, s), source in index.items():
                for slot, a in enumerate(S):
                    target = index[S[:slot] + S[slot + 1 :], s]
                    yield Arrow(target, source), (-1) ** slot, equations[a]
                for (t, _, U), terms in self.outgoing[s]:
                    if not set(S) & set(U):
                        yield Arrow(index[tuple(sorted(S + U)), t], source), koszul_sign(S, U), terms

        def summand(S: Subset, s: int) -> Summand:
            position, degree = self.summands[s]
            return Summand(position - len(S), _sum(degree, *([-k for k in manifold.degrees[a]] for a in S)))

        return _assemble((summand(*pair) for pair in index), arrows())


def subsets(count: int) -> list[Subset]:
    """All subsets of range(count), the small ones first."""
    return [S for size in range(count + 1) for S in combinations(range(count), size)]


def koszul_sign(present: Subset, added: Subset) -> int:
    """The sign with which D passes e_present, and e_present * e_added is put in order."""
    return (-1) ** (len(present) + sum(a > b for a in present for b in added))


def line_bundle(degree: Sequence[int]) -> Complex:
    """O(degree) at position 0."""
    return Complex((Summand(0, tuple(degree)),))


def koszul(manifold: CalabiYau) -> Complex:
    """The Koszul resolution of O_X on the ambient space, in the order of `subsets`."""
    return line_bundle([0] * len(manifold.ambient.dimensions)).total(manifold)


def monad_complex(monad: Monad) -> Complex:
    """A -> B -> C at positions -1, 0, 1, in that order, with arrows -h_a e_a where f g = sum p_a h_a."""
    parts, g, f = (monad.A, monad.B, monad.C), monad.g_terms, monad.f_terms
    summands = tuple(Summand(p - 1, tuple(degree)) for p, part in enumerate(parts) for degree in part)
    first_b, first_c = len(monad.A), len(monad.A) + len(monad.B)
    A, B, C = (range(len(part)) for part in parts)
    arrows = [(Arrow(first_b + b, a), 1, g[b][a]) for b, a in product(B, A)]
    arrows += [(Arrow(first_c + c, first_b + b), 1, f[c][b]) for c, b in product(C, B)]
    for c, a in product(C, A):
        composite = polynomials.add(*(polynomials.multiply(f[c][b], g[b][a]) for b in B))
        if composite:
            degree = _sum(monad.C[c], [-k for k in monad.A[a]])
            for equation, terms in enumerate(cofactors(monad.manifold, composite, degree)):
                arrows.append((Arrow(first_c + c, a, (equation,)), -1, terms))
    return _assemble(summands, arrows)


def cofactors(manifold: CalabiYau, polynomial: Terms, degree: Degree) -> list[Terms]:
    """Polynomials h_a with sum p_a h_a = polynomial."""
    unknowns = [
        (a, monomial)
        for a, d in enumerate(manifold.degrees)
        for monomial in manifold.ambient.monomials(_sum(degree, [-k for k in d]))
    ]
    equations = manifold.ordinary_terms
    rows = {monomial: i for i, monomial in enumerate(polynomial)}
    entries = {
        (rows.setdefault(_sum(monomial, exponent), len(rows)), column): value
        for column, (a, monomial) in enumerate(unknowns)
        for exponent, value in equations[a].items()
    }
    right = SparseMatrix((len(rows), 1), {(i, 0): value for i, value in enumerate(polynomial.values())})
    solution = solve(SparseMatrix((len(rows), len(unknowns)), entries), right, "exact")
    if solution is None:
        raise UndeterminedError(
            f"Expected the entry of f g of degree {degree} to be a combination of the equations, but it is "
            "not. Choose other polynomials for the same maps on the manifold."
        )
    found: list[Terms] = [{} for _ in manifold.degrees]
    for (a, monomial), value in zip(unknowns, solution[:, 0], strict=True):
        if value != 0:
            found[a][monomial] = value
    return found


def _sum(*vectors: Sequence[int]) -> tuple[int, ...]:
    result = tuple(vectors[0])
    for vector in vectors[1:]:
        result = tuple(map(add, result, vector))
    return result


def _passing_sign(position: int, equations: Subset) -> int:
    """The sign with which D and e_equations pass a summand at `position`."""
    return -1 if position * (1 + len(equations)) % 2 else 1


def _assemble(summands: Iterable[Summand], pieces: Iterable[tuple[Arrow, int, Terms]]) -> Complex:
    """Add up integer multiples of polynomials. Arrows share equal ones, as products repeat them often."""
    grouped = defaultdict(list)
    for arrow, sign, terms in pieces:
        grouped[arrow].append((sign, terms))
    sums: dict[tuple[tuple[int, int], ...], Terms] = {}
    arrows = {}
    for arrow, parts in grouped.items():
        key = tuple((sign, id(terms)) for sign, terms in parts)
        if len(parts) == 1 and parts[0][0] == 1:
            sums[key] = parts[0][1]
        elif key not in sums:
            sums[key] = polynomials.add(*(polynomials.scale(terms, sign) for sign, terms in parts))
        if sums[key]:
            arrows[arrow] = sums[key]
    return Complex(tuple(summands), arrows)
