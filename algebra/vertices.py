"""Which three constructions couple, and the invariant tensor T that multiplies their fibres.

T is vol(x ^ y ^ z) for three exterior powers of V or of V*, and <x ^ y, z> for two powers of one and a power
of the other. An endomorphism x acts on y in place of x ^ y, and three of them give tr [x, y] z. These hold
in the standard order: End V first, then the powers of the prevailing kind as they rise, then the other kind.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.constructions import Construction
from hymkit.algebra.errors import InputError
from hymkit.algebra.exterior import permutation_sign
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.representatives import require_monad

T = TypeVar("T")


def require_threefold(manifold: CalabiYau) -> None:
    if (dimension := manifold.dimension) != 3:
        raise InputError(f"Yukawa couplings need a threefold, found a manifold of dimension {dimension}.")


def three_legs(read: Callable[[Any], T], first: Any, others: Sequence[Any]) -> tuple[T, ...]:
    """Read three arguments, or one that serves thrice. A repeated object gives a repeated result."""
    if len(others) not in (0, 2):
        raise InputError(f"Expected one set of classes or three for a coupling, found {1 + len(others)}.")
    given = [first, *others] if others else [first] * 3
    results = {key: read(leg) for key, leg in {id(leg): leg for leg in given}.items()}
    return tuple(results[id(leg)] for leg in given)


@dataclass(frozen=True)
class Vertex:
    """Three constructions of one bundle, in the order in which they were given."""

    legs: tuple[Construction, ...]

    def __post_init__(self) -> None:
        base, charges = self.base, [leg.charge for leg in self.legs]
        require_threefold(base.manifold)
        total = sum(charges)
        if charges.count(0) == 2 or (total and not abs(total) == base.rank == sum(map(abs, charges))):
            raise InputError(
                f"Expected three bundles that couple, but {', '.join(map(str, self.legs))} do not at rank "
                f"{base.rank}. Three classes in H^1(V) need rank 3. Otherwise give three bundles or lists of "
                "classes: (V, V, V.wedge(2)) at rank 4, (V, V.wedge(2), V.wedge(2)) at rank 5, or at any "
                "rank (V, V, V.wedge(2).dual) or (V.end, V, V.dual); or their duals."
            )
        if total and any(base.c1):
            raise InputError(f"Couplings need a trivial determinant, found c1 = {base.c1}.")

    @classmethod
    def cubic(cls, base: Bundle) -> Vertex:
        """Of three classes in H^1(V)."""
        return cls((Construction(base),) * 3)

    @property
    def base(self) -> Bundle:
        return self.legs[0].base

    @property
    def volume(self) -> int:
        """1 if T holds the volume form of V, -1 if it holds that of V*, and else 0."""
        return int(np.sign(sum(leg.charge for leg in self.legs)))

    @property
    def side(self) -> int:
        """-1 if powers of V* prevail, and else 1."""
        return -1 if sum(np.sign(leg.charge) for leg in self.legs) < 0 else 1

    @cached_property
    def order(self) -> list[int]:
        """The numbers of the legs in the standard order."""
        charges = [leg.charge * self.side for leg in self.legs]
        return sorted(range(3), key=lambda n: (charges[n] < 0, charges[n]))

    @property
    def standard(self) -> list[Construction]:
        return [self.legs[n] for n in self.order]

    @property
    def dual_sign(self) -> int:
        """The volume of a frame of V times that of its dual frame, whose blocks come in reverse order."""
        monad = require_monad(self.base, "couplings")
        sources, targets = len(monad.A), len(monad.C)
        return (-1) ** (sources * targets + monad.rank * (sources + targets))

    def tensor(self) -> np.ndarray:
        """T in standard order, on the sorted products of a frame of volume 1 and of its dual frame."""
        rank, (first, second, third) = self.base.rank, (abs(leg.charge) for leg in self.standard)
        if not third:
            product = np.einsum("jk,lm,ni->ijklmn", *[np.eye(rank)] * 3).reshape((rank**2,) * 3)
            return product - product.swapaxes(0, 1)
        if first:
            product = _wedge(rank, first, second)
        else:
            adding = _wedge(rank, 1, second - 1)
            product = np.einsum("imo,jmn->ijno", adding, adding).reshape(rank**2, *adding.shape[2:] * 2)
            product = product if self.side > 0 else -product.swapaxes(1, 2)
        if not self.volume:
            return product
        sign = self.dual_sign if self.volume < 0 else 1
        return sign * product @ _wedge(rank, first + second, third)[..., 0]


def _wedge(rank: int, left: int, right: int) -> np.ndarray:
    """e_I ^ e_J = sum_K table[I, J, K] e_K, for sorted I and J of the given lengths."""
    words = [list(itertools.combinations(range(rank), k)) for k in (left, right, left + right)]
    table = np.zeros(list(map(len, words)))
    for (i, first), (j, second) in itertools.product(*map(enumerate, words[:2])):
        if not set(first) & set(second):
            table[i, j, words[2].index(tuple(sorted(first + second)))] = permutation_sign(first + second)
    return table
