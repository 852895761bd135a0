"""Sections of V(k) or V*(k), and the Fubini-Study metrics that they give V."""

from __future__ import annotations

import numpy as np
from jax import Array

from hymkit.bridge.errors import InputError
from hymkit.bridge.plain import BundleData, MonadMaps
from hymkit.numerics.ansatze import for_each_factor
from hymkit.numerics.fibres import Frame
from hymkit.numerics.jets import Jet
from hymkit.numerics.small import transpose


def has_source(bundle: BundleData) -> bool:
    """Whether V is taken modulo the image of a map g."""
    return isinstance(bundle.presentation, MonadMaps) and len(bundle.presentation.source_degrees) > 0


def is_cokernel(bundle: BundleData) -> bool:
    maps = bundle.presentation
    return isinstance(maps, MonadMaps) and has_source(bundle) and not len(maps.target_degrees)


def given_twist(twist: int | tuple[int, ...], offsets: np.ndarray) -> np.ndarray:
    """A user's twist, for monomials of the degrees twist + offsets (summands, factors)."""
    given, least = for_each_factor(twist, "twist", offsets.shape[1]), (-offsets).max(0)
    if (given < least).any():
        raise InputError(
            f"Expected twist= of at least {tuple(least.tolist())}, at which every summand has sections, "
            f"found {twist}."
        )
    return given


def pairing(frame: Frame, inverted: bool) -> Array:
    """P (N, 1 + m, rank, rank B) takes sections of B* to those of V*, or if `inverted` those of B to V."""
    return transpose(frame.components()) if inverted else frame.quotient


def section_metric(frame: Frame, gram: Array, inverted: bool) -> Jet:
    """S h S^dagger with S = P s, or if `inverted` the dual metric, from the table of s h s^dagger."""
    metric = Frame(frame.divided[:, :, :0], pairing(frame, inverted), frame.log_volume).inherited(gram)
    return metric.inverse().each(transpose) if inverted else metric
