"""Section 3.1 of the HYM paper: a rank-3 bundle with c1 = H on the Fermat quintic. --quick is coarser."""

import sys

import hymkit as hk

tol = 0.1 if "--quick" in sys.argv else 2e-3

P = hk.Ambient([4])
z = P.coordinates
X = hk.CalabiYau(P, [sum(x**5 for x in z)])
V = hk.Monad(X, A=[-1], B=[0, 0, 0, 0], g=[[x] for x in z[:4]])
print(f"{V}: c1 = {V.c1}, {len(V.sections(2))} sections of V(2), {V.stability()}")

model = V.compile()
metric = model.ricci_flat(tol=tol / 2)
hym = model.hym(metric, tol=tol)
points = model.sample(5000, seed=1)
print(f"sigma = {metric.sigma}, HYM error = {hym.error}")
print(f"eigenvalues of Lambda F: {points.mean(hym.eigenvalues(points.z))}; exactly {hym.slope:g}")
