"""What the command says while it works, where no terminal shows a progress bar."""

import logging
import re

from hymkit.command import main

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


def test_a_run_logs_each_stage_once_and_leaves_the_logger_as_it_was(tmp_path, capsys):
    path, logger = tmp_path / "model.toml", logging.getLogger("hymkit")
    path.write_text(MODEL)
    before, command = (
        (logger.level, list(logger.handlers)),
        ["run", str(path), "--out", str(tmp_path / "out")],
    )
    assert main(command) == 0
    assert re.findall(r"^ *\d+ s  (\w+)\(", capsys.readouterr().err, re.M) == ["Metric", "HymMetric"]
    assert main(command) == 0 and not capsys.readouterr().err  # Nothing is left to solve.
    assert (logger.level, logger.handlers) == before
