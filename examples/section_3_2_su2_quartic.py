"""Section 3.2 of the HYM paper: an SU(2) bundle on a quartic K3 surface. --quick is coarser."""

import sys

import sympy

import hymkit as hk

tol = 0.1 if "--quick" in sys.argv else 2e-3

P = hk.Ambient([3])
z = P.coordinates
psi = sympy.Symbol("psi")
X = hk.CalabiYau(P, [sum(x**4 for x in z) - 4 * psi * sympy.prod(z)])
V = hk.Monad(X, A=[-3], B=[-1, -1, -1], g=[[x**2] for x in z[:3]])

model = V.compile(values={psi: 0.5})
metric = model.ricci_flat(tol=tol / 20)
hym = model.hym(metric, tol=tol)
print(f"sigma = {metric.sigma}, HYM error = {hym.error}")
print(f"{hym.stability.verdict}: {hym.stability.reason}")
