"""Functions share an executable when only their coefficients differ, and never otherwise."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compilations import counted_compilations

from hymkit.bridge.compiled import shared_jit

X = np.arange(3000, dtype=np.float32)


def scaled(factors):
    return shared_jit(lambda x: {"product": x * factors})


def test_other_coefficients_need_no_compilation_even_in_an_inner_function():
    def outer(factors):
        inner = scaled(factors)
        return shared_jit(lambda x: inner(x)["product"] + factors)

    outer(X)(X)
    with counted_compilations() as names:
        assert np.array_equal(outer(X + 1)(X), (X + 1) ** 2)
    assert names == []


def changed(values):
    values = values.copy()
    values[1500] = 0
    return values


@pytest.mark.parametrize(
    ("make", "table"),
    [
        (lambda table: lambda x: jnp.asarray(x)[table], np.arange(3000)),
        (lambda table: jax.jit(lambda x: x * table), X),
        (lambda table: lambda x: x * float(table[1500]), X),
        (lambda table: lambda x: jax.pure_callback(lambda x: x * table, jax.typeof(x), x), X),
    ],
    ids=["indices", "inner jit", "scalar", "callback"],
)
def test_what_stays_in_the_code_tells_functions_apart(make, table):
    for values in table, changed(table):
        assert np.array_equal(shared_jit(make(values))(X), make(values)(X))


def test_functions_of_different_arguments_are_told_apart():
    assert shared_jit(lambda a, b: -a)(1.0, 2.0) == -1
    assert shared_jit(lambda a, b: -b)(1.0, 2.0) == -2


def test_the_precision_is_that_of_each_call():
    function = shared_jit(lambda x: {"product": x * np.full(2, 1 + 1e-12)})
    assert function(1.0)["product"][0] == 1
    with jax.enable_x64(True):
        assert function(1.0)["product"][0] == 1 + 1e-12


def test_it_can_be_mapped_and_differentiated():
    function = scaled(X[:3])
    slopes = jax.vmap(jax.grad(lambda x: function(x)["product"].sum()))(X[:2])
    assert slopes.tolist() == [3, 3] and function(2.0)["product"].tolist() == [0, 2, 4]
