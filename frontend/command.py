"""The command `hymkit`."""

from __future__ import annotations

import argparse
import io
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hymkit.algebra.errors import ConvergenceWarning, HymkitError, InputError
from hymkit.algebra.validation import as_integer
from hymkit.archive import StorageError
from hymkit.cluster import local_cluster
from hymkit.information import facts
from hymkit.model_file import ModelFile, read_model
from hymkit.scan_task import missed_by

MISSED, INTERRUPTED = 3, 130
_CODES = ((InputError, 2), (StorageError, 5), (HymkitError, 4))


def _info(model: ModelFile, arguments: argparse.Namespace) -> int:
    source, kahler = model.source, model.options.get("kahler")
    print(model.title)
    unset = "no value under [moduli], so what follows holds at a generic one"
    given = [(name, unset if value.free_symbols else str(value)) for name, value in model.moduli.items()]
    for rows in given, facts(source, kahler, arguments.singlets):
        for label, text in rows:
            print(f"  {label:<30}{text}", flush=True)
    if model.points:
        print(f"  {'Scan':<30}{len(model.points)} points in {', '.join(model.points[0])}")
    return 0


def _changes(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in ("tol", "seconds", "backend")}
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def _stages_logged() -> Iterator[None]:
    """A line on stderr for each finished stage. Progress bars show only in a terminal."""
    logger, handler = logging.getLogger("hymkit"), logging.StreamHandler()
    level = logger.level
    handler.setLevel(logging.INFO)
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _run(model: ModelFile, arguments: argparse.Namespace) -> int:
    print(f"{model.title}: {model.source!r}", flush=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), _stages_logged():
        result = model.run(arguments.out, **_changes(arguments))
    print(*result.lineage.values(), f"Report: {arguments.out / 'report.html'}", sep="\n")
    if not result.converged:
        advice = "The error bars allow for that. To go on from here, run again with more --seconds."
        print(f"hymkit: {missed_by(result)} {advice}", file=sys.stderr)
    return 0 if result.converged else MISSED


def _scan(model: ModelFile, arguments: argparse.Namespace) -> int:
    print(f"{model.title}: {len(model.points)} points", flush=True)
    with ExitStack() as stack:
        client = arguments.scheduler
        if arguments.workers is not None:
            workers = as_integer(arguments.workers, "--workers", minimum=1)
            client = stack.enter_context(local_cluster(workers)).scheduler_address
        table = model.scan(
            arguments.out,
            client=client,
            chains=arguments.chains,
            on_row=lambda row: print(row, flush=True),
            **_changes(arguments),
        )
    statuses = Counter(row.status for row in table)
    print(", ".join(f"{count} {status}" for status, count in statuses.items()))
    print(f"Report: {arguments.out / 'report.html'}\nTable: {arguments.out / 'results.csv'}")
    return 4 if not table.columns else MISSED if statuses["missed"] or statuses["failed"] else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hymkit",
        description="Metrics, connections and Yukawa couplings of the model in a TOML file.",
        epilog="Exit status: 0 done, 2 a mistake in the input, 3 a tolerance was missed, 4 no answer (as "
        "for an unstable bundle), 5 the folder cannot be used, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=version("hymkit"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: object, description: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=description, description=description)
        added.add_argument("file", type=Path, metavar="FILE", help="a model file")
        added.set_defaults(action=action)
        return added

    info = command("info", _info, "print the topology, the spectrum and what algebra says of stability")
    info.add_argument("--singlets", action="store_true", help="also h1(End V), which can take long")
    run = command("run", _run, "solve the model; the same command resumes")
    scan = command("scan", _scan, "solve the model at each point under [scan]; the same command resumes")
    for solver in run, scan:
        solver.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for results")
        solver.add_argument("--tol", type=float, help="in place of the file's tolerance")
        solver.add_argument("--seconds", type=float, help="in place of the file's time limit")
        solver.add_argument("--backend", help="jax, numba or cupy")
    cluster = scan.add_mutually_exclusive_group()
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    cluster.add_argument("--workers", type=int, metavar="N", help="run in N processes on this machine")
    scan.add_argument(
        "--chains", type=int, metavar="N", help="points in flight; by default one for each worker"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Greek letters.
    try:
        return arguments.action(read_model(arguments.file), arguments)
    except HymkitError as error:
        print(f"hymkit: {error}", file=sys.stderr)
        return next(code for kind, code in _CODES if isinstance(error, kind))
    except KeyboardInterrupt:
        advice = " What was finished is kept, and the same command resumes." * ("out" in arguments)
        print(f"\nhymkit: Interrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
