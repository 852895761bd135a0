import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hymkit.algebra import dolbeault
from hymkit.algebra.cochains import Variables, matching_rows, row_keys
from hymkit.algebra.scalars import Residues

SCALARS = Residues([])


def random_form(v, generator, degree, terms=3):
    """A sum of contractions of monomials with w on each factor: horizontal, and of mixed form degrees."""
    parts = []
    for _ in range(terms):
        form = v.product_of(v.b[: generator.integers(3)])
        for factor, k in zip(v.factors, degree, strict=True):
            q = generator.integers(len(factor))
            r = max(generator.integers(1, 3), -k - q)
            columns = [
                *generator.choice(v.dw[factor], q + 1, replace=False),
                *generator.choice(v.w[factor], r - 1),
                *generator.choice(v.z[factor], k + r + q),
            ]
            piece = v.product_of([])
            for column in columns:
                piece = piece.times(column)
            form = form * v.sum(piece.derivative(v.dw[j]).times(v.w[j]) for j in factor)
        parts.append(form)
    return v.sum(parts)


def dbar(form):
    """The derivative of alpha / (z . w)^m, where alpha has degree m in w and dw."""
    v, parts = form.variables, []
    for factor in v.factors:
        scaled = -form.weighted(lambda m: m, form.degree(v.w[factor]) + form.degree(v.dw[factor]))
        for j in factor:
            parts.append(scaled.times(v.z[j]).times(v.dw[j]))
            parts += [form.derivative(v.w[j]).times(v.dw[j]).times(v.z[i]).times(v.w[i]) for i in factor]
    return v.sum(parts)


def vanishes(form, generator):
    """Whether the form is zero at a random point with z . w = 1, modulo the prime."""
    v, p = form.variables, SCALARS.prime
    point = dict(zip([*v.z, *v.w], generator.integers(1, p, 2 * len(v.z)).tolist(), strict=True))
    for factor in v.factors:
        inverse = pow(sum(point[v.z[j]] * point[v.w[j]] for j in factor), -1, p)
        point |= {v.w[j]: point[v.w[j]] * inverse for j in factor}
    for column, x in point.items():
        form = form.weighted(lambda k, x=x: pow(x, k, p), form.powers[:, column])
    powers = form.powers.copy()
    powers[:, list(point)] = 0
    return not len(v.sum([form.with_powers(powers)]))


@pytest.mark.parametrize("dimensions", [(1,), (3,), (1, 2), (1, 1, 1)])
@given(seed=st.integers(0, 10**6))
def test_homotopy_contracts_forms_onto_harmonic_ones(dimensions, seed):
    v, generator = Variables(dimensions, 0, (0, 2, 0), SCALARS), np.random.default_rng(seed)
    form = random_form(v, generator, generator.integers(-5, 3, len(dimensions)))
    harmonic = dolbeault.include(dolbeault.project(form))
    primitive = dolbeault.homotopy(form)
    assert vanishes(v.sum([dbar(primitive), dolbeault.homotopy(dbar(form)), harmonic, -form]), generator)
    assert vanishes(dbar(harmonic), generator)
    assert vanishes(dolbeault.homotopy(primitive), generator)
    assert not len(dolbeault.project(dbar(form)))
    assert not len(v.sum([dolbeault.project(harmonic), -dolbeault.project(form)]))


@given(seed=st.integers(0, 10**6))
def test_products_are_associative_and_odd_variables_anticommute(seed):
    v, generator = Variables((1, 2), 1, (1, 3, 1), SCALARS), np.random.default_rng(seed)
    rows = (generator.random((3, 6, v.width)) < 0.2).astype(np.int16)
    x, y, w = (v.monomials(powers).with_labels(np.zeros(6, int)) for powers in rows)
    assert not len(v.sum([(x * y) * w, -(x * (y * w))]))
    odd_x, odd_y = (form[form.degree(np.arange(v.odd)) % 2 == 1] for form in (x, y))
    assert not len(v.sum([odd_x * odd_y, odd_y * odd_x]))


def test_rows_that_overflow_one_word_keep_distinct_keys():
    rows = np.random.default_rng(0).integers(-1000, 1000, (50, 30))
    twin = rows.copy()
    twin[::2, 0] += 1
    assert len(set(row_keys(np.concatenate([rows, twin]).T))) == 75
    assert np.array_equal(matching_rows(rows, twin), [np.arange(1, 50, 2)] * 2)
