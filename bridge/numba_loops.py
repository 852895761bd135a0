"""The numba loops that walk a plan's tables. Row 0 is a value; the other rows are its derivatives."""

import numba
import numpy as np

# Contraction alone: fused multiply-adds, with infinities and NaNs left as they are.
compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"})


@compiled
def fill_nodes(jets: np.ndarray, levels: np.ndarray, factors: np.ndarray, nodes: np.ndarray) -> None:
    """The nodes at one point: 1, the variables, then products of two earlier nodes."""
    for row in range(len(jets)):
        nodes[0, row] = 1 if row == 0 else 0
        for variable in range(jets.shape[1]):
            nodes[1 + variable, row] = jets[row, variable]
    for node in range(levels[0], levels[-1]):
        left, right = np.uint32(factors[node, 0]), np.uint32(factors[node, 1])
        a, b = nodes[left, 0], nodes[right, 0]
        nodes[node, 0] = a * b
        for row in range(1, len(jets)):
            nodes[node, row] = nodes[left, row] * b + a * nodes[right, row]


@compiled
def evaluate(
    levels: np.ndarray,
    factors: np.ndarray,
    terms: np.ndarray,
    coefficients: np.ndarray,
    starts: np.ndarray,
    jets: np.ndarray,
    out: np.ndarray,
) -> None:
    """(N, 1 + m, variables) points and tangents -> (N, 1 + m, entries) values and derivatives."""
    count, rows, size = out.shape
    nodes = np.empty((len(factors), rows), out.dtype)
    for point in range(count):
        fill_nodes(jets[point], levels, factors, nodes)
        for entry in range(size):
            for row in range(rows):
                out[point, row, entry] = 0
            for term in range(np.uint32(starts[entry]), np.uint32(starts[entry + 1])):
                left, right = np.uint32(terms[term, 0]), np.uint32(terms[term, 1])
                a, b = coefficients[term] * nodes[left, 0], coefficients[term] * nodes[right, 0]
                out[point, 0, entry] += a * nodes[right, 0]
                for row in range(1, rows):
                    out[point, row, entry] += nodes[left, row] * b + a * nodes[right, row]
