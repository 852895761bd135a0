"""Members of families from their plain state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hymkit.bridge.errors import InputError
from hymkit.numerics.ansatze import Network, TensorNetwork, Trained, read_ansatz
from hymkit.numerics.families import Family, Member
from hymkit.numerics.geometry import Geometry
from hymkit.numerics.heads import HEADS
from hymkit.numerics.network import ConformalNetwork, ResidualNetwork, SpectralNetwork
from hymkit.numerics.section_basis import SectionBasis, plain_space
from hymkit.numerics.tensor_network import Chain

RESIDUAL_WIDTHS = (66, 66, 66)
_ON_GEOMETRY: dict[str, Any] = {**HEADS, **{kind.kind: kind for kind in (SpectralNetwork, ConformalNetwork)}}


def section_family(options: Trained, basis: SectionBasis) -> Family:
    """The smallest that the options allow."""
    if isinstance(options, Network):
        return ResidualNetwork(basis, options.widths or RESIDUAL_WIDTHS)
    assert isinstance(options, TensorNetwork)
    units = len(basis) ** 2
    if (options.dictionary or 0) > units:
        raise InputError(
            f"Expected at most d^2 = {units} matrices for dictionary=, found {options.dictionary}. Leave it "
            "out for the complete dictionary."
        )
    dictionary = None if options.dictionary == units else options.dictionary
    return Chain(basis, options.sites or 2, options.bond or 4, dictionary, options.learned, options.epsilon)


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def _family(
    geometry: Geometry, numbers: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Family | None:
    if kind := _ON_GEOMETRY.get(numbers["name"]):
        return kind(geometry, **{name: _hashable(size) for name, size in numbers.items() if name != "name"})
    options = read_ansatz(numbers)
    space = plain_space(geometry, np.array(options.degree))
    if not isinstance(options, Trained) or len(arrays["basis"]) != len(space.monomials):
        return None
    return section_family(options, SectionBasis(space, arrays["basis"]))


def restored(geometry: Geometry, numbers: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Member:
    """The member that has this `state()`."""
    family = _family(geometry, numbers, arrays)
    expected = family and {f"parameters{number}": shape for number, shape in enumerate(family.shapes)}
    found = {name: array.shape for name, array in arrays.items() if name != "basis"}
    if not family or found != expected:
        raise InputError(f"Expected the arrays of {dict(numbers)}, found some of the shapes {found}.")
    return Member(family, tuple(arrays[f"parameters{number}"] for number in range(len(found))))
