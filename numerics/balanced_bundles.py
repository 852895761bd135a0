"""The balanced metric of Wang and of Douglas, Karp, Lukic and Reinbacher, on V(k) or V*(k).

The monomials of B(k) are sections of V(k) if V is a cokernel, and then the fibre metric is the inverse of
S h S^dagger. Otherwise S are those combinations of the monomials of B*(k) that vanish on the image of g. They
are sections of V*(k), and S h S^dagger is the fibre metric itself, as in the non-Abelian stage.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.bridge.compiled import quick_jit, shared_jit
from hymkit.bridge.errors import InputError
from hymkit.bridge.plain import Symmetry
from hymkit.numerics.ansatze import Balanced
from hymkit.numerics.balanced import balance, balanced
from hymkit.numerics.budget import Budget, Settings
from hymkit.numerics.degrees import twists
from hymkit.numerics.fibres import Fibres
from hymkit.numerics.geometry import Block, Pool
from hymkit.numerics.hermitian import Form, FormSpace
from hymkit.numerics.ladder import Solution, fits_in_memory
from hymkit.numerics.non_abelian import non_abelian_problem, trace_free_entries
from hymkit.numerics.problem import Level
from hymkit.numerics.ricci_flat import KahlerMetric, usable_symmetry
from hymkit.numerics.section_basis import RELATION
from hymkit.numerics.twisted_sections import given_twist, has_source, is_cokernel, pairing, section_metric

# The weight of the monomials that are no sections. It keeps the metric on the image of g invertible.
_REGULAR = 1e-9

_pairing = quick_jit(pairing, static_argnums=1)


def _inverted_curvature(grams: tuple[Array, ...], constants: object, block: Block) -> Array:
    return trace_free_entries(section_metric(block.data, grams[0], True).curvature())


def _on_dual(symmetry: Symmetry) -> Symmetry:
    maps = tuple(replace(element, fibre_phases=element.fibre_phases.conj()) for element in symmetry.maps)
    return replace(symmetry, fibre_charges=-symmetry.fibre_charges % symmetry.orders[:, None], maps=maps)


def _annihilator(space: FormSpace, blocks: list[Block]) -> np.ndarray | None:
    """The projector onto the sections that vanish on the image of g, or None if they do not span V*."""
    moments, average = shared_jit(space.gram_gradient), np.zeros(space.shape, complex)
    for block in blocks:
        image = np.asarray(block.data.divided)[:, :1, None]
        average += moments(image.mT @ image.conj(), block.z, block.tangents[:, :0])
    sizes, vectors = np.linalg.eigh(space.symmetrised(average))
    projector = (vectors * (sizes < RELATION * sizes.max())[:, None]) @ vectors.conj().mT
    block, rows = blocks[0], np.asarray(blocks[0].data.quotient)[:, 0]
    gram = np.asarray(space.gram(jnp.asarray(projector), block.z, block.tangents[:, :0]))[:, 0, 0]
    return projector if np.median(np.linalg.eigvalsh(rows @ gram @ rows.conj().mT)[:, 0]) > _REGULAR else None


def balance_bundle(metric: KahlerMetric, fibres: Fibres, options: Balanced, settings: Settings) -> Solution:
    """At the twist of the options, or else at ever higher ones. On a cokernel the forms are `inverted`."""
    bundle, geometry, inverted = fibres.bundle, metric.geometry, is_cokernel(fibres.bundle)
    offsets = bundle.degrees if inverted else -bundle.degrees
    given = [] if options.twist is None else [given_twist(options.twist, offsets)]
    symmetry = usable_symmetry(
        bundle.symmetry, geometry, np.array([metric.kahler, *given]), settings.symmetry
    )
    symmetry = _on_dual(symmetry) if inverted else symmetry
    has_both_maps = has_source(bundle) and not inverted

    def with_frame(block: Block) -> Block:
        return block._replace(data=fibres.frame(block.z, block.tangents))

    def with_pairing(block: Block) -> Block:
        return block._replace(data=_pairing(with_frame(block).data, inverted)[:, 0])

    frames = Pool(geometry.stream(settings.seed, "sections"), with_frame)
    pool = Pool(geometry.stream(settings.seed, "balanced"), with_pairing)

    @cache
    def sections(twist: tuple[int, ...]) -> tuple[FormSpace, np.ndarray | None]:
        space = FormSpace(geometry, twist + offsets, symmetry)
        return space, _annihilator(space, frames.take(2048 + 8 * space.side)) if has_both_maps else None

    def levels() -> Iterator[Level]:
        rising: Iterable[np.ndarray] = given or twists(geometry.manifold, symmetry, metric.direction, offsets)
        for twist in rising:
            if not fits_in_memory(geometry.manifold.dimensions, twist + offsets, symmetry):
                return
            space, support = sections(tuple(twist))
            if support is not None or not has_both_maps:
                yield Level((space,))
            elif given:
                raise InputError(
                    f"Expected a twist= at which polynomial sections span the fibres of V*(twist), found "
                    f"{options.twist}. Raise it, or leave it out."
                )

    def iterate(form: Form, budget: Budget) -> Form:
        space, support = sections(tuple(form.space.degrees[0] - offsets[0]))
        form = balanced(form, pool, budget, support=support)
        return form if support is None else Form(space, form.matrix + _REGULAR * space.fubini_study().matrix)

    problem = replace(non_abelian_problem(metric, fibres, settings.symmetry), levels=levels)
    return balance(
        replace(problem, residual=_inverted_curvature) if inverted else problem, settings, None, iterate
    )
