"""Bombieri-scaled monomials in the summands of a sum of line bundles."""

from functools import cache, cached_property
from itertools import combinations
from math import comb, prod

import numpy as np
from scipy.special import gammaln

from hymkit.bridge.plain import MonomialMap, Symmetry

MOST_MONOMIALS = 30_000  # In any ansatz.


def monomial_count(dimensions: tuple[int, ...], degrees: np.ndarray) -> int:
    """The number of monomials of the given degrees (summands, factors), in all."""
    rows = np.atleast_2d(degrees).tolist()
    return sum(prod(comb(n + k, n) for n, k in zip(dimensions, row, strict=True)) for row in rows)


@cache
def _exponents(dimension: int, degree: int) -> np.ndarray:
    bars = np.array(list(combinations(range(degree + dimension), dimension)))
    return np.diff(bars, prepend=-1, append=degree + dimension) - 1


class Monomials:
    """All s = scale * z^exponents with the degree of each summand; sum |s|^2 is a power of |z|^2.

    Shapes: degrees (summands, factors); exponents (count, coordinates); summand and scale (count,).
    """

    def __init__(self, dimensions: tuple[int, ...], degrees: np.ndarray) -> None:
        self.degrees = np.atleast_2d(degrees)
        tables = []
        for degree in self.degrees:
            factors = [_exponents(n, int(k)) for n, k in zip(dimensions, degree, strict=True)]
            choices = np.indices([len(factor) for factor in factors]).reshape(len(factors), -1)
            tables.append(np.hstack([f[choice] for f, choice in zip(factors, choices, strict=True)]))
        self.exponents = np.vstack(tables)
        self.summand = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        orderings = gammaln(self.degrees + 1).sum(1)[self.summand] - gammaln(self.exponents + 1).sum(1)
        self.scale = np.exp(orderings / 2)

    def __len__(self) -> int:
        return len(self.summand)

    @cached_property
    def _numbers(self) -> dict[tuple[int, ...], int]:
        rows = np.column_stack([self.summand, self.exponents]).tolist()
        return {tuple(row): number for number, row in enumerate(rows)}

    def find(self, summand: np.ndarray, exponents: np.ndarray) -> np.ndarray:
        return np.array([self._numbers[tuple(row)] for row in np.column_stack([summand, exponents]).tolist()])

    def shifted(self, shift: np.ndarray, target: "Monomials") -> tuple[np.ndarray, np.ndarray]:
        """(image, factor) with s_i z^shift = factor_i times the monomial image_i of `target`."""
        image = target.find(self.summand, self.exponents + shift)
        return image, self.scale / target.scale[image]

    def charges(self, symmetry: Symmetry) -> np.ndarray:
        """Of each v_a z^m under each phase generator, (count, generators)."""
        return (
            self.exponents @ symmetry.charges.T + symmetry.fibre_charges.T[self.summand]
        ) % symmetry.orders

    def moved(self, element: MonomialMap) -> tuple[np.ndarray, np.ndarray]:
        """(image, phase) with s_i(z', v') = phase_i s_{image_i}(z, v), conjugated if the map conjugates."""
        exponents = self.exponents[:, np.argsort(element.source)]
        phase = element.fibre_phases[self.summand] * np.exp(1j * self.exponents @ np.angle(element.phases))
        return self.find(element.fibre_source[self.summand], exponents), phase
