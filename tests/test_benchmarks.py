"""The drivers of `make benchmarks` and `make gpu-check`, on jobs that take no time."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def drivers(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "true")  # or importing the scripts would set it
    return SimpleNamespace(**{n: importlib.import_module(n) for n in ("run", "runner", "jobs", "gpu_check")})


def test_every_script_has_a_job_and_jobs_are_picked_by_size_tag_or_name(drivers):
    jobs = drivers.run.chosen(["*"])
    assert len({job.name for job in jobs}) == sum(map(len, drivers.jobs.SIZES.values()))
    files = {word for job in jobs for word in job.command.split() if word.endswith((".py", ".toml"))}
    assert all((FOLDER.parent / file).is_file() for file in files)
    idle = {path.stem for path in FOLDER.glob("*.py")} - {Path(file).stem for file in files}
    assert idle <= {*vars(drivers), "meter", "problems", "cicy_list"}  # The last needs the user's own file.
    assert [job.name for job in drivers.run.chosen(["fermat-[jn]*", "import"])] == [
        "import",
        "fermat-jax",
        "fermat-numba",
    ]
    assert set(drivers.run.chosen(["quick"])) < set(drivers.run.chosen(["small"]))
    with pytest.raises(ValueError, match="no job matches qiuck"):
        drivers.run.chosen(["small", "qiuck"])


def test_a_job_reports_its_errors_and_compile_time_even_if_it_fails(drivers, tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        "import jax\nfrom hymkit.numerics.budget import Budget\n"
        "with (budget := Budget(1)).shown('fit'):\n"
        "    budget.report('error 2.5e-01')\n    jax.jit(abs)(1.0)\n    budget.report('error 1.0e-03')\n"
        "raise SystemExit('the end')"
    )
    outcome = drivers.runner.run(drivers.runner.Job("job", str(script)))
    first, second, last = outcome.notes
    assert outcome.status == "failed" and "the end" in outcome.output
    assert (first["error"], second["error"]) == (0.25, 1e-3) and "fit: 2.5e-01 at" in str(outcome)
    assert 0 == first["compiling"] < second["compiling"] == last["compiling"] < last["seconds"]


def test_a_job_is_stopped_at_its_limit(drivers, tmp_path):
    (script := tmp_path / "job.py").write_text("import time; time.sleep(1000)")
    assert (
        drivers.runner.run(drivers.runner.Job("job", str(script), jax=False), limit=0.2).status == "stopped"
    )


def test_a_missing_interpreter_is_a_skip(drivers, tmp_path):
    with pytest.raises(drivers.run.Unavailable, match=r"needs Python 3\.12"):
        drivers.run.mlgeometry_python(str(tmp_path / "absent"), tmp_path / "environment")


@pytest.mark.parametrize("status", ["done", "stopped"])
def test_the_gpu_check_keeps_its_time_even_if_every_job_uses_its_limit(drivers, monkeypatch, status):
    check, clock, commands = drivers.gpu_check, [0.0], []

    def run(job, limit, environment=None):
        clock[0] += 0 if environment and status == "done" else limit
        commands.append((job.command, limit))
        return drivers.runner.Outcome(job, status, "")

    monkeypatch.setattr(check, "run", run)
    monkeypatch.setattr(check, "describe_machine", list)
    monkeypatch.setattr(check, "BEGAN", 0.0)
    monkeypatch.setattr(check, "os", SimpleNamespace(cpu_count=lambda: 1))
    monkeypatch.setattr(check, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    verdict = check.main(["--dry-run"])
    assert clock[0] < 540 and bool(verdict) == (status == "stopped")
    for job, (command, limit) in zip(drivers.jobs.GPU, commands[-len(drivers.jobs.GPU) :], strict=True):
        assert 10 < float(command.removeprefix(f"{job.command} --seconds=")) < limit
