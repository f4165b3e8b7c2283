import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from helpers import near, simulated
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import betahat as bh
from betahat.sklearn import FormulaClassifier, FormulaRegressor

DATA = simulated()
NUMBERS = DATA.select("x", "z", "pos")
FORMS = {"polars": lambda d: d, "pandas": pl.DataFrame.to_pandas, "array": pl.DataFrame.to_numpy}


@pytest.mark.parametrize("form", FORMS)
def test_scores_equal_those_of_linear_regression(form):
    X, y = FORMS[form](NUMBERS), DATA["y"].to_numpy()
    ours = cross_val_score(make_pipeline(StandardScaler(), FormulaRegressor()), X, y)
    assert ours == near(cross_val_score(LinearRegression(), X, y))
    assert cross_val_score(FormulaRegressor(), X, y) == near(ours)


def test_weighted_poisson():
    X, y, w = NUMBERS.to_numpy(), DATA["n"], DATA["w"]
    theirs = PoissonRegressor(alpha=0, tol=1e-10).fit(X, y, w).predict(X)
    assert FormulaRegressor(model="poisson").fit(X, y, w).predict(X) == near(theirs, 1e-5)


def test_classes_are_in_scikit_learns_order():
    y = np.where(DATA["b"] == 1, "Yes", "no")  # By code point the event, "no", comes second.
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(NUMBERS, y)
    ours = FormulaClassifier().fit(NUMBERS, y)
    assert ours.predict_proba(NUMBERS) == near(theirs.predict_proba(NUMBERS), 1e-5)
    assert ours.predict(NUMBERS).tolist() == theirs.predict(NUMBERS).tolist()


def test_grid_search_over_formulas_with_factors():
    X = DATA.select("x", "z", "g").to_pandas()
    X["g"] = X["g"].astype("category")
    grid = {"formula": ["y ~ x", "y ~ x + z + g"], "select": [None, "backward"]}
    search = GridSearchCV(FormulaRegressor(), grid, cv=KFold(3)).fit(X, DATA["y"].to_numpy())
    assert search.best_params_["formula"] == "y ~ x + z + g"
    assert pickle.loads(pickle.dumps(search)).predict(X) == near(search.predict(X))


def test_a_log_outcome_is_predicted_in_the_units_of_y():
    fitted = FormulaRegressor("log(pos) ~ x + z").fit(DATA.select("x", "z"), DATA["pos"])
    expected = bh.ols("log(pos) ~ x + z", DATA).predict()["estimate"].to_numpy()
    assert fitted.predict(DATA.select("x", "z")) == near(expected)


def test_y_replaces_a_column_of_its_name():
    X = DATA.select("x", "y")
    fitted = FormulaRegressor("y ~ x + .").fit(X, DATA["z"])
    assert fitted.predict(X) == near(bh.ols("z ~ x", DATA).predict()["estimate"].to_numpy())


def test_refusals():
    with pytest.raises(NotFittedError):
        FormulaClassifier().predict(NUMBERS)
    with pytest.raises(bh.FormulaError, match="units of y"):
        FormulaRegressor("I(y / 10) ~ x").fit(NUMBERS, DATA["y"])
    with pytest.raises(bh.DataError, match="3 classes"):
        FormulaClassifier().fit(NUMBERS, DATA["g"])
    with pytest.raises(bh.BetahatError, match="model must be"):
        FormulaRegressor(model="logit").fit(NUMBERS, DATA["b"])
    fitted = FormulaClassifier().fit(DATA.select("g"), DATA["b"])
    with pytest.raises(bh.DataError, match="1 row cannot be predicted"):
        fitted.predict(pl.DataFrame({"g": ["a", "new"]}))


def test_without_scikit_learn_the_message_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import betahat.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "betahat[sklearn]" in done.stderr.splitlines()[-1]


def test_the_default_formula_does_not_swallow_a_predictor_named_y():
    place = pl.DataFrame({"x": [1, 2, 3, 5, 4], "y": [2, 1, 4, 3, 7]})
    with pytest.raises(bh.DataError, match="column named y"):
        FormulaRegressor().fit(place, [1, 3, 2, 5, 4])
    named = FormulaRegressor("depth ~ .").fit(place, [1, 3, 2, 5, 4])
    assert named.model_.formula == "depth ~ x + y"
