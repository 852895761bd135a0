"""Sampling on the three generalised CICYs: speed, L^3 by Monte Carlo, and the Fubini-Study metric's sigma."""

import time

import numpy as np

import hymkit as hk
from hymkit.bridge.lowering import lower_manifold
from hymkit.numerics.device import blockwise, double_precision
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.points import Points
from hymkit.numerics.ricci_flat import sigma

POINTS = 100_000


@double_precision()
def measure(name):
    began = time.process_time()
    geometry = Geometry(lower_manifold(getattr(hk.examples, name)()))
    ready = time.process_time()
    sample = geometry.sampler.draw(POINTS, 0)
    rate = POINTS / (time.process_time() - ready)
    # The tangent frames are orthonormal in the Fubini-Study metric, so det g = 1.
    eta = abs(blockwise(geometry.frames, np.asarray(sample.z))[1]) ** -2.0
    points = Points(sample)
    volume = Points(sample._replace(mass=np.ones(POINTS))).mean(np.asarray(sample.mass) * eta * 6 / np.pi**3)
    print(
        f"{name}: set-up {ready - began:.1f} s, {rate:,.0f} points/s, effective size "
        f"{points.effective_size / POINTS:.0%}, L^3 = {volume}, sigma = {sigma(np.log(eta)[:, None], points)}"
    )


if __name__ == "__main__":
    for name in "x11", "x21", "x22":
        measure(name)
