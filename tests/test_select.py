import json
import pickle

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import cli, column, example_file, near, simulated

import betahat as bh
from betahat.design.folds import Plan

METHODS = ["forward", "backward", "mixed", "exhaustive"]
DATA = simulated(400)
HITTERS = bh.ols("Salary ~ .", bh.example("Hitters"))
CARSEATS = bh.ols("Sales ~ .", bh.example("Carseats"))


def noise(rows, columns, seed=1):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=rows) for name in ["y", *(f"x{j}" for j in range(columns))]}


def held_out_r2(model, **design):
    table = bh.evaluate({"m": model}, **design).table
    return table.filter(model="m", design="cross-validated")["r2"].item()


# s <- summary(regsubsets(Salary ~ ., Hitters, nvmax = 19, method = method))
# s$rss[7], s$cp[7], s$adjr2[7]; which.min(s$bic), which.min(s$cp), which.max(s$adjr2)
@pytest.mark.parametrize(
    ("method", "seventh", "sizes"),
    [
        ("forward", (25954217.0817, 13.6071257317, 0.499866288255), [6, 10, 11]),
        ("backward", (25933487.4465, 13.3989787999, 0.500265745090), [8, 10, 11]),
        ("exhaustive", (25906547.5006, 13.1284739399, 0.500784873642), [6, 10, 11]),
    ],
)
def test_hitters_as_leaps(method, seventh, sizes):
    found = [HITTERS.select(method, criterion=name) for name in ("bic", "cp", "adj_r2")]
    assert sorted(found[0].table["size"]) == list(range(20))
    assert found[0].table.filter(size=7).select("rss", "cp", "adj_r2").row(0) == near(seventh)
    assert [len(each.terms) for each in found] == sizes


def test_a_factor_moves_whole_as_in_step():
    # step(lm(Sales ~ 1, Carseats), formula(lm(Sales ~ ., Carseats)))
    table = CARSEATS.select(criterion="aic").table
    assert table["change"][1:4].to_list() == ["+ShelveLoc", "+Price", "+CompPrice"]
    assert table.select("size", "parameters", "rss", "aic").row(-1) == near(
        (6, 8, 407.386861034, 1160.47030872)
    )


def test_logit_as_step():
    # step(glm(inlf ~ 1, binomial, mroz), formula)$anova
    formula = "inlf ~ nwifeinc + educ + exper + age + kidslt6 + kidsge6 + city + unem + huseduc"
    table = bh.logit(formula, bh.example("mroz")).select(criterion="aic").table
    assert table["change"][1:].to_list() == ["+exper", "+age", "+kidslt6", "+educ", "+nwifeinc"]
    assert table.select("deviance", "aic").row(-1) == near((812.916542145, 824.916542145))


def test_poisson_as_step():
    # step(glm(narr86 ~ ., poisson, crime1), direction = "backward", k = log(2725))$anova
    selection = bh.poisson("narr86 ~ .", bh.example("crime1")).select("backward")
    assert selection.terms == ["pcnv", "ptime86", "inc86"]
    chosen = selection.table.filter("chosen")
    assert chosen.select("deviance", "bic").row(0) == near((2923.27820406, 4630.25641088))
    assert "criterion_assumes" in [note.code for note in selection.notes]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("square", ["c^2", "I((c - mean(c))^2 / 10)", "I(c * c)"])
def test_a_term_brings_its_lower_terms(method, square):
    a, b, c, error = np.random.default_rng(0).normal(size=(4, 500))
    data = {"a": a, "b": b, "c": c, "y": a * b + c**2 + error}
    selection = bh.ols(f"y ~ {square} + a * b + c + a:c", data).select(method)
    assert selection.terms == [square, "a", "b", "c", "a:b"]
    for terms in selection.table["terms"]:
        assert "a:b" not in terms or {"a", "b"} <= set(terms)
        assert square not in terms or "c" in terms
    assert method == "mixed" or sorted(selection.table["size"]) == list(range(7))


@pytest.mark.parametrize("criterion", ["bic", "p"])
@pytest.mark.parametrize("method", ["forward", "mixed"])
def test_an_idle_product_does_not_ride_in_on_its_parts(method, criterion):
    data = DATA.with_columns(y=pl.col("x") + pl.col("z") + pl.col("w") / 100)
    assert bh.ols("y ~ x * z", data).select(method, criterion=criterion).terms == ["x", "z"]


@pytest.mark.parametrize("method", METHODS)
def test_keep_holds_a_term_and_what_it_needs(method):
    whole = bh.ols("y ~ x + z + pos * w + t^2", DATA)
    selection = whole.select(method, keep=["w:pos", "I(t**2)"])
    assert selection.terms == ["x", "z", "pos", "w", "t^2", "pos:w"]
    assert selection.table["size"].min() == 4
    assert len(whole.select(method, keep="x + z + pos * w + t^2").table) == 1


def test_p_values_are_partial_f_tests():
    # drop1(lm(Sales ~ ., Carseats), test = "F")
    selection = CARSEATS.select("backward", criterion="p", leave=0.05)
    assert selection.table.select("change", "p_value").row(1) == (
        "-Population",
        near(0.57503, 1e-5),
    )
    assert len(selection.terms) == 6
    assert CARSEATS.select("forward", criterion="p").terms == selection.terms
    assert CARSEATS.select(criterion="p", enter=0.01, leave=0.02).terms == selection.terms
    assert len(CARSEATS.select("backward", criterion="p", leave=0.5).terms) == 9


def test_p_values_follow_the_chosen_errors():
    path = bh.ols("y ~ x + z + g", DATA, se="HC3").select("backward", criterion="p").table
    theirs = smf.ols("y ~ x + z + g", DATA.to_pandas()).fit(cov_type="HC3")
    expected = theirs.f_test("g[T.b] = 0, g[T.c] = 0").pvalue
    assert path.select("change", "p_value").row(1) == ("-g", near(float(expected)))


def test_the_chosen_model_keeps_the_sample_and_the_errors_and_loses_its_p_values():
    gappy = DATA.with_columns(pos=pl.when(pl.col("t") >= 50).then("pos"))
    model = bh.ols("y ~ x + z + pos", gappy, cluster="firm").select().model
    alone = bh.ols("y ~ x + z", gappy.drop_nulls(), cluster="firm")
    assert column(model, "std_error") == near(column(alone, "std_error"))
    assert model.coefficients()["p_value"].null_count() == 3
    assert [note.code for note in model.notes] == ["missing_rows", "selected"]
    assert model.predict({"x": [1], "z": [0]})["estimate"].item() == near(column(alone)[:2].sum())


@pytest.mark.parametrize("options", [{}, {"criterion": "cv", "folds": 3, "group": "firm"}])
def test_a_saved_model_remembers_its_search(options, tmp_path):
    gappy = DATA.with_columns(pos=pl.when(pl.col("t") >= 50).then("pos"))
    model = bh.ols("y ~ x + z + pos + many", gappy, se="HC1").select(keep="z", **options).model
    model.save(tmp_path / "model.json")
    for other in (pickle.loads(pickle.dumps(model)), bh.load(tmp_path / "model.json", gappy)):
        assert other.coefficients().equals(model.coefficients())
        assert other._recipe == model._recipe
        assert other.notes == model.notes


@pytest.mark.parametrize(("kind", "outcome"), [("ols", "y"), ("logit", "b"), ("poisson", "n")])
def test_cv_equals_a_search_in_each_fold(kind, outcome):
    formula, fit = f"{outcome} ~ x + z + ns(pos, df=2) + g + offset(w / 9)", getattr(bh, kind)
    data = DATA.with_columns(part=pl.col("firm") % 3)
    selection = fit(formula, data, freq="f").select("forward", criterion="cv", group="part")
    losses = np.zeros(5)
    for part in range(3):
        train, test = data.filter(pl.col("part") != part), data.filter(part=part)
        path = fit(formula, train, freq="f").select("forward", criterion="aic").table["terms"]
        for size, terms in enumerate(path):
            own = fit(f"{outcome} ~ {' + '.join([*terms, 'offset(w / 9)'])}", train, freq="f")
            y, mean = test[outcome].to_numpy(), own.predict(test)["estimate"].to_numpy()
            if kind == "logit":
                loss = -np.log(np.where(y, mean, 1 - mean))
            elif kind == "poisson":
                loss = 2 * (y * np.log(np.maximum(y, 1) / mean) - y + mean)
            else:
                loss = (y - mean) ** 2
            losses[size] += loss @ test["f"].to_numpy() / data["f"].sum()
    assert selection.table["cv"].to_numpy() == near(losses ** (0.5 if kind == "ols" else 1))
    assert len(selection.terms) == losses.argmin()


@pytest.mark.parametrize("method", METHODS)
def test_cv_is_not_fooled_by_noise(method):
    table = bh.ols("y ~ .", noise(60, 14)).select(method, criterion="cv").table
    assert table.sort("size")["cv"][-1] > table.sort("size")["cv"][0]


def test_cv_follows_clusters_and_time():
    clustered = bh.ols("y ~ x + z", DATA, cluster="firm").select(criterion="cv")
    assert "firm" in str(clustered)
    assert clustered.model._recipe.plan == Plan(group="firm")
    timed = bh.ols("y ~ x + z", DATA, time="t").select(criterion="cv", folds=4).model._recipe
    assert timed.plan == Plan(4, time="t")
    assert timed.following(Plan(group="firm")).plan == Plan(4, group="firm")


def test_cv_keeps_the_groups_of_correlated_random_effects_whole():
    by_hand = DATA.with_columns(mean_x=pl.col("x").mean().over("firm"))
    expected = bh.evaluate(bh.probit("b ~ x + mean_x", by_hand), group="firm").table
    selection = bh.probit("b ~ x", DATA, cre="firm").select(criterion="cv")
    assert selection.table["cv"].to_list() == near(expected["log_loss"][2:].reverse().to_list())
    assert "keep each firm whole" in bh.evaluate(selection.model, folds=2).design


def test_evaluation_keeps_whole_the_groups_that_the_search_did():
    chosen = bh.ols("y ~ x + z", DATA).select(criterion="cv", folds=3, group="firm").model
    assert "keep each firm whole" in bh.evaluate(chosen, folds=3).design


def test_no_terms_explain_exactly_nothing():
    assert bh.ols("y ~ 0 + x + z", DATA).select().table["adj_r2"][0] == 0
    assert HITTERS.select().table["adj_r2"][0] == 0


def test_cv_splits_the_copies_in_a_table_of_counts():
    counts = DATA.group_by("g", "h", "b", maintain_order=True).len("f")
    repeated = counts.select(pl.exclude("f").gather(np.repeat(range(len(counts)), counts["f"])))
    short, long = bh.logit("b ~ g + h", counts, freq="f"), bh.logit("b ~ g + h", repeated)
    errors = [model.select("backward", criterion="cv").table["cv"] for model in (short, long)]
    assert errors[0].to_list() == near(errors[1].to_list())


def test_cv_counts_rows_whose_level_is_unseen():
    data = DATA.with_columns(g=pl.when(t=0).then(pl.lit("rare")).otherwise("g"))
    notes = bh.ols("y ~ x + g", data).select(criterion="cv").notes
    assert "left out 1 row" in notes[0].text


def test_evaluation_repeats_the_search():
    chosen = bh.ols("y ~ .", noise(100, 60)).select(criterion="aic").model
    assert held_out_r2(chosen) < -0.25 < 0 < held_out_r2(bh.ols(chosen.formula, noise(100, 60)))


def test_a_fold_may_have_fewer_rows_than_candidates():
    data = noise(40, 36)
    data["y"] = data["y"] + 5 * data["x35"]
    whole = bh.ols("y ~ .", data)
    forward = whole.select("forward", criterion="cv", folds=4)
    assert forward.terms == ["x35"]
    assert forward.table["cv"].null_count() == 8  # 30 rows allow 28 terms.
    assert held_out_r2(whole.select(criterion="p", enter=0.001).model, folds=4) > 0.9
    with pytest.raises(bh.DataError, match=r"No fold could be scored.*more rows than columns"):
        whole.select("backward", criterion="cv", folds=4)


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize("criterion", ["aic", "p"])
@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        ("ols", "y ~ {} | firm + many", {"cluster": "firm"}),
        ("poisson", "n ~ {} | firm", {}),
        ("clogit", "b ~ {} | firm", {}),
        ("logit", "b ~ {}", {"cre": "firm"}),
    ],
)
def test_panel_models(kind, formula, options, criterion):
    def fit(terms):
        return getattr(bh, kind)(formula.format(" + ".join(terms)), DATA, **options)

    whole = fit(["x", "z", "pos", "h"])
    selection = whole.select("backward" if criterion == "p" else "exhaustive", criterion=criterion)
    assert "x" in selection.terms
    assert column(selection.model, "std_error") == near(
        column(fit(selection.terms), "std_error"), 1e-5
    )
    for row in selection.table.filter(pl.col("size") > 0).to_dicts():
        assert row["aic"] == near(fit(row["terms"]).stats()["aic"])


def test_nothing_may_be_worth_keeping():
    data = noise(200, 3)
    selection = bh.ols("y ~ .", data).select()
    assert selection.terms == []
    assert column(selection.model) == near([data["y"].mean()])
    with pytest.raises(bh.FitError, match="without an intercept"):
        bh.ols("y ~ 0 + .", data).select()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "best"}, "method must be"),
        ({"criterion": "r2"}, "criterion must be"),
        ({"keep": "Pric"}, "Did you mean 'Price'"),
        ({"keep": "Price:Age"}, "not a term"),
        ({"keep": 3}, "name of a term"),
        ({"fold": 3}, "Did you mean 'folds'"),
        ({"enter": 0.1}, 'only to criterion="p"'),
        ({"criterion": "p", "seed": 1}, 'only to criterion="cv"'),
        ({"criterion": "p", "method": "exhaustive"}, "one step at a time"),
        ({"criterion": "p", "method": "forward", "leave": 0.1}, "No term can leave"),
        ({"criterion": "p", "enter": 0.2, "leave": 0.1}, "for ever"),
        ({"criterion": "p", "enter": 5}, "between 0 and 1"),
        ({"criterion": "cv", "folds": 1}, "2 or more"),
        ({"criterion": "cv", "folds": 401}, "more than the 400 rows"),
        ({"criterion": "cv", "group": "US", "time": "Age"}, "not both"),
        ({"criterion": "cv", "time": "Age", "seed": 1}, "not random"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(bh.BetahatError, match=message):
        CARSEATS.select(**arguments)


def test_unsuitable_models():
    with pytest.raises(bh.BetahatError, match="for least squares"):
        bh.logit("b ~ x + z", DATA).select(criterion="cp")
    with pytest.raises(bh.BetahatError, match="no terms"):
        bh.ols("y ~ 1", DATA).select()
    with pytest.raises(bh.BetahatError, match="came out of a search"):
        CARSEATS.select().model.select()


def test_the_path_prints_and_plots():
    data = DATA.rename({"x": "<b>$x$"})
    selection = bh.ols("y ~ `<b>$x$` + z + pos", data).select("forward")
    assert next(line for line in str(selection).splitlines() if line[:2] == "* ").endswith("+z")
    assert "<b>" not in selection._repr_html_()
    curve, marker = selection.plot().axes[0].lines
    assert curve.get_ydata() == near(selection.table["bic"].to_numpy())
    assert marker.get_xdata() == [2]


def test_command_line(tmp_path):
    file, formula = (
        example_file("Carseats"),
        "Sales ~ Price + poly(Age, 2) + Urban + US + Population",
    )
    done = cli(
        "select",
        file,
        formula,
        "--keep",
        "Urban,poly(Age, 2)",
        "--json",
        "--save",
        tmp_path / "m.json",
    )
    found = json.loads(done.out)
    assert found["terms"] == ["Price", "poly(Age, 2)", "Urban", "US"]
    assert found["table"][-1]["chosen"] and found["coefficients"][1]["p_value"] is None
    assert bh.load(tmp_path / "m.json").formula == found["formula"]
    text = cli("select", file, formula, "--method", "backward", "--criterion", "cv").out
    assert "CV RMSE" in text and "std. error" in text and text.count("Note: A search") == 1
    assert cli("select", file, formula, "--enter", "0.1").status == 2
