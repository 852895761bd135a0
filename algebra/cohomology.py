"""The dimensions of the cohomology groups of a bundle."""

from __future__ import annotations

from functools import cached_property, lru_cache
from math import comb

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.complexes import Arrow, Complex, monad_complex
from hymkit.algebra.elimination import components
from hymkit.algebra.errors import SizeError, UndeterminedError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.products import Tensor, Wedge
from hymkit.algebra.spectral import SpectralSequence
from hymkit.algebra.topology import k_class
from hymkit.algebra.twisted_cohomology import TwistedSequence
from hymkit.algebra.vanishing import possible_degrees

MAX_SUMMANDS = 20_000
_CHEAP_SUMMANDS = 500


def bundle_cohomology(bundle: Bundle) -> tuple[int, ...]:
    """(h^0, ..., h^n)."""
    return tuple(cohomology_dimension(bundle, q) for q in range(bundle.manifold.dimension + 1))


def cohomology_dimension(bundle: Bundle, q: int) -> int:
    """h^q alone, at the cost of only the ranks that it needs."""
    try:
        return sum(count * block.dimension(q) for block, count in _blocks(bundle))
    except SizeError as error:
        raise SizeError(f"h^{q} of {bundle!r} is past a size limit. {error}") from None


def resolution(bundle: Bundle) -> Complex:
    """A complex of line bundles whose only cohomology sheaf on the manifold is the bundle, at position 0."""
    if hasattr(bundle, "resolution"):
        return bundle.resolution()
    if isinstance(bundle, Monad):
        return monad_complex(bundle)
    if isinstance(bundle, Tensor):
        left, right = resolution(bundle.left), resolution(bundle.right)
        _require_few_summands(len(left.summands) * len(right.summands))
        return left.tensor(right)
    if isinstance(bundle, Wedge):
        base, power, rank = resolution(bundle.base), bundle.power, bundle.base.rank
        _require_few_summands(_wedge_size(base, min(power, rank - power)))
        # Lambda^k V = Lambda^(rank - k) V* (x) det V, and the lower power is the smaller complex.
        return base.wedge(power) if 2 * power <= rank else base.dual.wedge(rank - power).twist(bundle.base.c1)
    raise UndeterminedError(
        f"Cohomology needs a complex of line bundles, but {bundle!r} is not a monad and has no resolution()."
    )


class _Block:
    """A direct summand of a resolution, with no cohomology outside the degrees `allowed`."""

    def __init__(self, manifold: CalabiYau, complex_: Complex, allowed: set[int]) -> None:
        self.manifold, self.complex = manifold, complex_
        self.support = allowed & possible_degrees(manifold.chow, complex_.summands)

    def dimension(self, q: int) -> int:
        if q not in self.support:
            return 0
        if len(self.support) > 1:
            return self._sequence.dimension(q)
        plus, minus = ([d for p, d in self.complex.summands if (p + q) % 2 == odd] for odd in (0, 1))
        return self.manifold.chow.euler_characteristic(k_class(plus, minus))

    @cached_property
    def _sequence(self) -> SpectralSequence:
        span = range(min(self.support), max(self.support) + 1)
        if self.manifold.generalised:
            return TwistedSequence(self.manifold, self.complex, span)
        return SpectralSequence(self.manifold.ambient, self.manifold.terms, self.complex, span)


@lru_cache(maxsize=32)
def _blocks(bundle: Bundle) -> list[tuple[_Block, int]]:
    """The direct summands of the resolution, each with its multiplicity. They remember their ranks."""
    manifold, whole = bundle.manifold, resolution(bundle)
    allowed = set(range(manifold.dimension + 1))
    if whole.arrows and _wedge_size(whole, bundle.rank - 1) <= _CHEAP_SUMMANDS:
        # V = Lambda^(rank - 1) V* (x) det V extends to the other side, so other groups are seen to vanish.
        mirrored = Complex(whole.summands).dual.wedge(bundle.rank - 1).twist(bundle.c1)
        allowed = possible_degrees(manifold.chow, mirrored.summands)
    parts: dict[object, list[Complex]] = {}
    for i, part in enumerate(_split(whole)):
        parts.setdefault(i if part.arrows else part.summands, []).append(part)
    return [(_Block(manifold, equal[0], allowed), len(equal)) for equal in parts.values()]


def _split(whole: Complex) -> list[Complex]:
    """The connected components of a complex."""
    links = np.array([(i, i) for i in range(len(whole.summands))] + [arrow[:2] for arrow in whole.arrows])
    parts = []
    for block in components(links[:, 0], links[:, 1]):
        index = {old: new for new, old in enumerate(np.unique(links[block]).tolist())}
        arrows = {
            Arrow(index[target], index[source], equations): terms
            for old in index
            for (target, source, equations), terms in whole.outgoing[old]
        }
        parts.append(Complex(tuple(whole.summands[old] for old in index), arrows))
    return parts


def _wedge_size(base: Complex, power: int) -> int:
    odd = sum(summand.position % 2 for summand in base.summands)
    even = len(base.summands) - odd
    return sum(comb(even, power - k) * (comb(odd + k - 1, k) if k else 1) for k in range(power + 1))


def _require_few_summands(count: int) -> None:
    if count > MAX_SUMMANDS:
        raise SizeError(f"Its resolution has {count:,} line bundles, and the limit is {MAX_SUMMANDS:,}.")
