"""Families with symbols, and slips that users make with symbols and zeros."""

import pytest
import sympy

import hymkit as hk

P = hk.Ambient([2])
z, a = P.coordinates, sympy.Symbol("a")


def test_classes_of_a_family_get_the_values_of_its_model():
    V = hk.Monad(
        hk.CalabiYau(P, [sum(x**3 for x in z) + a * sympy.prod(z)]),
        B=[0, 0],
        C=[2],
        f=[[z[0] ** 2, z[1] ** 2]],
    )
    model = V.compile(values={a: 0.5})
    hym = model.hym(model.ricci_flat(seconds=0, tol=1), seconds=0, tol=10)
    first = V.h1_basis()[0]
    named = [first, z[2] ** 2 + a * z[1] * z[2]]
    forms = model.harmonic_forms(hym, named, tol=1)
    assert forms.classes == (first.polynomial, z[2] ** 2 + z[1] * z[2] / 2)


def test_symbols_that_are_not_the_coordinates_are_named_as_the_cause():
    with pytest.raises(hk.InputError, match="none of the coordinates"):
        hk.CalabiYau(P, [sum(x**3 for x in sympy.symbols("x0:3"))])


def test_a_bare_zero_is_a_twist_on_several_factors():
    line = hk.CalabiYau.generic([[2, 3], [2, 3]]).O(1, 1)
    assert line(0) == line and len(line.sections(0)) == 9


def test_a_curve_with_no_bundle_says_that_couplings_need_a_threefold():
    with pytest.raises(hk.InputError, match="threefold"):
        hk.examples.fermat(3).compile().yukawas()
