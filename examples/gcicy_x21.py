"""X21: a tensor network that grows in degree, then in its bonds. --quick only lifts the base metric."""

import sys
import warnings

import hymkit as hk

quick = "--quick" in sys.argv
shapes, seconds = ([(2, 1)], 0) if quick else ([(4, 5), (8, 5), (8, 8)], 200)
warnings.simplefilter("ignore", hk.ConvergenceWarning)

model = hk.examples.x21().compile()
metric = None
for sites, bond in shapes:
    metric = model.ricci_flat(ansatz=hk.TensorNetwork(sites=sites, bond=bond), seconds=seconds, start=metric)
    degree, parameters, _ = metric.history[-1]
    print(f"degree {degree}, bond {bond}, {parameters} parameters: sigma = {metric.sigma}", flush=True)

checks = metric.check_sections(sites=2 if quick else 4)
print(checks)
