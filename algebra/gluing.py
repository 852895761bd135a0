"""An extension of a sum of line bundles by a monad, written out from Čech cocycles."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Degree, Exponent
from hymkit.algebra.cech import Cocycle, Component, Cover, Factors, Simplex
from hymkit.algebra.complexes import Arrow, Complex, Summand, monad_complex
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import TermMatrix, Terms

Charts = tuple[tuple[Degree, ...], tuple[TermMatrix, ...], tuple[Terms, ...]]


@dataclass(frozen=True, eq=False)
class Gluing:
    """0 -> base -> W -> lines -> 0.

    cocycles[j, factors] has values in base(-lines.B[j]) and poles in `factors`. The class is their sum.
    """

    base: Monad
    lines: Monad
    cocycles: Mapping[tuple[int, Factors], Cocycle]

    @property
    def is_monad(self) -> bool:
        """Whether `complex` has three terms: each cover is that of one P1, or of nothing."""
        dimensions = self.base.manifold.ambient.dimensions
        return all(sum(dimensions[i] for i in factors) <= 1 for _, factors in self.cocycles)

    @property
    def complex(self) -> Complex:
        """A resolution of W.

        Each cocycle is a chain map to the base from its own resolution of a line bundle, the dual of a Čech
        complex. One more summand, at position 1, makes that resolution agree with the line bundle itself.
        """
        ambient, base = self.base.manifold.ambient, monad_complex(self.base)
        whole = base + monad_complex(self.lines)
        for (j, factors), cocycle in self.cocycles.items():
            cover, degree = Cover(ambient, factors, [cocycle]), self.lines.B[j]
            index = {simplex: k for k, simplex in enumerate(cover.simplices, len(whole.summands))}
            whole += cover.complex.dual.twist(degree) + Complex((Summand(1, degree),))
            last = len(whole.summands) - 1
            arrows = {
                Arrow(last, index[vertex]): _monomial(cover.denominator(vertex)) for vertex in cover.vertices
            }
            arrows[Arrow(last, len(base.summands) + j)] = {cover.denominator(()): sympy.S.NegativeOne}
            for (target, equations, simplex), terms in cocycle.items():
                arrows[Arrow(target, index[simplex], equations)] = _shifted(terms, cover.denominator(simplex))
            whole = Complex(whole.summands, {**whole.arrows, **arrows})
        return whole

    @property
    def transposed(self) -> Gluing:
        """The dual of W, if the base is a sum of line bundles too."""
        cocycles: dict[tuple[int, Factors], Cocycle] = {}
        for (j, factors), cocycle in self.cocycles.items():
            for component, terms in cocycle.items():
                cocycles.setdefault((component.summand, factors), {})[component._replace(summand=j)] = terms
        return Gluing(self.lines.dual, self.base.dual, cocycles)

    @property
    def blocks(self) -> list[Gluing]:
        """The direct summands that the cocycles show, if the base is a sum of line bundles too."""
        size, manifold = self.base.rank, self.base.manifold
        links = [{size + j, part.summand} for (j, _), cocycle in self.cocycles.items() for part in cocycle]
        groups = polynomials.linked_groups([*links, *({k} for k in range(size + self.lines.rank))])

        def lines(monad: Monad, kept: Sequence[int]) -> Monad:
            B = tuple(monad.B[k] for k in kept)
            return Monad.assemble(manifold, (), B, (), ((),) * len(B), (), monad.constant_rank)

        def block(group: set[int]) -> Gluing:
            lower, upper = sorted(k for k in group if k < size), sorted(k - size for k in group if k >= size)
            cocycles = {
                (upper.index(j), factors): {
                    part._replace(summand=lower.index(part.summand)): terms for part, terms in cocycle.items()
                }
                for (j, factors), cocycle in self.cocycles.items()
                if j in upper
            }
            return Gluing(lines(self.base, lower), lines(self.lines, upper), cocycles)

        return [block(group) for group in groups]

    def twist(self, degree: Degree) -> Gluing:
        return Gluing(self.base.twist(degree), self.lines.twist(degree), self.cocycles)

    def dual_charts(self) -> Charts:
        """Frames of the dual of W, if the base is a sum of line bundles too.

        A vector is q in base*, and a local section s_I of lines* on each open set I, with s_I - s_J = c_IJ q.
        Its components in B are q and the numerators of the s_I. Chart J has the frame q = 0, s = 1 and, for
        each summand of q, the vector with s_J = 0, times the denominator of J.
        """
        ambient, lines, base = self.base.manifold.ambient, self.lines.dual.B, self.base.dual.B
        covers = [self._cover([j]) for j in range(len(lines))]
        joint = self._cover(range(len(lines)))
        rows = [
            (j, vertex, cover.denominator(vertex))
            for j, cover in enumerate(covers)
            for vertex in cover.vertices
        ]

        def frame(chart: Simplex) -> Iterator[tuple[Terms, ...]]:
            scale = joint.denominator(chart)
            for j, vertex, own in rows:
                jumps = (self._jump(j, q, chart, vertex) for q in range(len(base)))
                yield (
                    *(_monomial(own) if k == j else {} for k in range(len(lines))),
                    *(_shifted(_shifted(jump, own), scale) for jump in jumps),
                )
            for q in range(len(base)):
                yield tuple(_monomial(scale) if k == q else {} for k in range(-len(lines), len(base)))

        degrees = (tuple(map(operator.add, lines[j], ambient.degree_of(own))) for j, _, own in rows)
        volumes = (
            _monomial(tuple(len(base) * k for k in joint.denominator(chart))) for chart in joint.vertices
        )
        return (*degrees, *base), tuple(tuple(frame(chart)) for chart in joint.vertices), tuple(volumes)

    def _cover(self, lines: Sequence[int]) -> Cover:
        """A cover that serves all the cocycles of these line bundles."""
        keys = [key for key in self.cocycles if key[0] in lines]
        factors = sorted({i for _, factors in keys for i in factors})
        return Cover(self.base.manifold.ambient, tuple(factors), [self.cocycles[key] for key in keys])

    def _jump(self, line: int, summand: int, start: Simplex, end: Simplex) -> Terms:
        """The cocycle between two open sets, summed along a path that changes one factor at a time."""
        factor_of, steps = self.base.manifold.ambient.factor_of, []
        for (j, factors), cocycle in self.cocycles.items():
            if j == line:
                first, last = ([x for x in vertex if factor_of[x] in factors] for vertex in (start, end))
                for k, (old, new) in enumerate(zip(first, last, strict=True)):
                    edge = (*last[:k], *sorted((old, new)), *first[k + 1 :])
                    terms = cocycle.get(Component(summand, (), edge), {})
                    steps.append(terms if old < new else polynomials.scale(terms, -1))
        return polynomials.add(*steps)


def _monomial(exponent: Exponent) -> Terms:
    return {exponent: sympy.S.One}


def _shifted(terms: Terms, exponent: Exponent) -> Terms:
    return {tuple(map(operator.add, own, exponent)): value for own, value in terms.items()}


def minimal_monad(monad: Monad) -> Monad:
    """The same bundle, without the pairs of summands that a constant entry of f or g joins."""
    return _without_units(_without_units(monad).dual).dual


def _without_units(monad: Monad) -> Monad:
    f, constant = monad.f_terms, (0,) * len(monad.manifold.ambient.coordinates)
    for c, b in itertools.product(reversed(range(len(monad.C))), range(len(monad.B))):
        if constant in f[c][b] and not f[c][b][constant].free_symbols:
            factor = sympy.expand(sympy.radsimp(-1 / f[c][b][constant]))
            solved = [polynomials.scale(entry, factor) for entry in f[c]]
            rows = (
                tuple(
                    polynomials.add(x, polynomials.multiply(row[b], y))
                    for x, y in zip(row, solved, strict=True)
                )
                for row in _without(f, c)
            )
            degrees = monad.A, _without(monad.B, b), _without(monad.C, c)
            maps = _without(monad.g_terms, b), tuple(_without(row, b) for row in rows)
            return _without_units(Monad.assemble(monad.manifold, *degrees, *maps, monad.constant_rank))
    return monad


def _without(items: tuple, index: int) -> tuple:
    return items[:index] + items[index + 1 :]
