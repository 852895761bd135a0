"""Appendix D.2.1 of the HYM paper: its three heads of the non-Abelian network, and ours, on bundle 3.2."""

from functools import partial

from hym_paper import PANELS, ROWS, Study, column, non_abelian_curves, numbered, print_table, save_figure

import hymkit as hk

study = Study(__doc__, seconds=300)
model = hk.examples.su2_quartic().compile()
stage = partial(model.hym, model.ricci_flat(tol=2e-3 if study.quick else 1e-4), require_stable=False)

columns, curves = {}, {}
for head in study.variants("linear", "low-rank", "ldl", "kronecker"):
    runs = study.networks(stage, 0.9, twist=3, head=head)
    for name, hym in numbered(head, runs).items():
        parameters = hym.history[0][-1][1]
        columns[name] = [*column(hym.measures(3, points=study.points), hym.error), parameters]
    curves[head] = list(map(non_abelian_curves, runs))

print_table("Lambda F / 2 on V(3)", [*ROWS, "parameters"], columns)
save_figure("heads.png", curves, {"trace-free": PANELS["trace-free"]})
