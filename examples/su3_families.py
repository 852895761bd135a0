"""What the examples for section 4 and appendices G and H of the HYM paper share: classes, metrics, fits."""

from functools import cache, partial
from itertools import product

import sympy

import hymkit as hk

V = hk.examples.su3_quintic()
z0, z1, z2, z3, z4 = z = V.manifold.ambient.coordinates
model = V.compile()

# The paper lists z0**4, which is in the image of f and so is zero. Its authors' code has z4**4.
FAMILIES = [z4**4, z3**2 * z4**2, z2**2 * z3**2, z0**2 * z1**2]
# It does not name its 9, 16 and 25. The next five couple to those four, and then comes every other monomial.
FAMILIES += [z0**2 * z4**2, z1**2 * z2**2, z0 * z1 * z2 * z3, z0 * z1 * z4**2, z2 * z3 * z4**2]
EXPONENTS = [(*powers, 4 - sum(powers)) for powers in product(range(3), repeat=4) if sum(powers) <= 4]
FAMILIES += [x for powers in EXPONENTS if (x := sympy.prod(map(pow, z, powers))) not in FAMILIES][::2]
QUICK = hk.Network(widths=(24,))


@cache
def algebraic_hym(quick):
    """Its errors are far below those of a network's forms, which so are seen alone."""
    metric = model.ricci_flat(tol=2e-2 if quick else 2e-3, seconds=300)
    return model.hym(metric, tol=0.35 if quick else 2e-2, seconds=600)


@cache
def quick_forms():
    return model.harmonic_forms(algebraic_hym(True), FAMILIES[:4], ansatz=QUICK, tol=10, seconds=600)


@cache
def quick_couplings():
    return model.yukawas(quick_forms(), tol=0.1)


def network_forms(study, count, **options):
    """The forms of the first `count` families, once for each run."""
    if study.quick:
        return [quick_forms()]
    stage = partial(model.harmonic_forms, algebraic_hym(False), FAMILIES[:count])
    return study.networks(stage, quick_tol=None, **options)


def save(figure, name):
    figure.savefig(name, dpi=130)
    print(f"Wrote {name}.", flush=True)
