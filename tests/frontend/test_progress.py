"""What the command says while it works, where no terminal shows a progress bar."""

import logging
import re

from hymkit.command import main
from hymkit.result import Result, load

MODEL = """
[manifold]
ambient = [2]
equations = ["z0^3 + z1^3 + z2^3"]
[bundle]
B = [1]
[run]
stage = "hym"
tol = 0.1
"""


def assert_labels_apart(figure):
    (axes,) = figure.axes
    for limits in (10, 90), (3, 250), (1, 3000):
        axes.set_xlim(limits)
        figure.draw_without_rendering()
        labels = [label for label in axes.get_xticklabels(which="both") if label.get_text()]
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) > 1 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_run_logs_and_reports_each_stage_once_and_leaves_the_logger_alone(tmp_path, capsys, monkeypatch):
    reported = []
    monkeypatch.setattr(Result, "report", lambda result, *_: reported.append(type(result).__name__))
    path, logger = tmp_path / "model.toml", logging.getLogger("hymkit")
    path.write_text(MODEL)
    before, command = (
        (logger.level, list(logger.handlers)),
        ["run", str(path), "--out", str(tmp_path / "out")],
    )
    assert main(command) == 0 and (log := capsys.readouterr().err).startswith("Device: ")
    assert re.findall(r"^ *\d+ s  (\w+)\(", log, re.M) == ["Metric", "HymMetric"] == reported
    hym = load(tmp_path / "out" / "hym.hk")
    assert list(hym.lineage) == ["metric", "hym"]
    assert_labels_apart(hym.metric.plot())
    assert main(command) == 0 and not capsys.readouterr().err  # Nothing is left to solve.
    assert (logger.level, logger.handlers) == before
