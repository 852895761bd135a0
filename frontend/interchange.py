"""Manifolds and point sets of cymetric and cymyc. Their pickles are never opened."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Ambient
from hymkit.algebra.coefficients import exact, to_complex
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_list, is_sequence
from hymkit.archive import Location

if TYPE_CHECKING:
    from hymkit.model import Model
    from hymkit.numerics.points import Points


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"Expected an array for {what}, found rows of different lengths.") from None
    if array.dtype.kind not in "iufc":
        raise InputError(f"Expected numbers for {what}, found {values!r:.80}.")
    return array


def _whole(values: Any, what: str) -> np.ndarray:
    array = _numbers(values, what)
    if not np.isfinite(array).all() or (array != abs(np.round(array.real))).any():
        raise InputError(f"Expected whole numbers of at least 0 for {what}, found {array.tolist()!r:.80}.")
    return array.real.astype(int)


def manifold_from_arrays(monomials: Any, coefficients: Any, ambient: Any) -> CalabiYau:
    """From exponents (terms, coordinates) and coefficients (terms,), or a list of each with one per equation.

    `ambient` lists the dimensions of the factors. Floats are read as the decimals that they print as.
    """
    space = Ambient(_whole(ambient, "ambient").reshape(-1).tolist())
    tables, columns = as_list(monomials, "monomials"), as_list(coefficients, "coefficients")
    tables = tables if tables and np.ndim(_numbers(tables[0], "monomials")) == 2 else [tables]
    columns = columns if columns and is_sequence(columns[0]) else [columns]
    if len(tables) != len(columns):
        raise InputError(f"Expected coefficients for each of {len(tables)} equations, found {len(columns)}.")
    equations = []
    for a, (table, column) in enumerate(zip(tables, columns, strict=True)):
        exponents, values = _whole(table, "monomials"), _numbers(column, "coefficients")
        if values.ndim != 1 or exponents.shape != (len(values), len(space.coordinates)):
            raise InputError(
                f"Expected a row of {len(space.coordinates)} exponents for each coefficient of equation {a}, "
                f"found monomials of shape {exponents.shape} and coefficients of shape {values.shape}."
            )
        terms = zip(exponents.tolist(), values, strict=True)
        equations.append(polynomials.add(*({tuple(exponent): exact(value)} for exponent, value in terms)))
    return CalabiYau.from_terms(space, equations)


def manifold_to_arrays(manifold: CalabiYau) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """(monomials, coefficients, ambient), with one array of each of the first two for each equation."""
    manifold.require_ordinary("An array of monomials")
    return (
        [np.array(list(terms), np.int64) for terms in manifold.terms],
        [np.array([to_complex(c) for c in terms.values()]) for terms in manifold.terms],
        np.array(manifold.ambient.dimensions),
    )


def kahler_from_kmoduli(kmoduli: Any) -> list[Any]:
    """Their `kmoduli`, which may have a complex dtype, as a value for `kahler=`. Their g is ours over pi."""
    array = _numbers(kmoduli, "kmoduli").reshape(-1)
    if array.imag.any():
        raise InputError(
            f"Expected real kmoduli, found {array.tolist()}. A B-field does not enter the metric."
        )
    return [exact(t, "a Kähler parameter") for t in array.real]


def read_points(path: Location, model: Model) -> Points:
    """The points and weights in a dataset.npz of cymetric or cymyc, which lie on the model's manifold."""
    from hymkit.datasets import read_dataset

    return read_dataset(path, model)


def write_cymetric_points(
    path: Location, model: Model, count: int, seed: int = 0, *, kahler: Any = None, validation: float = 0.1
) -> float:
    """Write `count` points as a dataset.npz of cymetric, and return its kappa in the class `kahler`."""
    from hymkit.datasets import write_dataset

    return write_dataset(path, model, count, seed, kahler, validation)
