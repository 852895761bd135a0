"""Section 3.3 of the HYM paper, Table 3 and Figure 3: an SU(3) bundle on the Fermat quintic."""

from hym_paper import Study, section_3

import hymkit as hk

study = Study(__doc__, seconds=1200)
tol = 0.3 if study.quick else 5e-3

P = hk.Ambient([4])
z = P.coordinates
X = hk.CalabiYau(P, [sum(x**5 for x in z)])
V = hk.Monad(X, B=[1, 1, 1, 1], C=[4], f=[[x**3 for x in z[:4]]])
print(f"{V}: cohomology {V.cohomology()}, {len(V.dual.sections(5))} sections of V*(5)")

printed = [7.50, 1.2e-3, 1.37, 0.44, 22.49, 3.12], [7.50, 2.4e-4, 0.023, 0.018, 22.5, 0.011]
# The paper's text says twist 4, but its table has the mean of twist 5.
hym, measures = section_3(3, study, V.compile(), tol, twist=5, dual=True, printed=printed)
