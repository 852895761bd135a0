"""Couplings in the eigenbasis of G, and their jackknife, on matter metrics that are given by hand."""

import numpy as np
import pytest
from discs import assert_close, complex_normal, dagger

import hymkit as hk
from hymkit.numerics.control_variates import DRAWS, Average
from hymkit.numerics.matter import MatterMetric
from hymkit.numerics.yukawa import Normalisation

CORE = complex_normal(0, 3, 3, 3)


def normalisation(value, samples, replicates=None):
    """Of the residues CORE, in units in which they are kappa."""
    ones = None if replicates is None else np.ones(len(replicates))
    matter = MatterMetric(value, samples, 1.0, np.ones(DRAWS), {}, replicates, ones)
    return Normalisation(CORE, [np.eye(3)] * 3, [0] * 3, matter, np.pi**3)


def hermitian_noise(size):
    noise = complex_normal(1, DRAWS, 3, 3)
    return size * (noise + dagger(noise))


def test_the_eigenbasis_is_the_formula_of_the_paper():
    root = complex_normal(2, 3, 3)
    G = root @ dagger(root)
    found = normalisation(G, G + hermitian_noise(1e-5))
    sizes, U = found.eigenmodes(slice(3))
    assert_close(U @ G @ dagger(U), np.diag(sizes.value))
    assert (np.diff(sizes.value) > 0).all() and (sizes.error > 0).all() and (sizes.error < 1e-4).all()
    rows, Y = U / np.sqrt(sizes.value)[:, None], found.in_eigenbasis()
    assert_close(Y.value, np.einsum("ia,jb,kc,abc->ijk", rows, rows, rows, CORE))
    assert Y.error.max() < 1e-2 * abs(Y.value).max()


def test_equal_eigenvalues_are_ambiguous_unless_symmetry_parts_their_vectors():
    G, noise = np.diag([1, 1.0001, 2]), hermitian_noise(1e-3)
    assert normalisation(G, G + noise).in_eigenbasis().error.max() > 0.2
    assert normalisation(G, G + noise * np.eye(3)).in_eigenbasis().error.max() < 0.02


@pytest.mark.parametrize("eigenbasis", [False, True])
def test_the_jackknife_gives_the_scatter_between_independent_samples(eigenbasis):
    random, found = np.random.default_rng(0), []
    for _ in range(60):
        average = Average()
        for weights in random.uniform(0.5, 1.5, (40, 30)):
            forms = random.standard_normal((3, 30, 2)) @ [1, 1j] * [[1], [2], [3]]
            average.add(weights.sum(), weights * forms @ dagger(forms))
        found.append(normalisation(average.value, None, average.left_out()).jackknife(eigenbasis))
    scatter = np.std([Y.value for Y in found], 0)
    assert np.sqrt(np.mean([Y.error**2 for Y in found], 0)) / scatter == pytest.approx(
        np.ones((3, 3, 3)), 0.3
    )


def test_a_file_without_replicates_says_what_to_do():
    with pytest.raises(hk.InputError, match="Integrate again"):
        normalisation(np.eye(3), None).jackknife(False)
