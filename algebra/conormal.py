"""How the equations of a variety change from chart to chart, and a presentation of its normal bundle."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.ambient import Degree
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.surjectivity import MapOnLocus
from hymkit.algebra.variety import Section, Variety, patch_monomial

Patch = Sequence[int]


def affine_terms(variety: Variety, patch: Patch) -> list[Terms]:
    """The equations on a chart, divided by the monomials in `patch` that frame their line bundles."""
    return [_framed(variety, s.on_chart(patch), patch, [-k for k in s.degree]) for s in variety.sections]


def transition(variety: Variety, target: Patch, source: Patch) -> TermMatrix:
    """The Laurent polynomials A with affine_terms(target) = A affine_terms(source).

    Along w = (1 - t) / z_source + t / z_target, a cocycle q + sum_b e_b alpha_b + ... obeys
    dq = -sum_b q_b alpha_b. So each q(t) is a combination of the q(0), found by integrating in turn.
    """
    count, size = len(variety.ambient.coordinates), len(variety.sections)
    rows: list[list[Terms]] = []  # polynomials in z and t
    for a, section in enumerate(variety.sections):
        forms = _pulled_back(section, target, source, a)
        earlier = (polynomials.dot(forms, [row[b] for row in rows]) for b in range(size))
        rows.append([{(*e[:-1], e[-1] + 1): -c / (e[-1] + 1) for e, c in p.items()} for p in earlier])
        rows[a][a] = {(0,) * (count + 1): sympy.S.One}

    def entry(a: int, b: int) -> Terms:
        at_target = polynomials.add(*({e[:-1]: c} for e, c in rows[a][b].items()))
        framed = _framed(variety, at_target, target, [-k for k in variety.degrees[a]])
        return _framed(variety, framed, source, variety.degrees[b])

    return tuple(tuple(entry(a, b) for b in range(size)) for a in range(size))


def _framed(variety: Variety, terms: Terms, patch: Patch, degree: Sequence[int]) -> Terms:
    return polynomials.shifted(terms, patch_monomial(variety.ambient, patch, degree))


def _pulled_back(section: Section, target: Patch, source: Patch, earlier: int) -> list[Terms]:
    """alpha_b / dt on the path between the charts, for each earlier equation b, as polynomials in z and t."""
    count = len(section.ambient.coordinates)
    parts: list[list[Terms]] = [[] for _ in range(earlier)]
    leaving, arriving = set(source) - set(target), set(target) - set(source)
    for exponent, value in section.cocycle.items():
        z, w, dw, e = (
            exponent[:count],
            *(exponent[k * count :][:count] for k in (1, 2)),
            exponent[3 * count :],
        )
        if sum(e) != 1 or dw.index(1) not in leaving | arriving:
            continue
        if sum(w) == sum(w[j] for j in {*source, *target}):
            falling, rising = (sum(w[j] for j in side) for side in (leaving, arriving))
            monomial = tuple(x - y - d for x, y, d in zip(z, w, dw, strict=True))
            signed = -value if dw.index(1) in leaving else value
            parts[e.index(1)].append(
                {
                    (*monomial, rising + k): signed * (-1) ** k * math.comb(falling, k)
                    for k in range(falling + 1)
                }
            )
    return [polynomials.add(*part) for part in parts]


def entangled(variety: Variety) -> list[int]:
    """The generalised equations, and those by which their representatives differ."""
    start = 3 * len(variety.ambient.coordinates)
    used = {b for cocycle in variety.cocycles for e in cocycle for b, power in enumerate(e[start:]) if power}
    return sorted(used.union(variety.generalised))


def normal_map(variety: Variety, equations: Sequence[int]) -> MapOnLocus:
    """A matrix that is onto exactly if the equations, and the polynomials among them, cut smoothly.

    For polynomials it is the Jacobian. An equation with the representatives N_j / D_j takes a copy of the
    matrix so far for each j, and adds a row with the gradient of N_j in that copy. A covector that kills the
    result writes every dN_j as a combination of earlier gradients. Each block of columns carries the
    denominators of its charts as a `scale`, so that one covector serves all blocks.
    """
    ambient, sections = variety.ambient, variety.sections
    count, factors = len(ambient.coordinates), len(ambient.dimensions)
    early = entangled(variety)
    rows: list[list[Terms]] = []
    targets: list[tuple[Degree, bool]] = []  # and whether the row is of a generalised equation
    scales: list[Terms] = [{(0,) * count: sympy.S.One}]
    # Polynomials on which no other equation depends come last, and need no copies.
    for a in sorted(equations, key=lambda a: a not in early):
        tops, bottoms = zip(*sections[a].representatives, strict=True)
        blank: list[Terms] = [{}] * (len(scales) * count)
        rows = [blank * j + row + blank * (len(tops) - 1 - j) for j in range(len(tops)) for row in rows]
        blocks = itertools.product(polynomials.jacobian(tops, count), scales)
        rows.append([polynomials.multiply(entry, scale) for gradient, scale in blocks for entry in gradient])
        scales = [polynomials.multiply(*pair) for pair in itertools.product(bottoms, scales)]
        degree = tuple(map(operator.add, sections[a].degree, ambient.degree_of(next(iter(scales[0])))))
        targets = [*targets * len(tops), (degree, a in variety.generalised)]
    sources = [polynomials.unit_exponent(i, factors) for i in ambient.factor_of] * len(scales)

    # Off the variety, its generators fill the rows of the generalised equations. As relations of all rows,
    # they would raise the degree in which the test starts.
    numerators = [
        top for a in equations if a in variety.generalised for top, _ in sections[a].representatives
    ]
    for (r, (degree, is_generalised)), top in itertools.product(enumerate(targets), numerators):
        if is_generalised and top:
            rows = [[*row, top if k == r else {}] for k, row in enumerate(rows)]
            sources.append(tuple(map(operator.sub, degree, ambient.degree_of(next(iter(top))))))
    locus = [sections[a].cocycle for a in equations if sections[a].is_polynomial]
    return MapOnLocus(ambient, locus, tuple(map(tuple, rows)), sources, [degree for degree, _ in targets])
