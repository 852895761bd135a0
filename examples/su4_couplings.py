"""An SO(10) model: the couplings 16.16.10 of a stable SU(4) bundle on a Dwork quintic.

Its map is special. The equation shares syzygies with it, and these give 50 Higgs multiplets, where a generic
map gives none. --quick takes two of the 100 families and the one Higgs that they couple to.
"""

import sys

import numpy as np

import hymkit as hk

X = hk.examples.dwork(5, 2)
z = X.ambient.coordinates
V = hk.Monad(X, B=[1] * 5, C=[5], f=[[x**4 for x in z]])
families, higgs = V, V.wedge(2)
print(f"{V} is {V.stability()}.")
print(f"It has {families.cohomology(1)} x 16 and {higgs.cohomology(1)} x 10.", flush=True)

model = V.compile()
if "--quick" in sys.argv:
    families = [z[0] ** 3 * z[1] ** 2, z[2] ** 3 * z[3] ** 2]
    residues = np.array(V.holomorphic_yukawas(families[:1], families[1:], higgs).tolist())[0, 0]
    higgs = [higgs.h1_basis()[k] for k in np.flatnonzero(residues)]
    couplings = model.yukawas(families, families, higgs, tol=0.2)
else:
    couplings = model.yukawas(families, families, higgs, tol=0.01, seconds=600)
print(couplings.table(20))
print(f"sigma = {couplings.metric.sigma}, HYM error = {couplings.hym.error}")
