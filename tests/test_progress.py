"""What a person at a terminal sees during long work, and after Ctrl-C."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

ENDLESS = """
import sys, time
import polars as pl
import betahat.progress, betahat.data.memory
from betahat.cli.main import main
from betahat.design import rows

betahat.progress.QUIET_SECONDS = 0
betahat.data.memory._LARGEST_PART = 10
measure = rows._measure_part
rows._measure_part = lambda *given: time.sleep(0.05) or measure(*given)
pl.DataFrame({"x": range(9000), "y": [1, 2, 4] * 3000}).write_csv("data.csv")
main(["fit", "data.csv", "y ~ x", "--save", "model.json"])
"""


def test_progress_shows_rows_and_time_left_and_ctrl_c_stops_cleanly(tmp_path):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        cwd=tmp_path,
        stderr=terminal,
        stdout=subprocess.PIPE,
        env=environment,
    ) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"rows, \d+:\d\d left", shown):
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # Linux's way to say that the other end closed
            while more := os.read(screen, 4096):
                shown += more
        assert (process.stdout.read(), process.wait(10)) == (b"", 130)
    os.close(screen)
    assert b"of 9,000 rows" in shown
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
