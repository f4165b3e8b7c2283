"""Results must not depend on how the data happens to be laid out or measured."""

import contextlib
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import column, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh

seeds = st.integers(0, 10_000)
models = st.sampled_from(
    [
        (bh.ols, "y"),
        (bh.ols, "log(pos)"),
        (bh.lpm, "b"),
        (bh.logit, "b"),
        (bh.probit, "b"),
        (bh.poisson, "n"),
    ]
)
options = st.sampled_from(
    [{}, {"se": "HC3", "weights": "w"}, {"cluster": "firm"}, {"se": "HAC", "time": "t"}]
)
terms = st.sampled_from(
    ["x * g + z", "many + x + poly(z, 2)", "ns(x, df=3) + cut(z, 2)", "h + x:many"]
)


def numbers(model):
    effects = model.effects("x")
    return np.concatenate(
        [column(model), column(model, "std_error"), effects["estimate"], effects["std_error"]]
    )


@given(seeds, models, terms, options)
def test_row_order(seed, model, right, options):
    (fit, outcome), data = model, simulated(600, seed)
    shuffled = data.sample(fraction=1, shuffle=True, seed=seed)
    formula = f"{outcome} ~ {right}"
    assert numbers(fit(formula, shuffled, **options)) == near(
        numbers(fit(formula, data, **options))
    )


@settings(max_examples=25)
@given(seeds, models, terms, options, st.integers(20, 200))
def test_block_size_and_thread_count(seed, model, right, options, size):
    (fit, outcome), data = model, simulated(600, seed)
    data = data.with_columns(z=pl.when(pl.col("t") % 7 > 0).then("z"))
    expected, found = numbers(fit(f"{outcome} ~ {right}", data, **options)), []
    for threads in (1, 3):
        with (
            mock.patch("betahat.design.rows.BATCH_ROWS", size),
            mock.patch("betahat.data.memory._SMALLEST_PART", 150),
            mock.patch("betahat.engine.threads.thread_count", return_value=threads),
        ):
            found.append(numbers(fit(f"{outcome} ~ {right}", data, **options)))
    assert found[0] == near(expected)
    assert (found[0] == found[1]).all()


@given(
    seeds,
    models,
    options,
    st.integers(-30, 30),
    st.sampled_from([0, 2000, -(2**17)]),
    st.sampled_from(["x * g", "x + x^2", "x * many"]),
)
def test_units_and_origin(seed, model, options, power, origin, right):
    (fit, outcome), unit = model, 2.0**power
    data = simulated(900, seed).with_columns(
        x=(pl.col("x") * 64).round() / 16
    )  # so that moving it is exact
    options = {} if "many" in right and "cluster" in options else options
    plain = fit(f"{outcome} ~ {right} + z", data, **options)
    moved = fit(
        f"{outcome} ~ {right} + z", data.with_columns(x=(pl.col("x") + origin) * unit), **options
    )
    assert moved.predict()["estimate"].to_numpy() == near(
        plain.predict()["estimate"].to_numpy(), 1e-5, 1e-5
    )
    assert moved.effects("x", scale="model")["std_error"].item() * unit == near(
        plain.effects("x", scale="model")["std_error"].item(), 1e-5
    )


@given(
    seeds, models, terms, st.sampled_from([{}, {"se": "HC3", "weights": "w"}, {"cluster": "firm"}])
)
def test_frequency_weights_equal_repeated_rows(seed, model, right, options):
    (fit, outcome), data = model, simulated(500, seed)
    repeated = data[np.repeat(np.arange(data.height), data["f"])]
    one, other = (
        fit(f"{outcome} ~ {right}", data, freq="f", **options),
        fit(f"{outcome} ~ {right}", repeated, **options),
    )
    assert numbers(one) == near(numbers(other))
    stats = [np.array([*each.stats().values()], float) for each in (one, other)]
    np.testing.assert_allclose(*stats, rtol=1e-5)


@given(seeds, models, options)
def test_factors_as_codes_equal_their_dense_twins(seed, model, options):
    (fit, outcome), data = model, simulated(1500, seed)
    formula = f"{outcome} ~ many * (x + z) + C(firm)"
    options = {} if "cluster" in options else options

    def results():
        fitted = fit(formula, data, **options)
        return np.append(numbers(fitted), fitted.predict(data[:9], interval="confidence")["low"])

    with mock.patch("betahat.design.design.DENSE_DUMMIES", 1000):
        expected = results()
    assert results() == near(expected, 1e-6)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype({"g": object}).set_index(np.arange(300)[::-1]),
        lambda frame: frame.to_pandas().astype({"g": "category"}),
        pl.DataFrame.to_arrow,
        lambda frame: frame.to_arrow().to_reader(),
        pl.DataFrame.lazy,
        lambda frame: frame.to_dict(as_series=False),
        lambda frame: {name: frame[name].to_numpy() for name in frame.columns},
        lambda frame: frame.with_columns(
            pl.col("g").cast(pl.Categorical), pl.col("f").cast(pl.Decimal(5, 1))
        ),
        lambda frame: pl.concat([frame[:100], frame[100:]], rechunk=False),
    ],
)
def test_every_kind_of_frame(convert):
    data = simulated().with_columns(
        pl.when(pl.col("t") % (i + 9) > 0).then(name).alias(name) for i, name in enumerate("xgf")
    )
    expected = bh.ols("y ~ x + g + f", data.drop_nulls())
    model = bh.ols("y ~ x + g + f", convert(data))
    assert column(model) == near(column(expected))
    assert model.stats()["n_dropped"] == 300 - expected.stats()["n"]


def test_a_pandas_index_can_be_named_but_is_not_in_the_dot():
    data = simulated().select("y", "x", "firm", "t")
    frame = data.to_pandas().assign(t=lambda d: pd.PeriodIndex.from_ordinals(d.t, freq="Q"))
    model = bh.ols("y ~ .", frame.set_index(["firm", "t"]), se="HAC", time="t")
    assert model.covariance() == near(bh.ols("y ~ x", data, se="HAC", time="t").covariance())


def test_a_dict_may_mix_number_types_and_repeat_one_value():
    model, typed = bh.ols("y ~ x + g", simulated()), {"x": [1.0, 2.5, None], "g": ["b"] * 3}
    assert model.predict({"x": [1, 2.5, np.nan], "g": "b"}).equals(
        model.predict(pl.DataFrame(typed))
    )


def test_pandas_categories_keep_their_order():
    data = simulated().to_pandas()
    data["g"] = pd.Categorical(data["g"], ["c", "a", "b"])
    assert bh.ols("y ~ g", data).coefficients()["term"].to_list() == ["Intercept", "g[a]", "g[b]"]


def test_data_changed_after_the_fit_never_gives_a_mixture():
    arrays = {name: simulated()[name].to_numpy().copy() for name in "xy"}
    model = bh.ols("y ~ x", arrays)
    arrays["y"][[0, 1]] = arrays["y"][[1, 0]]
    with pytest.raises(bh.DataError, match="changed"):
        model.with_se("HC1")

    for frame in (simulated(), simulated().to_pandas()):
        model = bh.ols("y ~ x", frame)
        before = column(model.with_se("HC1"), "std_error")
        (frame.loc if isinstance(frame, pd.DataFrame) else frame)[0, "y"] = 99.0
        with contextlib.suppress(bh.DataError):  # Before pandas 3, an edit writes through.
            assert (column(model.with_se("HC1"), "std_error") == before).all()


def test_a_change_under_a_column_with_nulls_is_noticed():
    x = np.array([1, np.nan, 3, 4, 7])
    model = bh.ols("y ~ x", {"x": pa.array(x, from_pandas=True), "y": [1, 2, 2, 5, 4]})
    x[0] = 9
    with pytest.raises(bh.DataError, match="changed"):
        model.predict()
