"""Accuracy, rank, tests of hypotheses, predictions and bad input."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import column, near, simulated, value
from hypothesis import given
from hypothesis import strategies as st

import betahat as bh

DATA = simulated()


def exact_least_squares(columns, y):
    """The normal equations, solved in rational arithmetic."""
    rows = [[Fraction(cell) for cell in each] for each in (*columns, y)]
    system = [
        [sum(a * b for a, b in zip(left, right, strict=True)) for right in rows]
        for left in rows[:-1]
    ]
    for i, pivot in enumerate(system):
        for row in system:
            ratio = 0 if row is pivot else row[i] / pivot[i]
            row[:] = [a - ratio * b for a, b in zip(row, pivot, strict=True)]
    return [float(row[-1] / row[i]) for i, row in enumerate(system)]


@pytest.mark.parametrize(("start", "degree", "digits"), [(0, 7, 9), (1990, 3, 9), (1990, 4, 6)])
def test_ill_conditioned_polynomials_match_exact_arithmetic(start, degree, digits):
    x = np.arange(start, start + 30.0)
    y = np.random.default_rng(0).normal(size=30)
    expected = exact_least_squares([x**k for k in range(degree + 1)], y)
    assert column(bh.ols(f"y ~ poly(x, {degree}, raw=TRUE)", {"x": x, "y": y})) == near(
        expected, 10.0**-digits
    )


@pytest.mark.parametrize(
    ("formula", "twin", "message"),
    [
        (
            "y ~ x + z + twin + pos",
            3 * pl.col("x") - pl.col("z") / 7 + 1,
            "twin is an exact combination of Intercept, x and z",
        ),
        ("y ~ x + twin", pl.col("x") * 1e-12, "twin is an exact combination of x"),
        ("y ~ twin + x", pl.col("x") + 1e11, "x is an exact combination of Intercept and twin"),
        ("y ~ twin + x", pl.lit(0.1), "twin is constant"),
        (
            "y ~ twin + many + x",
            pl.col("many").str.slice(1).cast(float).sqrt(),
            r"many\[m13\] is an exact",
        ),
        ("y ~ many + twin + x", pl.col("many").str.slice(1).cast(float).sqrt(), "twin is an exact"),
        ("y ~ x + z + twin", (pl.col("x") + pl.col("z")).cast(pl.Float32), "twin is an exact"),
    ],
)
def test_the_later_of_collinear_columns_gives_way(formula, twin, message):
    data = DATA.with_columns(twin=twin)
    with pytest.warns(bh.BetahatWarning, match=message):
        model = bh.ols(formula, data, se="HC1")
    assert model.coefficients()["std_error"].null_count() == 1
    assert model.predict()["estimate"].null_count() == 0
    assert (
        model.predict(data.with_columns(twin=pl.col("twin") * 1.5 + 1))["estimate"].null_count()
        == 300
    )


def test_nearly_collinear_columns_are_kept():
    data = DATA.with_columns(twin=pl.col("x") + 1e-7 * pl.col("z"))
    expected = value(bh.ols("y ~ x + z", data, se="HC1"), "z", "statistic")
    assert value(bh.ols("y ~ x + twin", data, se="HC1"), "twin", "statistic") == near(
        expected, 1e-6
    )


@given(st.integers(0, 999), st.integers(0, 70))
def test_newey_west_by_brute_force(seed, lags):
    data = simulated(80, seed).sort("t")
    x = np.column_stack([np.ones(80), data["x"]])
    scores = x * (data["y"].to_numpy() - x @ np.linalg.lstsq(x, data["y"])[0])[:, None]
    kernel = np.maximum(1 - np.abs(np.subtract.outer(range(80), range(80))) / (lags + 1), 0)
    bread = np.linalg.inv(x.T @ x)
    expected = bread @ scores.T @ kernel @ scores @ bread * 80 / 78
    assert bh.ols("y ~ x", data, se="HAC", time="t", lags=lags).covariance() == near(expected)


def test_every_test_follows_the_chosen_errors():
    reference = smf.ols("y ~ x + z + g", DATA.to_pandas()).fit(cov_type="HC2", use_t=True)
    small, big = (bh.ols(formula, DATA, se="HC2") for formula in ("y ~ I(x - z)", "y ~ x + z + g"))
    assert big.stats()["f"] == near(reference.fvalue)
    expected = reference.f_test("x + z = 0, g[T.b] = 0, g[T.c] = 0")
    for found in (
        bh.compare(small, big),
        big.test("x = -z, g[b] = g[c] = 0"),
        big.test(["g", "2*(x + z)/3", "g[b]"]),
    ):
        assert found.row(0) == ("Wald F", near(expected.fvalue), 3, near(expected.pvalue))


def test_models_nested_in_other_columns_are_compared():
    small, big = bh.ols("y ~ x", DATA), bh.ols("y ~ poly(x, 3)", DATA)
    frame = DATA.to_pandas()
    expected = (
        smf.ols("y ~ x + I(x**2) + I(x**3)", frame)
        .fit()
        .compare_f_test(smf.ols("y ~ x", frame).fit())
    )
    assert bh.compare(small, big).row(0) == ("F", near(expected[0]), 2, near(expected[1]))


@pytest.mark.parametrize(
    ("small", "data", "message"),
    [
        ("y ~ pos", DATA, "not nested"),
        ("y ~ x + z + g", DATA, "nested in a larger"),
        ("n ~ x", DATA, "different outcomes"),
        ("y ~ x", DATA[1:], "different rows"),
        ("y ~ x", simulated(seed=1), "different rows or values"),
    ],
)
def test_models_that_cannot_be_compared(small, data, message):
    with pytest.raises(bh.DataError, match=message):
        bh.compare(bh.ols(small, data), bh.ols("y ~ x + z", DATA))


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("x * z = 0", "not a linear"),
        ("xx = 0", "Did you mean 'x'"),
        ("x = 1, x = 2", "contradict"),
        ("x = x", "says nothing"),
    ],
)
def test_bad_hypotheses(hypothesis, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.ols("y ~ x + z", DATA).test(hypothesis)


def test_too_few_clusters_give_no_joint_test():
    model = bh.ols("y ~ x + z + many", DATA, cluster="g")
    assert model.stats()["f"] is None
    with pytest.raises(bh.FitError, match="singular"):
        model.test("many")


@pytest.mark.parametrize(
    ("outcome", "forward", "back"),
    [
        ("log(pos)", np.log, np.exp),
        ("log10(pos + 2)", lambda y: np.log10(y + 2), lambda v: 10**v - 2),
        ("log1p(pos)", np.log1p, np.expm1),
        ("sqrt(pos)", np.sqrt, np.square),
    ],
)
def test_predictions_are_in_the_outcomes_own_units(outcome, forward, back):
    reference = smf.ols("v ~ x", DATA.to_pandas().assign(v=lambda d: forward(d.pos))).fit()
    on_scale = (
        reference.get_prediction(pl.DataFrame({"x": [0.5]}).to_pandas()).summary_frame().iloc[0]
    )
    found = bh.ols(f"{outcome} ~ x", DATA).predict({"x": [0.5]}, interval="prediction").row(0)
    smeared = back(on_scale["mean"] + reference.resid).mean()
    assert found[:3] == near(
        (smeared, back(on_scale["obs_ci_lower"]), back(on_scale["obs_ci_upper"]))
    )


def test_unequal_variance_warns_that_smearing_is_biased():
    data = simulated(3000).with_columns(v=(pl.col("z") * pl.col("pos") / 6).exp())
    with pytest.warns(bh.BetahatWarning, match="poisson"):
        bh.ols("log(v) ~ pos", data).predict({"pos": [2]})


def test_each_row_out_says_what_is_wrong_with_it():
    model = bh.ols("y ~ log(pos) + many", DATA)
    found = model.predict(
        {"pos": [2, None, -1, 2, 2, 50], "many": ["m01", "m01", "m01", "zebra", None, "m02"]},
        interval="confidence",
    )
    assert found["low"].is_null().to_list() == [False, True, True, True, True, False]
    notes = found["note"].to_list()
    assert notes[:5] == [
        None,
        "pos is missing",
        "a term is infinite or undefined",
        "many has the unseen level 'zebra'",
        "many is missing",
    ]
    assert notes[5].startswith("extrapolates")
    assert model.predict(DATA[:0]).shape == (0, 2)


def test_levels_match_across_types():
    model = bh.ols("y ~ C(f)", DATA)
    assert (
        len({model.predict({"f": [level]})["estimate"].item() for level in (2, 2.0, "2")} - {None})
        == 1
    )
    assert model.predict({"f": [2.5]})["estimate"].item() is None


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ poss", DATA, {}, "Did you mean 'pos'"),
        ("y ~ x", DATA[:0], {}, "no rows"),
        ("y ~ x", DATA.with_columns(x=None), {}, r"missing in x \(300\)"),
        ("y ~ x + z + pos", DATA[:3], {}, "more rows than columns"),
        ("y ~ x + z", DATA[:3], {}, "more rows than columns"),
        ("y ~ x", DATA.with_columns(y=4), {}, "one value, 4"),
        (
            "y ~ log(n)",
            DATA,
            {},
            rf"log\(n\) is infinite or undefined in {(DATA['n'] == 0).sum()} rows",
        ),
        ("y ~ poly(sqrt(x), 2)", DATA, {}, r"sqrt\(x\) is infinite"),
        ("y ~ x", DATA.with_columns(x=1 / pl.col("t")), {}, "x is infinite in 1 row"),
        ("y ~ x", DATA.with_columns(x=pl.col("x") * 1e200), {}, "too large"),
        ("y ~ cut(x, c(0, 1, 2))", DATA, {}, "Widen the breaks"),
        ("y ~ poly(f, 3)", DATA, {}, "too few distinct"),
        ("y ~ id", DATA.with_columns(id=pl.format("id{}", "t")), {}, "like an id"),
        ("y ~ C(t):C(firm)", pl.concat([DATA, DATA]), {}, "limit of 5,000"),
        ("y ~ log(g)", DATA, {}, "holds text"),
        ("y ~ x", DATA.with_columns(pl.col("x").cast(str)), {}, "numbers written as text"),
        ("y ~ x", DATA.with_columns(x=pl.concat_list("x")), {}, "neither numbers nor"),
        ("h ~ x", DATA, {}, "Use logit"),
        ('y ~ C(g, base="q")', DATA, {}, "not a level"),
        ("y ~ x", DATA, {"weights": "z"}, "cannot be negative"),
        ("y ~ x", DATA, {"freq": "w"}, "must be whole"),
        ("y ~ x", DATA.with_columns(w=0), {"weights": "w"}, "zero w"),
        ("y ~ x", DATA, {"weights": np.ones(300)}, "name of a column"),
        ("y ~ x", DATA.with_columns(firm=1), {"cluster": "firm"}, "single cluster"),
        ("y ~ x", DATA, {"cluster": "firm", "se": "HC1"}, "already sets"),
        ("y ~ x", DATA, {"se": "HAC", "time": "firm"}, "cluster="),
        ("y ~ x", DATA, {"lags": 2}, "applies only"),
        ("y ~ x", DATA, {"se": "HC9"}, "must be"),
        ("y ~ x", DATA, {"weight": "w"}, "Did you mean 'weights'"),
        ("y ~ I(t == 0)", DATA, {"se": "HC3"}, "leverage 1"),
        ("y ~ x", {"x": [1, 2], "y": [1]}, {}, "differ in length"),
        ("y ~ x", [1, 2], {}, "not list"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_input_names_the_cause(formula, data, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.ols(formula, data, **options)


def test_other_errors_never_change_the_sample():
    model = bh.ols("y ~ x", DATA.with_columns(firm=pl.when(pl.col("t") > 1).then("firm")))
    with pytest.raises(bh.DataError, match="missing in 2 rows"):
        model.with_se(cluster="firm")


@pytest.mark.parametrize(
    "typed, printed",
    [("x ^ 2 = log( pos )", "x^2 = log(pos)"), ("g[b]:z = poly(w,2)[1]", "z:g[b] = poly(w, 2)[1]")],
)
def test_coefficients_may_be_typed_as_in_a_formula(typed, printed):
    model = bh.ols("y ~ x^2 + log(pos) + z * g + poly(w, 2)", DATA)
    assert model.test(typed).equals(model.test(printed))


def test_a_number_in_a_hypothesis_is_not_a_column():
    model = bh.ols("y ~ x + `1`", DATA.rename({"z": "1"}))
    assert model.test("x = 1").equals(model.test("x - 0.5 = 0.5"))


def test_weights_and_freq_are_not_compared():
    with pytest.raises(bh.DataError, match="different weights"):
        bh.compare(bh.ols("y ~ x", DATA, weights="f"), bh.ols("y ~ x + z", DATA, freq="f"))


def test_a_dict_of_dicts_is_not_read_by_its_keys():
    with pytest.raises(bh.DataError, match="dict"):
        bh.ols("y ~ x", DATA).predict({"x": {0: 2.5, 1: 3.5}})


def test_a_date_is_one_level_however_it_is_stored():
    data = DATA.with_columns(day=pl.date(2024, 1, "f"))
    model = bh.ols("y ~ C(day)", data.to_pandas())
    assert model.coefficients()["term"][1] == "day[2024-01-02]"
    seconds = {"day": data["day"].to_numpy().astype("datetime64[s]")}
    assert model.predict(data).equals(model.predict())
    assert model.predict(seconds).equals(model.predict())
    assert model.what_if({"day": "2024-01-02"}, by="day")["day"].dt.day().to_list() == [1, 2, 3]


def test_a_model_of_rank_zero_has_no_errors():
    with pytest.warns(bh.BetahatWarning, match="zero in every row"):
        model = bh.ols("y ~ 0 + I(0 * x)", DATA)
    assert model.coefficients()["std_error"].item() is None
    assert np.isnan(model.covariance()).all()
