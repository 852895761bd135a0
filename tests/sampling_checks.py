"""Independent checks of a sample, and manifolds to try it on. The sampling benchmark uses them too."""

import dataclasses
import itertools
import math
from pathlib import Path

import numpy as np
import scipy.linalg

from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.oxford import read_cicy_list
from hymkit.bridge.lowering import lower_manifold, trivial_symmetry
from hymkit.bridge.plain import Polynomials
from hymkit.numerics.points import Points

OXFORD_LIST = Path(__file__).resolve().parents[2] / "shared" / "data" / "cicylist.txt"


def generic(configuration, seed=0):
    return lower_manifold(CalabiYau.generic(configuration, seed))


def list_entries(path, count):
    """Entries of the Oxford list: the one with the most equations, then factors, then random ones."""
    entries = read_cicy_list(path)
    widest = max(entries, key=lambda entry: len(entry.configuration[0]))
    tallest = max((entry for entry in entries if entry is not widest), key=lambda e: len(e.configuration))
    others = [entry for entry in entries if entry not in (widest, tallest)]
    return [
        widest,
        tallest,
        *(others[k] for k in np.random.default_rng(0).permutation(len(others))[: count - 2]),
    ]


def with_equations(manifold, equations):
    symmetry = trivial_symmetry(len(manifold.factor_of), 1)
    return dataclasses.replace(manifold, equations=equations, symmetry=symmetry)


def scaled(manifold, factors):
    """The manifold with equations p(factors * z)."""
    p = manifold.equations
    coefficients = p.coefficients * np.prod(np.asarray(factors, float) ** p.exponents, axis=1)
    return with_equations(manifold, dataclasses.replace(p, coefficients=coefficients))


def random_change(manifold, condition, seed=0):
    """A linear change of each factor, with |det| = 1 and this condition number."""
    random = np.random.default_rng(seed)

    def unitary(size):
        return np.linalg.qr(random.normal(size=(size, size, 2)) @ [1, 1j])[0]

    sizes = np.add(manifold.dimensions, 1)
    stretches = [unitary(size) * condition ** np.linspace(-0.5, 0.5, size) @ unitary(size) for size in sizes]
    return scipy.linalg.block_diag(*stretches)


def substituted(polynomials, change):
    """p(change z), multiplied out one linear form at a time."""
    size = len(change)
    totals = {}
    for entry, exponent, coefficient in zip(
        polynomials.entries, polynomials.exponents, polynomials.coefficients, strict=True
    ):
        terms = {(): coefficient}
        for variable in np.repeat(np.arange(size), exponent):
            terms, factors = {}, terms
            for (word, value), j in itertools.product(factors.items(), np.flatnonzero(change[variable])):
                longer = tuple(sorted((*word, j)))
                terms[longer] = terms.get(longer, 0) + value * change[variable, j]
        for word, value in terms.items():
            totals[entry, word] = totals.get((entry, word), 0) + value
    exponents = [np.bincount(word, minlength=size) for _, word in totals]
    entries = [entry for entry, _ in totals]
    return Polynomials(
        polynomials.shape, np.array(entries), np.array(exponents), np.array(list(totals.values()))
    )


def disguised(manifold, condition, seed=0):
    change = random_change(manifold, condition, seed)
    return with_equations(manifold, substituted(manifold.equations, change))


def values_and_gradients(manifold, z):
    """p (N, equations) and dp (N, equations, coordinates), term by term. No coordinate may be zero."""
    p = manifold.equations
    terms = p.coefficients * np.exp(np.log(z) @ p.exponents.T)
    parts = [(terms[:, p.entries == a], p.exponents[p.entries == a]) for a in range(p.shape[0])]
    values = np.stack([own.sum(axis=1) for own, _ in parts], axis=1)
    return values, np.stack([own @ exponents / z for own, exponents in parts], axis=1)


def distance_from(manifold, z):
    """The largest |p| / |dp|."""
    values, gradients = values_and_gradients(manifold, z)
    return np.max(np.abs(values) / np.linalg.norm(gradients, axis=2))


def wedge(forms):
    """The coefficient of t_1 ... t_n in det(sum t_i F_i), for n Hermitian forms F_i of shape (n, n, N)."""
    orders = np.array(list(itertools.permutations(range(len(forms)))))
    signs = np.linalg.det(np.eye(len(forms))[orders])
    terms = math.prod(form[order[:, None], order] for form, order in zip(forms, orders.T, strict=True))
    return signs @ (signs @ terms.real)


def intersection_numbers(manifold, sample):
    """Exact intersection numbers, and their integrals over the sample, with Omega as a determinant.

    They are each H_i (sum H)^(n - 1), and each H_i1 ... H_in that is a large enough share of the volume for
    about 50 slices to fall where it is concentrated. With fewer its error bar is far from Gaussian.
    """
    z, n = np.asarray(sample.z), manifold.dimension
    membership = manifold.factor_of == np.arange(len(manifold.dimensions))[:, None]
    euler, gradients = z[:, None] * membership, values_and_gradients(manifold, z)[1]
    tangents = np.linalg.qr(np.concatenate([euler, gradients.conj()], axis=1).mT, "complete")[0].mT[:, -n:]
    omega = np.linalg.det(np.concatenate([euler, tangents, np.linalg.pinv(gradients).mT], axis=1))
    forms = np.einsum("nai,fi,nbi->fabn", tangents, membership, tangents.conj(), optimize=True).copy()
    choices = itertools.combinations_with_replacement(range(len(membership)), n)
    choices = [choice for choice in choices if manifold.intersections[choice]]
    wedges = [wedge([forms[i] for i in choice]) for choice in choices]
    integrands = np.transpose(wedges) * (np.asarray(sample.mass) / np.abs(omega) ** 2 / math.pi**n)[:, None]
    equal_weights = Points(sample._replace(mass=np.ones(len(z))))
    exact = np.array([manifold.intersections[choice] for choice in choices])
    orders = np.array([len(set(itertools.permutations(choice))) for choice in choices])
    degrees = (
        np.array([np.bincount(choice, minlength=len(membership)) for choice in choices]) * orders[:, None] / n
    )
    sums = np.hstack([degrees, np.eye(len(exact))[:, len(z) * orders / (orders @ exact) > 50]])
    return exact @ sums, equal_weights.mean(integrands @ sums)


def pulls(manifold, sample):
    """(measured - exact) / error for each intersection number. The floor is for constant integrands."""
    exact, measured = intersection_numbers(manifold, sample)
    return (measured.value - exact) / (measured.error + 1e-9)
