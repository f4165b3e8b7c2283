"""The checks' statistics, their verdicts on known data, and awkward fits."""

import json
import re

import numpy as np
import polars as pl
import pytest
from helpers import cli, column, example_file, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh

SIX = [
    "nonlinearity",
    "correlated_errors",
    "unequal_variance",
    "outliers",
    "leverage",
    "collinearity",
]
HOUSES = "price ~ lotsize + sqrft + bdrms"


def found(model):
    return {row["check"]: row for row in model.check().table.to_dicts()}


def statistics(model):
    return model.check().table["statistic"].fill_null(-1).to_list()


# m <- lm(formula, Auto); resettest(m); bptest(m); sum(abs(rstudent(m)) > 3)
@pytest.mark.parametrize(
    ("formula", "in_r"),
    [
        ("mpg ~ horsepower + weight", [29.84178411, 8.8527099e-13, 25.23450977, 3.3143306e-06, 6]),
        ("mpg ~ 0 + horsepower + weight", [1421.586862, 2.6148992e-179, 4.99755266, 0.02538319, 0]),
        ("mpg ~ weight + C(year)", [62.30330999, 4.2653653e-24, 54.41901352, 5.1088856e-07, 6]),
        ("mpg ~ 0 + C(origin) + weight", [10.82833598, 2.6576682e-05, 31.5629224, 6.46972e-07, 6]),
        (
            "mpg ~ weight + year + year^2 + year^3",
            [65.396299, 3.545949e-25, 25.427387, 4.127314e-05, 5],
        ),
        ("log(mpg) ~ weight * C(origin)", [3.44750327, 0.032813423, 12.9670372, 0.02368963, 2]),
    ],
)
def test_statistics_match_lmtest(formula, in_r):
    rows = found(bh.ols(formula, bh.example("Auto")))
    tests = [rows[check][name] for check in (SIX[0], SIX[2]) for name in ("statistic", "p_value")]
    assert [*tests, rows["outliers"]["statistic"]] == near(in_r, 1e-6)


def test_weighted_statistics_match_regressions_run_by_hand():
    # m <- lm(mpg ~ horsepower + weight, Auto, weights = cylinders); f <- fitted(m)
    # anova(m, update(m, . ~ . + I(f^2) + I(f^3)))
    # 392 * summary(lm(resid(m, "pearson")^2 ~ horsepower + weight, Auto))$r.squared
    rows = found(bh.ols("mpg ~ horsepower + weight", bh.example("Auto"), weights="cylinders"))
    assert rows["nonlinearity"]["statistic"] == near(36.53138129)
    assert rows["unequal_variance"]["statistic"] == near(12.28646694)


def test_likelihood_statistics_match_r():
    # f <- predict(m); anova(m, update(m, . ~ . + I(f^2) + I(f^3)), test = "Rao"), for counts over
    # the dispersion, sum(resid(m, "pearson")^2) / df.residual(m)
    logit = found(bh.logit("inlf ~ educ + exper + kidslt6", bh.example("mroz")))
    assert logit["link"]["statistic"] == near(8.606000061, 1e-6)
    counts = found(bh.poisson("narr86 ~ pcnv + qemp86 + inc86", bh.example("crime1")))
    assert counts["overdispersion"]["statistic"] == near(1.601358522, 1e-6)
    assert counts["nonlinearity"]["statistic"] == near(6.886537036, 1e-6)


def test_durbin_watson_follows_time_and_not_the_order_of_rows():
    shuffled = bh.example("phillips").sample(fraction=1, shuffle=True, seed=0)
    row = found(bh.ols("inf ~ unem", shuffled, time="year"))["correlated_errors"]
    assert row["statistic"] == near(0.8014823207)  # dwtest(inf ~ unem, data = phillips)


def test_statistics_are_exact_over_many_batches():
    data = simulated(50_000)
    model = bh.ols("y ~ x + z + many", data, time="t")
    rows, each = found(model), model.influence()
    ordered = each["residual"].to_numpy()[data["t"].arg_sort()]
    data = data.with_columns(f=each["fitted"], e=each["residual"] ** 2)
    reset = bh.compare(*(bh.ols(f"y ~ x + z + many{more}", data) for more in ("", "+ f^2 + f^3")))
    assert [rows[check]["statistic"] for check in SIX[:5]] == near(
        [
            reset["statistic"][0],
            np.sum(np.diff(ordered) ** 2) / np.sum(ordered**2),
            50_000 * bh.ols("e ~ x + z + many", data).stats()["r2"],
            (each["studentized"].abs() > 3).sum(),
            each["leverage"].max(),
        ]
    )


def test_absorbed_effects_give_the_statistics_of_dummies():
    data = simulated().with_columns(pl.col("y") + pl.col("x") ** 2)
    absorbed, dummies = (found(bh.ols(f"y ~ x + z {way}", data)) for way in ("| many", "+ many"))
    for check in ("outliers", "leverage"):
        assert absorbed[check]["statistic"] == near(dummies[check]["statistic"], 1e-6)
    slopes = column(bh.ols("y ~ x + z | many", data))
    data = data.with_columns(f=slopes[0] * pl.col("x") + slopes[1] * pl.col("z"))
    reset = bh.compare(*(bh.ols(f"y ~ x + z + many{more}", data) for more in ("", "+ f^2 + f^3")))
    assert absorbed["nonlinearity"]["statistic"] == near(reset["statistic"][0], 1e-6)
    assert '"y ~ x + z + x^2 | many"' in absorbed["nonlinearity"]["remedy"]


@pytest.mark.parametrize(("fit", "outcome"), [(bh.ols, "y"), (bh.logit, "b"), (bh.poisson, "n")])
def test_freq_equals_repeating_rows(fit, outcome):
    data, formula = simulated(), f"{outcome} ~ x + z + g"
    repeated = data[np.repeat(np.arange(300), data["f"])]
    assert statistics(fit(formula, data, freq="f")) == near(
        statistics(fit(formula, repeated)), 1e-6
    )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(-1e3, 1e3), st.floats(1e-3, 1e3))
def test_units_base_levels_and_row_order_change_no_statistic(seed, origin, unit):
    data = simulated(150, seed)
    moved = data.reverse().with_columns((pl.col("x", "y") + origin) * unit)
    assert statistics(bh.ols('y ~ x * C(g, base="c") + x^2 + z', moved))[:6] == near(
        statistics(bh.ols("y ~ x * g + x^2 + z", data))[:6], 1e-5
    )


def test_the_influential_house_is_named_with_both_estimates():
    houses = bh.example("hprice1")
    row = found(bh.ols(HOUSES, houses))["leverage"]
    assert row["verdict"] == "problem"
    assert "Without row 77 the lotsize slope goes from 0.0021 to 0.0092" in row["finding"]
    assert column(bh.ols(HOUSES, houses.filter(pl.int_range(88) != 76)))[1] == near(0.0092, 0.01)


def test_house_prices_have_unequal_variance():
    row = found(bh.ols(HOUSES, bh.example("hprice1")))["unequal_variance"]
    assert (row["verdict"], row["statistic"]) == ("problem", near(14.092, 1e-4))  # lmtest::bptest


def test_collinear_variables_are_named_together():
    row = found(bh.ols("Balance ~ Age + Rating + Limit", bh.example("Credit")))["collinearity"]
    assert (row["verdict"], row["statistic"]) == ("problem", near(160.67, 1e-4))  # car::vif
    assert "Rating goes with Limit" in row["finding"]


@pytest.mark.parametrize("terms", ["year + year^2", "year * weight", "0 + C(origin) + year"])
def test_what_centring_would_remove_is_not_collinearity(terms):
    model = bh.ols(f"mpg ~ {terms}", bh.example("Auto"))
    assert model.vif()["vif"].max() > 100
    assert found(model)["collinearity"]["verdict"] == "not detected"


def test_skewed_variables_are_pointed_out():
    row = found(bh.ols(HOUSES, bh.example("hprice1")))["skew"]
    assert '"log(price) ~ log(lotsize) + sqrft + bdrms"' in row["remedy"]


AWKWARD = simulated().with_columns(
    exact=1 + 2 * pl.col("x"),
    solo=(pl.int_range(300) == 7).cast(int),
    almost=pl.col("x") + 50 * (pl.int_range(300) == 3),
    sure=pl.col("b") * (pl.col("x") > 1),
    rare=(pl.int_range(300) % 100 == 0).cast(int),
    period=pl.col("t") % 6,
)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    ("fit", "formula", "options", "check", "reason"),
    [
        (bh.ols, "exact ~ x", {}, "outliers", "perfect"),
        (bh.poisson, "pos ~ log(pos)", {}, "outliers", "perfect"),
        (bh.ols, "y ~ x + solo", {}, "leverage", "Leverage is 1 in row 8"),
        (bh.ols, "almost ~ x", {}, "correlated_errors", "time="),
        (bh.ols, "y ~ 1", {}, "collinearity", "no predictor"),
        (bh.ols, "y ~ g * h", {}, "nonlinearity", "no room"),
        (bh.ols, "y ~ x", {"time": "period"}, "correlated_errors", "cluster="),
        (bh.ols, "y ~ x", {"cluster": "g"}, "correlated_errors", "too few groups"),
        (bh.ols, "y ~ x | firm + period", {}, "leverage", "one absorbed effect"),
        (bh.logit, "b ~ z + sure", {}, "unequal_variance", "follows from the mean"),
        (bh.logit, "rare ~ x", {}, "nonlinearity", "too seldom"),
        (bh.lpm, "b ~ x", {}, "outliers", "yes-or-no"),
        (bh.clogit, "b ~ x + z | firm", {}, "nonlinearity", "conditional logit"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(fit, formula, options, check, reason):
    checks = fit(formula, AWKWARD, **options).check()
    table = checks.table
    assert table["check"].to_list()[:6] == SIX
    assert table.filter(check=check)["verdict"].item() == "not checked"
    assert reason in table.filter(check=check)["finding"].item()
    assert table.select(pl.col(pl.Float64).is_finite().all()).row(0) == (True, True)
    assert not re.search(r"\b(nan|inf|None)\b", str(checks))


@pytest.mark.parametrize("rows", [3, 4, 6])
def test_very_few_rows_are_not_checked(rows):
    table = bh.ols("y ~ x", simulated(rows)).check().table
    assert set(table["verdict"][:5]) == {"not checked"}
    assert "too few rows" in table["finding"][0]


def test_names_stay_text_in_a_notebook():
    data = bh.example("Auto").rename({"horsepower": "<b>hp"})
    html = bh.ols("mpg ~ `<b>hp`", data).check()._repr_html_()
    assert "curve with &lt;b&gt;hp" in html
    assert "<b>" not in html


def test_the_most_serious_finding_is_a_problem_or_nothing():
    assert "horsepower" in bh.ols("mpg ~ horsepower", bh.example("Auto")).check().most_serious
    assert bh.ols("y ~ x + z + g + h", simulated()).check().most_serious is None


def test_the_command_prints_words_or_json_and_saves_the_plots(tmp_path):
    done = cli("check", example_file("hprice1"), HOUSES, "-o", tmp_path / "checks.png")
    assert (done.status, "Without row 77" in done.out) == (0, True)
    assert (tmp_path / "checks.png").read_bytes().startswith(b"\x89PNG")
    rows = json.loads(cli("check", example_file("hprice1"), HOUSES, "--json").out)["checks"]
    assert rows == bh.ols(HOUSES, example_file("hprice1")).check().table.to_dicts()


def test_the_command_refuses_an_unknown_picture_format(tmp_path):
    done = cli("check", example_file("hprice1"), HOUSES, "--plot", tmp_path / "checks.doc")
    assert (done.status, ".png" in done.err) == (2, True)
    assert not list(tmp_path.iterdir())
