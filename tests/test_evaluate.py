"""Held-out scores, against refits by hand, scikit-learn and R."""

import numpy as np
import polars as pl
import pytest
from helpers import near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import betahat as bh
from betahat.analyse.validation import auc

DATA = simulated(160).with_columns(
    size=(pl.col("y") / 2).exp(), rare=pl.int_range(pl.len()).clip(0, 2).cast(pl.String) + "r"
)
quiet = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")


def held_out(evaluation, model=None, design="cross-validated"):
    rows = evaluation.table.filter(design=design)
    return (rows.filter(model=model) if model else rows).row(0, named=True)


def refitted(fit, data, predictions, trains):
    """What a user would get by fitting each fold's training rows and predicting the rest."""
    expected = np.full(len(data), np.nan)
    for (fold,), part in predictions.group_by("fold"):
        rows = part["row"].to_numpy()
        model = fit(data.filter(trains(fold, rows)))
        expected[rows] = model.predict(data[rows])["estimate"].to_numpy()
    return expected[predictions["row"]]


FITS = {
    "plain": lambda d: bh.ols("y ~ x * g + many", d),
    "weighted": lambda d: bh.ols("y ~ x + offset(z) + x:many", d, weights="w"),
    "collinear": lambda d: bh.ols("y ~ x + z + I(x + z)", d),
    "delicate": lambda d: bh.ols("y ~ poly(pos, 7, raw=TRUE)", d),
    "log": lambda d: bh.ols("log(size) ~ poly(x, 2) * h", d, weights="w"),
    "root": lambda d: bh.ols("sqrt(size) ~ x", d),
    "spline": lambda d: bh.ols("y ~ ns(x, 4) + z", d),
    "centred product": lambda d: bh.ols("y ~ center(x):z", d),
    "centred square": lambda d: bh.ols("y ~ I(center(pos)^2)", d),
    "no intercept": lambda d: bh.ols("y ~ 0 + scale(pos)", d),
    "lpm": lambda d: bh.lpm("b ~ x + g", d),
    "logit": lambda d: bh.logit("b ~ x + z + many", d, weights="w"),
    "probit": lambda d: bh.probit("h ~ x * z", d),
    "firth": lambda d: bh.logit("b ~ x", d, firth=True),
    "poisson": lambda d: bh.poisson("n ~ x + g + offset(log(pos))", d),
    "absorbed": lambda d: bh.ols("y ~ x | g + h", d),
    "selected": lambda d: bh.ols("y ~ x + z + pos + w + g", d).select(criterion="aic").model,
    "knn": lambda d: bh.knn("y ~ x + g", d, k=4),
}


@quiet
@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("design", [{"folds": 4}, {"time": "t", "folds": 2}], ids=str)
def test_predictions_equal_refits(name, design):
    found = bh.evaluate({"m": FITS[name](DATA)}, **design).predictions.filter(model="m")

    def trains(_, rows):
        if "time" in design:
            return DATA["t"] < DATA["t"][rows].min()
        return ~np.isin(np.arange(len(DATA)), rows)

    assert len(found) > 90
    expected = refitted(FITS[name], DATA, found, trains)
    assert found["estimate"].to_numpy() == near(expected, rel=1e-6, abs=1e-7)


@quiet
@pytest.mark.parametrize("name", ["weighted", "log", "spline", "probit", "poisson", "knn"])
def test_leaving_one_out_equals_refits(name):
    data = DATA.head(70)
    found = bh.evaluate({"m": FITS[name](data)}, folds="loo").predictions.filter(model="m")[::7]
    expected = refitted(FITS[name], data, found, lambda row, _: np.arange(70) != row)
    assert found["estimate"].to_numpy() == near(expected, rel=1e-6)


def test_one_absorbed_effect_leaves_one_out_as_dummies_do():
    models = [bh.ols("y ~ x | many", DATA), bh.ols("y ~ x + many", DATA)]
    found = bh.evaluate(models, folds="loo")
    assert held_out(found, "ols 1")["rmse"] == near(held_out(found, "ols 2")["rmse"])
    assert held_out(found, "ols 1")["gap"] < 1e-12
    assert "worse" not in found.table.filter(pl.col("model") != "mean")["verdict"]


def test_years_left_out_in_turn_match_r():
    # R: for each year, predict(lm(f, d[d$year != y, ]), d[d$year == y, ]), pooled; likewise glm.
    data = bh.example("wagepan")
    wage = bh.ols("lwage ~ educ + exper + exper^2 + union + married", data)
    row = held_out(bh.evaluate(wage, leave_out="year"))
    assert [row["rmse"], row["mae"], row["r2"]] == near([0.48356295, 0.35204841, 0.19405423])
    row = held_out(bh.evaluate(bh.logit("union ~ married + educ + lwage", data), leave_out="year"))
    assert [row["log_loss"], row["brier"]] == near([0.54455549, 0.18048179])


@pytest.mark.parametrize("weights", [None, "w"])
def test_binary_scores_match_scikit_learn(weights):
    found = bh.evaluate(bh.logit("b ~ x + g", DATA, weights=weights), folds=3, repeats=2, by="h")
    rows = found.predictions.filter(model="logit")
    rows = rows.hstack(DATA[rows["row"]].select("h", w=weights or pl.lit(1.0)))
    for table, part in [(found.overall, rows), (found.table.filter(h="v"), rows.filter(h="v"))]:
        got = table.filter(model="logit", design="cross-validated").row(0, named=True)
        y, p, w = part.select("observed", "estimate", "w")
        assert got["log_loss"] == near(metrics.log_loss(y, p, sample_weight=w))
        assert got["brier"] == near(metrics.brier_score_loss(y, p, sample_weight=w))
        assert got["correct"] == near(metrics.accuracy_score(y, p > 0.5, sample_weight=w))
        folds = [f.select("observed", "estimate", "w") for f in part.partition_by("repeat", "fold")]
        areas = [metrics.roc_auc_score(y, p, sample_weight=w) for y, p, w in folds]
        pairs = [(y * w).sum() * ((1 - y) * w).sum() for y, _, w in folds]
        assert got["auc"] == near(np.average(areas, weights=pairs))
        assert got["n"] == len(part) / 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 3, 12]), st.integers(1, 9))
def test_auc_is_exact_across_runs_and_windows(tmp_path_factory, seed, digits, runs):
    rng = np.random.default_rng(seed)
    p, w = rng.random((2, 900))
    p, y, cells = p.round(digits), rng.random(900) < p, rng.integers(0, 2, 900)
    with (
        pytest.MonkeyPatch.context() as patch,
        (tmp_path_factory.mktemp("a") / "f").open("w+b") as file,
    ):
        patch.setattr(auc, "_WINDOW", 40)
        patch.setattr(auc, "_STRIDE", 8)
        ranking = auc.Ranking(file)
        for at in np.array_split(np.arange(900), runs):
            ranking.add(auc.sorted_run(cells[at], p[at], y[at], w[at]))
        pairs = ranking.pairs()
    expected = [
        metrics.roc_auc_score(y[at], p[at], sample_weight=w[at]) for at in (cells == 0, cells == 1)
    ]
    assert pairs.right / (pairs.events * pairs.others) == near(expected, rel=1e-10)


@pytest.mark.parametrize("group", [None, "firm"])
def test_the_gap_has_the_error_of_a_paired_mean(group):
    models = {"big": bh.logit("b ~ x + z", DATA), "small": bh.logit("b ~ z", DATA)}
    found = bh.evaluate(models, group=group)
    loss = -(1 - (pl.col("observed") - pl.col("estimate")).abs()).log()
    big, small = (found.predictions.filter(model=name).select(loss).to_series() for name in models)
    paired = bh.ols("d ~ 1", DATA.with_columns(d=small - big), cluster=group).coefficients()
    row = held_out(found, "small")
    expected = paired.select("estimate", "std_error", "conf_low").row(0)
    assert (row["gap"], row["gap_std_error"], row["gap_low"]) == near(expected)


def test_the_error_of_a_gap_in_rmse_matches_the_bootstrap():
    data = simulated(1500)
    found = bh.evaluate({"big": bh.ols("y ~ x + z", data), "small": bh.ols("y ~ x", data)})
    squares = ((found.predictions["observed"] - found.predictions["estimate"]) ** 2).to_numpy()
    draws = np.random.default_rng(0).integers(0, 1500, (1000, 1500))
    big, small, _ = np.sqrt(squares.reshape(3, -1)[:, draws].mean(axis=2))
    assert held_out(found, "small")["gap_std_error"] == near(np.std(small - big), rel=0.1)
    assert "small is worse by" in str(found)


def test_a_useless_term_makes_no_clear_difference():
    found = bh.evaluate([bh.ols("y ~ x + z", DATA), bh.ols("y ~ x + z + w", DATA)])
    assert "no clear difference" in str(found)


def test_outside_data_is_scored_against_the_training_mean():
    model, test = bh.ols("log(size) ~ x + g", DATA[:100]), DATA[100:]
    row = held_out(bh.evaluate(model, test=test), design="external")
    squares = ((model.predict(test)["estimate"] - test["size"]) ** 2).mean()
    baseline = ((DATA[:100]["size"].mean() - test["size"]) ** 2).mean()
    assert (row["n"], row["rmse"], row["r2"]) == near((60, squares**0.5, 1 - squares / baseline))


@pytest.mark.parametrize("design", [{}, {"folds": "loo"}, {"leave_out": "g"}], ids=str)
@pytest.mark.parametrize(
    ("fit", "formula"), [(bh.ols, "y ~ x"), (bh.logit, "b ~ x"), (bh.knn, "y ~ x")]
)
def test_freq_equals_repeated_rows(design, fit, formula):
    data = DATA.head(24)
    repeated = data[np.repeat(np.arange(24), data["f"])]
    ours = bh.evaluate(fit(formula, data, freq="f"), **design).table
    theirs = bh.evaluate(fit(formula, repeated), **design).table
    numbers = pl.selectors.numeric().fill_null(-1)
    assert ours.select(numbers).to_numpy() == near(theirs.select(numbers).to_numpy(), 1e-6, 1e-9)


def test_a_table_of_large_counts_keeps_its_cells_in_every_fold():
    cells = {"x": [0, 0, 1, 1], "b": [0, 1, 0, 1], "f": [8e7, 2e7, 3e7, 7e7]}
    row = held_out(bh.evaluate(bh.logit("b ~ x", cells, freq="f")))
    assert (row["n"], row["brier"]) == near((2e8, (0.8 * 0.2 + 0.3 * 0.7) / 2), rel=1e-3)
