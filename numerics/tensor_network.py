"""The positive tensor network K = log(|B s^m|^2 + epsilon |s|^2m) / m, for a matrix-product operator B.

A site is an array A (left bond, input, output, right bond). At a point it becomes the matrices
M_mu = d_mu s . A, with d_0 s = s. One sweep from the right gathers the norm of all that follows each site.
One from the left carries the norm of all that precedes it, with its holomorphic first derivatives. By
Leibniz's rule each site then adds its share of the mixed derivatives, so the work is linear in m. Every
share is a ratio, so both sweeps are rescaled at each site and nothing overflows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hymkit.numerics.families import Family, Member, Parameters, SectionFamily
from hymkit.numerics.potential import Potential
from hymkit.numerics.sampling_arrays import gaussian
from hymkit.numerics.section_basis import UnitSections
from hymkit.numerics.small import dagger, matmul, trace

# The size of new outgoing bond channels against the old. Their incoming entries are zero.
_NOISE = 0.3


def _sweep(step: Callable[[Any, Any], Any], carry: Any, runs: list[Any], reverse: bool = False) -> list[Any]:
    """`jax.lax.scan` over (first site, stack of inner sites, last site), whose shapes differ."""
    first, inner, last = runs[::-1] if reverse else runs
    carry, of_first = step(carry, first)
    carry, of_inner = jax.lax.scan(step, carry, inner, reverse=reverse)
    return [of_first, of_inner, step(carry, last)[1]][:: -1 if reverse else 1]


def log_norm(sites: list[Array], jets: Array) -> tuple[Array, Array]:
    """log |B s^m|^2 (N,), and the table (N, 1 + n, 1 + n) of |B s^m|^2 over its value, for jets of s."""

    def leftwards(right: Array, site: Array) -> tuple[Array, tuple[Array, Array]]:
        matrices = jnp.einsum("ni,aipc->napc", jets[:, 0], site)
        following = jnp.einsum(
            "napc,nbpc->nab", matrices, jnp.einsum("nce,nbpe->nbpc", right, matrices.conj())
        )
        size = trace(following).real
        return following / size[:, None, None], (right, jnp.log(size))

    def rightwards(left: Array, given: tuple[Array, Array]) -> tuple[Array, Array]:
        site, right = given
        matrices = jnp.einsum("nmi,aipc->nmapc", jets, site)
        earlier = jnp.einsum("nmba,napc->nmbpc", left, matrices[:, 0])
        here = jnp.einsum("nba,nmapc->nmbpc", left[:, 0], matrices[:, 1:])
        here = jnp.pad(here, ((0, 0), (1, 0), (0, 0), (0, 0), (0, 0)))
        closed = jnp.einsum("nce,nmbpe->nmbpc", right, matrices.conj())
        share = jnp.einsum("nmbpc,nvbpc->nmv", earlier + here / 2, closed)
        carried = jnp.einsum("nbpe,nmbpc->nmec", matrices[:, 0].conj(), earlier + here)
        return carried / trace(carried[:, 0]).real[:, None, None, None], share / share[:, :1, :1].real

    inner = jnp.stack(sites[1:-1]) if sites[1:-1] else jnp.zeros((0, len(sites[-1]), *sites[0].shape[1:]))
    runs = [sites[0], inner.astype(jets.dtype), sites[-1]]
    count, orders = jets.shape[:2]
    rights, logs = zip(
        *_sweep(leftwards, jnp.ones((count, 1, 1), jets.dtype), runs, reverse=True), strict=True
    )
    start = jnp.zeros((count, orders, 1, 1), jets.dtype).at[:, 0].set(1)
    shares = _sweep(rightwards, start, list(zip(runs, rights, strict=True)))
    # Row 0 holds each antiholomorphic derivative once. The rest holds half of the pairs of derivatives.
    half = (shares[0] + shares[1].sum(0) + shares[2]).at[:, :, 0].set(0).at[:, 0, 0].set(0.5)
    return logs[0] + logs[1].sum(0) + logs[2], half + dagger(half)


@dataclass(frozen=True, eq=False)
class Chain(SectionFamily):
    """The parameters are a core (left, q, right) for each site, then a `dictionary` (q, d^2) if there is one.

    Without it q = d^2, and the cores are the sites.
    """

    kind = "tensor-network"
    overshoots = False
    sites: int
    bond: int
    dictionary: int | None = None
    learned: bool = True
    epsilon: float = 1e-4

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        units, bonds = len(self.basis) ** 2, [1, *[self.bond] * (self.sites - 1), 1]
        cores = [(bonds[j], self.dictionary or units, bonds[j + 1]) for j in range(self.sites)]
        return [*cores, (self.dictionary, units)] if self.dictionary else list(cores)

    @property
    def matrix_shapes(self) -> list[tuple[int, ...]]:
        d, cores = len(self.basis), self.shapes[: self.sites]
        if self.dictionary:
            return [*((left * q, right) for left, q, right in cores), (self.dictionary * d, d)]
        return [(left * d, d * right) for left, _, right in cores]

    @property
    def parameter_count(self) -> int:
        """2 q (2 D + (m - 2) D^2), and 2 q d^2 more for a learned dictionary."""
        return 2 * sum(map(prod, self.shapes if self.learned else self.shapes[: self.sites]))

    @property
    def degrees(self) -> np.ndarray:
        return self.sites * self.basis.space.degrees

    @property
    def numbers_per_point(self) -> int:
        return 20 * len(self.basis) * self.bond * (2 + (self.sites - 2) * self.bond)

    def site_tensors(self, parameters: Parameters) -> list[Array]:
        """A (left, d, d, right) for each site."""
        cores, d = parameters[: self.sites], len(self.basis)
        if self.dictionary:
            dictionary = parameters[-1] if self.learned else jax.lax.stop_gradient(parameters[-1])
            cores = tuple(jnp.einsum("aqc,qu->auc", core, dictionary) for core in cores)
        return [core.reshape(len(core), d, d, -1) for core in cores]

    def potential(self, parameters: Parameters, sections: UnitSections) -> Potential:
        (base, jets), m = sections, self.sites
        log_size, table = log_norm(self.site_tensors(parameters), jets)
        # In this frame the reference term is epsilon, and its only derivative is m times the base metric.
        value = jnp.logaddexp(log_size, np.log(self.epsilon).item())
        share = jnp.exp(log_size - value)[:, None, None]
        d = share * table[:, 1:, :1]
        hessian = (share * table[:, 1:, 1:] - matmul(d, dagger(d))) / m + (1 - share) * base.hessian
        return Potential(base.value + value / m, base.d + d[..., 0] / m, hessian)

    def tidied(self, parameters: Parameters) -> Parameters:
        """With an orthonormal dictionary. The signs keep it near the old one, which Adam's moments need."""
        if not (self.dictionary and self.learned):
            return parameters
        columns, triangle = jnp.linalg.qr(parameters[-1].T)
        signs = jnp.sign(jnp.diagonal(triangle))
        cores = (
            jnp.einsum("aqc,rq->arc", core, signs.conj()[:, None] * triangle) for core in parameters[:-1]
        )
        return *cores, (columns * signs).T

    def holds(self, other: Family) -> bool:
        units = len(self.basis) ** 2
        return (
            isinstance(other, Chain)
            and other.sites <= self.sites
            and other.bond <= self.bond
            and (other.dictionary or units) <= (self.dictionary or units)
        )

    def started(self, earlier: Member | None, random: np.random.Generator) -> Member:
        """Copies of the earlier chain end to end, then identities for the sites that are left.

        With no earlier chain that is the exact lift. With one of as many sites it is the same function, and
        with a divisor of them the same up to epsilon.
        """
        d, cores = len(self.basis), []
        identity = np.eye(d).reshape(1, -1) + 0j
        dictionary = identity / np.sqrt(d)
        if earlier is not None:
            chain = earlier.space
            assert isinstance(chain, Chain)
            cores = list(earlier.parameters[: chain.sites]) * (self.sites // chain.sites)
            dictionary = earlier.parameters[-1] if chain.dictionary else np.eye(d * d)
            cores = [np.einsum("aqc,qu->auc", core, dictionary, optimize=True) for core in cores]
        shrunk = (1 - self.epsilon) ** (0.5 / self.sites)
        cores += [shrunk * identity[:, :, None]] * (self.sites - len(cores))
        rest = []
        if self.dictionary:
            added = gaussian(random, (self.dictionary - len(dictionary), d * d))
            rest = [np.linalg.qr(np.vstack([dictionary, added]).T)[0].T]
            cores = [np.einsum("auc,qu->aqc", core, rest[0].conj(), optimize=True) for core in cores]
        grown = (_grown(core, shape, random) for core, shape in zip(cores, self.shapes, strict=False))
        return Member(self, (*grown, *rest))


def _grown(core: np.ndarray, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """New outgoing channels are random and new incoming ones zero: the same function, with new gradients."""
    left, q, right = core.shape
    noise = gaussian(random, (left, q, shape[2] - right))
    noise *= _NOISE * np.sqrt(np.mean(abs(core) ** 2) / 2)
    return np.pad(np.concatenate([core, noise], 2), ((0, shape[0] - left), (0, 0), (0, 0)))
