"""Bundles on a quotient X / G: bundles on X to which G lifts. Their cohomology is the invariant part."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from sympy import ImmutableMatrix
from sympy.polys.matrices import DomainMatrix

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.class_action import PullBack, inverse
from hymkit.algebra.classes import CohomologyClass
from hymkit.algebra.coefficients import exact, to_complex
from hymkit.algebra.elimination import flint_matrix
from hymkit.algebra.errors import InputError
from hymkit.algebra.finite_group import Character, in_floats, read_matrix
from hymkit.algebra.lifts import Lift, carried, determinant, lift_of_generator
from hymkit.algebra.monad import Monad
from hymkit.algebra.products import Wedge, line_bundles
from hymkit.algebra.representatives import cohomology_basis, require_monad, summand_of
from hymkit.algebra.scalars import Exact, Residues, Scalars
from hymkit.algebra.validation import as_integer, as_list
from hymkit.algebra.zigzag import Chase, coefficients_of

if TYPE_CHECKING:
    from hymkit.algebra.quotient import Quotient


class Modes(tuple[CohomologyClass, ...]):
    """The classes of one character, under generators that permute the factors by `sources`.

    `is_block` says that the matter metric of an invariant Kähler class makes them orthogonal to all others.
    """

    is_block = False
    sources: Sequence[Sequence[int]] = ()

    def require_invariant(self, kahler: Sequence[Any]) -> None:
        for k, sources in enumerate(self.sources):
            if carried(tuple(kahler), sources) != tuple(kahler):
                raise InputError(
                    f"Expected a Kähler class that descends to the quotient, but generator {k} changes "
                    f"({', '.join(map(str, kahler))}). Give equal values to the factors that it permutes."
                )


class EquivariantBundle:
    """`bundle` on X, with a lift of each generator of the `quotient`. `quotient.bundle(V)` makes one.

    A Wilson line is a character of the group, given by its value on each generator. The modes that survive it
    are the invariants of the bundle times that character: the classes s with s(M z) = wilson R s(z).
    """

    def __init__(self, quotient: Quotient, bundle: Bundle, lifts: Iterable[Sequence[Lift]]) -> None:
        """`lifts` has, for each monad in `products.factors(bundle)`, the lift of each generator."""
        self.quotient, self.bundle, self._lifts = quotient, bundle, tuple(map(tuple, lifts))

    def _own(self, what: str) -> tuple[Lift, ...]:
        require_monad(self.bundle, what)
        return self._lifts[0]

    @property
    def matrices(self) -> tuple[ImmutableMatrix, ...]:
        """The R by which each generator acts on the vectors of B."""
        return tuple(lift.B for lift in self._own("the matrices of an equivariant structure"))

    @property
    def rank(self) -> int:
        return self.bundle.rank

    @property
    def index(self) -> int:
        """On the quotient, for every Abelian Wilson line."""
        return self.bundle.index // self.quotient.order

    def chern_class(self, k: int) -> np.ndarray | int:
        """On the quotient, against the classes `quotient.degrees`."""
        return self.quotient.descended(self.bundle.chern_class(k))

    @property
    def determinant(self) -> Character:
        """The factor by which each generator acts on det V = O(c1). If c1 = 0 it is a character."""
        return tuple(lift.determinant for lift in self._own("a determinant"))

    @property
    def dual(self) -> EquivariantBundle:
        lifts = (
            [Lift(*lift.each(lambda part: inverse(part).T)[::-1]) for lift in row] for row in self._lifts
        )
        return EquivariantBundle(self.quotient, self.bundle.dual, lifts)

    def _require_partner(self, other: Any) -> None:
        if not isinstance(other, EquivariantBundle):
            raise InputError(f"Expected a bundle on the quotient, from quotient.bundle(V), found {other!r}.")
        self.bundle.require_same_manifold(other.bundle)
        if other.quotient.generators != self.quotient.generators:
            raise InputError("Expected bundles on one quotient, found two sets of generators.")

    def __add__(self, other: EquivariantBundle) -> EquivariantBundle:
        """The direct sum."""
        self._require_partner(other)
        pairs = zip(self._own("a direct sum"), other._own("a direct sum"), strict=True)
        return EquivariantBundle(self.quotient, self.bundle + other.bundle, [list(map(Lift.of_sum, pairs))])

    def tensor(self, other: EquivariantBundle) -> EquivariantBundle:
        self._require_partner(other)
        product = self.bundle.tensor(other.bundle)
        lines, rest = (self, other) if line_bundles(self.bundle) else (other, self)
        if not line_bundles(lines.bundle):
            return EquivariantBundle(self.quotient, product, self._lifts + other._lifts)
        pairs = zip(lines.matrices, rest._own("a product with line bundles"), strict=True)
        lifts = [lift.each(partial(sympy.kronecker_product, left)) for left, lift in pairs]
        return EquivariantBundle(self.quotient, product, [lifts])

    def wedge(self, k: int) -> EquivariantBundle:
        """The k-th exterior power."""
        power, lifts = self.bundle.wedge(k), self._own("an exterior power")
        if k == 1 or isinstance(power, Wedge):
            return EquivariantBundle(self.quotient, power, [lifts])
        if k in (0, self.rank):
            found = [Lift.of_lines(ImmutableMatrix([[lift.determinant if k else 1]])) for lift in lifts]
        elif line_bundles(self.bundle):
            words = list(map(list, itertools.combinations(range(self.rank), k)))
            minors = ([[determinant(lift.B[i, j]) for j in words] for i in words] for lift in lifts)
            found = [Lift.of_lines(ImmutableMatrix(rows)) for rows in minors]
        else:
            found = list(map(Lift.scaled, self.dual._lifts[0], self.determinant))
        return EquivariantBundle(self.quotient, power, [found])

    @property
    def end(self) -> EquivariantBundle:
        """The bundle times its dual, trace included."""
        return self.tensor(self.dual)

    def _character(self, wilson: Any) -> Character:
        characters = self.quotient.characters
        if wilson is None:
            return characters[0]
        values = [to_complex(exact(x, "a Wilson line")) for x in as_list(wilson, "a Wilson line")]
        for character in characters:
            if len(values) == len(character) and np.allclose(
                values, list(map(to_complex, character)), 0, 1e-9
            ):
                return character
        raise InputError(
            f"Expected a Wilson line to be a character of the group, with one root of unity for each of the "
            f"{len(characters[0])} generators, found {wilson!r}. quotient.characters lists them."
        )

    @cached_property
    def _pull_backs(self) -> list[PullBack]:
        sums = map(Lift.of_sum, zip(*self._lifts, strict=True))
        return list(map(PullBack, self.quotient.generators, self.quotient.on_equations, sums))

    def _coefficients(self, q: int, characters: Iterable[Character]) -> set[sympy.Expr]:
        own = coefficients_of(cohomology_basis(self.bundle, q).monad)
        return own.union(*characters, *(pull.coefficients for pull in self._pull_backs))

    def _matrices(self, q: int, scalars: Scalars) -> list[np.ndarray]:
        basis = cohomology_basis(self.bundle, q)
        if not len(basis):
            return [scalars.integers(np.zeros((0, 0), int))] * len(self._pull_backs)
        chase = Chase(basis.monad, scalars)
        cocycles = basis.cocycles(chase)
        return [p.on_classes(basis, chase, cocycles).dense(len(basis), len(basis)) for p in self._pull_backs]

    def _read_order(self, q: Any) -> int:
        q = as_integer(q, "the order of a cohomology group", minimum=0)
        return min(q, self.quotient.manifold.dimension + 1)

    def pull_backs(self, q: int = 1) -> tuple[ImmutableMatrix, ...]:
        """For each generator, the matrix of s -> R^-1 s(M z) on H^q. On H^1 it acts on `.coordinates`."""
        field = Exact(self._coefficients(q := self._read_order(q), ()))
        return tuple(ImmutableMatrix(*m.shape, field.to_sympy(m.ravel())) for m in self._matrices(q, field))

    def multiplicities(self, q: int = 1) -> dict[Character, int]:
        """h^q on the quotient, for each Abelian Wilson line. The ranks are taken modulo a prime."""
        field = Residues(self._coefficients(q := self._read_order(q), self.quotient.characters))
        matrices = self._matrices(q, field)
        size = len(matrices[0])

        def count(character: Character) -> int:
            shifts = field.convert(character)[:, None, None] * np.eye(size, dtype=int)
            return size - flint_matrix(np.vstack(list(matrices - shifts)) % field.prime, field.prime).rank()

        return {character: count(character) for character in self.quotient.characters}

    def cohomology(self, wilson: Any = None) -> tuple[int, ...]:
        """(h^0, ..., h^n) on the quotient, with a Wilson line if one is given."""
        character = self._character(wilson)
        return tuple(self.multiplicities(q)[character] for q in range(self.quotient.manifold.dimension + 1))

    def classes(self, wilson: Any = None) -> Modes:
        """A basis of H^1 on the quotient, with a Wilson line if one is given, as classes on X."""
        character = self._character(wilson)
        field = Exact(self._coefficients(1, [character]))
        matrices = self._matrices(1, field)
        size = len(matrices[0])
        for matrix, value in zip(matrices, field.convert(character), strict=True):
            matrix[np.diag_indices(size)] -= np.full(size, value, object)
        rows = np.vstack(matrices)
        system = DomainMatrix(rows.tolist(), rows.shape, field.domain).to_sparse()
        vectors = system.nullspace(divide_last=True).to_Matrix().tolist()
        modes = Modes(CohomologyClass(self.bundle, dict(enumerate(vector))) for vector in vectors)
        modes.is_block, modes.sources = self._preserves_metric, self.quotient.group.sources
        return modes

    @property
    def _preserves_metric(self) -> bool:
        """Whether the HYM metric that the numerics picks is invariant.

        On one stable summand it is unique up to a scale. The scales of several are fixed by the lengths of
        the coordinates, so a group that mixes summands must be unitary.
        """
        monad = cohomology_basis(self.bundle, 1).monad
        sums = list(map(Lift.of_sum, zip(*self._lifts, strict=True)))
        owner = summand_of(monad)[len(monad.A) :]
        if all(owner[i] == owner[j] for lift in sums for i, j in lift.B.todok()):
            return True
        matrices = map(in_floats, itertools.chain(self.quotient.generators, *sums))
        return all(np.allclose(m @ m.conj().T, np.eye(len(m)), 0, 1e-12) for m in matrices)

    def __repr__(self) -> str:
        return f"<{self.bundle!r} on a quotient by a group of order {self.quotient.order}>"


def _of_summand(quotient: Quotient, monad: Monad) -> list[Lift]:
    """Lifts that keep the relations: with the least phases, for matrices R whose first entry is 1."""
    group = quotient.group
    lifts = [lift_of_generator(monad, group, k, None) for k in range(len(group.generators))]
    factors = group.rescaled([lift.B for lift in lifts], monad.B)
    if factors is None:
        advice = "Twist it, or"
        if line_bundles(monad):
            advice = f"Its obstruction has order {quotient.obstruction(monad.B[0])}. Take such a power, or"
        raise InputError(
            f"Expected an equivariant structure on {monad!r}, but the group acts on it only projectively. "
            f"{advice} take several copies, with matrices= that form a projective representation."
        )
    return list(map(Lift.scaled, lifts, factors))


def equivariant_structure(quotient: Quotient, bundle: Bundle, matrices: Any) -> EquivariantBundle:
    """See `Quotient.bundle`."""
    if not isinstance(bundle, Monad):
        raise InputError(
            f"Expected a monad or a sum of line bundles, found {bundle!r}. For products, take .wedge(k), "
            ".tensor(...) or .end of a bundle on the quotient."
        )
    if bundle.manifold != quotient.manifold:
        raise InputError(f"Expected a bundle on {quotient.manifold!r}, found one on {bundle.manifold!r}.")
    group, count = quotient.group, len(quotient.generators)
    if matrices is None and bundle == quotient.manifold.tangent_bundle:
        return quotient.tangent_bundle
    if matrices is None:
        matrices = _chosen_matrices(quotient, bundle)
    if len(listed := as_list(matrices, "the matrices")) != count:
        raise InputError(f"Expected one matrix for each of the {count} generators, found {len(listed)}.")
    read = [read_matrix(matrix, len(bundle.B), f"matrix {k}") for k, matrix in enumerate(listed)]
    lifts = [lift_of_generator(bundle, group, k, matrix) for k, matrix in enumerate(read)]
    if relation := group.broken_relation(read, bundle.B):
        raise InputError(
            f"Expected the matrices to keep the relations of the group on {bundle!r}, but they break "
            f"{relation}. Where the generators commute or close only up to a scale s, the matrices must "
            "do so up to s^degree. Change them, or leave them out."
        )
    return EquivariantBundle(quotient, bundle, [lifts])


def _chosen_matrices(quotient: Quotient, bundle: Monad) -> list[sympy.MatrixBase]:
    """Summand by summand. If c1 = 0, the last is twisted by a character that makes det V trivial, if any."""
    parts = [_of_summand(quotient, require_monad(part, "a quotient")) for part, _ in bundle.summands]
    if not any(bundle.c1):
        found = np.prod([[to_complex(lift.determinant) for lift in part] for part in parts], 0)
        rank = bundle.summands[-1][0].rank
        twists = (c for c in quotient.characters if np.allclose(found * np.array(c, complex) ** rank, 1))
        parts[-1] = list(map(Lift.scaled, parts[-1], next(twists, quotient.characters[0])))
    order = np.argsort([b for _, positions in bundle.summands for b in positions]).tolist()
    return [Lift.of_sum(lifts).B[order, order] for lifts in zip(*parts, strict=True)]
