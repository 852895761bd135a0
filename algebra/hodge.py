"""Hodge numbers, from the cohomology of the cotangent bundle."""

import random
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import sympy

from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.complexes import Arrow, Complex, Summand, line_bundle
from hymkit.algebra.errors import UndeterminedError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.polynomials import Terms, derivative, unit_exponent
from hymkit.algebra.spectral import SpectralSequence
from hymkit.algebra.twisted_cohomology import TwistedSequence


def hodge_numbers(manifold: CalabiYau, assume_smooth: bool = False) -> tuple[int, ...]:
    """(h11,) on a curve or surface, (h11, h21) on a threefold, and (h11, h21, h31, h22) on a fourfold."""
    ambient, degrees = manifold.ambient, manifold.degrees
    if not manifold.generalised:
        return configuration_hodge_numbers(ambient.dimensions, degrees)
    if not (manifold.smoothness.proved or assume_smooth):
        raise UndeterminedError(
            f"Expected a smooth manifold, but for {manifold} that is {manifold.smoothness}. A generalised "
            "configuration may have no smooth member. If you trust the numerical search of .compile(), call "
            "hymkit.algebra.hodge.hodge_numbers(X, assume_smooth=True)."
        )

    def sequence(complex_: Complex, support: range, known: dict[int, int]) -> SpectralSequence:
        twisted = TwistedSequence(manifold, complex_, support, known)
        if complex_.arrows:
            twisted.chase.add_conormal_map()
        return twisted

    return _from_sequences(ambient, _cotangent(ambient, degrees, manifold.ordinary_terms), sequence)


@lru_cache(maxsize=256)
def configuration_hodge_numbers(dimensions: tuple[int, ...], degrees: tuple[Degree, ...]) -> tuple[int, ...]:
    """All smooth members of a configuration have the same Hodge numbers, so a random one will do."""
    ambient, generator = Ambient(dimensions), random.Random(0)
    equations = [{m: generator.randrange(1, 2**62) for m in ambient.monomials(d)} for d in degrees]
    cotangent = _cotangent(ambient, degrees, equations)
    return _from_sequences(ambient, cotangent, partial(SpectralSequence, ambient, equations))


def _from_sequences(
    ambient: Ambient,
    cotangent: Complex,
    sequence: Callable[[Complex, range, dict[int, int]], SpectralSequence],
) -> tuple[int, ...]:
    n = ambient.dimension - len(cotangent.at(-1))
    support = range(n + 1)
    h0 = list(map(sequence(line_bundle([0] * len(ambient.dimensions)), support, {}).dimension, support))
    # Hodge symmetry and Serre duality: h^(1,0) = h^(0,1) and h^(1,n) = h^(0,n-1).
    h1 = list(map(sequence(cotangent, support, {0: h0[1], n: h0[n - 1]}).dimension, support))
    if n < 4:
        return tuple(h1[1 : max(n, 2)])
    # With c1 = 0, Riemann-Roch gives chi(Omega^2) = 22 chi(O) - 4 chi(Omega^1).
    chi = sum((-1) ** q * (22 * h0[q] - 4 * h1[q]) for q in support)
    return (*h1[1:4], chi - 2 * h0[2] + 2 * h1[2])


def _cotangent(ambient: Ambient, degrees: Sequence[Degree], equations: Sequence[Terms]) -> Complex:
    """sum_a O(-d_a) -> sum_j O(-deg z_j) -> O^factors. Euler's identity is the homotopy."""
    factors, coordinates = len(ambient.dimensions), len(ambient.coordinates)
    first_form, first_factor = len(degrees), len(degrees) + coordinates
    summands = (
        *(Summand(-1, tuple(-k for k in degree)) for degree in degrees),
        *(Summand(0, tuple(-k for k in unit_exponent(i, factors))) for i in ambient.factor_of),
        *[Summand(1, (0,) * factors)] * factors,
    )
    arrows: dict[Arrow, Terms] = {}
    for j, i in enumerate(ambient.factor_of):
        arrows[Arrow(first_factor + i, first_form + j)] = {unit_exponent(j, coordinates): sympy.S.One}
        for a, degree in enumerate(degrees):
            if degree[i]:
                arrows[Arrow(first_form + j, a)] = derivative(equations[a], j)
                arrows[Arrow(first_factor + i, a, (a,))] = {(0,) * coordinates: sympy.Integer(-degree[i])}
    return Complex(summands, arrows)
