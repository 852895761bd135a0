"""The errors that numerics raises. It sees algebra only through the bridge."""

from hymkit.algebra.errors import (
    BackendError,
    ConvergenceError,
    ConvergenceWarning,
    InputError,
    NotABundleError,
    SingularError,
    SizeError,
    UndecidedStabilityError,
    UnstableError,
)

__all__ = [
    "BackendError",
    "ConvergenceError",
    "ConvergenceWarning",
    "InputError",
    "NotABundleError",
    "SingularError",
    "SizeError",
    "UndecidedStabilityError",
    "UnstableError",
]
