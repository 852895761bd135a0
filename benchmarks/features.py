"""Small inputs for the features that no other script times briefly.

python benchmarks/features.py NAME
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import sympy

import hymkit as hk
from hymkit import examples

SEED = 7


def timed(name, action):
    began = time.monotonic()
    result = action()
    print(f"{name:32}{time.monotonic() - began:6.2f} s")
    return result


def topology():
    flip, swap = sympy.diag(1, -1), sympy.Matrix([[0, 1], [1, 0]])
    X = timed("smoothness", lambda: examples.tetraquadric(2))
    V = timed("a monad", examples.su3_quintic)
    timed("Hodge numbers", lambda: X.hodge_numbers)
    timed("symmetries", lambda: X.symmetries)
    timed("a quotient", lambda: X.quotient([sympy.diag(*[flip] * 4), sympy.diag(*[swap] * 4)]).hodge_numbers)
    timed("a gCICY", lambda: examples.x11().euler_number)
    timed("cohomology", V.cohomology)
    timed("that of End V", lambda: V.end.cohomology(1))
    timed("stability", V.stability)
    timed("holomorphic couplings", V.holomorphic_yukawas)
    timed("to arrays and back", lambda: hk.manifold_from_arrays(*hk.manifold_to_arrays(X)))


def sigma(**options):
    metric = examples.fermat(5).compile().ricci_flat(seed=SEED, **options)
    print(f"sigma {metric.sigma}")
    return metric


def files():
    model = examples.fermat(5).compile()
    metric, points = model.ricci_flat(tol=1e-2, seed=SEED), model.sample(10_000, SEED)
    timed("eta at 10,000 points", lambda: metric.eta(points.z))
    timed("measures", lambda: metric.measures(points))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed("save", lambda: metric.save(folder / "metric.hk"))
        timed("load", lambda: hk.load(folder / "metric.hk"))
        timed("report, with plots", lambda: metric.report(folder / "report.html"))
        timed("four exports", lambda: [metric.export(folder / f"a.{e}") for e in ("json", "csv", "tex", "m")])
        timed("write points for cymetric", lambda: hk.write_cymetric_points(folder / "a.npz", model, 10_000))
        timed("read them", lambda: hk.read_points(folder / "a.npz", model))


def standard_embedding():
    X = examples.dwork(5, 2)
    classes = [sympy.prod(X.ambient.coordinates)]
    couplings = X.tangent_bundle.compile().yukawas(classes=classes, tol=3e-2, seed=SEED)
    print(f"|Y| = {abs(couplings.normalised[0, 0, 0])}, exactly 1.48522")


JOBS = {
    "import": lambda: None,
    "topology": topology,
    "first-sigma": lambda: sigma(tol=1e-2),
    "tensor-network": lambda: sigma(seconds=30, ansatz=hk.TensorNetwork(degree=1, sites=3, bond=3)),
    "network": lambda: sigma(seconds=15, ansatz="network"),
    "balanced": lambda: sigma(seconds=15, ansatz=hk.Balanced(degree=3)),
    "files": files,
    "standard-embedding": standard_embedding,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in JOBS:
        sys.exit(f"{__doc__}\nThe names: {', '.join(JOBS)}")
    warnings.simplefilter("ignore", hk.ConvergenceWarning)
    JOBS[sys.argv[1]]()
