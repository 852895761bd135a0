"""The differential of the finite complex of `zigzag`, on monomials that hold a generalised equation.

Such an equation is smooth only along the factors where it has poles. Along any other factor the form degree
cannot rise, so on the way to a target of the same degree, Laurent monomials are simply multiplied there.
That spares the homotopy of the large factors, which is by far the dearest step.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hymkit.algebra import dolbeault
from hymkit.algebra.cochains import Cochain


def twisted_parts(laurent: Cochain, images: dict[int, Cochain], tops: np.ndarray) -> Iterator[Cochain]:
    """The terms of sum project (-d H)^k d include, where d has these images, at the form degrees `tops`."""
    v, degrees = laurent.variables, dolbeault.form_degrees(laurent)
    has_poles = smooth_factors(images.values())
    for start in np.unique(degrees, axis=0):
        ends = tops[((tops <= start) | has_poles).all(axis=1)]
        for falls in np.unique((ends < start) & ~has_poles, axis=0):
            smooth = has_poles | falls
            form = dolbeault.include(along(laurent[(degrees == start).all(axis=1)], smooth))
            while len(form := along(dolbeault.drop_exact(along(form.derivation(images), ~smooth)), smooth)):
                found = replace(dolbeault.project(form), variables=v)
                yield found[dolbeault.form_degrees(found)[:, falls].sum(axis=1) == 0]
                form = -dolbeault.homotopy(form)


def smooth_factors(forms: Iterable[Cochain]) -> np.ndarray:
    """For each factor, whether one of the forms is not holomorphic along it."""
    marks = [[form.degree(form.variables.w[f]).any() for f in form.variables.factors] for form in forms]
    return np.any(marks, axis=0)


def along(form: Cochain, chosen: np.ndarray) -> Cochain:
    """The same form, on which `dolbeault` then acts along the chosen factors alone."""
    view = copy.copy(form.variables)
    ends = np.cumsum(view.dimensions + 1)
    view.factors = [np.arange(ends[i] - view.dimensions[i] - 1, ends[i]) for i in np.flatnonzero(chosen)]
    return replace(form, variables=view)
