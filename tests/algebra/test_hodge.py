from pathlib import Path

import pytest
import sympy

from hymkit.algebra import catalogue
from hymkit.algebra.hodge import configuration_hodge_numbers
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.oxford import read_cicy_list

OXFORD = Path(__file__).resolve().parents[3] / "shared" / "data" / "cicylist.txt"

KNOWN = [
    ([[2, 3]], (1,)),
    ([[1, 2], [1, 2]], (1,)),
    ([[3, 4]], (20,)),
    ([[2, 1, 2], [2, 1, 2]], (20,)),
    ([[2, 3, 0], [2, 0, 3]], (4,)),  # an abelian surface
    ([[4, 5]], (1, 101)),
    ([[5, 3, 3]], (1, 73)),
    ([[1, 2], [3, 4]], (2, 86)),
    ([[3, 4], [1, 2]], (2, 86)),
    ([[1, 2], [1, 2], [1, 2], [1, 2]], (4, 68)),
    ([[1, 1, 1], [2, 3, 0], [2, 0, 3]], (19, 19)),  # Schoen
    ([[3, 3, 0, 1], [3, 0, 3, 1]], (14, 23)),  # Tian and Yau
    ([[2, 3, 0], [3, 0, 4]], (21, 21)),  # T2 x K3
    ([[2, 3, 0, 0], [2, 0, 3, 0], [2, 0, 0, 3]], (9, 9)),  # T6
    ([[5, 6]], (1, 0, 426, 1752)),
    ([[1, 2], [4, 5]], (2, 0, 350, 1452)),
    ([[3, 4, 0], [3, 0, 4]], (40, 0, 40, 404)),  # K3 x K3, by Kuenneth
    ([[2, 3, 0], [4, 0, 5]], (2, 102, 102, 204)),  # T2 x quintic
]


@pytest.mark.parametrize("configuration, expected", KNOWN, ids=str)
def test_known_hodge_numbers(configuration, expected):
    X = CalabiYau.generic(configuration)
    assert X.hodge_numbers == expected
    assert X.tangent_bundle.dual.cohomology()[1 : max(X.dimension, 2)] == expected[:3]


def test_a_family_needs_no_values():
    assert catalogue.dwork(5, sympy.Symbol("psi")).hodge_numbers == (1, 101)


@pytest.fixture(scope="module")
def entries():
    if not OXFORD.exists():
        pytest.skip("the Oxford list is absent")
    return read_cicy_list(OXFORD)


def test_the_oxford_list_is_read_in_full(entries):
    assert [entry.number for entry in entries] == list(range(1, 7891))
    assert sum(entry.is_product for entry in entries) == 22


def test_hodge_numbers_of_a_sample_of_the_oxford_list(entries):
    for entry in entries[::10]:
        dimensions, *degrees = zip(*entry.configuration, strict=True)
        found = configuration_hodge_numbers(dimensions, tuple(degrees))
        assert found in ([(21, 21), (9, 9)] if entry.is_product else [entry.hodge_numbers]), entry.number


def test_all_invariants_of_a_sample_with_the_largest_shape(entries):
    largest = max(entries, key=lambda entry: len(entry.configuration[0]))
    for entry in (largest, *entries[::400]):
        X = entry.manifold()
        assert (X.euler_number, tuple(X.c2)) == (entry.euler_number, entry.c2)
        assert X.tangent_bundle.cohomology() == (0, *entry.hodge_numbers[::-1], 0)
