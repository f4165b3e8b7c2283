"""Helpers that the tests share."""

import contextlib
import io
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from betahat.api.examples import FOLDER
from betahat.cli.main import main


def example_file(name):
    return FOLDER / f"{name}.csv"


def near(expected, rel=1e-7, abs=0):
    return pytest.approx(expected, rel=rel, abs=abs)


def column(model, name="estimate"):
    return model.coefficients()[name].to_numpy()


def value(model, term, name="estimate"):
    return model.coefficients().filter(term=term)[name].item()


def simulated(rows=300, seed=0):
    """Numbers x, z and pos; factors g, h and many; weights w and f; outcomes y, b and n."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    g, h, many = (rng.integers(0, size, rows) for size in (3, 2, 14))
    index = 0.6 * x - 0.4 * z + 0.3 * g - 0.2 * h
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "pos": rng.uniform(1, 9, rows),
            "g": np.array(["a", "b", "c"])[g],
            "h": np.array(["u", "v"])[h],
            "many": [f"m{code:02}" for code in many],
            "firm": rng.integers(0, 40, rows),
            "t": rng.permutation(rows),
            "w": rng.uniform(0.5, 2, rows),
            "f": rng.integers(1, 4, rows),
            "y": index + rng.normal(size=rows),
            "b": (index + rng.logistic(size=rows) > 0).astype(int),
            "n": rng.poisson(np.exp(index)),
        }
    )


class Done(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments):
    """Run the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main([str(argument) for argument in arguments])
    return Done(exit.value.code or 0, out.getvalue(), err.getvalue())
