"""What the plots draw, read back from the figures and held against outside values."""

import matplotlib
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from pandas import DataFrame
from scipy import stats
from sklearn.inspection import partial_dependence
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.tree import DecisionTreeRegressor

import betahat as bh
from betahat.analyse.pictures.bins import Bins, bin_of, edges_among, smoothed, wilson

matplotlib.use("agg")
AUTO, CREDIT, MROZ = (bh.example(name) for name in ("Auto", "Credit", "mroz"))
WORKS = "inlf ~ educ + exper + age + kidslt6"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def axes(model, kind, **options):
    return model.plot(kind, **options).axes[0]


def points(ax, series=0):
    return [line for line in ax.lines if line.get_linestyle() == "None"][series].get_xydata().T


def curves(ax):
    return [line.get_xydata().T for line in ax.lines if line.get_zorder() == 3]


def band(ax, which, x):
    corners = ax.collections[which].get_paths()[0].vertices
    heights = [corners[corners[:, 0] == value, 1] for value in x]
    return np.array([(each.min(), each.max()) for each in heights]).T


def marked(ax):
    texts = [text.get_text().split()[0].replace(",", "") for text in ax.texts]
    return {int(text) for text in texts if text.isdigit()}


def note(ax):
    return ax.texts[-1].get_text().replace("\n", " ")


def listed(ax):
    """Each line of a coefficient or effect plot: its estimate and limits, by name."""
    names = [label.get_text().replace("\n", " ") for label in ax.get_yticklabels()]
    limits = [bar[:, 0] for bar in ax.collections[0].get_segments()]
    return {n: [e, *ends] for n, e, ends in zip(names, points(ax)[0], limits, strict=True)}


def test_a_simple_fit_shows_the_data_its_line_and_both_bands():
    ax = axes(bh.ols("mpg ~ horsepower", AUTO), "fit")
    ((x, y),) = curves(ax)
    theirs = (
        smf.ols("mpg ~ horsepower", AUTO.to_pandas())
        .fit()
        .get_prediction(DataFrame({"horsepower": x}))
    )
    assert points(ax) == near(AUTO["horsepower", "mpg"].to_numpy().T)
    assert y == near(theirs.predicted_mean)
    assert band(ax, 0, x) == near(theirs.conf_int().T)
    assert band(ax, 1, x) == near(theirs.conf_int(obs=True).T)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("horsepower", "mpg")


def test_other_variables_are_at_their_means_and_points_are_partial_residuals():
    formula = "Balance ~ Income + Rating + Student"
    model, theirs = bh.ols(formula, CREDIT), smf.ols(formula, CREDIT.to_pandas()).fit()
    income = CREDIT["Income"].to_numpy()
    line = CREDIT["Balance"].mean() + theirs.params["Income"] * (income - income.mean())
    ax = axes(model, "fit", x="Income")
    assert points(ax)[1] == near(line + theirs.resid.to_numpy())
    assert ax.get_ylabel() == "Balance, adjusted"
    assert points(axes(model, "fit", x="Income", adjust=False))[1] == near(CREDIT["Balance"])
    ((x, y),) = curves(axes(model, "fit", x="Income", at={"Rating": 500, "Student": "Yes"}))
    assert y == near(
        theirs.predict(DataFrame({"Income": x, "Rating": x * 0 + 500, "Student": ["Yes"] * len(x)}))
    )


def test_an_interaction_gets_a_line_for_each_group():
    (ax,) = bh.ols("Balance ~ Income * Student", CREDIT).plot("fit").axes
    for (x, y), level in zip(curves(ax), ("No", "Yes"), strict=True):
        group = CREDIT.filter(Student=level)
        assert y == near(np.polyval(np.polyfit(group["Income"], group["Balance"], 1), x))
    assert [text.get_text() for text in ax.get_legend().texts] == ["Student = No", "Student = Yes"]


def test_a_number_splits_the_lines_at_the_values_given():
    model = bh.ols("mpg ~ weight * year", AUTO)
    theirs = smf.ols("mpg ~ weight * year", AUTO.to_pandas()).fit()
    lines = curves(axes(model, "fit", x="weight", by={"year": [80, 72]}))
    for (x, y), year in zip(lines, (72, 80), strict=True):
        assert y == near(theirs.predict(DataFrame({"weight": x, "year": x * 0 + year})))


def test_a_log_outcome_is_drawn_in_its_own_units():
    ax = axes(bh.ols("log(mpg) ~ weight", AUTO), "fit")
    ((x, y),) = curves(ax)
    theirs = smf.ols("np.log(mpg) ~ weight", AUTO.to_pandas()).fit()
    assert y == near(np.exp(theirs.predict(DataFrame({"weight": x}))) * np.exp(theirs.resid).mean())
    assert points(ax)[1] == near(AUTO["mpg"]) and ax.get_ylabel() == "mpg"


@pytest.mark.parametrize("name", ["logit", "probit", "lpm"])
def test_the_straight_line_stands_beside_the_curve(name):
    drawn = curves(axes(getattr(bh, name)("inlf ~ educ", MROZ), "fit"))
    (x, curved), (_, straight) = drawn[::-1] if name == "lpm" else drawn
    curve = smf.probit if name == "probit" else smf.logit
    for y, kind in ((curved, curve), (straight, smf.ols)):
        assert y == near(
            kind("inlf ~ educ", MROZ.to_pandas()).fit(disp=0).predict(DataFrame({"educ": x})), 1e-6
        )


def test_absorbed_effects_give_the_line_of_their_dummies():
    data = simulated().filter(pl.len().over("firm") > 1)
    absorbed = axes(bh.ols("y ~ x + z | firm", data), "fit", x="x")
    theirs = smf.ols("y ~ x + z + C(firm)", data.to_pandas()).fit()
    ((x, y),) = curves(absorbed)
    away = x - data["x"].mean()
    assert y == near(data["y"].mean() + theirs.params["x"] * away)
    margin = theirs.bse["x"] * stats.t.ppf(0.975, theirs.df_resid) * np.abs(away)
    assert band(absorbed, 0, x)[1] - y == near(margin)


def test_a_number_stays_a_scale_when_it_also_clusters():
    model = bh.ols("y ~ firm", simulated(), cluster="firm")
    ((x, _),) = curves(axes(model, "fit"))
    assert (x[0], x[-1], len(x)) == (0, 39, 120)


def test_a_profile_is_the_partial_dependence():
    data, tree = simulated(150), DecisionTreeRegressor(max_depth=4, random_state=0)
    ((x, y),) = curves(axes(bh.learner(tree, "y ~ x + z", data), "profile", x="x"))
    columns = data["x", "z"].to_numpy()
    theirs = partial_dependence(
        tree.fit(columns, data["y"]), columns, [0], custom_values={0: x}, method="brute"
    )
    assert y == near(theirs["average"][0])


def test_the_checks_show_residuals_quantiles_and_influence():
    residuals, qq, _, leverage = bh.ols("mpg ~ horsepower + weight", AUTO).plot().axes
    theirs = smf.ols("mpg ~ horsepower + weight", AUTO.to_pandas()).fit()
    influence, e = theirs.get_influence(), theirs.resid.to_numpy()
    assert points(residuals) == near(np.array([theirs.fittedvalues, e]))
    assert marked(residuals) == set(np.argsort(-np.abs(e))[:3] + 1)
    assert points(qq)[1] == near(np.unique((e / e.std()).round(10)))
    assert points(qq)[0][0] == near(stats.norm.ppf(0.5 / len(e)))
    hat = influence.hat_matrix_diag
    assert points(leverage) == near(np.array([hat, influence.resid_studentized_external]))
    assert marked(leverage) == {*np.argsort(-influence.cooks_distance[0])[:3] + 1, hat.argmax() + 1}


def test_marks_count_rows_of_the_users_data_from_one():
    data = simulated(50).with_columns(x=pl.when(pl.int_range(50) > 9).then("x"))
    data[30, "y"] = 40
    assert 31 in marked(axes(bh.ols("y ~ x", data), "residuals"))


def test_residuals_run_along_time_or_any_column():
    data = simulated()
    model, e = bh.ols("y ~ x", data, time="t"), smf.ols("y ~ x", data.to_pandas()).fit().resid
    assert curves(axes(model, "time"))[0][1] == near(e.to_numpy()[data["t"].arg_sort()])
    assert points(axes(model, "residuals", x="z"))[0] == near(data["z"])
    assert points(axes(model, "residuals", x="g"), 1)[1] == near(
        e.groupby(data["g"].to_numpy()).mean()
    )


def test_numbers_that_the_model_reads_as_levels_are_drawn_as_levels():
    ax = axes(bh.ols("mpg ~ weight + C(cylinders)", bh.example("Auto")), "residuals", x="cylinders")
    assert [label.get_text() for label in ax.get_xticklabels()] == list("34568")


def test_binned_residuals_show_the_bins_that_the_check_counts():
    model = bh.logit(f"{WORKS} + kidsge6", MROZ)
    inside, outside = (len(line.get_xdata()) for line in axes(model, "residuals").lines[-2:])
    finding = model.check().table.filter(check="binned_residuals")["finding"].item()
    assert f"In {outside} of {inside + outside} bins" in finding


def test_roc_calibration_and_lift_agree_with_the_sorted_rows():
    model, y = bh.logit(WORKS, MROZ), MROZ["inlf"].to_numpy()
    p = smf.logit(WORKS, MROZ.to_pandas()).fit(disp=0).predict().round(11)
    ax = axes(model, "roc")
    assert curves(ax)[0] == near(np.array(roc_curve(y, p, drop_intermediate=False)[:2]))
    assert f"AUC {roc_auc_score(y, p):.3f}" in ax.get_legend().texts[0].get_text()
    tenths = np.array_split(np.argsort(p), 10)
    predicted, observed = axes(model, "calibration").lines[0].get_xydata().T
    assert predicted == near([p[rows].mean() for rows in tenths], abs=0.01)
    assert observed == near([y[rows].mean() for rows in tenths], abs=0.03)
    lift = np.interp(0.2, *curves(axes(model, "lift"))[0])
    assert lift == near(y[np.concatenate(tenths[8:])].mean() / y.mean(), 0.01)


@pytest.mark.parametrize(("fit", "outcome"), [(bh.poisson, "n"), (bh.logit, "b")])
def test_quantile_residuals_of_a_right_model_are_normal(fit, outcome):
    normal, value = points(axes(fit(f"{outcome} ~ x + z + g + h", simulated(20_000)), "qq"))
    assert np.abs(normal - value)[np.abs(normal) < 2].max() < 0.06


def test_coefficients_and_effects_are_those_of_the_tables():
    model, theirs = bh.logit(WORKS, MROZ), smf.logit(WORKS, MROZ.to_pandas()).fit(disp=0)
    ratios = listed(axes(model, "coefficients", exponentiate=True))
    assert list(ratios) == ["educ", "exper", "age", "kidslt6"]
    assert ratios["age"] == near(
        np.exp([theirs.params["age"], *theirs.conf_int().loc["age"]]), 1e-6
    )
    margins = theirs.get_margeff()
    age = 100 * np.array([margins.margeff[2], *margins.conf_int()[2]])
    assert listed(axes(model, "effects"))["age, per 10"] == near(10 * age, 1e-6)
    assert listed(axes(model, "effects", per_unit=True))["age"] == near(age, 1e-6)


def test_effects_in_percent_compound_over_their_step():
    formula = "log(mpg) ~ log(weight) + year"
    slopes = smf.ols(formula.replace("log", "np.log"), AUTO.to_pandas()).fit().params.to_numpy()
    drawn = listed(axes(bh.ols(formula, AUTO), "effects"))
    assert drawn["weight +50%"][0] == near(100 * (1.5 ** slopes[1] - 1))
    assert drawn["year, per 5"][0] == near(100 * np.expm1(5 * slopes[2]))


def test_many_terms_are_cut_to_the_clearest():
    columns = np.random.default_rng(0).normal(size=(400, 201))
    columns[:, 0] += 5 * columns[:, 177]
    model = bh.ols("column_0 ~ .", pl.DataFrame(columns))
    ax = axes(model, "coefficients")
    assert len(listed(ax)) == 30 and "column_177" in listed(ax) and "30 of 200" in note(ax)
    panels = model.plot("fit").axes
    assert len(panels) == 6 and panels[0].get_xlabel() == "column_177"


def test_a_large_plot_draws_a_stated_sample_but_sees_every_row(tmp_path):
    data = simulated(150_000).with_columns(y=pl.col("y") + 0.2 * pl.col("x") ** 2)
    data[123_455, "y"] = 60
    data.write_parquet(tmp_path / "rows.parquet", row_group_size=9_000)
    ax, streamed = (
        axes(bh.ols("y ~ x + z", source), "residuals", x="x")
        for source in (data, pl.scan_parquet(tmp_path / "rows.parquet"))
    )
    shown = points(ax).shape[1]
    assert 1_800 < shown < 2_200 and f"{shown:,} of 150,000 rows" in note(ax)
    assert 123_456 in marked(ax) and ax.get_ylim()[1] < 20
    ((x, y),) = curves(ax)
    assert y == near(0.2 * (x**2 - 1), abs=0.06)
    assert points(streamed) == near(points(ax)) and curves(streamed)[0][1] == near(y)


@pytest.mark.parametrize("kind", ["residuals", "spread", "fit", "calibration", "roc"])
def test_freq_draws_the_lines_of_repeated_rows(kind):
    data = simulated(50)
    repeated = data[np.repeat(np.arange(50), data["f"])]
    fit, formula = (
        (bh.logit, "b ~ x + z") if kind in ("calibration", "roc") else (bh.ols, "y ~ x + z")
    )
    ours, theirs = (
        np.hstack([line.get_xydata().T for line in axes(model, kind).lines if line.get_ls() == "-"])
        for model in (fit(formula, data, freq="f"), fit(formula, repeated))
    )
    assert ours == near(theirs, 1e-6, 1e-9)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(-1e9, 1e9), st.floats(0.1, 6), st.integers(0, 6))
def test_quick_binning_is_a_binary_search(seed, origin, skew, digits):
    x = origin + np.random.default_rng(seed).lognormal(0, skew, 5_000).round(digits)
    edges = edges_among(x[:500], 100)
    x = np.concatenate([x, edges, [-np.inf, np.inf, np.nan]])
    assert (bin_of(edges, x) == np.searchsorted(edges, x)).all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 500), st.floats(-5, 5))
def test_the_smoother_keeps_a_straight_line(seed, rows, slope):
    x, weight = np.random.default_rng(seed).lognormal(size=(2, rows))
    at, y = smoothed(Bins.of(edges_among(x, 100), x, 1 + slope * x, weight))
    assert y == near(1 + slope * at, abs=1e-6)


@pytest.mark.parametrize("events", [0, 7, 40])
def test_limits_for_a_share_are_wilsons(events):
    theirs = stats.binomtest(events, 40).proportion_ci(method="wilson")
    assert wilson(np.float64(events / 40), 40) == near(tuple(theirs), abs=1e-4)
