"""Mass matrices and masses, from normalised couplings and the expectation value of a Higgs field."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hymkit.algebra.coefficients import exact, to_complex
from hymkit.algebra.errors import InputError
from hymkit.algebra.validation import as_list, is_sequence
from hymkit.numerics.estimate import Estimate

if TYPE_CHECKING:
    from hymkit.couplings import Couplings


def _singular_values(matrix: np.ndarray) -> np.ndarray:
    """Rising. Those that a texture of exact zeros forbids come out as rounding, and are set to zero."""
    values = np.linalg.svd(matrix, compute_uv=False)[::-1]
    return np.where(values > 1e-14 * values.max(initial=0), values, 0)


class MassMatrix:
    """M_ab = sum_c Y_abc vev_c, in units of the gauge coupling. `mass_matrix` makes one.

    `matrix` is M and `masses` are its singular values, rising; both are `Estimate`s. `error` is the largest
    relative error of a mass that is not zero.
    """

    def __init__(self, couplings: Couplings, vev: np.ndarray) -> None:
        self.couplings, self.vev = couplings, vev
        self.matrix, self.masses = self.derived(np.asarray), self.derived(_singular_values)
        massive = self.masses.value > 0
        self.error = float((self.masses.error[massive] / self.masses.value[massive]).max(initial=0))

    def derived(self, function: Callable[[np.ndarray], Any]) -> Estimate:
        """Any function of M, with an error that allows for the correlations of its entries."""
        return self.couplings.derived(lambda tensor: function(tensor @ self.vev))

    @property
    def ratios(self) -> Estimate:
        """The masses over the largest. Errors that they share cancel."""
        if not self.masses.value.any():
            raise InputError("Expected a mass that is not zero to divide by, but the mass matrix vanishes.")
        return self.derived(lambda matrix: _singular_values(matrix) / np.linalg.norm(matrix, 2))

    def __repr__(self) -> str:
        return f"MassMatrix(masses={self.masses})"


def mass_matrix(couplings: Couplings, vev: Any = None) -> MassMatrix:
    """For the fields of the first two legs of `couplings`, when those of the third take the values `vev`.

    `vev` has one number for each orthonormal form of the third leg. If there is only one, it is 1 by default.
    """
    from hymkit.couplings import Couplings

    if not isinstance(couplings, Couplings):
        raise InputError(f"Expected a result of model.yukawas(), found {couplings!r:.80}.")
    if not couplings.physical:
        raise InputError(
            "Expected couplings whose classes are known to be orthogonal to all others, since kinetic mixing "
            "changes the masses. Use whole bundles, or the .classes() of a bundle on a quotient; where the "
            "group mixes summands, its generators and matrices must be unitary."
        )
    count = len(couplings.legs[2])
    listed = as_list(vev, "vev") if is_sequence(vev) else [1 if vev is None else vev]
    if len(listed) != count:
        raise InputError(f"Expected vev to have a number for each of {count} Higgs classes, found {vev!r}.")
    return MassMatrix(couplings, np.array([to_complex(exact(x, "an entry of vev")) for x in listed], complex))
