"""Appendix D.1 of the HYM paper: Ricci-flat metrics by its spectral network, under both optimisers."""

from hym_paper import Study, numbered, print_table, save_figure

import hymkit as hk

study = Study(__doc__, seconds=120)
manifolds = (
    ("quartic", hk.examples.dwork(4, 0.5), "0.0014(1)"),
    ("quintic", hk.examples.fermat(5), "0.0012(2)"),
)

sigmas, curves = {}, {}
for name, X, printed in study.variants(*manifolds):
    model, fits = X.compile(), {}
    for optimiser in study.variants("gauss-newton", "adamw"):
        runs = study.networks(model.ricci_flat, 0.15, optimiser=optimiser)
        fits |= numbered(optimiser, runs)
        curves[f"{name}, {optimiser}"] = [metric.training for metric in runs]
    fits["algebraic"] = model.ricci_flat(tol=2e-3 if study.quick else 1e-5)
    sigmas[name] = [*(metric.sigma for metric in fits.values()), printed]

print_table("sigma", [*fits, "paper"], sigmas)
save_figure("ricci_flat.png", curves, {"error": "σ"})
