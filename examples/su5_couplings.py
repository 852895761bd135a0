"""An SU(5) model: the couplings 10.10.5 and 10.5bar.5bar of a stable SU(5) bundle on the Fermat quintic.

A map of monomials keeps all phases of the quintic, and gives 50 Higgs pairs where a generic map gives none.
--quick stops after the exact couplings.
"""

import sys

import numpy as np

import hymkit as hk

X = hk.examples.fermat(5)
z = X.ambient.coordinates
cubics, quadrics = [x**3 for x in z], [z[k] ** 2 for k in (4, 3, 0, 1)]
V = hk.Monad(X, B=[1] * 7, C=[4, 3], f=[[*cubics, 0, 0], [0, 0, 0, *quadrics]])
bundles = {"10": V, "5bar": V.wedge(2), "5": V.wedge(2).dual}
print(f"{V} is {V.stability()}.")
print("It has", ", ".join(f"{E.cohomology(1)} x {name}" for name, E in bundles.items()), flush=True)


def partners(first, second, bundle):
    """The basis classes of a bundle that couple to two classes."""
    residues = np.array(V.holomorphic_yukawas([first], [second], bundle).tolist())[0, 0]
    return [bundle.h1_basis()[k] for k in np.flatnonzero(residues)]


# A family is named by a polynomial for each row of f.
tens = [[0, z[3] * z[4] ** 2], [0, z[0] * z[1] * z[2]]]
five = partners(*tens, bundles["5"])
fives_bar = [bundles["5bar"].h1_basis()[3]]
fives_bar += partners(tens[0], fives_bar[0], bundles["5bar"])
up, down = (tens, tens, five), (tens, fives_bar, fives_bar)
print("Residues of 10.10.5:", V.holomorphic_yukawas(*up))
print("Residues of 10.5bar.5bar:", V.holomorphic_yukawas(*down), flush=True)

if "--quick" not in sys.argv:
    model, couplings = V.compile(), None
    for legs in up, down:
        couplings = model.yukawas(*legs, tol=0.03, seconds=150, start=couplings)
        print(couplings.table(), flush=True)
