"""The matter metric and the Yukawa couplings, as users see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from hymkit.forms import HarmonicForms
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.yukawa import Normalisation
from hymkit.result import Result


def distinct(legs: Sequence[HarmonicForms]) -> list[HarmonicForms]:
    return list(dict.fromkeys(legs))


class Couplings(Result):
    """The couplings of three sets of forms, the `legs`, which may be the same. All arrays are `Estimate`s.

    `holomorphic` is kappa, and `normalised` is kappa on the orthonormal forms G^-1/2 eta. Axis n of both is
    indexed like `legs[n].classes`, and `matter_metrics[n]` is its G. `classes` lists those of the distinct
    legs in turn, and `matter_metric` is the direct sum of their G. `forms` is the first leg.

    `error` is the largest error in `normalised` over its largest entry, and `converged` says whether that met
    the tolerance. `error_budget` gives the relative error of G that each source causes.

    `physical` says that each leg spans all of its H^1, or a part that symmetry makes orthogonal to the rest.
    Otherwise its classes are normalised only within their span, and mix with those that were left out.
    """

    def __init__(self, legs: Sequence[HarmonicForms], normalisation: Normalisation, tol: float) -> None:
        self.legs, self.forms, self._normalisation = tuple(legs), legs[0], normalisation
        self.hym, self.metric = self.forms.hym, self.forms.hym.metric
        self.classes = tuple(name for forms in distinct(legs) for name in forms.classes)
        self.matter_metric = normalisation.matter.estimate
        self.matter_metrics = tuple(self.matter_metric[block, block] for block in normalisation.blocks)
        self.holomorphic = normalisation.holomorphic()
        self.normalised = normalisation.normalised()
        largest, worst = (np.max(a, initial=0) for a in (abs(self.normalised.value), self.normalised.error))
        self.error = float(worst / largest) if largest else 0.0
        self.converged = bool(self.error <= tol)
        self.error_budget = dict(normalisation.matter.sources)
        self.physical = all(forms._is_physical for forms in legs)

    def in_eigenbasis(self) -> Estimate:
        """Y on the `eigenmodes()`. Equal eigenvalues give large errors, unless symmetry parts their modes."""
        return self._normalisation.in_eigenbasis()

    def eigenmodes(self) -> tuple[tuple[Estimate, np.ndarray], ...]:
        """For each leg the eigenvalues of G, rising, and unitary rows U: mode k is sum_b U[k, b] eta_b."""
        return tuple(map(self._normalisation.eigenmodes, self._normalisation.blocks))

    def jackknife(self, eigenbasis: bool = False) -> Estimate:
        """Y with the HYM paper's errors: those of sampling alone, by a jackknife over 24 groups of points.

        They leave out the truncation of every stage, which `normalised` and `in_eigenbasis()` include.
        """
        return self._normalisation.jackknife(eigenbasis)

    def derived(self, function: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """Any function of the normalised couplings, with an error that allows for their correlations."""
        return self._normalisation.normalised(function)

    def triples(self) -> list[tuple[int, ...]]:
        """The indices at which Y is not zero, largest first. Those of one set of forms do not fall."""
        sizes = abs(self.normalised.value)
        found = np.argwhere(sizes > 1e-12 * sizes.max(initial=0))
        for left, right in combinations(range(3), 2):
            if self.legs[left] is self.legs[right]:
                found = found[found[:, left] <= found[:, right]]
        return list(map(tuple, found[np.argsort(-sizes[tuple(found.T)], kind="stable")].tolist()))

    def table(self, rows: int | None = None) -> str:
        """|Y| of the `triples()`."""
        sizes, triples = abs(self.normalised), self.triples()
        names = [
            [name if len(name) <= 48 else f"class {k}" for k, name in enumerate(map(str, forms.classes))]
            for forms in self.legs
        ]
        widths = [max(map(len, own), default=0) for own in names]
        lines = [
            "  ".join([*(names[n][k].ljust(widths[n]) for n, k in enumerate(triple)), str(sizes[triple])])
            for triple in triples[:rows]
        ]
        heading = f"|Y| of {len(triples)} non-zero triples of {len(self.classes)} classes"
        if len(distinct(self.legs)) > 1:
            heading += f" in {', '.join(str(forms._selection.construction) for forms in self.legs)}"
        heading += f", to {self.error:.2%} of the largest"
        if not self.physical:
            heading += (
                "; normalised within their span, which is not orthogonal to the other classes by symmetry"
            )
        return "\n".join([heading, *lines, *["..."] * (len(lines) < len(triples))])

    def __repr__(self) -> str:
        return self.table(20)
