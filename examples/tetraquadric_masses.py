"""The up-type quark masses of arXiv:2402.01615 against psi, saved as tetraquadric_masses.png.

--quick takes two coarse points. The family is singular at psi = 0, 6, 8, 12 and 24, which hymkit refuses.
"""

import sys
import warnings

import matplotlib.pyplot as plt

import hymkit as hk

values, tol, seconds = ([2, 4], 0.05, 90) if "--quick" in sys.argv else ([1, 2, 3, 4, 5, 7, 10], 0.01, 560)

warnings.simplefilter("ignore", hk.ConvergenceWarning)
couplings, masses = None, []
for psi in values:
    E = hk.examples.tetraquadric_model(psi)
    # Each field has the Wilson line that its hypercharge gives it.
    doublets, singlets = E.classes([1, -1]), E.classes([1, 1])
    higgs = E.quotient.O(0, 2, -2, 0).classes([1, -1])
    model = E.bundle.compile()
    couplings = model.yukawas(doublets, singlets, higgs, tol=tol, seconds=seconds, start=couplings)
    masses.append(hk.mass_matrix(couplings).masses)
    print(f"psi = {psi}: masses {masses[-1]}", flush=True)

for k, name, marker in (2, "heaviest", "o"), (1, "second", "x"):
    plt.errorbar(
        values, [m.value[k] for m in masses], [m.error[k] for m in masses], fmt=marker, capsize=3, label=name
    )
for singular in 0, 6, 8:
    plt.axvline(singular, color="grey", linestyle=":", label=None if singular else "singular manifold")
plt.ylim(0, 1.15 * max(m.value[2] + m.error[2] for m in masses))
plt.xlabel(r"$\psi$")
plt.ylabel(r"up-type mass $/\ g\,\langle H^u \rangle$")
plt.legend()
plt.savefig("tetraquadric_masses.png", dpi=120)
