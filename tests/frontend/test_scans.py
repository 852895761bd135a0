"""Scans of curves, in this process, on a Dask cluster and through the command."""

import csv
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import sympy
from compilations import counted_compilations
from scipy.special import hyp2f1

import hymkit as hk
from hymkit.cluster import local_cluster
from hymkit.command import main
from hymkit.scan_points import Route

psi, t = sympy.symbols("psi t")
CUBICS = hk.examples.dwork(3, psi)
POINTS = hk.grid(psi=[0.1, 0.4, 1, 0.3, 0.2])
OPTIONS = {"tol": 0.02, "seconds": 1e6}
FILE = """
[manifold]
ambient = [2]
equations = ["z0^3 + z1^3 + z2^3 - 3 psi z0 z1 z2"]
[moduli]
psi = 0.1
[run]
tol = 0.02
seconds = 1e6
[scan.grid]
"""


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """The table, its folder, and how many kernels had been compiled at the end of each point."""
    folder, counts = tmp_path_factory.mktemp("scan"), {}
    with counted_compilations() as names:

        def count(row):
            counts[float(row.moduli["psi"])] = len(names)

        return hk.scan(CUBICS, POINTS, folder, on_row=count, **OPTIONS), folder, counts


def test_a_singular_point_is_a_row_with_its_reason(scanned):
    table, folder, _ = scanned
    assert [row.status for row in table] == ["ok", "ok", "singular", "ok", "ok"]
    assert "Jacobian drops rank" in table[2].reason and np.isnan(table["sigma"].value[2])
    rows = list(csv.DictReader((folder / "results.csv").open(encoding="utf-8")))
    assert [float(row["psi"]) for row in rows] == table["psi"].tolist() == [0.1, 0.4, 1, 0.3, 0.2]
    assert float(rows[1]["sigma"]) == table[1].values["sigma"].value <= 0.02
    assert "singular" in (folder / "report.html").read_text("utf-8")


def test_each_point_has_the_periods_of_its_own_curve(scanned):
    """Vol / eta is the integral of |Omega|^2, a difference of the squares of two periods."""
    for number, x in (0, 0.1), (1, 0.4):
        metric = scanned[0].result(number)
        points = metric.source.compile().sample(4000)
        eta = points.mean(metric.eta(points.z))
        periods = 2.702876088 * hyp2f1(1 / 3, 1 / 3, 2 / 3, x**3) ** 2
        periods -= 9 * np.pi**2 / 81 / 2.702876088 * x**2 * hyp2f1(2 / 3, 2 / 3, 4 / 3, x**3) ** 2
        assert metric.volume / eta.value == pytest.approx(periods, rel=5 * eta.error / eta.value + 1e-6)


def test_points_start_from_their_neighbours_and_share_their_kernels(scanned):
    table, _, counts = scanned
    assert list(counts) == [0.1, 0.2, 0.3, 0.4, 1]
    assert [table.result(k)._fitted.solution.restarts for k in (0, 4, 3, 1)] == [0, 1, 2, 3]
    assert counts[0.2] == counts[0.3]


def test_a_stopped_scan_resumes_with_the_same_numbers(scanned, tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hk.scan(CUBICS, POINTS, tmp_path, on_row=stop, **OPTIONS)
    assert len((tmp_path / "results.csv").read_text("utf-8").splitlines()) == 2
    new = []
    table = hk.scan(CUBICS, POINTS[::4], tmp_path, on_row=new.append, **OPTIONS)
    assert new == [table[1]] and table[1].values["sigma"].value == scanned[0][4].values["sigma"].value
    hk.scan(CUBICS, POINTS[:1], tmp_path, on_row=new.append, tol=0.03, seconds=1e6)
    assert len(new) == 2
    with pytest.raises(hk.FolderError, match="seed"):
        hk.scan(CUBICS, POINTS, tmp_path, seed=1, **OPTIONS)


def test_each_point_has_its_own_kahler_class(scanned):
    table = hk.scan(CUBICS.subs({psi: 0.1}), hk.grid(t=[1, 1.5]), kahler=[2 * t], **OPTIONS)
    assert [table.result(k).volume for k in (0, 1)] == pytest.approx([6 * np.pi, 9 * np.pi])


def test_bundle_and_kahler_moduli_give_their_own_reasons():
    X = hk.CalabiYau.generic([[1, 2], [2, 3]])
    table = hk.scan(X.O(1, -1) + X.O(-1, 1), hk.grid(t=[2, -1]), kahler=[1, t])
    assert [row.status for row in table] == ["unstable", "refused"] and "slope" in table[0].reason
    X = hk.examples.fermat(3)
    x, y, _ = X.ambient.coordinates
    V = hk.Monad(X, B=[0, 0], C=[1], f=[[x, x + psi * y]])
    assert hk.scan(V, [{psi: 0}])[0].status == "not a bundle"


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([], {}, "at least one point"),
        ([{"phi": 1}], {}, "values for the symbols"),
        ([{"psi": "1/2"}], {}, "found the str"),
        (POINTS, {"kahler": [t]}, "values for the symbols"),
        (POINTS, {"kahler": [1, 1]}, "1 Kähler"),
        (POINTS, {"tol": -1}, "tol="),
        (POINTS, {"backend": "torch"}, "backend"),
        (POINTS, {"client": 3}, "Dask client"),
    ],
)
def test_a_mistake_that_all_points_share_is_an_error(points, options, message, tmp_path):
    with pytest.raises(hk.InputError, match=message):
        hk.scan(CUBICS, points, tmp_path / "scan", **options)
    assert not (tmp_path / "scan").exists()


def test_a_sample_fills_its_rectangle_and_can_be_extended():
    points = hk.random_points(200, 1, psi=(-1 + 2j, 1 + 3j), t=(4, 5))
    assert (
        points[:3] == hk.random_points(3, 1, t=(4, 5), psi=(-1 + 2j, 1 + 3j)) != hk.random_points(3, t=(4, 5))
    )
    values = np.array([[complex(point["psi"]), complex(point["t"])] for point in points])
    for part, low, high in (values[:, 0].real, -1, 1), (values[:, 0].imag, 2, 3), (values[:, 1].real, 4, 5):
        assert low <= part.min() < low + 0.1 and high - 0.1 < part.max() <= high
    assert not values[:, 1].imag.any() and abs(np.corrcoef(values.real.T)[0, 1]) < 0.3


def test_a_route_takes_each_point_of_a_grid_once_in_short_steps():
    chains = Route(hk.grid(psi=range(4), t=[0, 100, 200, 300]), 3).chains
    assert sorted(sum(chains, [])) == list(range(16)) and len(chains) == 3
    assert all(
        abs(a // 4 - b // 4) + abs(a % 4 - b % 4) == 1 for a, b in zip(chains[0], chains[0][1:], strict=False)
    )


def test_a_worker_that_is_killed_costs_no_point(scanned, tmp_path):
    distributed = pytest.importorskip("distributed")
    victim = tmp_path / "victim"

    class KilledOnce(distributed.WorkerPlugin):
        points = 0

        def transition(self, key, start, finish, **details):
            self.points += finish == "executing"
            if self.points == 2 and not victim.exists():
                victim.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)

    with local_cluster(2) as cluster, distributed.Client(cluster) as client:
        client.register_plugin(KilledOnce())
        table = hk.scan(CUBICS, POINTS, tmp_path / "scan", client=cluster.scheduler_address, **OPTIONS)
        assert int(victim.read_text()) not in client.run(os.getpid).values()
    assert [row.status for row in table] == [row.status for row in scanned[0]]
    assert table["sigma"].value[[0, 4, 3]] == pytest.approx(scanned[0]["sigma"].value[[0, 4, 3]], rel=1e-6)
    assert table.result(1).source == CUBICS.subs({psi: 0.4})


def test_the_command_stops_cleanly_at_ctrl_c(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text(FILE + "psi = {from = 1, to = 2, count = 1000}")
    # A shell that runs the tests in the background has them ignore Ctrl-C.
    script = "import runpy, signal; signal.signal(2, signal.default_int_handler); "
    # Python drops an interrupt that lands in JAX's callback from the garbage collector.
    script += "import gc; gc.disable(); runpy.run_module('hymkit', run_name='__main__')"
    command = [sys.executable, "-c", script, "scan", path, "--out", tmp_path / "scan"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stdout if "singular" in line)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert process.returncode == 130 and "resumes" in errors and "Traceback" not in errors
    assert "singular" in (tmp_path / "scan" / "results.csv").read_text("utf-8")


def test_the_exit_status_says_what_happened(scanned, tmp_path, capsys):
    path = tmp_path / "model.toml"
    path.write_text(FILE + "psi = [0.2, 1]")

    def status(command, folder, *options):
        return main([command, str(path), "--out", str(folder), *options])

    assert status("run", tmp_path / "run") == 0 and "sigma" in capsys.readouterr().out
    assert hk.load(tmp_path / "run" / "metric.hk").sigma.value == scanned[0][0].values["sigma"].value
    assert status("run", tmp_path / "run", "--tol", "0", "--seconds", "0") == 3
    assert status("run", scanned[1]) == 5 and "another run" in capsys.readouterr().err
    assert status("scan", tmp_path / "scan") == 0 and "1 ok, 1 singular" in capsys.readouterr().out
    path.write_text("[manifold]\nconfiguration = [[2, 3]]\n[bundle]\nB = [1, -1]")
    assert status("run", tmp_path / "unstable") == 4 and "unstable" in capsys.readouterr().err
    path.unlink()
    assert status("run", tmp_path / "absent") == 2
