"""X11: a tensor network on 45 sections, against a residual network. --quick only lifts the base metric."""

import sys
import warnings

import hymkit as hk

quick = "--quick" in sys.argv
seconds, count = (0, 512) if quick else (240, 100_000)
warnings.simplefilter("ignore", hk.ConvergenceWarning)

model = hk.examples.x11().compile()
points = model.sample(count, seed=1)
shape = hk.TensorNetwork(degree=2, sites=2, bond=1) if quick else hk.TensorNetwork(degree=2, sites=3, bond=5)
chain = model.ricci_flat(ansatz=shape, seconds=seconds)
network = model.ricci_flat(ansatz=hk.Network(degree=2), seconds=seconds)

print("tensor network:", chain.measures(points))
print("network:", network.measures(points))
print("difference in sigma:", chain.compare(network, points, replicates=40 if quick else 2000).sigma)
