"""The errors and warnings of every layer."""

from collections.abc import Sequence


class HymkitError(Exception):
    """Base of all errors that hymkit raises."""


class InputError(HymkitError, ValueError):
    """An argument is malformed, or does not fit the objects it is used with."""


class SingularError(InputError):
    """The equations do not cut out a smooth manifold."""


class NotABundleError(InputError):
    """A map drops rank somewhere on the manifold, so the result is only a sheaf."""


class SizeError(HymkitError):
    """The job is past a size limit; the message gives the estimate."""


class UndeterminedError(HymkitError):
    """The methods at hand do not determine the answer."""


class BackendError(HymkitError):
    """The chosen back end cannot run on this machine."""


class ConvergenceError(HymkitError):
    """A solver found nothing fit to return."""


class UnstableError(HymkitError):
    """The bundle is unstable, so it has no HYM metric. `slopes` start with the destabilising one."""

    def __init__(self, message: str, slopes: Sequence[object] = ()) -> None:
        super().__init__(message)
        self.slopes = tuple(slopes)


class UndecidedStabilityError(UndeterminedError):
    """The bundle is not shown to be polystable, nor to be unstable."""


class ConvergenceWarning(UserWarning):
    """A stage ended before it met its tolerance. Its error bars still hold."""
