"""The compiled model: one method for each stage from points to couplings."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.classes import CohomologyClass
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import parameter_values
from hymkit.algebra.validation import is_sequence
from hymkit.algebra.vertices import three_legs
from hymkit.arguments import Locations, read_settings, warn_of_miss
from hymkit.bridge.evaluators import check_backend
from hymkit.chain import run_chain
from hymkit.connection import HymMetric
from hymkit.couplings import Couplings
from hymkit.forms import HarmonicForms, Selection
from hymkit.metric import Metric
from hymkit.moduli import weil_petersson
from hymkit.numerics.ansatze import Ansatz
from hymkit.numerics.device import device_name, double_precision
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.kernel_cache import keep_kernels_on_disk
from hymkit.numerics.points import Points
from hymkit.result import Result
from hymkit.stages import Stages


class Model:
    """A manifold, or a bundle on it, lowered for the numerics. `.compile()` makes one.

    Each stage enlarges its ansatz until the error on unseen points meets `tol`, or `seconds` are spent; a
    miss warns. `symmetry=False` leaves the discrete symmetries unused. `start` is an earlier result to go on
    from. The same `seed` gives the same numbers whenever the time limit is not reached.
    """

    @double_precision()
    def __init__(
        self, source: CalabiYau | Bundle, backend: str = "jax", values: Mapping[Any, Any] | None = None
    ) -> None:
        check_backend(backend)
        keep_kernels_on_disk()
        self._family = source
        self._values = {} if values is None else parameter_values(values, source.parameters)
        source = source if values is None else source.subs(values)
        if source.parameters:
            names = ", ".join(map(str, source.parameters))
            raise InputError(
                f"Expected values for {names}. Pass them as .compile(values={{symbol: number}})."
            )
        self.bundle = source if isinstance(source, Bundle) else None
        self.manifold = source.manifold if isinstance(source, Bundle) else source
        self.backend, self.device = backend, device_name()
        self._stages = Stages(self.manifold, self.bundle, backend)
        self.evidence = dict(self._stages.evidence)

    def _at_values(self, name: Any) -> Any:
        """A bundle, a class or a list of them, with the values that the model was compiled with put in."""
        if not self._values:
            return name
        if isinstance(name, Bundle):
            return name.subs({x: self._values[x] for x in name.parameters if x in self._values})
        if isinstance(name, CohomologyClass):
            of_family = bool(name.bundle.parameters)
            if of_family and (name.bundle != self._family or name.polynomial is None):
                raise InputError(
                    f"Expected a class that has a meaning at given values, but no polynomial names {name}. "
                    "Take classes from model.bundle.h1_basis(), or from that of its dual or power."
                )
            return self._at_values(name.polynomial) if of_family else name
        if isinstance(name, sympy.Expr) and not is_sequence(name):
            return name.xreplace(self._values)
        if not is_sequence(name):
            return name
        parts = [self._at_values(part) for part in name]
        return name if isinstance(name, tuple) and all(map(operator.is_, name, parts)) else parts

    @property
    def source(self) -> str:
        """The generated code that evaluates the equations and their derivatives."""
        return self._stages.geometry.equations.source

    def sample(self, count: int, seed: int = 0) -> Points:
        """Random points of X, weighted by |Omega|^2."""
        return Points(self._stages.geometry.sampler.draw(count, seed))

    @double_precision()
    def tangents(self, z: ArrayLike) -> np.ndarray:
        """Vectors (N, n, coordinates) of the cone that span the tangent space of X at each point."""
        return Locations(self._stages.geometry, z).frames()

    @double_precision()
    def ricci_flat(
        self,
        kahler: Any = None,
        *,
        tol: float = 1e-3,
        seconds: float = 60,
        seed: int = 0,
        symmetry: bool = True,
        ansatz: str | Ansatz = "auto",
        start: Metric | None = None,
    ) -> Metric:
        """The Ricci-flat metric in the class 2 pi sum kahler[i] H_i, by default all 1; `tol` bounds sigma."""
        settings = read_settings(tol, seconds, seed, symmetry, ansatz, "metric")
        metric = self._stages.metric(kahler, settings, start)
        warn_of_miss("The Ricci-flat metric", metric.sigma.value, tol)
        return metric

    @double_precision()
    def hym(
        self,
        metric: Metric,
        *,
        tol: float = 1e-2,
        seconds: float = 120,
        seed: int = 0,
        symmetry: bool = True,
        ansatz: str | Ansatz = "auto",
        start: HymMetric | None = None,
        require_stable: bool = True,
    ) -> HymMetric:
        """The HYM metric of a polystable bundle; `tol` bounds its error.

        Raises UnstableError, or UndecidedStabilityError if neither algebra nor the fit shows stability. With
        `require_stable=False` it returns the best fit in any case, and `.stability` has the verdict.
        """
        hym = self._stages.hym(
            metric, read_settings(tol, seconds, seed, symmetry, ansatz, "hym"), start, require_stable
        )
        warn_of_miss("The HYM metric", hym.error.value, tol)
        return hym

    @double_precision()
    def harmonic_forms(
        self,
        hym: HymMetric,
        classes: Any = None,
        *,
        bundle: Bundle | None = None,
        tol: float = 1e-3,
        seconds: float = 120,
        seed: int = 0,
        symmetry: bool = True,
        ansatz: str | Ansatz = "auto",
        assume_stable: bool = False,
    ) -> HarmonicForms:
        """The harmonic forms of classes or polynomials, by default of `bundle.h1_basis()`.

        `bundle` is V, V.dual, V.wedge(k), its dual or V.end, with the metric that V's induces; by default it
        is that of the classes, or V. `tol` bounds the relative excess of the squared norms. `assume_stable`
        accepts a V whose stability is undecided, but never an unstable one.
        """
        settings = read_settings(tol, seconds, seed, symmetry, ansatz, "forms")
        selection = Selection.read(
            self._stages.require_bundle(), self._at_values(classes), self._at_values(bundle)
        )
        (forms,) = self._stages.forms(hym, [selection], settings, assume_stable)
        warn_of_miss("The harmonic forms", forms.error, tol)
        return forms

    @double_precision()
    def matter_metric(
        self,
        forms: HarmonicForms,
        *,
        tol: float = 1e-3,
        seconds: float = 60,
        seed: int = 0,
        symmetry: bool = True,
    ) -> Estimate:
        """G_ab = <eta_a conj eta_b>, for any rank and dimension. `tol` bounds the sampling error alone."""
        return self._stages.matter(forms, read_settings(tol, seconds, seed, symmetry, "auto")).estimate

    @double_precision()
    def weil_petersson(
        self,
        classes: Any = None,
        *,
        tol: float = 3e-3,
        seconds: float = 60,
        seed: int = 0,
        symmetry: bool = True,
    ) -> Estimate:
        """The Weil-Petersson metric on deformations of the equations, or on harmonic forms in TX.

        The first needs no metric. `tol` bounds the error of G_ab over sqrt(G_aa G_bb).
        """
        settings = read_settings(tol, seconds, seed, symmetry, "auto")
        metric, error = weil_petersson(self._stages, self._at_values(classes), settings)
        warn_of_miss("The Weil-Petersson metric", error, tol)
        return metric

    @double_precision()
    def integrated_residues(
        self,
        forms: HarmonicForms,
        *others: HarmonicForms,
        harmonic: bool = True,
        tol: float = 1e-2,
        seconds: float = 60,
        seed: int = 0,
    ) -> Estimate:
        """`V.holomorphic_yukawas` of one set of forms or three, by Monte Carlo, harmonic or as references.

        It is a cross-check only. Where a map nearly drops rank, rare points carry much of this integral, and
        its error may be understated.
        """
        settings = read_settings(tol, seconds, seed, True, "auto")
        return self._stages.integrated_residues(
            three_legs(lambda leg: leg, forms, others), harmonic, settings
        )

    @double_precision()
    def yukawas(
        self,
        forms: Any = None,
        *others: Any,
        kahler: Any = None,
        classes: Any = None,
        tol: float = 3e-3,
        seconds: float = 280,
        seed: int = 0,
        symmetry: bool = True,
        ansatz: str | Ansatz = "auto",
        start: Result | Sequence[Result] | None = None,
        on_stage: Callable[[Result], object] | None = None,
    ) -> Couplings:
        """The couplings of three sets of forms, as in V, V and V.wedge(2), or of one set with itself.

        For bundles or lists of classes in place of forms it runs the whole chain, by default for H^1(V). The
        chain goes on from `start`, the result of any stage here or at nearby moduli, and calls `on_stage`
        with each new result. `tol` bounds the error of the normalised couplings, relative to the largest.
        """
        legs = three_legs(self._at_values, classes if forms is None else forms, others)
        solved = [isinstance(leg, Result) for leg in legs]
        settings = read_settings(tol, seconds, seed, symmetry, ansatz, "" if any(solved) else "chain")
        if any(solved) and any(argument is not None for argument in (kahler, classes, start, on_stage)):
            raise InputError("Expected forms alone, which fix the Kähler class and the classes, found both.")
        if classes is not None and (forms is not None or others):
            raise InputError(
                "Expected classes= or else bundles and lists of classes as arguments, found both."
            )
        if any(solved):
            couplings = self._stages.couplings(legs, settings)
        else:
            couplings = run_chain(self._stages, kahler, legs[0], settings, start, on_stage, others=legs[1:])
        warn_of_miss("The couplings", couplings.error, tol)
        return couplings

    def __repr__(self) -> str:
        return f"Model({self.bundle or self.manifold!r}, backend={self.backend!r}, device={self.device!r})"
