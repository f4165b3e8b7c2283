"""Logit, probit, Poisson, the linear probability model, and separation."""

import warnings

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from helpers import column, near, simulated, value
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import betahat as bh

DATA = simulated(500)


@pytest.mark.parametrize(
    ("kind", "outcome"), [("logit", "b"), ("probit", "b"), ("poisson", "n"), ("poisson", "pos")]
)
@pytest.mark.parametrize("rows", [500, 90_000], ids=["small", "started from a subsample"])
def test_agrees_with_statsmodels(kind, outcome, rows):
    data = simulated(rows)
    reference = getattr(smf, kind)(f"{outcome} ~ g + x + z", data.to_pandas()).fit(
        disp=0, tol=1e-12
    )
    model = getattr(bh, kind)(f"{outcome} ~ g + x + z", data, se="classical")
    assert column(model) == near(reference.params.to_numpy())
    assert column(model, "std_error") == near(reference.bse.to_numpy(), 2e-6)
    found = model.stats()
    assert (found["loglik"], found["bic"]) == near((reference.llf, reference.bic))
    assert found["pseudo_r2"] == near(reference.prsquared, abs=1e-7)


def test_an_offset_in_a_logit():
    reference = smf.glm(
        "b ~ x", DATA.to_pandas(), family=sm.families.Binomial(), offset=DATA["z"].to_numpy()
    ).fit(tol=1e-13)
    model = bh.logit("b ~ x + offset(z)", DATA)
    assert column(model) == near(reference.params.to_numpy())
    assert model.stats()["lr"] == near(reference.null_deviance - reference.deviance)


@pytest.mark.parametrize("fit", [bh.logit, bh.probit])
@pytest.mark.parametrize("far_x", [1e5, 1e11])
def test_a_far_row_on_the_right_side_is_not_separation(fit, far_x):
    far = pl.concat([DATA, DATA[:1].with_columns(x=far_x, b=pl.lit(1, pl.Int64))])
    assert column(fit("b ~ x", far)) == near(column(fit("b ~ x", DATA)))


def test_a_far_row_on_the_wrong_side_of_a_probit():
    data = pl.DataFrame(
        {"x": [-1, -1, 1, 1, 60], "b": [0, 1, 0, 1, 0], "f": [90_000, 10_000, 10_000, 90_000, 1]}
    )
    x, sign, f = data["x"].to_numpy(), 2 * data["b"].to_numpy() - 1, data["f"].to_numpy()
    best = optimize.minimize_scalar(
        lambda slope: -f @ special.log_ndtr(sign * slope * x), (0.5, 2), tol=1e-12
    )
    assert column(bh.probit("b ~ 0 + x", data, freq="f")) == near([best.x], 1e-6)


def test_counts_of_any_size():
    big = bh.poisson("I(n * 1e12) ~ x", DATA)
    assert value(big, "x", "std_error") == near(value(bh.poisson("n ~ x", DATA), "x", "std_error"))


@pytest.mark.parametrize(
    ("values", "event", "sign"),
    [
        (("No", "YES"), None, 1),
        (("yes", "no"), None, -1),
        ((1, 2), None, 1),
        (("sick", "well"), "sick", -1),
        ((False, True), 0, -1),
        ((0, 1), "0", -1),
    ],
)
def test_the_event(values, event, sign):
    model = bh.logit("b ~ x", DATA.with_columns(b=pl.Series(values).gather(DATA["b"])), event=event)
    assert column(model) == near(sign * column(bh.logit("b ~ x", DATA)))
    assert f"Event: b = {values[sign > 0]}" in str(model)


def test_outside_data_may_write_the_event_in_another_case():
    data = DATA.with_columns(b=pl.Series(["no", "yes"]).gather(DATA["b"]))
    model, shouted = bh.logit("b ~ x", data), data.with_columns(pl.col("b").str.to_uppercase())
    assert bh.evaluate(model, test=shouted).table.equals(bh.evaluate(model, test=data).table)


def test_yes_in_mixed_case_is_one_event():
    data = DATA.with_columns(
        b=pl.Series(["no", "Yes", "NO", "yes "]).gather(DATA["b"] + 2 * (DATA["t"] % 2))
    )
    assert column(bh.logit("b ~ x", data)) == near(column(bh.logit("b ~ x", DATA)))


@pytest.mark.parametrize(
    ("fit", "formula", "options", "message"),
    [
        (bh.logit, "n ~ x", {}, "more than two values"),
        (bh.probit, "g ~ x", {}, "needs two values"),
        (bh.lpm, "I(x > 99) ~ z", {}, "needs two values"),
        (bh.logit, "h ~ x", {"event": "w"}, "not a value"),
        (bh.poisson, "y ~ x", {}, "cannot be negative"),
        (bh.poisson, "n ~ x + offset(t * 9)", {}, "offset"),
        (bh.probit, "b ~ x", {"firth": True}, "no option 'firth'"),
        (bh.logit, "I(x + z > 0) ~ x + z + pos", {}, "completely separated by x.* z.*firth"),
    ],
)
def test_bad_input_names_the_cause(fit, formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        fit(formula, DATA, **options)


def test_running_out_of_steps_is_an_error(monkeypatch):
    monkeypatch.setattr("betahat.estimate.newton.MAX_ITERATIONS", 2)
    with pytest.raises(bh.FitError, match="did not converge"):
        bh.logit("b ~ x", DATA)


@pytest.mark.parametrize(("fit", "outcome"), [(bh.logit, "b"), (bh.probit, "b"), (bh.poisson, "n")])
@pytest.mark.parametrize(
    ("level", "absent"), [("m03", 1), ("m00", 14)], ids=["a level", "the base"]
)
def test_separation_by_a_level(fit, outcome, level, absent):
    inside = pl.col("many") == level
    data = DATA.with_columns(pl.when(inside).then(0).otherwise(outcome).alias(outcome))
    with pytest.warns(bh.BetahatWarning, match=f"many in {data.filter(inside).height} rows"):
        model = fit(f"{outcome} ~ x + many", data, se="HC0")
    rest = fit(f"{outcome} ~ x + many", data.filter(~inside), se="HC0")
    assert model.coefficients()["estimate"].null_count() == absent
    assert model.coefficients().filter(term="x").row(0)[1:3] == near(
        rest.coefficients().filter(term="x").row(0)[1:3], 1e-6
    )
    assert model.predict(data.filter(inside))["estimate"].unique().to_list() == [0]
    assert model.effects("many")["estimate"].null_count() == min(absent, 13)


def test_separation_by_a_combination_of_columns():
    data = DATA.with_columns(u=pl.col("t") % 5, v=pl.col("firm") % 5)
    data = data.with_columns(
        b=pl.when(pl.col("u") == pl.col("v")).then("b").otherwise(pl.col("u") > pl.col("v"))
    )
    with pytest.warns(bh.BetahatWarning, match="by u and v"):
        model = bh.logit("b ~ x + u + v", data)
    tied = bh.logit("b ~ x + u", data.filter(pl.col("u") == pl.col("v")))
    assert column(model)[:2] == near(column(tied)[:2])
    assert model.predict({"x": [0, 0], "u": [1, 3], "v": [2, 0]})["estimate"].to_list() == [0, 1]


@settings(max_examples=120)
@given(st.integers(0, 10_000), st.integers(8, 20), st.sampled_from([bh.logit, bh.probit]))
def test_separated_rows_are_those_that_one_whole_linear_program_finds(seed, rows, fit):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(rows), rng.integers(0, 3, (rows, 3))])
    y = np.append(x[2:, 1] + rng.logistic(size=rows - 2) > 1, [False, True])
    # Maximise the slacks t <= signed rows · direction, each capped at 1.
    constraints = np.hstack([-x * (2 * y[:, None] - 1), np.eye(rows)])
    bounds = [(None, None)] * 4 + [(0, 1)] * rows
    expected = (
        optimize.linprog([0] * 4 + [-1] * rows, constraints, np.zeros(rows), bounds=bounds).x[4:]
        > 0.5
    )
    data = {"b": y, "u": x[:, 1], "v": x[:, 2], "w": x[:, 3]}
    with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):
        if expected.all():
            with pytest.raises(bh.FitError, match="completely"):
                fit("b ~ .", data)
            return
        found = fit("b ~ .", data).predict()
    assert (found["note"].is_not_null().to_numpy() == expected).all()
    assert (found["estimate"].to_numpy()[expected] == y[expected]).all()


def test_firth_maximises_the_penalised_likelihood():
    data = DATA[:40].with_columns(b=pl.col("x") > 0)
    x, y = np.column_stack([np.ones(40), data["x"], data["z"]]), data["b"].to_numpy()

    def loss(beta):
        p = special.expit(x @ beta)
        return (
            np.logaddexp(0, np.where(y, -1, 1) * (x @ beta)).sum()
            - np.linalg.slogdet(x.T * p * (1 - p) @ x)[1] / 2
        )

    best = optimize.minimize(
        loss, np.zeros(3), method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14}
    )
    assert column(bh.logit("b ~ x + z", data, firth=True)) == near(best.x, 1e-5)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    table = {"x": [0, 0, 1], "b": [0, 1, 1], "f": [7, 3, 5]}
    odds_ratio = bh.logit("b ~ x", table, freq="f", firth=True).coefficients(exponentiate=True)[
        "estimate"
    ][1]
    assert odds_ratio == near((5.5 / 0.5) / (3.5 / 7.5))


def test_the_linear_probability_model_counts_impossible_probabilities():
    mroz, formula = (
        bh.example("mroz"),
        "inlf ~ nwifeinc + educ + exper + expersq + age + kidslt6 + kidsge6",
    )
    # Wooldridge, section 7.5: 16 fitted values are below zero and 17 above one.
    assert "below 0 in 16 rows and above 1 in 17 rows" in bh.lpm(formula, mroz).notes[0].text


def test_intervals_stay_inside_zero_and_one():
    model = bh.logit("b ~ x", DATA[:30])
    found = model.predict({"x": [-9, 0, 9]}, interval="confidence")
    index = model.predict({"x": [-9, 0, 9]}, interval="confidence", scale="model")
    assert found.drop("note").to_numpy() == near(special.expit(index.drop("note").to_numpy()))
    with pytest.raises(bh.BetahatError, match="no prediction interval"):
        model.predict(interval="prediction")


@given(st.integers(0, 999), st.sampled_from(["b ~ x + z", "b ~ g + h"]))
def test_classification_by_counting(seed, formula):
    data = simulated(120, seed)
    model = bh.logit(formula, data)
    p, y = model.predict()["estimate"].to_numpy(), data["b"].to_numpy()
    table = model.classify()
    for rule in table.iter_rows(named=True):
        said = p > rule["threshold"] + 1e-12
        assert rule["correct"] == near((said == y).mean())
        assert (rule["correct_0"], rule["correct_1"]) == near(
            ((~said)[y == 0].mean(), said[y == 1].mean())
        )
    matched = table.row(2, named=True)
    called = matched["correct_1"] * y.sum() + (1 - matched["correct_0"]) * (1 - y).sum()
    assert abs(called - y.sum()) == near(
        min(abs((p > cut).sum() - y.sum()) for cut in [-1, *p]), abs=1e-9
    )
    assert table["baseline"][0] == near(max(y.mean(), 1 - y.mean()))


@pytest.mark.parametrize("kind", ["logit", "probit", "poisson"])
def test_95_percent_intervals_cover_95_percent_of_the_time(kind):
    rng, runs = np.random.default_rng(7), 400
    x, d = rng.normal(size=600), rng.integers(0, 2, 600)
    mean = {"logit": special.expit, "probit": special.ndtr, "poisson": np.exp}[kind]

    def truth(x, d):
        return mean(0.2 + 0.5 * x - 0.2 * x**2 - 0.4 * d)

    effects = [(truth(x + 1e-6, d) - truth(x, d)).mean() / 1e-6, (truth(x, 1) - truth(x, 0)).mean()]
    wanted, covered = np.array([0.2, 0.5, -0.2, -0.4, *effects]), np.zeros(6)
    for _ in range(runs):
        y = rng.poisson(truth(x, d)) if kind == "poisson" else rng.random(600) < truth(x, d)
        model = getattr(bh, kind)("y ~ x + x^2 + d", {"x": x, "d": d, "y": y})
        low, high = np.vstack(
            [t["conf_low", "conf_high"] for t in (model.coefficients(), model.effects())]
        ).T
        covered += (low < wanted) & (wanted < high)
    assert covered / runs == near([0.95] * 6, abs=0.035)  # three standard errors of a share


def test_rows_that_the_subsample_misses_still_count():
    data = simulated(100_000).with_row_index()
    odd = pl.col("index") == 4
    data = data.with_columns(x=pl.when(odd).then(3000.0).otherwise("x"), rare=pl.col("index") < 4)
    reference = smf.glm("n ~ rare + x", data.to_pandas(), family=sm.families.Poisson()).fit(
        tol=1e-11
    )
    assert column(bh.poisson("n ~ rare + x", data)) == near(reference.params.to_numpy(), 1e-6)


@pytest.mark.parametrize(
    "outcome, event",
    [
        (pl.col("b").cast(str).cast(pl.Enum(["1", "0"])), None),
        (pl.col("b").replace_strict({0: "No", 1: "Yes"}), True),
    ],
)
def test_one_means_yes_in_any_order_or_spelling(outcome, event):
    model = bh.logit("b ~ x", DATA.with_columns(outcome), event=event)
    assert column(model) == near(column(bh.logit("b ~ x", DATA)))


def test_a_separated_level_is_not_left_out_of_its_terms_test():
    data = DATA.with_columns(b=pl.when(g="c").then(1).otherwise("b"))
    with pytest.warns(bh.BetahatWarning, match="Separation"):
        model = bh.logit("b ~ x + g", data, se="HC1")
    assert model.anova()["p_value"].is_null().to_list() == [False, True]
    assert model.stats()["wald"] is None
    assert model.effects("x", at="mean")["estimate"].item() is None
    with pytest.raises(bh.FitError, match=r"g\[c\]"):
        model.test("g")


def test_the_overall_p_value_follows_the_errors():
    model = bh.poisson("n ~ h", DATA)
    assert model.stats()["lr_p_value"] == near(value(model, "h[v]", "p_value"))


def test_anova_drops_columns_without_coding_the_rest_again():
    data = DATA.with_columns(v=(pl.col("h") == "v").cast(int))
    whole, rest = (
        smf.logit(formula, data.to_pandas()).fit(disp=0)
        for formula in ("b ~ 0 + g + v", "b ~ 0 + v")
    )
    found = bh.logit("b ~ 0 + g + h", data).anova().row(0)
    assert found[1:3] == near((2 * (whole.llf - rest.llf), 3))


def test_an_offset_is_nested_in_a_free_coefficient():
    formulas = ("n ~ x + offset(log(pos))", "n ~ x + log(pos)")
    small, big = (bh.poisson(formula, DATA) for formula in formulas)
    assert bh.compare(small, big).row(0)[1:] == near(big.test("log(pos) = 1").row(0)[1:])
    with pytest.raises(bh.DataError, match="not nested"):
        bh.compare(small, bh.poisson("n ~ x + pos", DATA))
