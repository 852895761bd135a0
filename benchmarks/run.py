"""Time every public feature, each job in its own process: error against time, compile time and peak memory.

make benchmarks                    small and large inputs, with the peers; some hours
make benchmarks JOBS=quick         about a minute
make benchmarks JOBS="small 'x11-*' --one-core"
"""

import argparse
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase

from jobs import SIZES
from runner import ROOT, Outcome, run, summary

MLGEOMETRY = "MLGeometry-JAX==2.2.2"


class Unavailable(Exception):
    pass


def chosen(patterns):
    """The jobs whose size, name or a tag matches any pattern, in the order of the table."""
    labels = {job: {size, job.name, *job.tags} for size, jobs in SIZES.items() for job in jobs}
    found = {
        p: {job for job in labels if any(fnmatchcase(word, p) for word in labels[job])} for p in patterns
    }
    if unknown := [pattern for pattern in patterns if not found[pattern]]:
        raise ValueError(f"no job matches {', '.join(unknown)}; --list shows them all")
    return [job for job in labels if any(job in jobs for jobs in found.values())]


def succeeds(*command):
    return bool(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def describe_machine():
    """Other processes ask JAX, so that this one takes none of a GPU's memory."""
    code = "import jax, os; from hymkit.numerics.device import device_name as name; "
    code += "print(f'Device: {name()}; {os.cpu_count()} cores; JAX {jax.__version__}')"
    subprocess.run([sys.executable, "-c", code], check=True)


def mlgeometry_python(interpreter, folder=ROOT / "build" / "mlgeometry"):
    """Its own environment, since it needs a later Python than hymkit does."""
    python = folder / "bin" / "python"
    if not python.exists():
        if not succeeds(shutil.which(interpreter), "-c", "import sys; sys.exit(sys.version_info < (3, 12))"):
            raise Unavailable(
                f"{MLGEOMETRY} needs Python 3.12 or later, and {interpreter} is none: use --python"
            )
        subprocess.run([interpreter, "-m", "venv", folder], check=True)
    if not succeeds(python, "-m", "pip", "install", MLGEOMETRY):
        raise Unavailable(f"pip could not install {MLGEOMETRY} in {folder}")
    return python


def python_for(job, interpreter):
    probe = "from hymkit.bridge.evaluators import check_backend; check_backend('cupy')"
    if "cupy" in job.tags and not succeeds(sys.executable, "-c", probe):
        raise Unavailable("CuPy needs a GPU, and EXTRAS=test,cuda12")
    return mlgeometry_python(interpreter) if job.name.startswith("mlgeometry") else sys.executable


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "patterns", nargs="*", default=["small", "large"], help="sizes, tags or names of jobs"
    )
    parser.add_argument("--list", action="store_true", help="name the jobs and their tags, and run nothing")
    parser.add_argument("--one-core", action="store_true", help="on Linux: one core, timed by its CPU time")
    later = sys.executable if sys.version_info >= (3, 12) else "python3.12"
    parser.add_argument("--python", default=later, help="a Python 3.12 or later, for MLGeometry")
    given, outcomes = parser.parse_args(arguments), []
    try:
        jobs = chosen(given.patterns)
    except ValueError as error:
        parser.error(str(error))
    if given.list:
        print(*(f"{job.name:34}{' '.join(sorted(job.tags)):24}{job.command}" for job in jobs), sep="\n")
        return 0
    describe_machine()
    try:
        for job in jobs:
            try:
                outcomes.append(run(job, python=python_for(job, given.python), one_core=given.one_core))
            except Unavailable as reason:
                outcomes.append(Outcome(job, "skipped", str(reason)))
            print(outcomes[-1], flush=True)
    finally:
        print(summary(outcomes))
    return int(any(outcome.status == "failed" for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
