"""Print a plan as a JAX function."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from hymkit.bridge.plan import Plan

_HEAD = '''\
import jax
import jax.numpy as jnp


def product(nodes, pairs):
    """Multiply pairs of nodes. Axis 1 holds a value, then its derivatives."""
    left, right = (nodes.at[:, :, side].get(mode="promise_in_bounds") for side in pairs.T)
    is_derivative = jnp.arange(nodes.shape[1])[:, None] > 0
    return left * right[:, :1] + jnp.where(is_derivative, left[:, :1] * right, 0)


def evaluate(jets):
    """(N, 1 + m, variables) points and tangents -> (N, 1 + m, entries) values and derivatives."""
    one = jnp.zeros((*jets.shape[:2], 1), jets.dtype).at[:, 0].set(1)
    nodes = jnp.concatenate([one, jets], axis=2)
'''


def build(plan: Plan) -> tuple[str, Callable[[jax.Array], jax.Array]]:
    """The source, and the function that it defines."""
    tables: dict[str, Any] = {"FACTORS": plan.factors}
    lines = [
        f"nodes = jnp.concatenate([nodes, product(nodes, FACTORS[{start}:{stop}])], axis=2)"
        for start, stop in pairwise(plan.levels)
    ]
    if plan.is_monomial:
        terms, coefficients = np.zeros((plan.size, 2), np.int32), np.zeros(plan.size, complex)
        terms[plan.entries], coefficients[plan.entries] = plan.terms, plan.coefficients
        tables.update(TERMS=terms, COEFFICIENTS=coefficients)
        lines.append("return product(nodes, TERMS) * COEFFICIENTS.astype(jets.dtype)")
    else:
        tables.update(TERMS=plan.terms, COEFFICIENTS=plan.coefficients, ENTRIES=plan.entries)
        lines += [
            "terms = product(nodes, TERMS) * COEFFICIENTS.astype(jets.dtype)",
            f"sums = jnp.zeros((*jets.shape[:2], {plan.size}), jets.dtype)",
            "return sums.at[:, :, ENTRIES].add(terms, indices_are_sorted=True)",
        ]
    source = _HEAD + "".join(f"    {line}\n" for line in lines)
    exec(compile(source, "<hymkit evaluator>", "exec"), tables)
    return source, tables["evaluate"]
