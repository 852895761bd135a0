"""The interface of a holomorphic vector bundle, and all that follows from its class in K-theory."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from hymkit.algebra.ambient import Degree
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau, compile_model
from hymkit.algebra.topology import KClass, first_chern
from hymkit.algebra.validation import as_integer

if TYPE_CHECKING:
    from hymkit.algebra.stability import Stability


class Bundle(ABC):
    """A holomorphic vector bundle on `manifold`.

    An implementation gives `k_class`, `dual`, `twist` and `subs`. One that is not a monad also gives
    `charts()`, if it is to be compiled.
    """

    manifold: CalabiYau

    @property
    @abstractmethod
    def k_class(self) -> KClass:
        """The bundle as a formal sum of line bundles: {degree: multiplicity}."""

    @property
    @abstractmethod
    def dual(self) -> Bundle: ...

    @abstractmethod
    def twist(self, degree: Degree) -> Bundle:
        """V tensor O(degree), for a degree that has been checked."""

    @abstractmethod
    def subs(self, values: Mapping[Any, Any]) -> Bundle:
        """The bundle, and its manifold, at these values of the parameters."""

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        """The symbols that still need values."""
        return self.manifold.parameters

    def charts(self) -> tuple[Any, Any, Any]:
        """(degrees of B, frames, volumes): the bundle inside a sum B of line bundles, as nested Terms."""
        raise InputError(f"{self!r} has topology and cohomology, but no local frames to compile.")

    @property
    def summands(self) -> tuple[tuple[Bundle, tuple[int, ...]], ...]:
        """The direct summands as presented, each with its positions in B, if there is a B."""
        has_charts = type(self).charts is not Bundle.charts
        return ((self, tuple(range(len(self.charts()[0]))) if has_charts else ()),)

    @property
    def rank(self) -> int:
        return sum(self.k_class.values())

    @property
    def c1(self) -> Degree:
        """The degree of det V: c1 = sum_i c1[i] H_i."""
        return first_chern(self.k_class)

    def chern_class(self, k: int) -> np.ndarray | int:
        """The integrals of c_k(V) H_i H_j ..., with dimension - k indices; an int if there are none."""
        k, chow = as_integer(k, "the order of a Chern class", minimum=0), self.manifold.chow
        return chow.pairing(chow.chern(self.k_class, k), k) if k <= chow.dimension else 0

    @property
    def c2(self) -> np.ndarray | int:
        """On a threefold, the integrals of c2(V) H_i; see `chern_class`."""
        return self.chern_class(2)

    @property
    def c3(self) -> np.ndarray | int:
        """On a threefold, the integral of c3(V); see `chern_class`."""
        return self.chern_class(3)

    @property
    def anomaly(self) -> np.ndarray | int:
        """c2(TX) - c2(V), in the form of `c2`. If effective, five-branes can cancel it."""
        return self.manifold.c2 - self.c2

    @property
    def index(self) -> int:
        """h^0 - h^1 + h^2 - ..., by Hirzebruch-Riemann-Roch."""
        return self.manifold.chow.euler_characteristic(self.k_class)

    def slope(self, t: Any = None) -> Fraction:
        """The integral of c1(V) (sum_i t_i H_i)^(n-1), over the rank. O(1) on the quintic has slope 5."""
        chow = self.manifold.chow
        kahler = chow.linear(self.manifold.kahler_class(t))
        return chow.integral(chow.linear(self.c1) * kahler ** (chow.dimension - 1)) / self.rank

    def __call__(self, *degree: Any) -> Bundle:
        """The twist V tensor O(degree)."""
        return self.twist(
            self.manifold.ambient.as_degree(degree[0] if len(degree) == 1 else degree, "a twist")
        )

    def __add__(self, other: Bundle) -> Bundle:
        """The direct sum."""
        from hymkit.algebra.products import DirectSum

        self.require_same_manifold(other)
        return DirectSum(self, other)

    def tensor(self, other: Bundle) -> Bundle:
        from hymkit.algebra.products import tensor

        return tensor(self, other)

    def wedge(self, k: int) -> Bundle:
        """The k-th exterior power."""
        from hymkit.algebra.products import wedge

        return wedge(self, k)

    @property
    def end(self) -> Bundle:
        """V tensor its dual, trace included."""
        return self.tensor(self.dual)

    def stability(self, t: Any = None) -> Stability:
        """What algebra can prove about slope stability in the Kähler class t."""
        from hymkit.algebra.stability import stability

        return stability(self, t)

    @staticmethod
    def from_sections(manifold: CalabiYau, *args: Any, **kwargs: Any) -> Bundle:
        """The bundle that the given sections of a sum of line bundles span."""
        return importlib.import_module("hymkit.algebra.subbundle").from_sections(manifold, *args, **kwargs)

    @staticmethod
    def extension(sub: Bundle, quotient: Bundle, *args: Any, **kwargs: Any) -> Bundle:
        """V in 0 -> sub -> V -> quotient -> 0."""
        return importlib.import_module("hymkit.algebra.extension").extension(sub, quotient, *args, **kwargs)

    def require_same_manifold(self, other: Bundle) -> None:
        if not isinstance(other, Bundle):
            raise InputError(f"Expected a bundle, found {other!r}. For a twist write V(k).")
        if self.manifold != other.manifold:
            raise InputError(f"Expected bundles on one manifold, found {self.manifold} and {other.manifold}.")

    def cohomology(self, q: int | None = None) -> Any:
        """The dimensions (h^0, ..., h^n), or h^q alone."""
        from hymkit.algebra.cohomology import bundle_cohomology, cohomology_dimension

        if q is None:
            return bundle_cohomology(self)
        q = as_integer(q, "the order of a cohomology group", minimum=0)
        return cohomology_dimension(self, q) if q <= self.manifold.dimension else 0

    def sections(self, k: Any = None) -> Any:
        """A basis of H^0(V(k)); by default of H^0(V)."""
        from hymkit.algebra.sections import section_basis

        ambient = self.manifold.ambient
        return section_basis(self, (0,) * len(ambient.dimensions) if k is None else ambient.as_degree(k))

    def h1_basis(self) -> Any:
        """A basis of H^1(V)."""
        from hymkit.algebra.classes import h1_basis

        return h1_basis(self)

    def holomorphic_yukawas(self, classes: Any = None, *others: Any) -> Any:
        """The exact couplings, as residues: of one list of classes, by default `h1_basis()`, or of three.

        Each of three is V, V.dual, V.wedge(k), its dual or V.end, or a list of its classes.
        """
        from hymkit.algebra.residues import holomorphic_yukawas

        return holomorphic_yukawas(self, classes, *others)

    def compile(self, backend: str = "jax", values: Mapping[Any, Any] | None = None) -> Any:
        """The numerical model of the bundle, with `values` for its parameters."""
        return compile_model(self, backend, values)

    def _latex(self, printer: object = None) -> str:
        return rf"V_{{\operatorname{{rank}} {self.rank}}}"

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"
