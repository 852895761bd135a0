"""Couplings in duals, exterior powers and End V, against the same couplings reached in another way.

python benchmarks/couplings.py [case ...]
"""

import sys
import time

import numpy as np

import hymkit as hk
from hymkit.algebra.products import Wedge

z = hk.Ambient([4]).coordinates
PAIR = [z[4] ** 4], [z[0] ** 2 * z[1] ** 2]


def partners(V, first, second, bundle):
    """The basis classes of a bundle that couple to two lists of classes."""
    residues = np.array(V.holomorphic_yukawas(first, second, bundle).tolist())
    return [bundle.h1_basis()[k] for k in np.flatnonzero((residues != 0).any(axis=(0, 1)))]


def show(name, model, *legs, **options):
    """The largest |Y|, and its residue by algebra and by integration."""
    couplings = model.yukawas(*legs, **options)
    triple = couplings.triples()[0]
    exact = model.bundle.holomorphic_yukawas(*(forms.classes for forms in couplings.legs))[triple]
    integral = model.integrated_residues(*couplings.legs, tol=0.03, seconds=4)[triple]
    print(
        f"{name}: |Y| = {abs(couplings.normalised[triple])}, Res = {exact}, integrated {integral}", flush=True
    )
    return couplings


def bundle_3_3():
    """|Y| = 0.980(2) in H^1(W)^3. W is also the square of its dual, and lies in Lambda^2 (W + O)."""
    W = hk.examples.su3_quintic()
    third = partners(W, *PAIR, Wedge(W.dual, 2))
    first = show("W, W, Lambda^2 W*", W.compile(), *PAIR, third, tol=0.02, seconds=60)
    V = W + W.manifold.O(0)
    third = partners(V, *PAIR, V.wedge(2))
    show(
        "V, V, Lambda^2 V for V = W + O", V.compile(), *PAIR, third, tol=0.02, seconds=60, start=first.metric
    )


def line_bundles():
    """One coupling of three line bundles on the tetraquadric, as it appears in three polystable sums."""
    X, metric = hk.examples.tetraquadric(2), None
    P, Q, R = X.O(0, 2, -2, 0), X.O(1, 1, 0, -2), X.O(-1, -3, 2, 2)
    first, second = P.h1_basis()[:1], Q.h1_basis()[:1]
    third = partners(P + Q + R, first, second, P + Q + R)[:1]
    third = [R.h1_basis()[third[0].coordinates.index(1) - P.cohomology(1) - Q.cohomology(1)]]
    S = X.O(1, -1, 0, 0)
    sums = {
        "27.27.27": P + Q + R,
        "10.10.5": P + Q + S + S.dual(0, 0, 1, -1) + R(0, 0, -1, 1),
        "1.27.27bar": Q + R.dual + R.tensor(Q.dual),
    }
    for name, V in sums.items():
        metric = show(name, V.compile(), first, second, third, tol=0.1, seconds=60, start=metric).metric


def singlet():
    """1.10.10 in the SO(10) model."""
    V = hk.Monad(hk.examples.dwork(5, 2), B=[1] * 5, C=[5], f=[[x**4 for x in z]])
    first, second = V.end.h1_basis()[4:5], V.wedge(2).h1_basis()[25:26]
    show("1.10.10", V.compile(), first, second, partners(V, first, second, V.wedge(2)), tol=0.1, seconds=60)


if __name__ == "__main__":
    for case in bundle_3_3, line_bundles, singlet:
        if case.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            began = time.monotonic()
            case()
            print(f"{case.__name__}: {time.monotonic() - began:.0f} s", flush=True)
