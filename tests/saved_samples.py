"""Stored files of each version of the format, with the numbers that they gave when they were saved.

`python tests/saved_samples.py` adds those that the present version lacks. Never replace one: users hold
such files, and every release must open them.
"""

from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import sympy
from fits import LONG, by_networks, double_plane, kernel, pair, smoothed

import hymkit as hk
from hymkit.archive import VERSION

FOLDER = Path(__file__).parent / "samples"


def couplings():
    """The README's bundle, with its classes named in both ways."""
    V = hk.examples.su3_quintic()
    z, basis = V.manifold.ambient.coordinates, V.h1_basis()
    classes = [z[4] ** 4, sympy.I * basis[0], z[2] ** 2 * z[3] ** 2]
    return V.compile().yukawas(classes=classes, tol=0.1, seconds=LONG, seed=3)


def three_bundles():
    """With forms in an exterior power, which V + O has in V and its dual."""
    V = hk.examples.su3_quintic()
    V += V.manifold.O(0)
    z, wedge = V.manifold.ambient.coordinates, V.wedge(2)
    first, second, basis = [z[4] ** 4], [z[0] ** 2 * z[1] ** 2], wedge.h1_basis()
    residues = np.array(V.holomorphic_yukawas(first, second, basis).tolist(), complex)
    return V.compile().yukawas(first, second, [basis[abs(residues).argmax()]], tol=0.2, seconds=LONG)


def product():
    """An irrational Kähler class, the Abelian stage, and corrections with full matrices."""
    X = double_plane()
    x, y, z = X.ambient.factors[1]
    model = hk.Monad(X, B=[(0, -1)] * 3, C=[(0, 0)], f=[[x, sympy.sqrt(-3) * y, 0.7 * z]]).compile()
    hym = model.hym(model.ricci_flat([1, sympy.sqrt(2)], tol=0.1, seconds=LONG), tol=0.2, seconds=LONG)
    with patch("hymkit.numerics.harmonic.most_unknowns", lambda: 0):
        return model.harmonic_forms(hym, [1], tol=0.2, seconds=20, symmetry=False)


def heat_step():
    return smoothed(kernel).hym


def tensor_network():
    """As the metric of X, and as that of its tangent bundle."""
    model = hk.examples.fermat(4).tangent_bundle.compile()
    metric = model.ricci_flat(ansatz=hk.TensorNetwork(sites=2, bond=2), tol=0.2, seconds=LONG)
    return model.hym(metric, tol=10, seconds=LONG)


def spectrum():
    model = (hk.examples.fermat(3).O(-1) + hk.examples.fermat(3).O(-1)).compile()
    return model.hym(model.ricci_flat(tol=1e-2, seconds=LONG), seconds=LONG).spectrum(
        7, tol=0.05, seconds=LONG
    )


def scalar_spectrum():
    """Of a metric that is a network."""
    return network().spectrum(7, tol=0.1, seconds=LONG)


def network():
    ansatz = hk.Network(degree=1, widths=(8,))
    return hk.examples.fermat(3).compile().ricci_flat(ansatz=ansatz, tol=0.05, seconds=LONG)


def networks():
    """The HYM paper's, at every stage."""
    return by_networks().forms


def generalised():
    return hk.examples.x21().compile().ricci_flat(tol=1, seconds=0)


MAKERS = (couplings, three_bundles, product, heat_step, tensor_network, network, networks, generalised)
SPECTRA = (spectrum, scalar_spectrum)


def numbers(result, z, u, v):
    """What a result gives at points z with tangents u and bundle vectors v, by name."""
    if hasattr(result, "of"):
        return {"lambda": result.eigenvalues.value, "error": result.levels.error, "values": result.values(z)}
    parts = result.lineage
    found = {f"error of {stage}": float(part.measured) for stage, part in parts.items()}
    found["g"] = parts["metric"].gram(z, u)
    if "hym" in parts:
        found["H"] = parts["hym"].gram(z, v)
    if "forms" in parts:
        forms = getattr(result, "legs", [result])[-1]
        values = forms.values(z, u)
        found["eta"] = pair(forms.hym, z, values, v) if forms.bundle == result.source else values
    for name in ("matter_metric", "holomorphic", "normalised") if "couplings" in parts else ():
        found[name], found[f"error of {name}"] = getattr(result, name).value, getattr(result, name).error
    return found


@cache
def sample(name, version=1):
    return hk.load(FOLDER / str(version) / f"{name}.hk")


if __name__ == "__main__":
    for make in MAKERS + SPECTRA:
        if not (path := FOLDER / str(VERSION) / f"{make.__name__}.hk").exists():
            result = make()
            base = getattr(result, "of", result)
            model = base.source.compile()
            z = np.array(model.sample(3).z)
            u, v = model.tangents(z), base.lineage["hym"].frames(z) if model.bundle else 0
            result.save(path)
            np.savez(path.with_suffix(".npz"), z=z, u=u, v=v, **numbers(result, z, u, v))
