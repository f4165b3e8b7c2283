"""The summary in a terminal and a notebook, and the basic commands."""

import json
import subprocess
import sys

import polars as pl
import pytest
from helpers import cli, example_file, near, simulated
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import betahat as bh
from betahat.present.numbers import number

AUTO, MROZ = example_file("Auto"), example_file("mroz")


@given(st.floats(1e-300, 1e300), st.sampled_from([1, -1]))
def test_numbers_keep_four_significant_digits(size, sign):
    assert float(number(sign * size).replace(",", "")) == near(sign * size, 5.01e-4)


def test_wide_scripts_line_up():
    text = str(bh.ols("y ~ 広告費 + z", simulated().rename({"x": "広告費"})))
    rows = [line for line in text.splitlines() if line.startswith(("Intercept", "広告費", "z "))]
    assert len(rows) == 3
    assert len({cell_len(line[: line.index(".")]) for line in rows}) == 1


def test_users_text_stays_text():
    model = bh.ols("y ~ g", simulated().with_columns(pl.col("g").replace({"b": "b<i>\x1b[31m\n"})))
    assert r"g[b<i>\x1b[31m\n]" in str(model)
    assert "<i>" not in model._repr_html_()
    assert "b&lt;i&gt;" in model._repr_html_()


def test_fit_prints_the_textbooks_values():
    done = cli("fit", AUTO, "mpg ~ horsepower")
    # ISLR, exercise 3.8
    assert all(
        text in done.out for text in ("39.94", "-0.1578", "R² 0.6059", "F 599.7", "392 rows used")
    )
    assert (done.status, done.err) == (0, "")


def test_a_two_valued_outcome_defaults_to_logit_and_says_so():
    done = cli("fit", MROZ, "inlf ~ educ", "--json", "--cluster", "age")
    found = json.loads(done.out)
    assert (found["model"], found["event"], found["se"]) == ("logit", "1", "clustered")
    assert (
        found["coefficients"]
        == bh.logit("inlf ~ educ", MROZ, cluster="age").coefficients().to_dicts()
    )
    assert "logit" in done.err


def test_effects_options_mirror_python():
    arguments = ["--model", "probit", "--at", "age=30,50", "--change", "educ=4", "--by", "city"]
    found = json.loads(cli("effects", MROZ, "inlf ~ educ + age", *arguments, "--json").out)[
        "effects"
    ]
    expected = bh.probit("inlf ~ educ + age", MROZ).effects(
        at={"age": [30, 50]}, change={"educ": 4}, by="city"
    )
    assert found == expected.to_dicts()
    assert "probability" in cli("effects", MROZ, "inlf ~ educ + age", *arguments).out


def test_describe():
    assert json.loads(cli("describe", AUTO, "--json").out)[0]["median"] == 22.75
    assert "-0.7784" in cli("describe", AUTO, "--correlations").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", AUTO, "mpg ~ horsepowr"], "Did you mean 'horsepower'"),
        (["fit", AUTO, "mpg ~ (year"], "closing"),
        (["fit", AUTO, "mpg ~ year", "--firth"], "no option 'firth'"),
        (["fit", AUTO, "mpg ~ year", "--level", "95"], "between 0 and 1"),
        (["fit", "absent.csv", "y ~ x"], "no file"),
        (["effects", AUTO, "mpg ~ year", "--at", "year"], "NAME=VALUE"),
    ],
)
def test_a_users_error_is_a_message_and_status_two(arguments, message):
    done = cli(*arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_plain_fit_imports_no_heavy_library():
    code = (
        f"import sys, betahat as bh; print(bh.ols('mpg ~ year', {str(AUTO)!r})); "
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "polars" in loaded
    assert not {"pandas", "matplotlib", "numba", "scipy.stats", "pyarrow", "dask", "sklearn"} & set(
        loaded
    )
