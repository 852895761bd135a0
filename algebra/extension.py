"""Extensions 0 -> sub -> V -> quotient -> 0, for a class in H^1(sub tensor quotient*)."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Mapping
from typing import Any

import sympy

from hymkit.algebra import polynomials, topology
from hymkit.algebra.ambient import Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.cech import Cocycle, Factors, cech_cocycles
from hymkit.algebra.classes import CohomologyClass, cohomology_class, first_cohomology
from hymkit.algebra.coefficients import require_number
from hymkit.algebra.complexes import Arrow, Complex, monad_complex
from hymkit.algebra.errors import InputError, UndeterminedError
from hymkit.algebra.first_page import first_page
from hymkit.algebra.gluing import Charts, Gluing, minimal_monad
from hymkit.algebra.maps import difference, negated
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import Terms
from hymkit.algebra.regularity import weakest
from hymkit.algebra.stability import Stability
from hymkit.algebra.syzygies import random_syzygy
from hymkit.algebra.validation import seeded_generator

_STREAM = 3  # of random numbers


def extension(sub: Bundle, quotient: Bundle, class_: Any = None, *, seed: int = 0) -> Bundle:
    """V in 0 -> sub -> V -> quotient -> 0: a `Monad` where the class allows it, else an `Extension`.

    `class_` is a class of `sub.tensor(quotient.dual)`: a combination of its `h1_basis()`, or a polynomial
    that names one. Left out, it is generic, drawn from `seed`. The zero class gives the direct sum.

    >>> from hymkit.algebra.manifold import CalabiYau
    >>> X = CalabiYau.generic([[1, 2], [3, 4]])
    >>> extension(X.O(-1, 1), X.O(1, -1))
    ker(O(1, -1) + O(0, 1)^2 -> O(1, 1))
    """
    if not isinstance(sub, Bundle):
        raise InputError(f"Expected a bundle as the first argument, found {sub!r}.")
    sub.require_same_manifold(quotient)
    sub.manifold.require_ordinary("An extension")
    generator = seeded_generator(seed, _STREAM)
    if isinstance(class_, int | sympy.Integer) and class_ == 0:
        return sub + quotient
    if not (isinstance(sub, Monad) and isinstance(quotient, Monad)):
        raise UndeterminedError(
            f"Expected monads or sums of line bundles for an extension, found {sub!r} and {quotient!r}."
        )
    if not (_is_split(sub) or _is_split(quotient)):
        if class_ is not None:
            raise UndeterminedError(
                "Classes have names only if sub or quotient is a sum of line bundles. For two monads give "
                "seed=, or write the extension as one Monad with block triangular maps."
            )
        return _generic_between_monads(sub, quotient, seed)

    # As in `tensor`, the line bundles of `sub` come first. The gluing then builds the dual of V.
    is_dual = _is_split(sub)
    base, lines = (quotient.dual, sub.dual) if is_dual else (sub, quotient)
    twisted = sub.tensor(quotient.dual)
    if class_ is None:
        basis = first_cohomology(twisted)
        numbers = generator.standard_normal((len(basis), 2)) @ [1, 1j]
        class_ = CohomologyClass(basis.monad, dict(enumerate(map(polynomials.rounded, numbers))))
    else:
        class_ = cohomology_class(twisted, class_)
    return _bundle(Gluing(base, lines, {} if class_.is_zero else _by_line(class_, base, lines)), is_dual)


def _is_split(monad: Monad) -> bool:
    return not monad.A + monad.C


def _by_line(class_: CohomologyClass, base: Monad, lines: Monad) -> dict[tuple[int, Factors], Cocycle]:
    """Share out the cocycles of a class of the sum of all base(-line)."""
    shape = monad_complex(base)
    places = [(j, s) for position in (-1, 0, 1) for j in range(lines.rank) for s in shape.at(position)]
    cocycles: dict[tuple[int, Factors], Cocycle] = {}
    for factors, cocycle in cech_cocycles(class_).items():
        for component, terms in cocycle.items():
            j, summand = places[component.summand]
            cocycles.setdefault((j, factors), {})[component._replace(summand=summand)] = terms
    return cocycles


def _bundle(gluing: Gluing, is_dual: bool) -> Bundle:
    if not gluing.cocycles:
        return gluing.lines.dual + gluing.base.dual if is_dual else gluing.base + gluing.lines
    if not gluing.is_monad:
        if _is_split(gluing.base) and len(blocks := gluing.blocks) > 1:
            return functools.reduce(operator.add, (_bundle(block, is_dual) for block in blocks))
        return Extension(gluing, is_dual)
    monad = _as_monad(gluing.complex, gluing.base, gluing.lines)
    return monad.dual if is_dual else monad


def _as_monad(whole: Complex, sub: Monad, quotient: Monad) -> Monad:
    """A three-term complex with block triangular maps, which have full rank where their blocks have."""
    places = [whole.at(position) for position in (-1, 0, 1)]
    A, B, C = (tuple(whole.summands[s].degree for s in part) for part in places)
    g, f = (
        tuple(tuple(whole.arrows.get(Arrow(t, s), {}) for s in sources) for t in targets)
        for sources, targets in itertools.pairwise(places)
    )
    evidence = weakest(sub.constant_rank, quotient.constant_rank)
    return minimal_monad(Monad.assemble(sub.manifold, A, B, C, g, f, evidence))


def _generic_between_monads(sub: Monad, quotient: Monad, seed: int) -> Bundle:
    """Join two monads by random maps A_quotient -> B_sub and B_quotient -> C_sub that keep f g = 0."""
    manifold, upper, lower = sub.manifold, monad_complex(sub), monad_complex(quotient)
    if sub.tensor(quotient.dual).cohomology(1) == 0:
        return sub + quotient
    cells = first_page(manifold.ambient.dimensions, manifold.degrees, upper.tensor(lower.dual).summands)
    if any(cell.total_degree == 1 and min(cell.degree) < 0 for cell in cells):
        raise UndeterminedError(
            f"Some extensions of {quotient!r} by {sub!r} may not come from polynomial maps between the two "
            "monads, so a generic one cannot be drawn. Write one as a Monad with block triangular maps."
        )
    whole, first = upper + lower, len(upper.summands)

    def links(length: int) -> list[Arrow]:
        pairs = itertools.product(range(first), range(first, len(whole.summands)))
        return [
            Arrow(t, s) for t, s in pairs if whole.summands[t].position == whole.summands[s].position + length
        ]

    def degrees(arrows: list[Arrow]) -> list[Degree]:
        return [difference(whole.summands[t].degree, whole.summands[s].degree) for t, s, _ in arrows]

    def coefficient(product: Arrow, link: Arrow) -> Terms:
        if link.source == product.source:
            return whole.arrows.get(Arrow(product.target, link.target), {})
        return (
            whole.arrows.get(Arrow(link.source, product.source), {}) if link.target == product.target else {}
        )

    generator, unknowns, products = seeded_generator(seed, _STREAM), links(1), links(2)
    if products:
        system = tuple(tuple(coefficient(product, link) for link in unknowns) for product in products)
        values = random_syzygy(manifold, system, degrees(unknowns), degrees(products), generator)
    else:
        values = tuple(polynomials.random_terms(manifold.ambient, d, generator) for d in degrees(unknowns))
    joined = Complex(whole.summands, {**whole.arrows, **dict(zip(unknowns, values, strict=True))})
    return _as_monad(joined, sub, quotient)


class Extension(Bundle):
    """An extension whose class needs more than polynomial maps between three sums of line bundles.

    It has topology and cohomology. If `sub` and `quotient` are sums of line bundles it can also be compiled.
    """

    def __init__(self, gluing: Gluing, is_dual: bool) -> None:
        self.sub, self.quotient = (
            (gluing.lines.dual, gluing.base.dual) if is_dual else (gluing.base, gluing.lines)
        )
        self.manifold = self.sub.manifold
        self.constant_rank = weakest(self.sub.constant_rank, self.quotient.constant_rank)
        self._gluing, self._is_dual = gluing, is_dual

    @property
    def k_class(self) -> topology.KClass:
        return topology.k_collect([*self.sub.k_class.items(), *self.quotient.k_class.items()])

    @functools.cached_property
    def dual(self) -> Extension:
        return Extension(self._gluing, not self._is_dual)

    def twist(self, degree: Degree) -> Extension:
        return Extension(self._gluing.twist(negated([degree])[0] if self._is_dual else degree), self._is_dual)

    @functools.cached_property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        own = polynomials.free_symbols(
            p for cocycle in self._gluing.cocycles.values() for p in cocycle.values()
        )
        return tuple(sorted({*own, *self.sub.parameters, *self.quotient.parameters}, key=str))

    def subs(self, values: Mapping[Any, Any]) -> Bundle:
        numbers, gluing = polynomials.parameter_values(values, self.parameters), self._gluing
        if not numbers:
            return self
        if any(value.has(*self.manifold.ambient.coordinates) for value in numbers.values()):
            raise InputError(f"Expected values that are free of the coordinates, found {values}.")
        base, lines = (
            part.subs({x: numbers[x] for x in part.parameters if x in numbers})
            for part in (gluing.base, gluing.lines)
        )
        cocycles = {
            key: {
                place: terms for place, p in cocycle.items() if (terms := polynomials.substitute(p, numbers))
            }
            for key, cocycle in gluing.cocycles.items()
        }
        return _bundle(Gluing(base, lines, {key: c for key, c in cocycles.items() if c}), self._is_dual)

    def resolution(self) -> Complex:
        return self._gluing.complex.dual if self._is_dual else self._gluing.complex

    def charts(self) -> Charts:
        if not _is_split(self._gluing.base):
            raise UndeterminedError(
                f"{self!r} has topology and cohomology, but no local frames: its class is not polynomial, "
                "and one end is not a sum of line bundles. Choose a class whose .polynomial is not None."
            )
        return (self._gluing if self._is_dual else self._gluing.transposed).dual_charts()

    @functools.cached_property
    def summands(self) -> tuple[tuple[Bundle, tuple[int, ...]], ...]:
        return super().summands if _is_split(self._gluing.base) else ((self, ()),)

    def stability(self, t: Any = None) -> Stability:
        """As for any bundle, knowing that the subsheaves of `sub` are subsheaves."""
        for parameter in self.parameters:
            require_number(parameter)
        slope = self.slope(t)
        steepest = max(part.stability(t).slopes[0] for part, _ in self.sub.summands)
        reason = (
            f"{self.sub!r} gives a subsheaf with slope at least {steepest}, and the bundle has slope {slope}"
        )
        if steepest > slope:
            return Stability("unstable", (steepest, slope), reason)
        found = super().stability(t)
        if steepest == slope and found.verdict != "unstable":
            return Stability("semistable", (slope, slope), reason)
        return found

    def __repr__(self) -> str:
        return f"Extension({self.sub!r}, {self.quotient!r})"

    def _latex(self, printer: object = None) -> str:
        return (
            rf"\left[{self.sub._latex()} \hookrightarrow V \twoheadrightarrow {self.quotient._latex()}\right]"
        )
