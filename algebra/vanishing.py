"""The degrees in which theorems leave room for cohomology, on a smooth connected Calabi-Yau manifold."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hymkit.algebra.ambient import Degree
from hymkit.algebra.complexes import Summand
from hymkit.algebra.topology import ChowRing


def possible_degrees(chow: ChowRing, summands: Iterable[Summand]) -> set[int]:
    """The q for which a bundle resolved by these summands may have h^q > 0."""
    found = {position + q for position, degree in summands for q in _line_bundle_degrees(chow, degree)}
    return found & set(range(chow.dimension + 1))


@lru_cache(maxsize=4096)
def _line_bundle_degrees(chow: ChowRing, degree: Degree) -> frozenset[int]:
    n, divisor = chow.dimension, chow.linear(degree)
    possible = set(range(n + 1))
    # An effective divisor meets every product of nef classes non-negatively. Serre duality gives h^n.
    products = np.asarray(chow.pairing(divisor, 1))
    if products.min() < 0:
        possible.discard(0)
    if products.max() > 0:
        possible.discard(n)
    # Kawamata-Viehweg: for L nef of numerical dimension v, h^q(L^-1) = 0 = h^(n-q)(L) for q < v.
    if min(degree) >= 0 or max(degree) <= 0:
        ample = chow.linear([1] * len(degree))
        v = max(k for k in range(n + 1) if chow.integral(divisor**k * ample ** (n - k)))
        possible -= set(range(v) if max(degree) <= 0 else range(n - v + 1, n + 1))
    return frozenset(possible)
