"""CPU seconds for the classes and residues of some rank-3 bundles."""

import time
from collections.abc import Callable

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.catalogue import fermat, tetraquadric, two_cubics
from hymkit.algebra.errors import SizeError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.residues import holomorphic_yukawas
from hymkit.bridge.class_lowering import lower_classes, lower_residues


def seconds(job: Callable[[Bundle], object], bundle: Bundle) -> str:
    start = time.process_time()
    try:
        job(bundle)
    except SizeError:
        return f"refused after {time.process_time() - start:.1f}"
    return f"{time.process_time() - start:.2f}"


def main() -> None:
    quintic, dense = fermat(5), CalabiYau.generic([[4, 5]])
    cubes = [[x**3 for x in quintic.ambient.coordinates[:4]]]
    bundles = {
        "bundle 3.3": Monad(quintic, B=[1] * 4, C=[4], f=cubes),
        "TX, Fermat quintic": quintic.tangent_bundle,
        "TX, two cubics": two_cubics(0.5).tangent_bundle,
        "three line bundles": Monad(tetraquadric(2), B=[(0, 2, -2, 0), (1, 1, 0, -2), (-1, -3, 2, 2)]),
        "generic O(1)^4 -> O(4)": Monad(dense, B=[1] * 4, C=[4]),
        "generic O(1)^6 -> O(2)^3": Monad(dense, B=[1] * 6, C=[2] * 3),
        "TX, generic quintic": dense.tangent_bundle,
    }
    print("bundle | h1 | classes | residues in floats | exact residues")
    for name, bundle in bundles.items():
        times = [seconds(job, bundle) for job in (lower_classes, lower_residues, holomorphic_yukawas)]
        print(name, len(bundle.h1_basis()), *times, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
