"""describe, correlations, and the exact quantiles behind them."""

from unittest import mock

import numpy as np
import polars as pl
from helpers import near, simulated
from hypothesis import given
from hypothesis import strategies as st

import betahat as bh


@given(
    st.lists(
        st.one_of(st.floats(-1e12, 1e12), st.sampled_from([0.0, 1.0, 1e-300])),
        min_size=2,
        max_size=60,
    )
)
def test_quartiles_are_exact_however_often_the_histogram_must_narrow(values):
    with mock.patch("betahat.design.quantiles._GATHER", 3):
        row = bh.describe({"x": values}).row(0, named=True)
    expected = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    assert [row[name] for name in ("min", "q1", "median", "q3", "max")] == near(
        expected, 1e-12, 1e-3 * np.ptp(values) * 1e-12
    )


def test_describe_counts_and_summarises_every_kind_of_column():
    data = pl.DataFrame(
        {
            "x": [1e9, 1e9 + 2, None, np.inf],
            "g": ["a", None, "b", "a"],
            "none": [None] * 4,
            "list": [[1]] * 4,
        }
    ).with_columns(day=pl.date(2024, 1, pl.int_range(1, 5)))
    rows = {row["column"]: row for row in bh.describe(data).iter_rows(named=True)}
    assert [rows["x"][name] for name in ("n", "missing", "mean", "sd")] == near(
        [3, 1, 1e9 + 1, 2**0.5]
    )
    assert (rows["g"]["levels"], rows["g"]["missing"], rows["g"]["detail"]) == (
        2,
        1,
        "a (2), b (1)",
    )
    assert (rows["none"]["missing"], rows["list"]["kind"]) == (4, "other")
    assert rows["day"]["detail"] == "2024-01-01 to 2024-01-04"


def test_correlations_use_the_rows_that_each_pair_has():
    data = simulated().select(
        "g",
        "y",
        x=pl.when(pl.col("t") > 40).then(pl.col("x") + 1e6),
        variable=pl.when(pl.col("t") < 200).then("z"),
    )
    table = bh.correlations(data.with_columns(constant=0.1))
    assert table[:3, 1:4].to_numpy() == near(data.drop("g").to_pandas().corr().to_numpy())
    assert table["constant"].null_count() == 4
