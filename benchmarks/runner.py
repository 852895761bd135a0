"""Runs one job in a process of its own, under the meter, and prints what it took."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Job:
    """`command` is a script of the repository or a module, then arguments. It runs in an empty folder.

    Without `jax` it is exact algebra. A `warm` job is timed on its second run, with the kernels of the first.
    """

    name: str
    command: str
    tags: frozenset[str] = frozenset()
    jax: bool = True
    warm: bool = False


@dataclass(frozen=True)
class Outcome:
    """`status` is done, failed, stopped or skipped. `notes` are the meter's."""

    job: Job
    status: str
    output: str
    notes: list[dict] = field(default_factory=list)

    def row(self):
        if not self.notes:
            return f"{self.job.name:34}{self.status}"
        last, errors = self.notes[-1], [note["error"] for note in self.notes if "error" in note]
        sizes = "".join(f"{last[key]:10.2f}" if last[key] else " " * 10 for key in ("host", "device"))
        times = f"{last['seconds']:8.1f}{last['compiling']:10.1f}"
        return f"{self.job.name:34}{self.status:8}{times}{sizes}" + (f"{errors[-1]:12.1e}" if errors else "")

    def __str__(self):
        lines = self.output.splitlines()
        for stage, notes in groupby((n for n in self.notes if "error" in n), lambda note: note["stage"]):
            lines.append(f"{stage}: " + ", ".join(f"{n['error']:.1e} at {n['seconds']:.1f} s" for n in notes))
        return "\n    ".join([f"{self.job.name} ({self.job.command}): {self.status}", *lines])


def run(job, *, python=sys.executable, one_core=False, limit=None, environment=None):
    """Stop the job after `limit` seconds. What it has printed and noted by then is kept."""
    words = [str(ROOT / word) if (ROOT / word).is_file() else word for word in job.command.split()]
    with tempfile.TemporaryDirectory(prefix="hymkit-benchmark-") as name:
        folder = Path(name)
        variables = os.environ | {
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            "MPLBACKEND": "agg",
            "JAX_ENABLE_COMPILATION_CACHE": str(job.warm),
            "JAX_COMPILATION_CACHE_DIR": str(folder / "kernels"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.02",
            **(environment or {}),
        }
        notes, output = folder / "notes", folder / "output"
        meter = [python, ROOT / "benchmarks" / "meter.py", *["--jax"] * job.jax, *["--one-core"] * one_core]
        for _ in range(1 + job.warm):
            notes.write_text("")
            with output.open("w") as file:
                options = {"cwd": folder, "env": variables, "stdout": file, "stderr": file, "timeout": limit}
                try:
                    status = (
                        "failed" if subprocess.run([*meter, notes, *words], **options).returncode else "done"
                    )
                except subprocess.TimeoutExpired:
                    status = "stopped"
        return Outcome(
            job, status, output.read_text("utf-8"), [*map(json.loads, notes.read_text().splitlines())]
        )


def summary(outcomes):
    head = f"\n{'job':42} seconds compiling   host GB device GB  last error"
    return "\n".join([head, *(outcome.row() for outcome in outcomes)])
