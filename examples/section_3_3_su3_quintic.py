"""Section 3.3 of the HYM paper: an SU(3) bundle on the Fermat quintic. --quick is coarser."""

import sys

import hymkit as hk

tol = 0.3 if "--quick" in sys.argv else 5e-3

P = hk.Ambient([4])
z = P.coordinates
X = hk.CalabiYau(P, [sum(x**5 for x in z)])
V = hk.Monad(X, B=[1, 1, 1, 1], C=[4], f=[[x**3 for x in z[:4]]])
print(f"{V}: cohomology {V.cohomology()}, {len(V.dual.sections(4))} sections of its dual twisted by 4")

model = V.compile()
hym = model.hym(model.ricci_flat(tol=tol / 2), tol=tol)
for degree, parameters, error in hym.history[0]:
    print(f"degree {degree[0]}, {parameters:4} parameters: {error}")
print(f"HYM error on fresh points = {hym.error}")
