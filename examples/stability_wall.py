"""The HYM error across a stability wall, saved as stability_wall.png. --quick takes two coarse points.

The bundle is that of arXiv:0905.1748. A subsheaf of rank 2 destabilises it for t2 / t1 < 4. Below that no
metric can beat the Atiyah-Bott bound, which the two Harder-Narasimhan slopes give.
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np

import hymkit as hk

ratios, seconds = ([2, 8], 6) if "--quick" in sys.argv else ([1, 2, 3, 4, 5, 6, 8], 40)

X = hk.CalabiYau.generic([[1, 2], [3, 4]], seed=0)
V = hk.Monad(X, B=[(1, 0), (1, -1), (0, 1), (0, 1)], C=[(2, 1)], seed=0)
model = V.compile()


def atiyah_bott(ratio):
    t = np.array([1, ratio])
    subsheaf = 3 * (8 * ratio - 2 * ratio**2) / 2 / (X.intersection_numbers @ t @ t @ t)
    return np.sqrt(2) * max(subsheaf, 0)


warnings.simplefilter("ignore", hk.ConvergenceWarning)
errors = []
for ratio in ratios:
    metric = model.ricci_flat([1, ratio], seconds=seconds / 4)
    hym = model.hym(metric, tol=0, seconds=seconds, require_stable=False)
    errors.append(hym.error)
    print(
        f"t2/t1 = {ratio}: error {hym.error}, bound {atiyah_bott(ratio):.3f}, {hym.stability.verdict}",
        flush=True,
    )

dense = np.linspace(min(ratios), max(ratios), 200)
plt.plot(dense, [atiyah_bott(ratio) for ratio in dense], label="Atiyah-Bott bound")
plt.errorbar(ratios, [e.value for e in errors], [e.error for e in errors], fmt="o", label="best fit")
plt.axvline(4, color="grey", linestyle=":", label="wall")
plt.xlabel("$t_2 / t_1$, at $t_1 = 1$")
plt.ylabel(r"HYM error $\epsilon$")
plt.legend()
plt.savefig("stability_wall.png", dpi=120)
