"""The monomial symmetries of a manifold, or of a manifold with a monad on it.

Give each coordinate, summand and equation a phase. A term z^e of an equation, of f or of g is then a
relation among these phases, and a symmetry is a permutation that keeps the list of terms, with phases that
make up for the change in the coefficients.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy

from hymkit.algebra.automorphisms import Hypergraph
from hymkit.algebra.coefficients import is_zero, to_complex
from hymkit.algebra.lattice import PhaseEquations
from hymkit.algebra.polynomials import Terms

if TYPE_CHECKING:
    from hymkit.algebra.manifold import CalabiYau
    from hymkit.algebra.monad import Monad

MAX_RELATION_LENGTH = 400  # a map is left out if its exact check needs longer products
MAX_VERTICES = 250  # with more coordinates, equations and summands, no symmetry is reported


@dataclass(frozen=True)
class MonomialSymmetry:
    """z'_j = phases[j] z[source[j]] and v'_b = fibre_phases[b] v[fibre_source[b]], for v in B.

    If `conjugate`, z and v are conjugated first.
    """

    source: tuple[int, ...]
    phases: tuple[complex, ...]
    fibre_source: tuple[int, ...]
    fibre_phases: tuple[complex, ...]
    conjugate: bool

    def __str__(self) -> str:
        parts = [("z", self.source, self.phases), ("v", self.fibre_source, self.fibre_phases)]
        return ", ".join(self._show(*part) for part in parts if len(part[1]) > 1)

    def _show(self, letter: str, source: Sequence[int], phases: Sequence[complex]) -> str:
        factors = ({1: "", -1: "-"}.get(phase, f"({phase:.3g}) ") for phase in phases)  # type: ignore[call-overload]
        entries = ", ".join(f"{factor}{letter}{j}" for factor, j in zip(factors, source, strict=True))
        return f"{letter} -> {'conj' * self.conjugate}({entries})"


@dataclass(frozen=True, repr=False)
class Symmetries:
    """Generators of a group of symmetries. A manifold alone has one fibre coordinate, left fixed.

    Phase generator k multiplies z_j by w ** charges[k][j] and v_b by w ** fibre_charges[k][b], with
    w = exp(2 pi i / orders[k]). `maps` generate the rest.
    """

    orders: tuple[int, ...] = ()
    charges: tuple[tuple[int, ...], ...] = ()
    fibre_charges: tuple[tuple[int, ...], ...] = ()
    maps: tuple[MonomialSymmetry, ...] = ()

    def __repr__(self) -> str:
        lines = [
            f"Z{order} with charges {z}" + (f" and {v} on B" if len(v) > 1 else "")
            for order, z, v in zip(self.orders, self.charges, self.fibre_charges, strict=True)
        ]
        return "\n".join([*lines, *map(str, self.maps)]) or "no monomial symmetry"


@lru_cache(maxsize=32)
def find_symmetries(manifold: CalabiYau, monad: Monad | None = None) -> Symmetries:
    system = _TermSystem(manifold, monad)
    if len(system.colours) > MAX_VERTICES:
        return Symmetries()
    return _Search(system).symmetries()


class _TermSystem:
    """Vertices for the factors, coordinates, equations and summands, and one row for each term."""

    def __init__(self, manifold: CalabiYau, monad: Monad | None) -> None:
        self.manifold, self.monad = manifold, monad
        zero = (0,) * len(manifold.ambient.dimensions)
        self.summand_degrees = (monad.A, monad.B, monad.C) if monad else ((), (zero,), ())
        sizes = [len(zero), len(manifold.ambient.coordinates), len(manifold.degrees)]
        sizes += map(len, self.summand_degrees)
        self.colours = np.repeat(-np.arange(len(sizes)), sizes)
        self.factors, self.z, self.equations, self.A, self.B, self.C = np.split(
            np.arange(sum(sizes)), np.cumsum(sizes)[:-1]
        )

    def _polynomials(self) -> Iterator[tuple[Terms, list[int], int]]:
        """Each polynomial, with the vertex of the summand that it acts on, if any, and that of its value."""
        for vertex, section in zip(self.equations, self.manifold.sections, strict=True):
            yield section.on_torus, [], vertex
        if self.monad:
            maps = (self.monad.g_terms, self.A, self.B), (self.monad.f_terms, self.B, self.C)
            for matrix, sources, targets in maps:
                for target, row in zip(targets, matrix, strict=True):
                    for source, terms in zip(sources, row, strict=True):
                        yield terms, [source], target

    def terms(self) -> tuple[np.ndarray, list[sympy.Expr]]:
        """The charge of each term under the phase of each vertex, and its coefficient."""
        blocks = []
        coefficients: list[sympy.Expr] = []
        for terms, source, target in self._polynomials():
            if terms:
                block = np.zeros((len(terms), len(self.colours)), dtype=np.int64)
                block[:, self.z], block[:, source], block[:, target] = list(terms), 1, -1
                blocks.append(block)
                coefficients += terms.values()
        return np.concatenate(blocks), coefficients

    def gradings(self) -> np.ndarray:
        """One row per factor, with the degree of each vertex in it. Symmetries permute these rows."""
        rows = np.zeros((len(self.factors), len(self.colours)), dtype=np.int64)
        rows[self.factors, self.factors] = rows[self.manifold.ambient.factor_of, self.z] = 1
        rows[:, np.concatenate([self.A, self.B, self.C])] = np.transpose(sum(self.summand_degrees, ()))
        return rows


class _Search:
    def __init__(self, system: _TermSystem) -> None:
        self.system = system
        self.rows, coefficients = system.terms()
        self.gradings = system.gradings()
        self.values = np.array([to_complex(c) for c in coefficients])
        self.coefficients = coefficients
        self.position = {row.tobytes(): k for k, row in enumerate(self.rows)}
        self.phases = PhaseEquations(self.rows)
        edge_colours = np.concatenate([_size_classes(self.values), np.full(len(self.gradings), -1)])
        self.graph = Hypergraph(np.concatenate([self.rows, self.gradings]), edge_colours, system.colours)

    def symmetries(self) -> Symmetries:
        orders, charges = self.phases.torsion
        antiholomorphic = self.graph.first(lambda image: self._lift(image, conjugate=True))
        maps = self.graph.generators(lambda image: self._lift(image, conjugate=False))
        return Symmetries(
            tuple(orders.tolist()),
            tuple(map(tuple, charges[:, self.system.z].tolist())),
            tuple(map(tuple, charges[:, self.system.B].tolist())),
            (*maps, antiholomorphic) if antiholomorphic else tuple(maps),
        )

    def _lift(self, image: np.ndarray, conjugate: bool) -> MonomialSymmetry | None:
        """The symmetry x'_v = phase_v x[image[v]], if there are such phases."""
        system = self.system
        self.graph.spend(20 * len(self.rows))
        if (system.colours[image] != system.colours).any():
            return None
        if (self.gradings[np.ix_(image[system.factors], image)] != self.gradings).any():
            return None
        moved = np.ascontiguousarray(self.rows[:, np.argsort(image)])
        partners = [self.position.get(row.tobytes(), -1) for row in moved]
        if -1 in partners:
            return None
        wanted = self.values[partners].conj() if conjugate else self.values[partners]
        turns = self.phases.solve((np.angle(wanted) - np.angle(self.values)) / (2 * np.pi))
        if turns is None or not self._is_exact(partners, conjugate):
            return None
        phases = np.exp(2j * np.pi * turns)
        phases = np.where(np.abs(phases - phases.round()) < 1e-14, phases.round(), phases)
        return MonomialSymmetry(
            tuple((image[system.z] - system.z[0]).tolist()),
            tuple(phases[system.z].tolist()),
            tuple((image[system.B] - system.B[0]).tolist()),
            tuple(phases[system.B].tolist()),
            conjugate,
        )

    def _is_exact(self, partners: list[int], conjugate: bool) -> bool:
        """Whether the ratios of the coefficients have modulus 1 and obey every relation among the terms."""
        ratios: dict[sympy.Expr, int] = {sympy.S.One: 0}
        which = np.zeros(len(partners), dtype=int)
        for k, partner in enumerate(partners):
            ratio = _unit_ratio(self.coefficients[partner], self.coefficients[k], conjugate)
            if ratio is None:
                return False
            which[k] = ratios.setdefault(ratio, len(ratios))
        if not which.any():
            return True
        products = {
            tuple(np.bincount(which[indices], powers, len(ratios)).astype(int)[1:].tolist())
            for indices, powers in self.phases.relations()
        }
        self.graph.spend(10_000 * len(products))
        return all(_is_one(list(ratios)[1:], powers) for powers in products)


def _size_classes(values: np.ndarray) -> np.ndarray:
    """Equal labels for numbers whose moduli agree up to rounding."""
    sizes = np.abs(values)
    order = np.argsort(sizes)
    labels = np.zeros(len(sizes), dtype=np.int64)
    labels[order[1:]] = np.cumsum(np.diff(sizes[order]) > 1e-13 * sizes[order[1:]])
    return labels


@lru_cache(maxsize=4096)
def _unit_ratio(top: sympy.Expr, bottom: sympy.Expr, conjugate: bool) -> sympy.Expr | None:
    """top / bottom, with top conjugated if asked. None unless its modulus is exactly 1."""
    top = sympy.conjugate(top) if conjugate else top
    if top == bottom:
        return sympy.S.One
    norm = sympy.expand(bottom * sympy.conjugate(bottom))
    if not is_zero(sympy.expand(top * sympy.conjugate(top)) - norm):
        return None
    return sympy.expand(top * sympy.conjugate(bottom) / norm)


def _is_one(units: Sequence[sympy.Expr], powers: Sequence[int]) -> bool:
    """Whether the product of units[k] ** powers[k] is exactly 1."""
    factors = [(u if n > 0 else sympy.conjugate(u), abs(n)) for u, n in zip(units, powers, strict=True) if n]
    if sum(n for unit, n in factors if unit.is_Add) > MAX_RELATION_LENGTH:
        return False
    product = sympy.S.One
    for unit, n in factors:
        product = sympy.expand(product * unit**n)
    return is_zero(product - 1)
