"""Figures 6 to 8 of the HYM paper: the training of harmonic forms, and the spectrum of G on the way."""

from hym_paper import Study, print_table
from su3_families import network_forms, save

from hymkit import plots

study = Study(__doc__, seconds=120)
fits = {count: network_forms(study, count) for count in ([4] if study.quick else [4, 16])}
curves = {count: {"network": [forms.training for forms in runs]} for count, runs in fits.items()}

columns = {
    f"{count} families, run {number + 1}": [
        forms.training["points"][-1],
        *(f"{forms.training['rayleigh'][row].mean():.3g}" for row in (0, -1)),
        f"{forms.error:.1e}",
    ]
    for count, runs in fits.items()
    for number, forms in enumerate(runs)
}
rows = "training points", "mean Rayleigh quotient at the start", "and at the end", "estimated excess of G"
print_table("Harmonic forms by a network", rows, columns)

panels = {"codifferential": "Norm of the codifferential of each form", "rayleigh": "Rayleigh quotient (4.9)"}
save(plots.training_curves(curves[4], panels), "figure_6.png")
for number, count in enumerate(curves, 7):
    spectrum = plots.training_curves(curves[count], {"spectrum": f"Spectrum of G, {count} families"})
    save(spectrum, f"figure_{number}.png")
