"""Metrics, connections and physical Yukawa couplings on Calabi-Yau manifolds.

Define a `CalabiYau` and a `Monad` in sympy and call `.compile()`. No numerical library loads before that.
"""

from hymkit import examples
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import (
    BackendError,
    ConvergenceError,
    ConvergenceWarning,
    HymkitError,
    InputError,
    NotABundleError,
    SingularError,
    SizeError,
    UndecidedStabilityError,
    UndeterminedError,
    UnstableError,
)
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.oxford import read_cicy_list
from hymkit.numerics.estimate import Estimate

__all__ = [
    "Ambient",
    "BackendError",
    "Bundle",
    "CalabiYau",
    "ConvergenceError",
    "ConvergenceWarning",
    "Estimate",
    "HymkitError",
    "InputError",
    "Monad",
    "NotABundleError",
    "SingularError",
    "SizeError",
    "UndecidedStabilityError",
    "UndeterminedError",
    "UnstableError",
    "examples",
    "read_cicy_list",
]
