"""The time to evaluate a tensor network on X11, against its number of sites. --quick uses a cubic curve."""

import sys
import timeit
import warnings
from functools import partial

from scipy.stats import linregress

import hymkit as hk

quick = "--quick" in sys.argv
X, degree, sites = (hk.examples.fermat(3), 1, [3, 4]) if quick else (hk.examples.x11(), 2, range(3, 9))
warnings.simplefilter("ignore", hk.ConvergenceWarning)

model = X.compile()
z = model.sample(2048).z
times, parameters = [], []
for m in sites:
    # With no time to train, this is the exact lift of the base metric.
    metric = model.ricci_flat(ansatz=hk.TensorNetwork(degree=degree, sites=m, bond=5), seconds=0)
    times.append(min(timeit.repeat(partial(metric.eta, z), number=1, repeat=3)) / len(z) * 1e6)
    parameters.append(metric.history[-1][1])
    print(f"{m} sites, {parameters[-1]} parameters: {times[-1]:.0f} µs for each point", flush=True)

line = linregress(sites, times)
print(f"{line.slope:.0f} µs for each further site, R² = {line.rvalue**2:.4f}")
