"""Figures 10 to 19 of the HYM paper: voxel plots and heat maps of couplings, for 4, 9, 16 and 25 families."""

from hym_paper import Study
from su3_families import model, network_forms, quick_couplings, save

from hymkit import plots

study = Study(__doc__, seconds=240)
found = {}
for count in [4] if study.quick else [4, 9, 16, 25]:
    forms = network_forms(study, count)[0]
    found[count] = couplings = quick_couplings() if study.quick else model.yukawas(forms, tol=2e-2)
    print(f"\n{forms}\n{couplings.table(8)}")
    save(plots.voxels(couplings), f"voxels_{count}.png")
    for kind in "holomorphic", "eigenbasis":
        save(plots.slices(couplings, kind), f"{kind}_{count}.png")
save(plots.voxels(found[4], sliced=True), "voxels_4_sliced.png")
