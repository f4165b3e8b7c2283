"""Estimators from scikit-learn, behind a formula."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import near, simulated
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import betahat as bh

DATA = simulated(200)


def estimates(model, data=None):
    return model.predict(data)["estimate"].to_numpy()


@pytest.mark.parametrize("options", [{}, {"weights": "w", "freq": "f"}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ x * g + ns(z, 3)", "sqrt(pos) ~ x + h"])
def test_a_linear_learner_reads_like_ols(formula, options):
    estimator = make_pipeline(StandardScaler(), LinearRegression())
    models = [bh.learner(estimator, formula, DATA, **options), bh.ols(formula, DATA, **options)]
    ours, theirs = (m.what_if({"x": "+1"}, by="h")["changed"].to_list() for m in models)
    assert ours == near(theirs)
    rmse = bh.evaluate(models, folds=3).table.filter(design="cross-validated")["rmse"]
    assert rmse[0] == near(rmse[1])


def test_a_classifier_gives_the_probability_of_the_event():
    estimator = LogisticRegression(C=np.inf, tol=1e-10)
    ours = bh.learner(estimator, "h ~ x + g", DATA, event="u")
    assert estimates(ours) == near(estimates(bh.logit("h ~ x + g", DATA, event="u")), rel=1e-5)
    assert not hasattr(estimator, "coef_")


def test_a_forest_matches_itself_and_pickles():
    forest = RandomForestRegressor(5, random_state=3)
    model, x = bh.learner(forest, "y ~ x + z", DATA), DATA.select("x", "z").to_numpy()
    expected = forest.fit(x, DATA["y"]).predict(x)
    assert estimates(pickle.loads(pickle.dumps(model)), DATA) == near(expected)
    assert "RandomForestRegressor: y ~ x + z" in str(model)
    assert [ax.get_xlabel() for ax in model.plot().axes] == ["x", "z"]


def test_an_unseeded_estimator_repeats():
    first, second = (bh.learner(RandomForestRegressor(3), "y ~ x", DATA) for _ in range(2))
    assert first.predict().equals(second.predict())


def test_a_machine_without_probabilities_is_calibrated():
    model = bh.learner(SVC(), "b ~ x + z", DATA)
    assert [note.code for note in model.notes] == ["calibrated"]
    assert estimates(model).mean() == near(DATA["b"].mean(), abs=0.05)
    assert bh.evaluate(model, folds=3).table.filter(model="SVC")["auc"].min() > 0.55


def test_a_learner_that_memorises_smears_its_held_out_residuals():
    data = simulated(400).with_columns(size=pl.col("y").exp())
    model = bh.learner(DecisionTreeRegressor(), "log(size) ~ x", data)
    assert (estimates(model) / data["size"].to_numpy()).min() > 1.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bh.learner(LinearRegression, "y ~ x", DATA), "estimator first"),
        (lambda: bh.learner("y ~ x", DATA, LinearRegression()), "estimator first"),
        (lambda: bh.learner(LogisticRegression(), "y ~ x", DATA), "more than two values"),
        (lambda: bh.learner(LogisticRegression(C=-1), "b ~ x", DATA), "LogisticRegression failed"),
        (lambda: bh.learner(KNeighborsRegressor(), "y ~ x", DATA, weights="w"), "sample_weight"),
        (lambda: bh.learner(LinearRegression(), "y ~ x", DATA).save("m.json"), "pickle"),
        (lambda: bh.learner(LinearRegression(), "y ~ x", DATA).check(), "needs a regression"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(bh.BetahatError, match=message):
        call()
