"""The report, from a new process and a CSV file to the finished page."""

import subprocess
import sys
from functools import partial

from benchmarks.job import Job
from benchmarks.jobs.linear import SMALL, STATSMODELS_SCRIPT, three
from benchmarks.tables import formula, simulated, xs

MOST_BYTES = 3_000_000
SMALL_ROWS = 200


def report(text, rows=None):
    """With `rows`, on only that many of the job's rows."""

    def prepare(data):
        source, page = data.csv, data.folder / "report.html"
        if rows:
            data.polars.head(rows).write_csv(source := data.folder / "first.csv")
        command = [sys.executable, "-m", "betahat", "report", source, text, "-o", page]

        def call():
            subprocess.run(command, check=True, capture_output=True)
            if (size := page.stat().st_size) > MOST_BYTES:
                raise RuntimeError(f"the page has {size:,} bytes")

        return call

    return prepare


def large(name, title, size, table, text, group="shapes"):
    """The yardstick is the same report on 200 rows: a million may take ten times as long."""
    small = {"betahat on 200 rows": report(text, rows=SMALL_ROWS)}
    ours = report(text)
    return Job(name, title, size, 1_000_000, table, ours, small, target=0.1, group=group)


JOBS = [
    Job(
        "report",
        "A whole report, against one printed summary",
        "200 × 3",
        SMALL_ROWS,
        three,
        report(SMALL),
        {"statsmodels": STATSMODELS_SCRIPT},
        target=0.5,
        scales=False,
    ),
    large("report-large", "A report under 3 MB", "1M × 3", three, SMALL, group="targets"),
    large(
        "report-wide",
        "A report with 20 variables",
        "1M × 20",
        partial(simulated, columns=20),
        formula("y", *xs(20)),
    ),
    large(
        "report-logit",
        "A report of a logit with a factor and a square",
        "1M × 10",
        partial(simulated, columns=10, factors=[10]),
        formula("b", *xs(10), "x0^2", "g10"),
    ),
]
