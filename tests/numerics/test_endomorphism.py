"""The closed forms of the endomorphism network, against the paper's formulas and finite differences."""

from functools import cache

import fits
import jax
import numpy as np
import pytest
from scipy.linalg import block_diag, expm
from scipy.special import erf

from hymkit.numerics.device import double_precision
from hymkit.numerics.fibres import Frame
from hymkit.numerics.heads import HEAD_SCALE, HEADS
from hymkit.numerics.monomials import Monomials

RANDOM = np.random.default_rng(0)
SUMMANDS = np.array([[0, 1], [0, 1], [1, 1], [0, 1]])


def normal(*shape):
    return RANDOM.standard_normal(shape) + 1j * RANDOM.standard_normal(shape)


Z, U, ROWS = normal(5) / 2, normal(2, 5) / 2, normal(3, 3, 4)


@cache
def geometry():
    return fits.double_plane().compile()._stages.geometry


def last_layer(weights, factors):
    products = [len(w) * np.outer(w, w.conj()) / np.vdot(w, w).real for w in factors]
    x = np.concatenate([(p.real + p.imag).ravel() for p in products])
    for layer in weights:
        x = x @ layer[:-1] + layer[-1]
        x = x * (1 + erf(x / np.sqrt(2))) / 2
    return np.append(x, 1)


def ldl(packed):
    lower = np.eye(len(packed)) + np.tril(packed, -1) + 1j * np.tril(packed.T, -1)
    return lower * np.exp(packed.diagonal()) @ lower.conj().T


def coefficients(family, outputs):
    """C, on the monomials of each summand padded to one length."""
    if family.kind == "ldl":
        return ldl(outputs[0])
    if family.kind == "low-rank":
        factor = outputs[0][:, : family.rank] + 1j * outputs[0][:, family.rank :]
        return factor @ factor.conj().T + np.diag(np.exp(outputs[1]))
    width, like = outputs[1].shape[-1] // 2, np.unique(family.degrees, axis=0, return_inverse=True)[1].ravel()
    rows, ones = (like[:, None] * width + np.arange(width)).ravel(), np.ones((width, width))
    return np.mean(
        [np.kron(ldl(f), ones) * ldl(g)[np.ix_(rows, rows)] for f, g in zip(*outputs, strict=True)], 0
    )


def plain(family, parameters, divided, t):
    """H at the point Z + t U, in the frame ROWS[0] + t ROWS[1:]."""
    w, rows = (Z + t @ U) @ geometry().axes.change, ROWS[0] + np.tensordot(t, ROWS[1:], 1)
    lengths = np.array([np.linalg.norm(w[:2]), np.linalg.norm(w[2:])])
    last = last_layer(parameters[:2], [w[:2], w[2:]])
    outputs = [HEAD_SCALE * np.tensordot(last, head, 1) for head in parameters[2:]]

    def sections(degree):
        monomials = Monomials((1, 2), degree)
        return monomials.scale * (w**monomials.exponents).prod(1) / (lengths**degree).prod()

    if family.kind == "linear":
        shared = sections(family.degrees.min(0))
        products = np.outer(shared, shared.conj())
        real = np.tensordot(outputs[0], products.real + products.imag, 2)
        matrix = (1 + 1j) * real + (1 - 1j) * real.T
        s = block_diag(*map(sections, family.degrees - family.degrees.min(0)))
    else:
        matrix = coefficients(family, outputs)
        s = block_diag(
            *(np.pad(row, (0, len(matrix) // 4 - len(row))) for row in map(sections, family.degrees))
        )
    form = s @ matrix @ s.conj().T
    rows = rows / (lengths**SUMMANDS).prod(1)  # Components in a unitary frame of B.
    lift = rows[divided:] - rows[divided:] @ np.linalg.pinv(rows[:divided]) @ rows[:divided]
    background = lift @ lift.conj().T
    h = lift @ (form.conj() if family.dual else form) @ lift.conj().T @ np.linalg.inv(background)
    x = (h - np.trace(h) * np.eye(len(h)) / len(h)) / 8
    near = np.linalg.matrix_power(np.eye(len(h)) + x + x @ x / 2, 8)
    np.testing.assert_allclose(near, expm(8 * x), atol=1e-2)
    return near @ background


@pytest.mark.parametrize(
    ("head", "dual", "divided"), [("linear", 1, 0), ("ldl", 0, 0), ("low-rank", 1, 1), ("kronecker", 0, 1)]
)
def test_the_jets_are_those_of_the_papers_ansatz(head, dual, divided):
    monomials = [[1, 0]] + SUMMANDS if dual else [[1, 2]] - SUMMANDS
    degrees = (tuple(map(tuple, table.tolist())) for table in (SUMMANDS, monomials))
    family = HEADS[head](geometry(), (5, 4), *degrees, bool(dual), 2)
    parameters = tuple(RANDOM.standard_normal(shape) / 4 for shape in family.shapes)
    frame = Frame(ROWS[None, :, :divided], ROWS[None, :, divided:], None)
    with double_precision():
        found = jax.jit(lambda p: family.table(p, Z[None], U[None]).on(frame))(parameters)
    value, d, dbar, laplacian = (np.asarray(part[0]) for part in found)

    centre, turns = plain(family, parameters, divided, np.zeros(2)), 1j ** np.arange(4)
    circles = np.array([[plain(family, parameters, divided, 1e-4 * w * e) for w in turns] for e in np.eye(2)])
    size = abs(centre).max()
    np.testing.assert_allclose(value[0], centre, atol=1e-12 * size)
    np.testing.assert_allclose(d, np.einsum("mkab,k->mab", circles, turns.conj()) / 4e-4, atol=1e-5 * size)
    np.testing.assert_allclose(dbar, np.einsum("mkab,k->mab", circles, turns) / 4e-4, atol=1e-5 * size)
    np.testing.assert_allclose(laplacian[0], (circles - centre).sum((0, 1)) / 4e-8, atol=1e-4 * size)
