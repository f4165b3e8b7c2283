"""What a benchmark job is."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

import polars as pl


@dataclass
class Data:
    """A job's table, in whichever form a contestant prefers. Converting is never timed."""

    folder: Path

    @property
    def parquet(self):
        return self.folder / "data.parquet"

    @cached_property
    def polars(self):
        return pl.read_parquet(self.parquet).rechunk()

    @cached_property
    def pandas(self):
        return self.polars.to_pandas()

    @property
    def csv(self):
        path = self.folder / "data.csv"
        if not path.exists():
            self.polars.write_csv(path)
        return path


@dataclass(frozen=True)
class R:
    """R code that works on the data frame `d`. `timed` ends in the numbers to compare."""

    packages: str
    timed: str
    setup: str = ""


@dataclass(frozen=True)
class Job:
    """A Python contestant takes `Data`, does its untimed setup, and returns the call to time.

    That call returns the numbers to compare, or `None` if it has no answer of that kind.
    """

    name: str
    title: str
    size: str
    rows: int
    table: Callable[[int], pl.DataFrame]
    ours: Callable[[Data], Callable]
    peers: Mapping[str, Callable[[Data], Callable] | R]
    target: float | None = 2
    """The least ratio of the fastest peer's time to ours."""
    tolerance: float = 1e-6
    calls: int = 1
    """Calls per timing, for jobs too quick to time singly."""
    scales: bool = True
    """Whether the job makes sense at another number of rows."""
    group: str = "targets"
    """`targets` run by default; `shapes` and `scale` on request."""


def all_jobs():
    folder = Path(__file__).with_name("jobs")
    names = [module.name for module in pkgutil.iter_modules([str(folder)])]
    return {
        job.name: job for name in names for job in import_module(f"benchmarks.jobs.{name}").JOBS
    }
