"""Which rows are held out, what is left out and said, and the command."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from helpers import cli, example_file, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh

DATA = simulated(200)
OLS = bh.ols("y ~ x + z", DATA)


def folds_of(evaluation, data=DATA):
    rows = evaluation.predictions.filter(model="mean")
    return data[rows["row"]].with_columns(rows["fold"])


def scored(evaluation):
    return evaluation.table.filter(design="cross-validated")["n"].unique().item()


def notes(evaluation):
    return {note.code: note.text for note in evaluation.notes}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(40, 200), st.integers(2, 12), st.integers(0, 2**40))
def test_folds_are_balanced_in_size_and_in_events(rows, folds, seed):
    data = DATA.head(rows).sort("b")
    found = folds_of(bh.evaluate(bh.lpm("b ~ x", data), folds=folds, seed=seed), data)
    sizes = found.group_by("fold").agg(pl.len(), pl.col("b").sum())
    assert len(sizes) == folds
    assert np.ptp(sizes["len"].to_numpy()) <= 1
    assert np.ptp(sizes["b"].to_numpy()) <= 1


def test_the_seed_alone_decides_the_folds():
    first, again, other = (bh.evaluate(OLS, seed=seed).table for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("design", [{}, {"group": "many"}, {"time": "t"}], ids=str)
def test_files_give_the_scores_of_one_frame(tmp_path, design):
    data = simulated(120_000).sort("many")
    for i, (start, length) in enumerate([(0, 7), (7, 70_000), (70_007, None)]):
        data.slice(start, length).write_parquet(tmp_path / f"{i}.parquet")
    tables = [
        bh.evaluate(bh.logit("b ~ x + g", source), folds=4, **design).table
        for source in (data, tmp_path / "*.parquet")
    ]
    ours, theirs = (t.select(pl.selectors.numeric().fill_null(0)).to_numpy() for t in tables)
    assert ours == near(theirs, rel=1e-6)


def test_clusters_stay_whole_by_default():
    found = bh.evaluate(bh.ols("y ~ x", DATA, cluster="firm"))
    assert found.design.startswith("10 folds that keep each firm whole")
    assert folds_of(found).group_by("firm").agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_time_sets_the_default_and_ties_stay_together():
    found = bh.evaluate(bh.ols("y ~ x", DATA, time="f"))
    assert folds_of(found).select("f", "fold").unique().sort("f").rows() == [(2, 0), (3, 1)]


def test_tuning_follows_the_groups():
    """Twins make k = 1 look perfect, unless they are held out together."""
    twins = pl.concat([simulated(80).with_row_index("pair")] * 3)
    tuned = bh.knn("y ~ x + z", twins)
    grouped = bh.evaluate({"tuned": tuned, "one": bh.knn("y ~ x + z", twins, k=1)}, group="pair")
    assert tuned.k <= 2 < bh.knn("y ~ x + z", twins, cluster="pair").k
    assert grouped.table.filter(model="one", design="cross-validated")["verdict"].item() == "worse"


def test_tuning_copes_with_a_first_period_of_one_time():
    assert scored(bh.evaluate(bh.knn("y ~ x", DATA), time="f")) == (DATA["f"] > 1).sum()


def test_absorbed_groups_are_scored_as_known_groups():
    model = bh.ols("y ~ x | many", DATA, cluster="many")
    found = bh.evaluate(model)
    assert scored(found) == 200
    assert "new rows of a known many" in notes(found)["known_groups_only"]
    with pytest.raises(bh.DataError, match=r"no estimate for .* a held-out many"):
        bh.evaluate(model, group="many")


def test_a_default_design_that_cannot_work_gives_way():
    data = DATA.with_columns(state=pl.col("many").str.slice(0, 2))
    with pytest.warns(bh.BetahatWarning, match="could not be held out by state"):
        assert scored(bh.evaluate(bh.ols("y ~ x | many", data, cluster="state"))) == 200


@pytest.mark.parametrize("terms", ["x", "x + ns(w, 1)"], ids=["updated", "refitted"])
def test_correlated_random_effects_predict_new_groups_from_their_own_means(terms):
    by_hand = DATA.with_columns(pl.col("x", "w").mean().over("firm").name.prefix("mean_"))
    plain = "b ~ x + mean_x" + " + w + mean_w" * ("w" in terms)
    ours = bh.evaluate(bh.probit(f"b ~ {terms}", DATA, cre="firm")).table
    theirs = bh.evaluate(bh.probit(plain, by_hand), group="firm").table
    assert ours["log_loss"].to_list() == near(theirs["log_loss"].to_list())


def test_models_are_scored_on_the_rows_that_all_use():
    gappy = DATA.with_columns(z=pl.when(pl.col("t") >= 30).then("z"))
    found = bh.evaluate([bh.ols("y ~ x", gappy), bh.ols("y ~ z", gappy), bh.knn("y ~ x", gappy)])
    assert found.table["n"].unique().item() == 170
    assert "30 rows of 200" in notes(found)["unshared_rows"]


@pytest.mark.parametrize("folds", [5, "loo"])
@pytest.mark.parametrize("lone", ["!", "~"], ids=["base", "last"])
def test_a_level_in_one_fold_is_counted(folds, lone):
    data = DATA.with_columns(g=pl.when(pl.col("t") == 0).then(pl.lit(lone)).otherwise("g"))
    with pytest.warns(bh.BetahatWarning, match="'ols' for 1 held-out row"):
        assert scored(bh.evaluate(bh.ols("y ~ x + g", data), folds=folds)) == 199


def test_folds_with_one_class_are_counted():
    data = DATA.with_columns(b=pl.col("b") * (pl.col("g") == "a"))
    with pytest.warns(bh.BetahatWarning) as caught:
        found = bh.evaluate(bh.logit("b ~ x", data), leave_out="g")
    assert "could not be fitted for 1 of 3 folds" in str(caught[0].message)
    assert scored(found) == (data["g"] != "a").sum()
    assert "2 folds with one class" in notes(found)["one_class_folds"]
    assert found.table.filter(design="cross-validated")["auc"].is_null().all()


@pytest.mark.parametrize("design", ["group", "time"])
def test_rows_without_a_group_or_time_neither_train_nor_count(design):
    data = DATA.with_columns(key=pl.when(pl.col("t") >= 20).then("firm"))
    with pytest.warns(bh.BetahatWarning, match="20 rows left out of the folds"):
        ours = bh.evaluate(bh.ols("y ~ x", data), **{design: "key"}).table
    theirs = bh.evaluate(bh.ols("y ~ x", data.drop_nulls()), **{design: "key"}).table
    assert ours["rmse"][2:].to_list() == near(theirs["rmse"][2:].to_list())


def test_one_data_set_may_come_in_several_forms():
    file = example_file("Carseats")
    wider = pl.read_csv(file).with_columns(ratio=pl.col("Price") / pl.col("CompPrice"))
    models = [bh.ols("Sales ~ Price + US", file), bh.ols("Sales ~ ratio", wider.to_pandas())]
    assert scored(bh.evaluate(models)) == 400


def test_unequal_weights_leave_the_scores_unweighted():
    both = bh.evaluate({"plain": OLS, "weighted": bh.ols("y ~ x + z", DATA, weights="w")})
    assert "weights_differ" in notes(both)
    assert both.table.filter(model="plain")["rmse"].to_list() == near(
        bh.evaluate(OLS).table.filter(model="ols")["rmse"].to_list()
    )


def test_test_rows_that_cannot_be_scored_are_counted():
    test = {"x": [0, 1, None, 2.0], "g": ["a", "new", "b", "b"], "y": [1, 2, 3, None]}
    with pytest.warns(bh.BetahatWarning, match="2 test rows"):
        found = bh.evaluate(bh.ols("y ~ x + g", DATA), test=test)
    assert found.table.filter(design="external")["n"].to_list() == [1, 1]
    assert "1 test row" in notes(found)["unknown_outcome"]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (lambda: OLS, {"folds": 201}, "201 folds but only 200 rows"),
        (lambda: OLS, {"folds": 201, "time": "t"}, "201 folds but only 200 rows"),
        (lambda: OLS, {"folds": 10**9}, "limit is 10,000"),
        (lambda: OLS, {"folds": 1}, "2 or more"),
        (lambda: OLS, {"folds": "all"}, 'or "loo"'),
        (lambda: OLS, {"folds": 5, "group": "g"}, "only 3 values of g"),
        (lambda: OLS, {"folds": 5, "leave_out": "g"}, "folds does not apply"),
        (lambda: OLS, {"group": "g", "time": "t"}, "different designs"),
        (lambda: OLS, {"folds": "loo", "repeats": 2}, "not random"),
        (lambda: OLS, {"group": "frim"}, "Did you mean 'firm'"),
        (lambda: OLS, {"test": DATA.drop("y")}, "no column 'y'"),
        (list, {}, "empty"),
        (lambda: {"mean": OLS}, {}, "baseline"),
        (lambda: [OLS, "y ~ x"], {}, "not str"),
        (lambda: [OLS, bh.ols("pos ~ x", DATA)], {}, "one outcome"),
        (lambda: [OLS, bh.ols("y ~ x", DATA.reverse())], {}, "same data"),
        (lambda: [OLS, bh.ols("y ~ x", DATA.head(199))], {}, "same data"),
        (lambda: [OLS, bh.ols("y ~ x", DATA, freq="f")], {}, "same freq"),
        (lambda: [bh.logit("h ~ x", DATA), bh.logit("h ~ x", DATA, event="u")], {}, "same event"),
        (lambda: bh.ols("scale(y) ~ x", DATA), {}, "something else in each fold"),
        (lambda: bh.clogit("b ~ x | many", DATA), {}, "no probabilities"),
        (lambda: bh.logit("b ~ x", simulated(10_001)), {"folds": "loo"}, "limit is 10,000"),
    ],
)
def test_refusals_name_the_cause(models, options, message):
    models = models()
    with pytest.raises(bh.BetahatError, match=message):
        bh.evaluate(models, **options)


def test_a_pickle_keeps_the_scores_and_no_rows():
    found = bh.evaluate(OLS)
    copy = pickle.loads(pickle.dumps(found))
    assert copy.table.equals(found.table)
    assert str(copy) == str(found)
    with pytest.raises(bh.DataError, match="holds no rows"):
        copy.plot()


def test_plots_draw_the_held_out_numbers():
    found = bh.evaluate(OLS)
    points = found.plot("predicted").axes[0].lines[0].get_xydata()
    rows = found.predictions.filter(model="ols")
    assert np.asarray(points) == near(rows.select("estimate", "observed").to_numpy())
    assert "RMSE" in found.plot().axes[0].get_xlabel()
    with pytest.raises(bh.BetahatError, match="binary"):
        found.plot("roc")
    binary = bh.evaluate(bh.logit("b ~ x", DATA))
    label = f"logit, AUC {binary.table['auc'][2]:.3f}"
    assert label in binary.plot("roc").axes[0].get_legend_handles_labels()[1]


def test_the_command_scores_rivals_on_a_stated_sample():
    file, formula = example_file("Auto"), "mpg ~ horsepower + weight"
    done = cli(
        "evaluate",
        file,
        formula,
        "--against",
        "knn,forest,svm",
        "--folds",
        3,
        "--rows",
        200,
        "--json",
    )
    result = json.loads(done.out)
    scores = pl.DataFrame(result["scores"]).filter(design="cross-validated")
    assert scores["model"].to_list() == ["ols", "knn", "forest", "svm", "mean"]
    assert (scores["r2"][:4] > 0.55).all()
    assert f"sample of {scores['n'][0]} rows" in result["notes"][0]["text"]


def test_the_command_follows_time_and_refuses_unknown_rivals():
    arguments = "evaluate", example_file("Auto"), "mpg ~ weight"
    assert "of year, each predicted from the earlier" in cli(*arguments, "--time", "year").out
    done = cli(*arguments, "--against", "net")
    assert done.status == 2
    assert "'knn', 'forest' or 'svm'" in done.err
