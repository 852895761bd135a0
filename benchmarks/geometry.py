"""CPU time of the exact work that comes before any numerics: smoothness, symmetries and stability."""

import time
from collections.abc import Callable

from hymkit.algebra.catalogue import dwork, fermat, tetraquadric, two_cubics
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad


def dense(configuration: list[list[int]]) -> CalabiYau:
    """Random equations, checked as if a user had typed them."""
    generic = CalabiYau.generic(configuration)
    return CalabiYau.from_terms(generic.ambient, generic.terms)


def timed(job: Callable[[], object]) -> tuple[object, float]:
    start = time.process_time()
    return job(), time.process_time() - start


MANIFOLDS = {
    "Fermat quintic": lambda: fermat(5),
    "Dwork quintic": lambda: dwork(5, 0.5),
    "Dwork sextic": lambda: dwork(6, 0.5),
    "two cubics": lambda: two_cubics(0.5),
    "tetraquadric family": lambda: tetraquadric(2),
    "dense quintic": lambda: dense([[4, 5]]),
    "dense tetraquadric": lambda: dense([[1, 2]] * 4),
    "dense P7[2,2,2,2]": lambda: dense([[7, 2, 2, 2, 2]]),
    "dense sextic": lambda: dense([[5, 6]]),
}
MONADS = [
    ([[4, 5]], [1] * 4, [4]),
    ([[4, 5]], [1] * 7, [3, 2, 2]),
    ([[4, 5]], [1] * 8, [3, 3, 2]),
    ([[7, 2, 2, 2, 2]], [1] * 6, [2] * 3),
    ([[1, 2], [3, 4]], [(1, 0), (1, -1), (0, 1), (0, 1)], [(2, 1)]),
]

if __name__ == "__main__":
    for name, build in MANIFOLDS.items():
        X, checking = timed(build)
        _, searching = timed(lambda X=X: X.symmetries)
        print(f"{name:20} smoothness {checking:.2f} s, symmetries {searching:.2f} s; {X.smoothness}")
    for configuration, B, C in MONADS:
        V = Monad(CalabiYau.generic(configuration), B=B, C=C)
        stability, seconds = timed(V.stability)
        print(f"{V} on {configuration}: {stability.verdict}, {seconds:.2f} s")
