"""X22: learned dictionaries against the complete one, of 289 matrices. --quick only lifts the base metric."""

import sys
import warnings

import hymkit as hk

quick = "--quick" in sys.argv
sites, sizes, seconds, count = (2, [22], 0, 512) if quick else (4, [22, 60, 289], 150, 65_536)
warnings.simplefilter("ignore", hk.ConvergenceWarning)

model = hk.examples.x22().compile()
points = model.sample(count, seed=1)
for size in sizes:
    metric = model.ricci_flat(ansatz=hk.TensorNetwork(sites=sites, bond=5, dictionary=size), seconds=seconds)
    print(f"q = {size}, {metric.history[-1][1]} parameters: {metric.measures(points)}", flush=True)
