"""Scans over moduli: in this process or on a Dask cluster, each point starting from its neighbour."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hymkit.algebra.bundle import Bundle
from hymkit.algebra.errors import InputError
from hymkit.algebra.manifold import CalabiYau
from hymkit.algebra.validation import as_integer
from hymkit.archive import Location, parsing, read_bytes
from hymkit.cluster import connected, on_cluster
from hymkit.numerics.estimate import Estimate
from hymkit.runs import identity, last_stage, settings_for
from hymkit.saved_algebra import number, source_document
from hymkit.scan_points import Point, Route, exact_points
from hymkit.scan_table import Row, Scan
from hymkit.scan_task import Outcome, Task, symbols_in

if TYPE_CHECKING:
    from hymkit.run_folder import RunFolder

_HELPED_BY_TIME = ("missed", "undecided")


def _name(point: Point) -> str:
    """Files are named by their moduli, so that a finer grid finds the points of a coarser one."""
    text = json.dumps({name: number(value) for name, value in point.items()}, sort_keys=True)
    return f"points/{hashlib.sha256(text.encode()).hexdigest()[:16]}"


class _Ledger:
    """The finished points, in a folder if there is one. `request` has the `tol` and `seconds` of each."""

    def __init__(self, folder: RunFolder | None, request: dict[str, float]) -> None:
        self._folder, self._request = folder, request
        self._root: Path | None = folder.path.absolute() if folder else None
        self._rows: dict[str, Row] = {}
        self._results: dict[str, bytes] = {}

    def row(self, point: Point) -> Row | None:
        """None if the point is still to be solved, for the first time or again."""
        name = _name(point)
        if name in self._rows or not self._folder or not self._folder.has(f"{name}.json"):
            return self._rows.get(name)
        stored = self._folder.read_json(f"{name}.json")
        with parsing(str(self._folder.path / f"{name}.json")):
            values = {column: Estimate(*pair) for column, pair in stored["values"].items()}
            row = Row(point, stored["status"], stored["reason"], values, stored["seconds"], stored["file"])
            asked = stored["request"]
            has_more_time = row.status in _HELPED_BY_TIME and asked["seconds"] < self._request["seconds"]
            if row.status == "failed" or asked["tol"] != self._request["tol"] or has_more_time:
                return None
        return self._rows.setdefault(name, row)

    def add(self, outcome: Outcome) -> Row:
        name = _name(outcome.row.moduli)
        row = self._rows[name] = replace(outcome.row, file=f"{name}.hk" if outcome.data else "")
        if not self._folder:
            self._results[row.file] = outcome.data
            return row
        if outcome.data:
            self._folder.write(row.file, outcome.data)
        moduli = {modulus: number(value) for modulus, value in row.moduli.items()}
        values = {column: [cell.value, cell.error] for column, cell in row.values.items()}
        stored = vars(row) | {"moduli": moduli, "values": values, "request": self._request}
        self._folder.write_json(f"{name}.json", stored)
        return row

    def data(self, file: str) -> bytes:
        return read_bytes(self._root / file) if self._root else self._results[file]

    def earlier(self, point: Point) -> str:
        """The file of a result at this very point, from a scan with another tolerance or less time."""
        file = f"{_name(point)}.hk"
        return file if self._folder and self._folder.has(file) else ""

    def load(self, file: str) -> Any:
        from hymkit.saving import from_bytes

        return from_bytes(self.data(file), name=file)


def _walk(
    chain: list[int], route: Route, points: list[Point], ledger: _Ledger
) -> Iterator[tuple[Point, bytes]]:
    """Each point of a chain that is not finished, with its start. The one before must be in the ledger."""
    files: dict[int, str] = {}
    for here in chain:
        if not ledger.row(points[here]):
            neighbour = files[route.nearest(here, list(files))] if files else ""
            start = ledger.earlier(points[here]) or neighbour
            yield points[here], ledger.data(start) if start else b""
        if (row := ledger.row(points[here])) and row.file:
            files[here] = row.file


def scan(
    family: CalabiYau | Bundle,
    points: Any,
    folder: Location | None = None,
    *,
    stage: str | None = None,
    kahler: Any = None,
    classes: Any = None,
    bundles: Any = None,
    tol: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    symmetry: bool = True,
    ansatz: Any = "auto",
    backend: str = "jax",
    client: Any = None,
    chains: int | None = None,
    title: str = "Scan",
    on_row: Callable[[Row], object] | None = None,
) -> Scan:
    """Solve a manifold or a bundle with symbols at each of `points`, such as `grid(psi=[0, 0.5])`.

    `kahler` and `classes` may hold symbols too. The options are those of `hymkit.run`, and hold for each
    point. A singular or unstable point becomes a row with its reason. With a `folder`, every point is kept as
    it ends, and the same call resumes. `on_row` is called with each new row.

    `client` is a `dask.distributed.Client` or the address of a scheduler. The points are then split into
    `chains` that run side by side, by default one for each thread of the cluster.
    """
    from hymkit.bridge.evaluators import BACKENDS
    from hymkit.run_folder import RunFolder

    if backend not in BACKENDS:  # Whether it can run is for the workers to say.
        raise InputError(f"Expected a backend among {BACKENDS}, found {backend!r}.")
    if not isinstance(family, CalabiYau | Bundle):
        raise InputError(f"Expected a manifold or a bundle that is not compiled, found {family!r:.80}.")
    manifold = family.manifold if isinstance(family, Bundle) else family
    stage = last_stage(family, stage, bundles)
    settings = settings_for(stage, tol, seconds, seed, symmetry, ansatz)
    request = {"tol": settings.tol, "seconds": settings.seconds}
    symbolic = {"kahler": kahler, "classes": classes, "bundles": bundles}
    options = {**symbolic, "seed": seed, "symmetry": symmetry, "ansatz": ansatz}
    job = identity(family, **options) | {"scan": stage}
    manifold.kahler_class([1] * len(job["kahler"]))
    symbols = {*family.parameters, *symbols_in(symbolic.values())} - set(manifold.ambient.coordinates)
    listed = exact_points(points, {x.name for x in symbols})
    task = Task(source_document(family), backend, {"stage": stage, **options, **request})

    with ExitStack() as stack:
        cluster = None if client is None else stack.enter_context(connected(client))
        if chains is None:
            chains = max(sum(cluster.nthreads().values()), 1) if cluster else 1
        route = Route(listed, as_integer(chains, "the number of chains", minimum=1))
        place = None if folder is None else stack.enter_context(RunFolder(folder, job))
        ledger = _Ledger(place, request)

        def table() -> Scan:
            return Scan([row for row in map(ledger.row, listed) if row], title, ledger.load)

        def finish(outcome: Outcome) -> None:
            row = ledger.add(outcome)
            if on_row:
                on_row(row)

        if place:
            stack.callback(lambda: _publish(place, table()))
        walks = [_walk(chain, route, listed, ledger) for chain in route.chains]
        if cluster:
            on_cluster(cluster, task, walks, finish)
        for walk in walks:
            for point, start in walk:
                finish(task(point, start))
        return table()


def _publish(folder: RunFolder, table: Scan) -> None:
    folder.write("results.csv", table.to_csv())
    folder.write("report.html", table.to_html())
