"""Nearest neighbours, against a full table of distances."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from helpers import cli, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh

DATA = simulated(150)


def brute_force(x, y, queries, k, dummies=0, weights=None):
    """The last `dummies` columns are not standardised."""
    spread = x.std(axis=0, ddof=1)
    spread[x.shape[1] - dummies :] = 1
    squared = (((queries[:, None] - x) / spread) ** 2).sum(axis=2)
    inside = squared <= np.sort(squared, axis=1)[:, [k - 1]] * (1 + 1e-10)
    inside = inside if weights is None else inside * weights
    return inside @ y / inside.sum(axis=1)


def estimates(model, data=None):
    return model.predict(data)["estimate"].to_numpy()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 3, 20]), st.integers(1, 60), st.booleans())
def test_predictions_match_brute_force_with_and_without_ties(seed, columns, k, discrete):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (90, columns)) / 10 + 50 if discrete else rng.normal(size=(90, columns))
    data = pl.DataFrame(x).with_columns(y=rng.normal(size=90))
    expected = brute_force(x[:60], data["y"][:60].to_numpy(), x, k)
    assert estimates(bh.knn("y ~ .", data[:60], k=k), data) == near(expected, abs=1e-12)


def test_factors_are_one_hot_and_weights_weigh_the_vote():
    x = DATA.select("x", "many").to_dummies("many").to_numpy()
    expected = brute_force(x, DATA["b"].to_numpy(), x, 20, 14, DATA["w"].to_numpy())
    assert estimates(bh.knn("b ~ x + many", DATA, k=20, weights="w")) == near(expected)


def test_massive_ties_give_the_cell_mean():
    data = simulated(60_000)
    expected = data.select(pl.col("y").mean().over("g", "h")).to_series().to_numpy()
    assert estimates(bh.knn("y ~ g + h", data)) == near(expected)


def test_the_curve_is_the_error_of_each_fixed_k():
    model = bh.knn("y ~ x + z", DATA)
    assert model.k == model.curve.sort("rmse")["k"][0] == model.stats()["k"]
    for k in (1, 7, 100):
        table = bh.evaluate(bh.knn("y ~ x + z", DATA, k=k)).table
        expected = table.filter(model="knn", design="cross-validated")["rmse"].item()
        assert model.curve.filter(k=k)["rmse"].item() == near(expected)
    assert f"k = {model.k}" in str(model)
    assert model.curve["rmse"].to_list() in [
        list(line.get_ydata()) for line in model.plot().axes[0].lines
    ]


def test_knn_beats_a_line_on_a_curve_until_noise_variables_drown_it():
    """The experiment of section 3.5 in An Introduction to Statistical Learning."""
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.uniform(-1, 1, 200) for j in range(20)}
    data["y"] = 2 * data["x0"] + np.sin(4 * data["x0"]) + rng.normal(0, 0.2, 200)

    def verdicts(variables):
        formula = "y ~ " + " + ".join(f"x{j}" for j in range(variables))
        table = bh.evaluate([bh.ols(formula, data), bh.knn(formula, data)]).table
        return table.filter(design="cross-validated")["verdict"].to_list()[:2]

    assert verdicts(1) == ["worse", "best"]
    assert verdicts(20) == ["best", "worse"]


def test_labels_give_the_probability_of_the_event():
    later, earlier = (bh.knn("h ~ x", DATA, k=5, **event) for event in ({}, {"event": "u"}))
    assert "Event: h = v" in str(later)
    assert estimates(later) == near(1 - estimates(earlier), abs=1e-12)
    share = ((estimates(later) > 0.5) == (DATA["h"] == "v").to_numpy()).mean()
    assert later.classify(0.5)["correct"].item() == near(share)


def test_a_constant_column_and_a_logged_outcome_change_nothing():
    data = DATA.with_columns(one=0.1)
    expected = estimates(bh.knn("pos ~ x", data, k=3))
    assert estimates(bh.knn("log(pos) ~ x + one", data, k=3)) == near(expected)


def test_rows_that_cannot_be_predicted_get_a_note():
    new = {"x": [None, 0.0, 99.0], "g": ["a", "new", "a"]}
    found = bh.knn("y ~ x + g", DATA, k=3).predict(new)
    assert found["estimate"].is_null().to_list() == [True, True, False]
    for note, part in zip(found["note"], ["missing", "unseen", "extrapolates"], strict=True):
        assert part in note


def test_what_if_averages_changed_predictions():
    model = bh.knn("y ~ x + g", DATA)
    expected = estimates(model, DATA.with_columns(g=pl.lit("c"))).mean()
    assert model.what_if({"g": "c"})["changed"].item() == near(expected)


def test_saving_says_that_rows_are_held(tmp_path):
    model, path = bh.knn("h ~ poly(x, 2) + g", DATA, freq="f"), tmp_path / "knn.json"
    with pytest.warns(bh.BetahatWarning, match="holds the training rows"):
        model.save(path)
    assert "training rows" in json.loads(path.read_text())["warning"]
    for again in (bh.load(path), pickle.loads(pickle.dumps(model))):
        assert again.predict(DATA).equals(model.predict())
        assert str(again) == str(model)
        with pytest.raises(bh.DataError, match="needs the table"):
            bh.evaluate(again)
    assert bh.evaluate(bh.load(path, DATA), folds=2).table.equals(bh.evaluate(model, folds=2).table)
    DATA.write_parquet(new := tmp_path / "new.parquet")
    model.write_predictions(out := tmp_path / "out.csv", new)
    cli("predict", path, new, "-o", tmp_path / "cli.csv")
    assert (tmp_path / "cli.csv").read_text() == out.read_text()
    assert pl.read_csv(out)["estimate"].to_numpy() == near(estimates(model))
    with pytest.raises(bh.DataError, match="not the data"):
        bh.load(path, DATA.head(100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bh.knn("y ~ x", DATA, k=151), "only 150 rows"),
        (lambda: bh.knn("y ~ x", DATA, k=0), "1 or more"),
        (lambda: bh.knn("y ~ 1", DATA), "one predictor"),
        (lambda: bh.knn("y ~ x | g", DATA), "absorbed"),
        (lambda: bh.knn("g ~ x", DATA), "two values"),
        (lambda: bh.knn("y ~ x", DATA, se="HC1"), "no option 'se'"),
        (lambda: bh.knn("y ~ x", DATA, k=1).curve, "k was given"),
        (lambda: bh.knn("y ~ x", DATA, k=1).coefficients(), "no coefficients"),
        (lambda: bh.knn("y ~ x", DATA, k=1).predict(interval="confidence"), "does not apply"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(bh.BetahatError, match=message):
        call()


@pytest.mark.parametrize("origin", [0, 1e6, 1.7e9])
def test_ties_survive_a_far_origin(origin):
    data = {"x": origin + np.arange(200) / 10, "y": np.arange(200.0)}
    inside = bh.knn("y ~ x", data, k=2).predict()["estimate"][1:-1]
    assert inside.to_list() == near(list(range(1, 199)))
