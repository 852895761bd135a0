"""Print a plan as a JAX function."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hymkit.bridge.plan import Plan

_BLOCK_BYTES = 2**19
_DENSE_SPEEDUP = 16  # Roughly how many entries of a matrix product cost as much as one scattered term.

_HEAD = '''\
import jax.numpy as jnp


def take(nodes, indices):
    return nodes.at[:, :, indices].get(mode="promise_in_bounds")


def product(nodes, pairs):
    """Multiply pairs of nodes. Axis 1 holds a value, then its derivatives."""
    left, right = take(nodes, pairs[:, 0]), take(nodes, pairs[:, 1])
    is_derivative = jnp.arange(nodes.shape[1])[:, None] > 0
    return left * right[:, :1] + jnp.where(is_derivative, left[:, :1] * right, 0)


def evaluate(jets):
    """(N, 1 + m, variables) points and tangents -> (N, 1 + m, entries) values and derivatives."""
    coefficients = COEFFICIENTS.astype(jets.dtype)
    one = jnp.zeros((*jets.shape[:2], 1), jets.dtype).at[:, 0].set(1)
    nodes = jnp.concatenate([one, jets], axis=2)
'''


class JaxKernel:
    """Whole-array operations, one line per level, that XLA fuses."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        monomials, which = np.unique(plan.terms, axis=0, return_inverse=True)
        which = which.astype(np.int32)
        self._width = len(plan.factors) + len(monomials) + plan.size
        self.tables = {"FACTORS": plan.factors, "MONOMIALS": monomials}
        lines = [
            f"nodes = jnp.concatenate([nodes, product(nodes, FACTORS[{start}:{stop}])], axis=2)"
            for start, stop in pairwise(plan.levels)
        ]
        lines.append("monomials = product(nodes, MONOMIALS)")
        if plan.is_monomial:
            self.tables.update(TERMS=which, COEFFICIENTS=plan.coefficients)
            lines.append("return take(monomials, TERMS) * coefficients")
        elif len(monomials) * plan.size <= _DENSE_SPEEDUP * len(which):
            matrix = np.zeros((len(monomials), plan.size), complex)
            np.add.at(matrix, (which, plan.entries), plan.coefficients)
            self.tables.update(COEFFICIENTS=matrix)
            lines.append('return jnp.matmul(monomials, coefficients, precision="highest")')
        else:
            self._width += len(which)
            self.tables.update(TERMS=which, COEFFICIENTS=plan.coefficients, ENTRIES=plan.entries)
            lines += [
                "terms = take(monomials, TERMS) * coefficients",
                f"sums = jnp.zeros((*jets.shape[:2], {plan.size}), jets.dtype)",
                'return sums.at[:, :, ENTRIES].add(terms, indices_are_sorted=True, mode="promise_in_bounds")',
            ]
        self.source = _HEAD + "".join(f"    {line}\n" for line in lines)
        namespace: dict[str, Any] = dict(self.tables)
        exec(compile(self.source, "<hymkit evaluator>", "exec"), namespace)
        self._evaluate = namespace["evaluate"]

    def __call__(self, jets: jax.Array) -> jax.Array:
        count, rows, _ = jets.shape
        block = max(1, _BLOCK_BYTES // (rows * self._width * jets.dtype.itemsize))
        if jax.default_backend() != "cpu" or count <= 2 * block:
            return self._evaluate(jets)

        # A CPU is much faster on blocks that stay in its cache. The last block overlaps the one before.
        def fill(index: jax.Array, out: jax.Array) -> jax.Array:
            values = self._evaluate(jax.lax.dynamic_slice_in_dim(jets, index * block, block))
            return jax.lax.dynamic_update_slice_in_dim(out, values, index * block, 0)

        return jax.lax.fori_loop(
            0, -(-count // block), fill, jnp.empty((count, rows, self._plan.size), jets.dtype)
        )
