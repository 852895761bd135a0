"""Line bundle cohomology: two large cases, and 500 random ones against pyCICY if that can be imported."""

import argparse
import logging
import random
import time
import warnings
from typing import Any

import numpy as np
import sympy

from hymkit.algebra.manifold import CalabiYau

TETRAQUADRIC = [[1, 2], [1, 2], [1, 2], [1, 2]]
BICUBIC = [[2, 3], [2, 3]]
LARGE = [(TETRAQUADRIC, (7, 7, -7, -7)), (BICUBIC, (-10, 10))]

# Each with the largest |degree| drawn.
CONFIGURATIONS = [
    (TETRAQUADRIC, 6),
    (BICUBIC, 8),
    ([[1, 2], [3, 4]], 8),
    ([[1, 2], [1, 2], [2, 3]], 6),
    ([[1, 1, 1], [4, 1, 4]], 6),
    ([[2, 2, 1], [3, 1, 3]], 6),
    ([[1, 1, 1], [2, 3, 0], [2, 0, 3]], 5),
    ([[1, 1, 1], [1, 1, 1], [3, 2, 2]], 5),
    ([[2, 1, 1, 1], [2, 1, 1, 1], [2, 1, 1, 1]], 5),
    ([[1, 1, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]], 4),
]


def load_peer() -> Any:
    try:
        from pyCICY import CICY
    except ImportError:
        return None
    # pyCICY 0.5.2 uses two aliases that have since been dropped.
    vars(np).setdefault("int", int)
    vars(sympy).setdefault("numbers", sympy.core.numbers)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    return CICY


def peer_cohomology(peer: Any, degree: tuple[int, ...]) -> tuple[int, ...] | str:
    try:
        return tuple(round(float(h)) for h in peer.line_co(list(degree)))
    except Exception as error:
        return repr(error)


def explain(X: CalabiYau, peer: Any, degree: tuple[int, ...], theirs: tuple[int, ...] | str) -> str:
    """A law that pyCICY's answer breaks, if there is one."""
    if isinstance(theirs, str):
        return "pyCICY raised an error"
    if min(theirs) < 0 or theirs[0] - theirs[1] + theirs[2] - theirs[3] != X.O(degree).index:
        return "pyCICY's answer is negative or has the wrong index"
    dual = peer_cohomology(peer, tuple(-k for k in degree))
    if dual == X.O(degree).cohomology()[::-1]:
        return f"pyCICY breaks Serre duality: for the dual it gives {dual}, as hymkit does"
    return "UNEXPLAINED"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundles", type=int, default=50, help="on each of the 10 manifolds")
    each, peer_class = parser.parse_args().bundles, load_peer()
    for configuration, degree in LARGE:
        start = time.process_time()
        answer = CalabiYau.generic(configuration).O(degree).cohomology()
        print(f"O{degree} on {configuration}: {answer} in {time.process_time() - start:.2f} s")
        if peer_class is not None:
            start = time.process_time()
            theirs = peer_cohomology(peer_class(configuration), degree)
            print(f"    pyCICY: {theirs} in {time.process_time() - start:.2f} s")

    if peer_class is None:
        print("pyCICY is not installed, so there is no comparison.")
        return
    generator = random.Random(0)
    agreeing, our_seconds, peer_seconds = 0, 0.0, 0.0
    for configuration, bound in CONFIGURATIONS:
        X, peer = CalabiYau.generic(configuration), peer_class(configuration)
        degrees: dict[tuple[int, ...], None] = {}
        while len(degrees) < each:
            degrees[tuple(generator.randint(-bound, bound) for _ in configuration)] = None
        for drawn in degrees:
            start = time.process_time()
            ours = X.O(drawn).cohomology()
            middle = time.process_time()
            theirs = peer_cohomology(peer, drawn)
            our_seconds += middle - start
            peer_seconds += time.process_time() - middle
            agreeing += ours == theirs
            if ours != theirs:
                reason = explain(X, peer, drawn, theirs)
                print(f"O{drawn} on {configuration}: hymkit {ours}, pyCICY {theirs}. {reason}", flush=True)
    total = each * len(CONFIGURATIONS)
    print(f"{agreeing} of {total} agree. CPU: hymkit {our_seconds:.1f} s, pyCICY {peer_seconds:.1f} s")


if __name__ == "__main__":
    main()
