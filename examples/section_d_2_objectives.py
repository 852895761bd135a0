"""Appendix D.2.2 of the HYM paper: the two Abelian objectives, on the determinant of section 3.2's V(3)."""

from functools import partial

from hym_paper import PANELS, Study, abelian_curves, numbered, print_table, save_figure

import hymkit as hk

study = Study(__doc__, seconds=120)
model = hk.examples.dwork(4, 0.5).O(6).compile()
stage = partial(model.hym, model.ricci_flat(tol=2e-3 if study.quick else 1e-4))

columns, curves = {}, {}
for objective in study.variants("codifferential", "variance"):
    runs = study.networks(stage, 0.9, objective=objective, from_kahler=False)
    for name, hym in numbered(objective, runs).items():
        measures = hym.measures(points=study.points)
        columns[name] = [measures.trace, measures.spread, measures.variance]
    curves[objective] = list(map(abelian_curves, runs))

print_table("Lambda F / 2 on O(6)", ["mean", "spread", "variance (2.17)"], columns)
save_figure("objectives.png", curves, {key: PANELS[key] for key in ("variance", "codifferential")})
