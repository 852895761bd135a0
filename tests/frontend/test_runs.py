"""Run folders: what survives when a process is stopped, and who may write in them."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from fits import LONG, line
from saved_samples import FOLDER, numbers, sample

import hymkit as hk
from hymkit.run_folder import RunFolder
from hymkit.runs import identity, last_stage
from hymkit.saving import to_bytes
from hymkit.stages import Stages

JOB = {"stage": "forms", "tol": 1e-4, "seconds": LONG}

# Each run is stopped while it writes its second checkpoint: by a limit on the size of files, or by a signal.
WRITER = f"""
import os, resource, signal, sys
from pathlib import Path
from unittest.mock import patch
import hymkit as hk
from hymkit.run_folder import RunFolder

signal.signal(signal.SIGINT, signal.default_int_handler)
model, folder = hk.examples.fermat(3).O(-1).compile(), Path(sys.argv[1])
replace, write, (usual, most) = os.replace, RunFolder.write, resource.getrlimit(resource.RLIMIT_FSIZE)

def fill(folder, name, data):
    if name == "checkpoint.hk" and folder.has(name):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, most))
    write(folder, name, data)

def wait(draft, target):
    if target.name == "checkpoint.hk" and target.exists():
        print("writing", flush=True)
        sys.stdin.readline()
    replace(draft, target)

full, waiting = patch.object(RunFolder, "write", fill), patch("os.replace", wait)
for name, stop in ("full", full), ("interrupted", waiting), ("killed", waiting):
    try:
        with stop:
            hk.run(model, folder / name, **{JOB})
    except (hk.StorageError, KeyboardInterrupt) as error:
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual, most))
        print(repr(error), flush=True)
"""


@pytest.fixture
def solved(monkeypatch):
    """The stages that were computed."""
    calls = []

    def recording(name, method):
        return lambda *arguments, **options: calls.append(name) or method(*arguments, **options)

    for name in "metric", "hym", "forms", "couplings":
        monkeypatch.setattr(Stages, name, recording(name, getattr(Stages, name)))
    return calls


def listing(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
def test_a_stopped_run_resumes_and_gives_the_numbers_of_an_undisturbed_one(tmp_path, solved):
    fit, command = line(), [sys.executable, "-c", WRITER, str(tmp_path)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parent}
    with subprocess.Popen(command, **pipes) as writer:
        try:
            assert "full/checkpoint.hk: File too large" in writer.stdout.readline()
            assert writer.stdout.readline() == "writing\n"
            with pytest.raises(hk.FolderError, match="another run is writing"):
                hk.run(fit.model, tmp_path / "interrupted", **JOB)
            writer.send_signal(signal.SIGINT)
            assert [writer.stdout.readline() for _ in range(2)] == ["KeyboardInterrupt()\n", "writing\n"]
        finally:
            writer.kill()
    assert listing(tmp_path / "full") == listing(tmp_path / "interrupted") == listing(tmp_path / "killed")[1:]
    assert listing(tmp_path / "killed")[0].endswith(".unfinished")

    place = fit.frames(3)
    expected = numbers(hk.run(fit.model, tmp_path / "undisturbed", **JOB), *place)
    for name in "full", "interrupted", "killed":
        solved.clear()
        found = numbers(hk.run(fit.model, tmp_path / name, **JOB), *place)
        for key, value in expected.items():  # The metric is from another process, which may round otherwise.
            np.testing.assert_allclose(found[key], value, rtol=1e-7, atol=1e-13, err_msg=key)
        assert solved == ["hym", "forms"] and listing(tmp_path / name) == listing(tmp_path / "undisturbed")


@pytest.mark.filterwarnings("ignore::hymkit.ConvergenceWarning")
def test_stages_that_ran_out_of_time_are_finished_too(tmp_path, solved):
    model, job = line().model, {"stage": "forms", "tol": 0, "seconds": 0}
    with patch.object(Stages, "forms", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        hk.run(model, tmp_path, **job)
    assert not hk.run(model, tmp_path, **job).hym.metric.converged and solved == ["metric", "hym", "forms"]
    hk.run(model, tmp_path, **job | {"seconds": 1e-9})
    assert solved == ["metric", "hym", "forms"] * 2


def test_a_finished_run_is_returned_or_taken_further(tmp_path, solved):
    model = line().model
    first = hk.run(model, tmp_path, stage="metric", tol=0.1, seconds=LONG)
    (tmp_path / "report.html").unlink()
    assert hk.run(model, tmp_path, stage="metric", tol=0.1, seconds=LONG).sigma.value == first.sigma.value
    assert solved == ["metric"] and (tmp_path / "report.html").exists()
    assert hk.run(model, tmp_path, tol=1, seconds=LONG).metric.sigma.value == first.sigma.value
    assert solved == ["metric", "hym"]
    assert hk.run(model, tmp_path, stage="metric", tol=first.sigma.value / 2, seconds=LONG).converged
    assert solved == ["metric", "hym", "metric"] and {"metric.hk", "hym.hk"} < set(listing(tmp_path))


def test_couplings_of_three_bundles_resume_from_a_checkpoint_of_an_earlier_release(tmp_path, solved):
    couplings = sample("three_bundles")
    job = {"bundles": [list(forms.classes) for forms in couplings.legs]}
    with RunFolder(tmp_path, identity(couplings.source, **job)) as folder:
        folder.write("checkpoint.hk", (FOLDER / "1" / "three_bundles.hk").read_bytes())
    found = hk.run(couplings.source.compile(), tmp_path, tol=0.3, **job)
    assert not solved and np.array_equal(found.normalised.value, couplings.normalised.value)
    assert to_bytes(hk.load(tmp_path / "couplings.hk")) == to_bytes(found)


def test_another_job_s_folder_is_refused_and_left_alone(tmp_path):
    model, job = line().model, {"stage": "metric", "tol": 1, "seconds": 0}
    with pytest.raises(hk.InputError, match="compile"):
        hk.run(model.bundle, tmp_path)
    with pytest.raises(hk.InputError):
        hk.run(model, tmp_path, kahler=-1, **job)  # A job that made nothing does not keep the folder.
    hk.run(model, tmp_path, **job)
    hk.run(model, tmp_path, kahler=[1.0], **job)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = model.manifold.O(-2).compile()
    for changed, options, name in (
        (other, {}, "bundle"),
        (model, {"seed": 1}, "seed"),
        (model, {"kahler": 2}, "kahler"),
    ):
        with pytest.raises(hk.FolderError, match=f"differs in: {name}\\."):
            hk.run(changed, tmp_path, **job, **options)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / "run.json").write_text("{")
    with pytest.raises(hk.FormatError, match="run.json is damaged"):
        hk.run(model, tmp_path, **job)
    (tmp_path / "run.json").unlink()
    with pytest.raises(hk.FolderError, match="nothing is overwritten"):
        hk.run(model, tmp_path, **job)


def test_the_last_stage_is_the_last_that_the_model_has():
    V = hk.examples.su3_quintic()
    assert [last_stage(source) for source in (V.manifold, V, V + V)] == ["metric", "couplings", "hym"]
    assert last_stage(V + V, bundles=["V", "V.dual", "V.end"]) == "couplings"
    for source, stage in (V.manifold, "hym"), (V, "yukawas"):
        with pytest.raises(hk.InputError, match=stage):
            last_stage(source, stage)
