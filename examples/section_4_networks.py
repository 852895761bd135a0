"""Table 4 and Figures 4 and 5 of the HYM paper: four families of its SU(3) bundle, by networks alone.

--seconds is for the whole chain. --quick has rough algebraic metrics, and a network only for the forms.
"""

import numpy as np
from hym_paper import Study, print_table
from su3_families import FAMILIES, model, quick_couplings, save

import hymkit as hk
from hymkit import plots

study = Study(__doc__, seconds=1200)
networks = hk.Network(twist=2, head="ldl")  # For the HYM metric. It trains far faster than at twist 5.
chain = {"classes": FAMILIES[:4], "ansatz": networks, "tol": 2e-3, "seconds": study.seconds}
couplings = quick_couplings() if study.quick else model.yukawas(**chain)
print(f"sigma = {couplings.metric.sigma}, HYM error = {couplings.hym.error}, {couplings.forms}")
print(
    "Relative errors of G:", {source: float(f"{size:.2g}") for source, size in couplings.error_budget.items()}
)
print(couplings.table())

# Symmetry makes G diagonal, so each eigenmode is one class.
eigenvalues, modes = couplings.eigenmodes()[0]
names, numbers, labels = [FAMILIES[k] for k in np.argmax(abs(modes), 1)], range(4), list("0123")
print_table("Eigenmodes of G", labels, {"class": names, "eigenvalue": eigenvalues})
jackknife = abs(couplings.jackknife(eigenbasis=True))
for a in numbers:
    title = f"Table 4, eigenmode {a}: |Y| with the jackknife's error, which is of sampling alone"
    print_table(title, labels, {str(c): jackknife[a, :, c] for c in numbers})

save(plots.slices(couplings, "holomorphic"), "figure_4.png")
save(plots.slices(couplings, "eigenbasis"), "figure_5.png")
