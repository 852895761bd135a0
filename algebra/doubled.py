"""Cochains in the variables of V and of V* at once, and the contractions between the two.

Each summand of the monad has a partner in its dual: b with b', c with a', and a with c'. The operator

    trace = sum d/db' d/db + d/da' d/dc - d/dc' d/da

is even and commutes with the total differential. On the fibres it contracts a vector with a covector.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import cast

import numpy as np

from hymkit.algebra import dolbeault
from hymkit.algebra.cochains import Cochain, Variables, matching_rows
from hymkit.algebra.constructions import Construction
from hymkit.algebra.monad import Monad
from hymkit.algebra.scalars import Scalars
from hymkit.algebra.zigzag import fibre_words, monad_variables, own_columns


def top_monomial(v: Variables) -> np.ndarray:
    """The generator e_1 ... e_K / prod z of the top cohomology of the ambient canonical bundle."""
    powers = v.product_of([*v.e, *(column for factor in v.factors for column in v.dw[factor[1:]])]).powers
    powers[:, v.z] = -1
    return powers


class Doubled:
    """The variables of `both` = V + V*. `letters` are the columns of V's summands, `partners` their duals."""

    def __init__(self, monad: Monad, scalars: Scalars) -> None:
        self.monad, self.both = monad, cast(Monad, monad + monad.dual)
        self.variables = monad_variables(self.both, scalars)
        self._sides = own_columns(self.variables, [monad, monad.dual])
        a, b, c = np.split(self._sides[1], np.cumsum([len(monad.C), len(monad.B)]))
        self.letters, self.partners = self._sides[0], np.concatenate([c, b, a])
        self._signs = np.where(np.arange(len(self.letters)) < len(monad.A), -1, 1)

    def words(self, construction: Construction, targets: int = 0) -> np.ndarray:
        """The products of summands of B, and of `targets` summands of C, that the construction holds."""
        return fibre_words(self.variables, list(zip(self._sides, construction.powers, strict=True)), targets)

    def _images(self, own: Variables, construction: Construction) -> list[tuple[int, int]]:
        """Pairs of a column of the construction's own variables and a factor of its image."""
        v = self.variables
        pairs = list(zip(own.of_section, v.of_section, strict=True))
        if isinstance(construction.bundle, Monad) and construction.is_product:  # a sum of line bundles
            return pairs + [
                (b, k) for b, word in zip(own.b, self.words(construction), strict=True) for k in word
            ]
        present = np.concatenate(
            [side for side, k in zip(self._sides, construction.powers, strict=True) if k]
        )
        return pairs + list(zip(own.summands, v.summands[np.isin(v.summands, present)], strict=True))

    def embedded(self, form: Cochain, construction: Construction) -> Cochain:
        """A cochain of a construction, in these variables."""
        return _substituted(form, self.variables, self._images(form.variables, construction))

    def restricted(self, form: Cochain, own: Variables, side: Construction) -> Cochain:
        """A cochain that holds only the variables of V, or only those of V*, in that monad's `own`."""
        return _substituted(form, own, [pair[::-1] for pair in self._images(own, side)])

    def trace(self, form: Cochain, times: int) -> Cochain:
        """trace^times / times!."""
        v = self.variables
        for _ in range(times):
            pairs = zip(self.letters, self.partners, self._signs, strict=True)
            form = v.sum([_signed(form.derivative(k).derivative(dual), sign) for k, dual, sign in pairs])
        return form.scaled(v.scalars.fractions([Fraction(1, math.factorial(times))]))

    def act(self, endomorphism: Cochain, form: Cochain) -> Cochain:
        """Let cocycles of degree 1 in End V act as derivations: on V as they are, and on V* by -transpose."""
        images = {}
        for k, dual, sign in zip(self.letters, self.partners, self._signs, strict=True):
            images[int(k)] = _signed(endomorphism.derivative(dual), 1 if k < self.variables.odd else -sign)
            images[int(dual)] = _signed(endomorphism.derivative(k), sign)
        return form.derivation(images)

    def integral(self, left: Cochain, right: Cochain, pairs: int) -> Cochain:
        """The coefficient of the top monomial in a product, with all its `pairs` of summands contracted.

        Only terms of complementary weights are multiplied.
        """
        v = self.variables

        def weights(powers: np.ndarray) -> np.ndarray:
            unpaired = powers[:, self.letters] - powers[:, self.partners]
            charges = powers[:, v.z] - powers[:, v.w] - powers[:, v.dw]
            return np.column_stack([unpaired, powers[:, v.e], powers[:, v.dw], charges])

        wanted = weights(top_monomial(v))
        wanted[:, -len(v.z) :] = -1  # a Laurent monomial is its own weight
        product = left.paired(
            right, *matching_rows(wanted - weights(left.powers), weights(right.powers), v.scalars.check_terms)
        )
        found = self.trace(dolbeault.project(product[product.powers[:, v.b].max(axis=1) < 2]), pairs)
        return found.with_powers(np.zeros_like(found.powers))


def _signed(form: Cochain, sign: int) -> Cochain:
    return form if sign > 0 else -form


def _substituted(form: Cochain, variables: Variables, images: list[tuple[int, int]]) -> Cochain:
    """The images keep the order of the odd variables, so no sign arises."""
    powers = np.zeros((len(form), variables.width), np.int16)
    for old, new in images:
        powers[:, new] += form.powers[:, old]
    return Cochain(variables, powers, form.labels, form.values)
