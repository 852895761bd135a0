import copy

import numpy as np
import pytest

from hymkit.bridge.errors import InputError
from hymkit.numerics.estimate import Estimate
from hymkit.numerics.points import Points
from hymkit.numerics.sampling import Sample


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.98012, 0.0021, "0.980(2)"),
        (0.98012, 0.0012, "0.9801(12)"),
        (0.98012, 0.00099, "0.9801(10)"),
        (0.99996, 0.003, "1.000(3)"),
        (-47.2975, 0.06, "-47.30(6)"),
        (1234.0, 56.0, "1.23(6)e3"),
        (6.31e-5, 4e-7, "6.31(4)e-5"),
        (-1e-9, 0.3, "0.0(3)"),
        (0.0, 2e-9, "0(2)e-9"),
        (1.5, 0.0, "1.5"),
        (1.5, np.inf, "1.5(inf)"),
        (1 - 0.25j, 0.03, "1.00(3)-0.25(3)j"),
    ],
)
def test_text(value, error, text):
    assert str(Estimate(value, error)) == text


def test_formats():
    assert Estimate(6.31e-5, 4e-7)._repr_latex_() == r"$6.31(4)\times 10^{-5}$"
    assert Estimate([[1, 2]], 0.3)._repr_latex_() == r"$\begin{pmatrix}1.0(3) & 2.0(3)\end{pmatrix}$"
    assert str(Estimate([1, 2], [0.3, 0.04])) == "[1.0(3) 2.00(4)]"
    assert f"{Estimate(0.5, 0.25):.2f} {Estimate(0.5, 0.3)}" == "0.50 +- 0.25 0.5(3)"
    assert "..." in str(Estimate(np.ones((50, 50, 50)), 0.1))


def test_arrays_are_indexed_and_cannot_change():
    values = np.array([[3 + 4j, 1], [0, 2]])
    estimate = Estimate(values, [0.1, 0.2])
    values[0, 0] = 0
    assert (abs(estimate)[0, 0].value, estimate[1][1].error) == (5, 0.2)
    assert [complex(entry) for entry in copy.deepcopy(estimate)[0]] == [3 + 4j, 1]
    with pytest.raises(ValueError, match="read-only"):
        estimate.value[0, 0] = 1
    with pytest.raises(AttributeError):
        estimate.error = 0


@pytest.mark.parametrize(("value", "error"), [(1, -1), (1, 1j), ([1, 2], [1, 2, 3]), ("1", 1)])
def test_bad_estimates(value, error):
    with pytest.raises(InputError):
        Estimate(value, error)


def points(mass, cluster):
    return Points(Sample(np.ones((len(mass), 2), complex), np.array(mass, float), np.array(cluster)))


def test_independent_equal_points_give_the_textbook_error():
    values = np.random.default_rng(0).normal(size=(50, 2, 3))
    mean = points([2] * 50, range(50)).mean(values)
    assert mean.value == pytest.approx(values.mean(axis=0))
    assert mean.error == pytest.approx(values.std(axis=0, ddof=1) / 50**0.5)


def test_repeating_a_point_within_its_cluster_gains_nothing():
    mass, values = np.random.default_rng(0).random((2, 40))
    once, thrice = points(mass, range(40)), points(mass.repeat(3), np.arange(40).repeat(3))
    assert thrice.mean(1j * values.repeat(3)).error == pytest.approx(once.mean(values).error)
    assert thrice.omega_volume.error == pytest.approx(mass.std(ddof=1) / 40**0.5)


def test_one_cluster_has_no_finite_error():
    assert points([1, 2], [0, 0]).mean([1, 4]).error == np.inf


@pytest.mark.parametrize(
    "values", [1.0, [1, 2], np.ones((2, 3)), ["a", "b", "c"], [1, np.nan, 2], len, [[1], [], 2]]
)
def test_bad_values(values):
    with pytest.raises(InputError):
        points([1, 2, 3], [0, 1, 2]).mean(values)


@pytest.mark.parametrize("name", ["z", "weights", "cluster"])
def test_points_cannot_change(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(points([1, 2], [0, 1]), name)[0] = 0


def test_an_estimate_scales_and_compares_by_its_value():
    estimate = Estimate(2.0, 0.5)
    assert ((-2 * estimate).value, (-2 * estimate).error, (estimate / 2).error) == (-4, 1, 0.25)
    assert 1 < estimate <= 2 and 3 > estimate >= 2
    with pytest.raises(TypeError):
        estimate * estimate
