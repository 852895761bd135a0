"""Section 4 of the HYM paper: the couplings of an SU(3) bundle. --quick takes 3 of its 50 families."""

import sys

import hymkit as hk

P = hk.Ambient([4])
z = P.coordinates
X = hk.CalabiYau(P, [sum(x**5 for x in z)])
V = hk.Monad(X, B=[1, 1, 1, 1], C=[4], f=[[x**3 for x in z[:4]]])

model = V.compile()
print(f"{V} on the Fermat quintic: {-V.index} families. Running on {model.device}.", flush=True)
if "--quick" in sys.argv:
    couplings = model.yukawas(classes=[z[4] ** 4, z[0] ** 2 * z[1] ** 2, z[2] ** 2 * z[3] ** 2], tol=0.02)
else:
    couplings = model.yukawas()
print(couplings.table())
print(f"sigma = {couplings.metric.sigma}, HYM error = {couplings.hym.error}")
