"""Fitted eigenfunctions on unseen points: their eigenvalues, the errors of those, and their levels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hymkit.numerics.control_variates import Average
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.small import matrix_power
from hymkit.numerics.spectrum_sectors import Eigenfunctions, Modes

_DRAWS = 24
_RESOLVED = 3.0  # Neighbours are distinct levels if they lie this many errors apart.


@dataclass(frozen=True)
class Measured:
    """Modes on unseen points. `overlaps` is <conj s_a s_b>; `residuals` are <|(Laplacian - value) s|^2>."""

    modes: Modes
    values: np.ndarray
    sampling: np.ndarray
    residuals: np.ndarray
    overlaps: np.ndarray

    @classmethod
    def of(cls, modes: Modes, average: Average, random: np.random.Generator) -> Measured:
        """From the Gram matrix of the s and their Laplacians. Exact modes make `operator` free of noise."""
        size = modes.coefficients.shape[1]

        def operator(gram: np.ndarray) -> np.ndarray:
            return np.linalg.solve(gram[..., :size, :size], gram[..., :size, size:])

        gram = average.value
        values, vectors = np.linalg.eig(operator(gram))
        values, vectors = np.sort(values.real), vectors[:, np.argsort(values.real)]
        draws = np.tensordot(random.standard_normal((_DRAWS, average.blocks)), average.deviations, 1)
        scatter = np.sort(np.linalg.eigvals(operator(gram + draws)).real) - values
        vectors = vectors / np.sqrt((vectors.conj() * (gram[:size, :size] @ vectors)).sum(0).real)
        misses = np.vstack([-values * vectors, vectors])
        return cls(
            replace(modes, coefficients=modes.coefficients @ vectors),
            values,
            np.sqrt((scatter**2).mean(0)),
            abs((misses.conj() * (gram @ misses)).sum(0)),
            vectors.conj().T @ gram[:size, :size] @ vectors,
        )

    def excess(self, history: list[Measured], shift: float) -> np.ndarray:
        """How far the values lie above the truth: the residual's square over the gap to what is missing.

        That gap is measured against a fit with a clearly larger residual, and only grows with the twist.
        Without one, it is taken to be half the eigenvalue. In any case an eigenvalue is within the residual.
        """
        excess = np.minimum(np.sqrt(self.residuals), 2 * self.residuals / (abs(self.values) + shift))
        for k, (value, residual) in enumerate(zip(self.values, self.residuals, strict=True)):
            worse = [old for old in history if k < len(old.values) and old.residuals[k] > 2 * residual]
            if worse:
                gain = abs(worse[-1].values[k] - value) + worse[-1].sampling[k]
                excess[k] = min(excess[k], gain * residual / (worse[-1].residuals[k] - residual))
        return excess


@dataclass(frozen=True)
class Eigenpairs:
    """More eigenvalues than were asked for, rising, each with the errors from its `sources`.

    Eigenvalue k belongs to `places[k]`: a number in `found`, a copy of that sector and a mode in it.
    """

    found: list[Measured]
    places: np.ndarray
    values: np.ndarray
    sources: dict[str, np.ndarray]
    shift: float

    @classmethod
    def sorted(cls, found: list[Measured], excess: list[np.ndarray], shift: float) -> Eigenpairs:
        places = np.array(
            [
                (number, copy, mode)
                for number, part in enumerate(found)
                for copy, mode in np.ndindex(len(part.modes.copies), len(part.values))
            ]
        )
        unsorted = cls(found, places, np.zeros(0), {}, shift)
        order = np.argsort(unsorted.spread([part.values for part in found]), kind="stable")
        pairs = replace(unsorted, places=places[order])
        values = pairs.spread([part.values for part in found])
        # A poorly fitted mode may truly lie below better ones, and would then take their place.
        basis = values - np.sort(values - pairs.spread(excess))
        sampling = np.hypot(pairs.spread([part.sampling for part in found]), 1e-8 * (values + shift))
        return replace(pairs, values=values, sources={"sampling": sampling, "basis": basis})

    def spread(self, by_sector: list[np.ndarray]) -> np.ndarray:
        """A number for each eigenvalue, from an array for each of `found`."""
        return np.array([by_sector[number][mode] for number, _, mode in self.places])

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.values, np.linalg.norm(list(self.sources.values()), axis=0))

    def relative(self, errors: np.ndarray, count: int) -> float:
        """The largest of the first errors, each over its eigenvalue, or over the shift if that is more."""
        return float((errors / np.maximum(self.values, self.shift))[:count].max())

    @property
    def levels(self) -> np.ndarray:
        """The number of each eigenvalue's level, which holds those that the errors cannot tell apart."""
        errors = self.estimate.error
        return np.append(0, np.cumsum(np.diff(self.values) > _RESOLVED * np.hypot(errors[1:], errors[:-1])))

    def eigenfunctions(self, count: int) -> list[Eigenfunctions]:
        """The first, orthonormal. Those of different levels are so already, and mixing would add noise."""
        levels, places, functions = self.levels, self.places[:count], []
        for number, copy in np.unique(places[:, :2], axis=0):
            part, columns = self.found[number], np.flatnonzero((places[:, :2] == (number, copy)).all(1))
            modes, chosen = part.modes, places[columns, 2]
            overlaps = part.overlaps[np.ix_(chosen, chosen)] * (levels[columns, None] == levels[columns])
            table = modes.coefficients[:, chosen] @ matrix_power(overlaps, -0.5)
            pairs, factors, conjugate = modes.copies[copy]
            table = factors[:, None] * (table.conj() if conjugate else table)
            functions.append(Eigenfunctions(modes.summand, modes.basis.sections, pairs, table, columns))
        return functions
