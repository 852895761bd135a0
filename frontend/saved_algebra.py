"""Exact numbers, manifolds and bundles as JSON. Reading builds expression trees, and computes nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cmp_to_key
from typing import Any

import flint
import sympy

from hymkit.algebra.ambient import Ambient, Degree
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.cech import Component
from hymkit.algebra.classes import CohomologyClass
from hymkit.algebra.coefficients import exact
from hymkit.algebra.extension import Extension
from hymkit.algebra.gluing import Gluing
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.polynomials import TermMatrix, Terms
from hymkit.algebra.products import DirectSum, Tensor, Wedge
from hymkit.algebra.regularity import Evidence
from hymkit.algebra.subbundle import Subbundle
from hymkit.algebra.validation import is_sequence
from hymkit.archive import Document, FormatError

_RATIONAL = re.compile(r"-?[0-9]+(/0*[1-9][0-9]*)?")
_CONSTANTS = {
    name: getattr(sympy, name)
    for name in ("I", "pi", "E", "EulerGamma", "Catalan", "GoldenRatio", "TribonacciConstant")
}
_FUNCTIONS = {
    cls.__name__: cls
    for cls in (sympy.Pow, *vars(sympy.functions).values())
    if isinstance(cls, type) and issubclass(cls, sympy.Function | sympy.Pow)
}
# These only hold their arguments, and take no evaluate=.
_HOLDERS = {cls.__name__: cls for cls in (sympy.Tuple, sympy.Sum, sympy.Product, sympy.Integral)}
_PAIRS = {"direct sum": DirectSum, "tensor product": Tensor}


def _tree(node: sympy.Basic) -> Any:
    if node.is_Rational:
        return str(flint.fmpq(int(node.p), int(node.q)))  # Python refuses to print very long integers.
    if isinstance(node, sympy.Symbol):
        return ["Symbol", node.name, node.assumptions0, *([node.dummy_index] if node.is_Dummy else [])]
    if isinstance(node, sympy.CRootOf):
        return ["CRootOf", [_tree(c) for c in node.poly.all_coeffs()], node.index]
    if isinstance(node, sympy.AlgebraicNumber):
        return ["AlgebraicNumber", _tree(node.root), *map(_tree, node.coeffs())]
    return [type(node).__name__, *map(_tree, node.args)] if node.args or not node.is_Atom else [str(node)]


def read_number(tree: Any) -> Any:
    if isinstance(tree, str):
        if not _RATIONAL.fullmatch(tree):
            raise ValueError(f"{tree!r:.40} is no fraction")
        fraction = flint.fmpq(tree)
        return sympy.Rational(int(fraction.p), int(fraction.q))
    head, *rest = tree
    if head == "Symbol":
        name, assumptions, *index = rest
        if index:
            return sympy.Dummy(name, dummy_index=index[0], **assumptions)
        return sympy.Symbol(name, **assumptions)
    if head == "CRootOf":
        return sympy.CRootOf(sympy.Poly([read_number(c) for c in rest[0]], sympy.Symbol("x")), int(rest[1]))
    arguments = [read_number(part) for part in rest]
    if head in ("Add", "Mul"):
        ordered = sorted(arguments, key=cmp_to_key(sympy.Basic.compare))
        return (sympy.Add if head == "Add" else sympy.Mul)(*ordered, evaluate=False)
    if head == "AlgebraicNumber":
        return sympy.AlgebraicNumber(arguments[0], arguments[1:])
    if head in _HOLDERS:
        return _HOLDERS[head](*arguments)
    return _FUNCTIONS[head](*arguments, evaluate=False) if arguments else _CONSTANTS[head]


def number(value: Any) -> Any:
    """A fraction as "p/q", and any other exact number or symbol as [head, arguments...]."""
    value = exact(value)
    tree = _tree(value)
    try:
        same = read_number(tree) == value
    except (KeyError, TypeError, ValueError):
        same = False
    if not same:
        raise FormatError(
            f"Expected a coefficient made of sympy's own functions and constants, found {value}, which "
            "would not load as it is. Write it in another way, or as a decimal."
        )
    return tree


def polynomial(terms: Terms) -> list[Any]:
    """[[exponents, coefficient], ...]."""
    return [[[int(k) for k in exponent], number(terms[exponent])] for exponent in sorted(terms, reverse=True)]


def read_polynomial(stored: list[Any]) -> Terms:
    return {tuple(exponent): read_number(coefficient) for exponent, coefficient in stored}


def _matrix(rows: Iterable[Iterable[Terms]]) -> list[Any]:
    return [[polynomial(entry) for entry in row] for row in rows]


def _read_matrix(stored: list[Any]) -> TermMatrix:
    return tuple(tuple(map(read_polynomial, row)) for row in stored)


def _rows(rows: Iterable[Iterable[int]]) -> list[list[int]]:
    return [[int(k) for k in row] for row in rows]


def _read_rows(stored: list[Any]) -> tuple[Degree, ...]:
    return tuple(map(tuple, stored))


def manifold_document(manifold: CalabiYau) -> Document:
    if type(manifold) is not CalabiYau:
        raise unknown(manifold)
    return {
        "dimensions": list(manifold.ambient.dimensions),
        "coordinates": [number(x) for x in manifold.ambient.coordinates],
        "equations": [polynomial(terms) for terms in manifold.local_terms()],
        "evidence": {"generic": manifold.is_generic},
    }


def read_manifold(stored: Document) -> CalabiYau:
    ambient = Ambient(stored["dimensions"], [read_number(x) for x in stored["coordinates"]])
    equations = [read_polynomial(terms) for terms in stored["equations"]]
    return CalabiYau.from_terms(ambient, equations, stored["evidence"]["generic"])


def bundle_document(bundle: Bundle) -> Document:
    """Without its manifold."""
    if type(bundle) is Monad:
        return {
            "kind": "monad",
            **{name: _rows(getattr(bundle, name)) for name in "ABC"},
            "g": _matrix(bundle.g_terms),
            "f": _matrix(bundle.f_terms),
            "evidence": dict(vars(bundle.constant_rank)),
        }
    if type(bundle) is Subbundle:
        return {
            "kind": "span",
            "B": _rows(bundle.B),
            **dict(
                zip(("twist", "pivots", "c1"), _rows([bundle._twist, bundle._pivots, bundle.c1]), strict=True)
            ),
            "sections": _matrix(bundle._sections),
            "frames": [_matrix(frame) for frame in bundle._frames],
            "volumes": [polynomial(volume) for volume in bundle._volumes],
            "evidence": dict(vars(bundle.constant_rank)),
        }
    if type(bundle) is Extension:
        gluing = bundle._gluing
        cocycles = [
            [int(line), int(part.summand), *_rows([factors, part.equations, part.simplex]), polynomial(terms)]
            for (line, factors), cocycle in gluing.cocycles.items()
            for part, terms in cocycle.items()
        ]
        ends = {"base": bundle_document(gluing.base), "lines": bundle_document(gluing.lines)}
        return {"kind": "extension", **ends, "cocycles": cocycles, "dual": bundle._is_dual}
    if type(bundle) is Wedge:
        return {"kind": "exterior power", "base": bundle_document(bundle.base), "power": bundle.power}
    for kind, cls in _PAIRS.items():
        if type(bundle) is cls:
            return {"kind": kind, "parts": [bundle_document(bundle.left), bundle_document(bundle.right)]}
    raise unknown(bundle)


def read_bundle(stored: Document, manifold: CalabiYau) -> Any:
    match stored["kind"]:
        case "monad":
            A, B, C = (_read_rows(stored[name]) for name in "ABC")
            g, f = (_read_matrix(stored[name]) for name in "gf")
            return Monad.assemble(manifold, A, B, C, g, f, Evidence(**stored["evidence"]))
        case "span":
            twist, pivots, c1 = (tuple(stored[name]) for name in ("twist", "pivots", "c1"))
            sections, *frames = map(_read_matrix, [stored["sections"], *stored["frames"]])
            charts = tuple(frames), tuple(map(read_polynomial, stored["volumes"]))
            B, evidence = _read_rows(stored["B"]), Evidence(**stored["evidence"])
            return Subbundle(manifold, B, twist, sections, pivots, c1, *charts, evidence)
        case "extension":
            cocycles: dict[Any, Any] = {}
            for line, summand, factors, equations, simplex, terms in stored["cocycles"]:
                part = Component(summand, tuple(equations), tuple(simplex))
                cocycles.setdefault((line, tuple(factors)), {})[part] = read_polynomial(terms)
            base, lines = (read_bundle(stored[name], manifold) for name in ("base", "lines"))
            return Extension(Gluing(base, lines, cocycles), stored["dual"])
        case "exterior power":
            return Wedge(read_bundle(stored["base"], manifold), stored["power"])
    left, right = (read_bundle(part, manifold) for part in stored["parts"])
    return _PAIRS[stored["kind"]](left, right)


def class_document(name: Any, bundle: Bundle | None = None) -> Document:
    """A class as the user named it: by a polynomial, by one for each row of f, or in a basis.

    That is the `h1_basis()` of `bundle`, unless the document names another, such as a summand.
    """
    if isinstance(name, CohomologyClass):
        terms = [[k, number(x)] for k, x in enumerate(name.coordinates) if x != 0]
        owner = None if name.bundle == bundle else bundle_document(name.bundle)
        return {"combination": terms, "bundle": owner}
    return {"polynomials": list(map(number, name))} if is_sequence(name) else {"polynomial": number(name)}


def read_class(stored: Document, bundle: Any) -> Any:
    if "combination" in stored:
        owner = read_bundle(stored["bundle"], bundle.manifold) if stored["bundle"] else bundle
        return CohomologyClass(owner, {k: read_number(x) for k, x in stored["combination"]})
    if "polynomials" in stored:
        return list(map(read_number, stored["polynomials"]))
    return read_number(stored["polynomial"])


def source_document(source: CalabiYau | Bundle) -> Document:
    """{"manifold": ..., "bundle": ... or None}. Parameters may be free."""
    manifold, bundle = (source.manifold, source) if isinstance(source, Bundle) else (source, None)
    return {"manifold": manifold_document(manifold), "bundle": bundle and bundle_document(bundle)}


def read_source(stored: Document) -> Any:
    manifold = read_manifold(stored["manifold"])
    return read_bundle(stored["bundle"], manifold) if stored["bundle"] else manifold


def without_evidence(stored: Any) -> Any:
    """What a manifold or a bundle is, apart from how it was shown to be smooth."""
    if isinstance(stored, dict):
        return {key: without_evidence(part) for key, part in stored.items() if key != "evidence"}
    return [without_evidence(part) for part in stored] if isinstance(stored, list) else stored


def describe(source: CalabiYau | Bundle) -> Document:
    """JSON that is equal for equal equations and maps."""
    return dict(without_evidence(source_document(source)))


def unknown(part: object, detail: str = "") -> FormatError:
    return FormatError(
        f"Expected parts that the saved format can hold, found a {type(part).__name__}{detail}. Nothing was "
        "saved, since it would not load whole. Keep its numbers with .export()."
    )
