"""Section 3.1 of the HYM paper, Table 1 and Figure 1: a rank-3 bundle with c1 = H on the Fermat quintic."""

from hym_paper import Study, section_3

import hymkit as hk

study = Study(__doc__, seconds=1200)
tol = 0.6 if study.quick else 2e-3

P = hk.Ambient([4])
z = P.coordinates
X = hk.CalabiYau(P, [sum(x**5 for x in z)])
V = hk.Monad(X, A=[-1], B=[0, 0, 0, 0], g=[[x] for x in z[:4]])
print(f"{V}: c1 = {V.c1}, {len(V.sections(2))} sections of V(2), {V.stability()}")

printed = [3.50, 5.1e-4, 0.38, 0.14, 10.5, 0.93], [3.50, 1.9e-4, 0.0055, 0.0047, 10.5, 0.006]
hym, measures = section_3(1, study, V.compile(), tol, twist=2, dual=False, printed=printed)
