"""Model files: a manifold, a bundle, moduli, the options of a run and the points of a scan, in TOML."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import sympy

from hymkit.algebra.ambient import Ambient
from hymkit.algebra.bundle import Bundle
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.monad import Monad
from hymkit.algebra.oxford import read_cicy_list
from hymkit.algebra.parsing import parse_polynomial, symbol_named
from hymkit.algebra.validation import as_integer
from hymkit.archive import Location
from hymkit.legs import named_vertex
from hymkit.numerics.ansatze import read_ansatz
from hymkit.runs import last_stage, run
from hymkit.scan_points import Point, evenly_spaced, grid, random_points, require_few
from hymkit.scan_table import Scan
from hymkit.scans import scan
from hymkit.toml_file import Kinds, Place, TomlFile

MAX_MODULI = 500

_NUMBER = (int, float, str)
_TABLES: dict[str, Kinds] = {
    "manifold": {
        **dict.fromkeys(("ambient", "coordinates", "equations", "configuration"), (list,)),
        **{"cicy_list": (str,), "number": (int,), "seed": (int,)},
    },
    "bundle": {**dict.fromkeys(("A", "B", "C", "g", "f"), (list,)), "seed": (int,), "tangent": (bool,)},
    "run": {
        **{"kahler": (list,), "classes": (list,), "bundles": (list,), "stage": (str,), "tol": (int, float)},
        **{"seconds": (int, float), "seed": (int,), "symmetry": (bool,), "ansatz": (str, dict)},
    },
    "scan": {"grid": (dict,), "random": (dict,), "samples": (int,), "seed": (int,)},
}
# Each way to state a manifold: the keys that it needs, and those that it may have.
_MANIFOLDS = (
    ({"ambient", "equations"}, {"coordinates"}),
    ({"configuration"}, {"seed"}),
    ({"cicy_list", "number"}, {"seed"}),
)
_RANGE: Kinds = {"from": _NUMBER, "to": _NUMBER}


class Job:
    """What a model file states at given values of its moduli, or with some of them left as symbols.

    `source` is the bundle, or else the manifold, and `options` are keyword arguments of `hymkit.run`.
    """

    def __init__(self, file: TomlFile, free: Mapping[str, sympy.Symbol]) -> None:
        self._file, self.moduli = file, dict[str, sympy.Expr](free)
        names = file[("moduli",)] or {}
        if len(names) + len(free) > MAX_MODULI:
            file.refuse(("moduli",), f"Expected at most {MAX_MODULI} moduli, found {len(names) + len(free)}.")
        for name in names:
            with file.at(("moduli", name)):
                symbol_named(name)
            self.moduli.setdefault(name, self._read(("moduli", name)))
        manifold = self._manifold()
        self.source: CalabiYau | Bundle = manifold if file[("bundle",)] is None else self._bundle(manifold)
        self.options = self._options(manifold)

    def _read(self, place: Place, ambient: Ambient | None = None, quotient: bool = False) -> Any:
        """A number or a polynomial, or lists of them."""
        value = self._file.typed(place, *_NUMBER, *[list] * (ambient is not None))
        if isinstance(value, list):
            return [self._read((*place, k), ambient, quotient) for k in range(len(value))]
        with self._file.at(place):
            if not isinstance(value, str):
                return parse_polynomial(str(value))
            return parse_polynomial(value, ambient, self.moduli, quotient=quotient)

    def _manifold(self) -> CalabiYau:
        file = self._file
        table = file[("manifold",)] or {}
        if not any(needed <= table.keys() <= needed | optional for needed, optional in _MANIFOLDS):
            ways = "; or ".join(
                f"{' and '.join(sorted(a))}, and optionally {', '.join(b)}" for a, b in _MANIFOLDS
            )
            file.refuse(("manifold",), f"Expected {ways}. Found {', '.join(table) or 'none of these'}.")
        if "configuration" in table:
            with file.at(("manifold", "configuration")):
                return CalabiYau.generic(table["configuration"], table.get("seed", 0))
        if "cicy_list" in table:
            with file.at(("manifold", "cicy_list")):
                entries = {e.number: e for e in read_cicy_list(Path(file.path).parent / table["cicy_list"])}
            if table["number"] not in entries:
                file.refuse(
                    ("manifold", "number"), f"Expected a number in the list, found {table['number']}."
                )
            return entries[table["number"]].manifold(table.get("seed", 0))
        with file.at(("manifold", "ambient")):
            ambient = Ambient(table["ambient"])
        if "coordinates" in table:
            with file.at(("manifold", "coordinates")):
                ambient = Ambient(table["ambient"], list(map(symbol_named, table["coordinates"])))
        equations = self._read(("manifold", "equations"), ambient, quotient=True)
        with file.at(("manifold", "equations")):
            return CalabiYau(ambient, equations)

    def _bundle(self, manifold: CalabiYau) -> Bundle:
        table = dict(self._file[("bundle",)])
        is_tangent = table.pop("tangent", False)
        if bool(table) if is_tangent else "B" not in table:
            self._file.refuse(("bundle",), "Expected the degrees B of a monad, or else tangent = true alone.")
        maps = {name: self._read(("bundle", name), manifold.ambient) for name in "gf" if name in table}
        with self._file.at(("bundle",)):
            return manifold.tangent_bundle if is_tangent else Monad(manifold, **table | maps)

    def _options(self, manifold: CalabiYau) -> dict[str, Any]:
        file = self._file
        options = dict(file[("run",)] or {})
        if "kahler" in options:
            kahler = options["kahler"] = [
                self._read(("run", "kahler", k)) for k in range(len(options["kahler"]))
            ]
            with file.at(("run", "kahler")):
                manifold.kahler_class([1 if t.free_symbols else t for t in kahler])
        if "bundles" in options:
            if "classes" in options:
                file.refuse(("run", "bundles"), "Expected classes or bundles, found both.")
            with file.at(("run", "bundles")):
                named_vertex(self.source, options["bundles"])
        with file.at(("run", "stage")):
            stage = last_stage(self.source, options.get("stage"), options.get("bundles"))
        if "classes" in options:
            if stage in ("metric", "hym"):
                file.refuse(
                    ("run", "classes"), f"Expected no classes for the stage {stage!r}, which has none."
                )
            options["classes"] = self._read(("run", "classes"), manifold.ambient)
        for name in {"tol", "seconds"} & options.keys():
            if not 0 <= options[name] < math.inf:
                file.refuse(("run", name), f"Expected a finite number of at least 0, found {options[name]}.")
        with file.at(("run", "ansatz")):
            read_ansatz(options.get("ansatz", "auto"))
        return options


class ModelFile:
    """A model file. `read_model` makes one.

    `source` is its bundle or manifold at the values under [moduli], and `options` are those under [run].
    Moduli that are scanned and have no value there stay symbols. `points` are those under [scan].
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        file = self._file = TomlFile(path)
        top = file.table((), {"title": (str,), "moduli": (dict,), **dict.fromkeys(_TABLES, (dict,))})
        for name, kinds in _TABLES.items():
            seed = file.table((name,), kinds).get("seed", 0)
            with file.at((name, "seed")):
                as_integer(seed, "the seed", minimum=0)
        self.title: str = top.get("title", Path(path).stem)
        self._scanned: dict[str, sympy.Symbol] = {}
        self.points = self._points() if "scan" in top else []

    def _number(self, place: Place) -> sympy.Expr:
        value = self._file.typed(place, *_NUMBER)
        with self._file.at(place):
            return parse_polynomial(str(value))

    def _axes(self, kind: str) -> dict[str, Place]:
        axes: dict[str, Place] = {}
        for name in self._file[("scan", kind)] or {}:
            place = ("scan", kind, name)
            if name in self._scanned:
                self._file.refuse(place, "Expected each modulus once, but this one is also in the grid.")
            with self._file.at(place):
                self._scanned[name] = symbol_named(name)
            axes[self._scanned[name].name] = place
        return axes

    def _ends(self, place: Place, kinds: Kinds = _RANGE) -> list[sympy.Expr]:
        self._file.table(place, kinds)
        return [self._number((*place, end)) for end in _RANGE]

    def _values(self, place: Place) -> list[sympy.Expr]:
        if isinstance(listed := self._file.typed(place, list, dict), list):
            return [self._number((*place, k)) for k in range(len(listed))]
        first, last = self._ends(place, {**_RANGE, "count": (int,)})
        count = self._file.typed((*place, "count"), int)
        with self._file.at(place):
            return evenly_spaced(first, last, count)

    def _points(self) -> list[Point]:
        file, table = self._file, self._file[("scan",)]
        axes = {name: self._values(place) for name, place in self._axes("grid").items()}
        ranges = {name: self._ends(place) for name, place in self._axes("random").items()}
        if not self._scanned or not all(axes.values()) or bool(ranges) != ("samples" in table):
            file.refuse(
                ("scan",), "Expected values under [scan.grid], or samples and ranges under [scan.random]."
            )
        with file.at(("scan",)):
            fixed, drawn = (
                grid(**axes),
                random_points(table.get("samples", 1), table.get("seed", 0), **ranges),
            )
            require_few(len(fixed) * len(drawn))
        return [first | second for first in fixed for second in drawn]

    @cached_property
    def _member(self) -> Job:
        given = self._file[("moduli",)] or {}
        return Job(self._file, {name: x for name, x in self._scanned.items() if name not in given})

    @property
    def source(self) -> CalabiYau | Bundle:
        return self._member.source

    @property
    def options(self) -> dict[str, Any]:
        return dict(self._member.options)

    @property
    def moduli(self) -> dict[str, sympy.Expr]:
        return dict(self._member.moduli)

    def run(self, folder: Location, backend: str = "jax", **changes: Any) -> Any:
        """`hymkit.run` with the options of the file. `changes` take their place."""
        if missing := [name for name in self._scanned if self.moduli[name].free_symbols]:
            self._file.refuse(("moduli",), f"Expected a value for {missing[0]}, which only the scan gives.")
        return run(self.source.compile(backend), folder, **{"title": self.title, **self.options, **changes})

    def scan(self, folder: Location | None = None, **changes: Any) -> Scan:
        """`hymkit.scan` with the points and options of the file. `changes` take their place."""
        if not self.points:
            self._file.refuse((), "Expected a table [scan.grid] or [scan.random], found neither.")
        family = Job(self._file, self._scanned)
        return scan(family.source, self.points, folder, **{"title": self.title, **family.options, **changes})


def read_model(path: str | os.PathLike[str]) -> ModelFile:
    """The model in a TOML file. Its polynomials are parsed, and nothing in it is evaluated as code."""
    return ModelFile(path)
