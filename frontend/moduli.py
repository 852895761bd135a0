"""The Weil-Petersson metric on complex-structure moduli, without a metric or from harmonic forms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hymkit.algebra.classes import CohomologyClass, read_classes
from hymkit.algebra.errors import InputError
from hymkit.bridge.lowering import lower_bundle, lower_polynomials
from hymkit.forms import HarmonicForms, Selection
from hymkit.numerics.budget import Settings
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.weil_petersson import integrate_weil_petersson, relative_error

if TYPE_CHECKING:
    from hymkit.stages import Stages


def _of_forms(stages: Stages, forms: HarmonicForms, settings: Settings) -> Estimate:
    """The fibre metric of TX is g (|Omega|^2 / det g)^(1/n), so G differs from it by that constant."""
    if forms.bundle != stages.manifold.tangent_bundle:
        raise InputError(f"Expected harmonic forms in X.tangent_bundle, found some in {forms.bundle!r}.")
    matter, power = stages.matter(forms, settings), -1 / stages.manifold.dimension
    value, samples = (
        matter.value * matter.omega**power,
        matter.samples * matter.omega_samples[:, None, None] ** power,
    )
    return Estimate(value, np.sqrt(np.mean(abs(samples - value) ** 2, 0)))


def _polynomial(name: Any) -> Any:
    if not isinstance(name, CohomologyClass):
        return name
    if name.polynomial is None:
        raise InputError(
            f"Expected deformations of the equations, but no polynomial names the class {name}. List the "
            "others as classes, or pass harmonic forms of X.tangent_bundle, which serve every class."
        )
    return name.polynomial


def weil_petersson(stages: Stages, classes: Any, settings: Settings) -> tuple[Estimate, float]:
    """G for classes of H^1(TX) or their harmonic forms, and its relative error."""
    if isinstance(classes, HarmonicForms):
        metric = _of_forms(stages, classes, settings)
        return metric, relative_error(metric)
    manifold, tangent = stages.manifold, stages.manifold.tangent_bundle
    names = [_polynomial(name) for name in Selection.read(tangent, classes).classes]
    if not names:
        return Estimate(np.zeros((0, 0), complex), 0), 0.0
    entries = [terms for row in read_classes(tangent, names).polynomials for terms in row]
    shape, variables = (len(names), len(manifold.degrees)), len(manifold.ambient.coordinates)
    deformations = lower_polynomials(shape, dict(enumerate(entries)), variables)
    metric = integrate_weil_petersson(Fibres(stages.geometry, lower_bundle(tangent)), deformations, settings)
    return metric, relative_error(metric)
