"""The matter metric and the Yukawa couplings, as users see them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from hymkit.forms import HarmonicForms
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.yukawa import Normalisation
from hymkit.result import Result


class Couplings(Result):
    """The couplings of three classes in H^1(V). All arrays are `Estimate`s, indexed like `classes`.

    `matter_metric` is G, `holomorphic` is kappa, and `normalised` is kappa on the orthonormal forms
    G^-1/2 eta. `error` is the largest error in `normalised` over its largest entry, and `converged` says
    whether that met the tolerance. `error_budget` gives the relative error of G that each source causes.

    `physical` says that the classes span all of H^1(V), or a part that symmetry makes orthogonal to the rest.
    Otherwise they are normalised only within their span, and mix with the classes that were left out.
    """

    def __init__(self, forms: HarmonicForms, normalisation: Normalisation, tol: float) -> None:
        self.forms, self.classes, self._normalisation = forms, forms.classes, normalisation
        self.hym, self.metric = forms.hym, forms.hym.metric
        self.matter_metric = normalisation.matter.estimate
        self.holomorphic = normalisation.holomorphic()
        self.normalised = normalisation.normalised()
        largest, worst = (np.max(a, initial=0) for a in (abs(self.normalised.value), self.normalised.error))
        self.error = float(worst / largest) if largest else 0.0
        self.converged = bool(self.error <= tol)
        self.error_budget = dict(normalisation.matter.sources)
        self.physical = forms._mixing.shape[1] == len(forms)

    def in_eigenbasis(self) -> Estimate:
        """The couplings of G's eigenvectors, by rising eigenvalue. Coinciding ones get large errors."""
        return self._normalisation.in_eigenbasis()

    def derived(self, function: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """Any function of the normalised couplings, with an error that allows for their correlations."""
        return self._normalisation.normalised(function)

    def table(self, rows: int | None = None) -> str:
        """|Y| of the unordered triples that are not exactly zero, largest first."""
        sizes = abs(self.normalised)
        triples = np.array(list(combinations_with_replacement(range(len(self.classes)), 3)), int).reshape(
            -1, 3
        )
        values = sizes.value[tuple(triples.T)]
        order = np.argsort(-values, kind="stable")[: np.count_nonzero(values > 1e-12 * values.max(initial=0))]
        names = [str(name) if len(str(name)) <= 32 else f"class {k}" for k, name in enumerate(self.classes)]
        width = max(map(len, names), default=0)
        lines = [
            "  ".join([*(names[k].ljust(width) for k in triple), str(sizes[tuple(triple)])])
            for triple in triples[order[:rows]]
        ]
        heading = f"|Y| of {len(order)} non-zero triples of {len(names)} classes"
        heading += f", to {self.error:.2%} of the largest"
        if not self.physical:
            heading += (
                "; normalised within their span, which is not orthogonal to the other classes by symmetry"
            )
        return "\n".join([heading, *lines, *["..."] * (len(lines) < len(order))])

    def __repr__(self) -> str:
        return self.table(20)
