"""How the equations of a variety change from chart to chart, and a presentation of its normal bundle."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import sympy

from hymkit.algebra import polynomials
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.surjectivity import MapOnLocus
from hymkit.algebra.variety import Section, Variety, patch_monomial, patches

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


def normal_map(variety: Variety) -> MapOnLocus | None:
    """A matrix that is onto exactly where the variety is smooth. For polynomials it is the Jacobian.

    Each chart, with denominator D, has its own columns, the gradients of the D q. Their rows are shared by
    all charts, except that an equation by which representatives differ has a row, without D, in each chart.
    None if such an equation is itself generalised.
    """
    ambient, sections = variety.ambient, variety.sections
    count = len(ambient.coordinates)
    mixed = {b for s in sections for e in s.cocycle for b, power in enumerate(e[3 * count :]) if power}
    if mixed & set(variety.generalised):
        return None
    order = tuple(map(max, zip(*(section.poles for section in sections), strict=True)))
    charts = patches(ambient, order)
    rows, targets = [], []
    for a, section in enumerate(sections):
        raised = (0,) * len(order) if a in mixed else order
        for own in ([patch] for patch in charts) if a in mixed else [charts]:
            numerators = (
                _framed(variety, section.on_chart(p), p, raised) if p in own else {} for p in charts
            )
            rows.append(
                tuple(polynomials.derivative(*x) for x in itertools.product(numerators, range(count)))
            )
            targets.append(tuple(map(sum, zip(section.degree, raised, strict=True))))
    sources = [polynomials.unit_exponent(i, len(order)) for i in ambient.factor_of] * len(charts)
    return MapOnLocus(ambient, variety.generators, tuple(rows), sources, targets)
