"""Reducing a polynomial modulo the image of f keeps its class."""

import numpy as np

import hymkit as hk
from hymkit.bridge.class_lowering import lower_classes
from hymkit.bridge.lowering import lower_bundle, lower_manifold
from hymkit.numerics.device import double_precision
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.reduced_classes import reduced
from hymkit.numerics.reference_forms import ReferenceForms


def values(terms, z):
    products = terms.coefficients * (z[:, None] ** terms.exponents[:, : z.shape[1]]).prod(-1)
    return (products @ np.eye(np.prod(terms.shape))[terms.entries]).reshape(len(z), *terms.shape)


@double_precision()
def test_the_change_lies_in_the_image_of_f_and_shrinks_the_polynomials():
    X = hk.CalabiYau.generic([[3, 4]], seed=1)
    V = hk.Monad(X, B=[1] * 5, C=[2, 3], seed=1)
    fibres = Fibres(Geometry(lower_manifold(X)), lower_bundle(V))
    given = ReferenceForms(fibres, lower_classes(V))
    z = np.asarray(fibres.geometry.sampler.draw(400, 5).z)
    f = values(fibres.bundle.presentation.f, z)
    before, after = (values(forms.classes.potentials, z).swapaxes(1, 2) for forms in (given, reduced(given)))
    images, change = (f[..., None] * z[:, None, None]).reshape(800, -1), (after - before).reshape(800, -1)
    np.testing.assert_allclose(images @ np.linalg.lstsq(images, change)[0], change, atol=1e-9)
    assert np.linalg.norm(np.linalg.pinv(f) @ after) < 0.9 * np.linalg.norm(np.linalg.pinv(f) @ before)
