"""Section 3.2 of the HYM paper, Table 2 and Figure 2: an SU(2) bundle on a quartic K3 surface."""

import sympy
from hym_paper import Study, section_3

import hymkit as hk

study = Study(__doc__, seconds=1200)
tol = 0.1 if study.quick else 2e-3

P = hk.Ambient([3])
z = P.coordinates
psi = sympy.Symbol("psi")
X = hk.CalabiYau(P, [sum(x**4 for x in z) - 4 * psi * sympy.prod(z)])
V = hk.Monad(X, A=[-3], B=[-1, -1, -1], g=[[x**2] for x in z[:3]])

model = V.compile(values={psi: 0.5})
printed = [3.00, 1.2e-3, 0.64, 0.37, 6.0, 1.0], [3.00, 1.7e-4, 0.012, 0.0072, 6.0, 0.02]
# The paper's text says twist 4, but its table has the mean of twist 3.
hym, measures = section_3(2, study, model, tol, twist=3, dual=False, printed=printed, quick_tol=0.9)
