"""Residuals, leverage, influence and variance inflation."""

import numpy as np
import polars as pl
import pytest
from helpers import column, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh

CRIME = bh.example("crime1").with_columns(w=1 + pl.col("qemp86"))
MODELS = {
    "weights": lambda: bh.ols("mpg ~ horsepower + weight", bh.example("Auto"), weights="cylinders"),
    "no intercept": lambda: bh.ols("mpg ~ 0 + horsepower + weight", bh.example("Auto")),
    "many levels": lambda: bh.ols("mpg ~ weight + C(year)", bh.example("Auto")),
    "logit": lambda: bh.logit("inlf ~ educ + exper + kidslt6", bh.example("mroz")),
    "probit": lambda: bh.probit("inlf ~ educ + exper + kidslt6", bh.example("mroz")),
    "poisson": lambda: bh.poisson("narr86 ~ pcnv + qemp86 + inc86", CRIME),
    "weighted poisson": lambda: bh.poisson("narr86 ~ pcnv + qemp86 + inc86", CRIME, weights="w"),
    "wide terms": lambda: bh.ols(
        "mpg ~ weight * C(origin) + poly(horsepower, 2)", bh.example("Auto")
    ),
}
# For the same models in R: hatvalues, rstudent and cooks.distance of rows 1 and 50; car::vif.
IN_R = {
    "weights": (
        [0.0042520333, 0.0063451949, -0.38655744, -0.17695866, 0.0002131595, 6.6821258e-05],
        [3.790554, 3.790554],
    ),
    "no intercept": (
        [0.0035052379, 0.0026652852, -0.35051398, 1.2332621, 0.00021657137, 0.0020295691],
        [32.23666, 32.23666],
    ),
    "many levels": (
        [0.034553568, 0.040425176, 0.36867293, 0.36221465, 0.0003482676, 0.00039570942],
        [1.1603344, 1.1603344],
    ),
    "logit": (
        [0.0069478939, 0.0024954409, 1.1730381, 1.1622476, 0.0017312805, 0.00060345722],
        [1.0404543, 1.0115723, 1.0504354],
    ),
    "probit": (
        [0.0061887012, 0.002374181, 1.1919495, 1.1566399, 0.0016107483, 0.00056649479],
        [1.0294502, 1.0199295, 1.0496576],
    ),
    "poisson": (
        [0.0012144385, 0.00073972554, -1.0786049, 1.4958646, 0.00017693016, 0.00069554205],
        [1.001112, 2.193521, 2.1947486],
    ),
    "weighted poisson": (
        [0.00092471572, 0.00088431956, -1.1244312, 2.084596, 0.00014634795, 0.001597588],
        [1.0013854, 1.8365806, 1.8380695],
    ),
    "wide terms": (
        [0.0077931189, 0.028235505, 0.16558393, 0.27932653, 2.6987138e-05, 0.00028406184],
        [5.7487387, 1300.6531, 5.7534122, 1147.5562],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_influence_and_vif_match_r(name):
    model, (rows, inflation) = MODELS[name](), IN_R[name]
    found = model.influence()[[0, 49]].select("leverage", "studentized", "cooks_distance")
    assert found.to_numpy().T.ravel() == near(rows, 1e-6)
    assert model.vif()["vif"].to_list() == near(inflation, 1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(0, 79))
def test_closed_forms_equal_a_refit_without_the_row(seed, row):
    data, formula = simulated(80, seed), "y ~ x * g + z"
    whole = bh.ols(formula, data, weights="w")
    rest = bh.ols(formula, data.filter(pl.int_range(80) != row), weights="w")
    found = whole.influence().row(row, named=True)
    miss = data["y"][row] - rest.predict(data[row])["estimate"][0]
    move = column(whole) - column(rest)
    scaled = miss * np.sqrt(data["w"][row] * (1 - found["leverage"]))
    assert found["residual"] == near(miss * (1 - found["leverage"]))
    assert found["studentized"] == near(scaled / rest.stats()["rse"])
    distance = move @ np.linalg.solve(whole.covariance(), move) / len(move)
    assert found["cooks_distance"] == near(distance, 1e-6)


def test_row_is_the_place_in_the_users_data():
    data = simulated(40_000).with_columns(x=pl.when(pl.col("z") > -1).then("x"))
    found = bh.ols("y ~ x", data).influence()
    assert found["row"].to_list() == data["x"].is_not_null().arg_true().to_list()
    assert (found["fitted"] + found["residual"]).to_numpy() == near(
        data[found["row"]]["y"], abs=1e-12
    )


def test_a_row_with_freq_speaks_for_one_of_its_copies():
    data = simulated(60)
    copies = np.repeat(np.arange(60), data["f"])
    found = bh.ols("y ~ x + g", data, freq="f").influence()[copies].drop("row")
    assert found.to_numpy() == near(
        bh.ols("y ~ x + g", data[copies]).influence().drop("row").to_numpy()
    )


def test_a_row_of_leverage_one_gets_nulls():
    data = simulated(50).with_columns(solo=(pl.int_range(50) == 7).cast(int))
    found = bh.ols("y ~ x + solo", data).influence()
    assert found.filter(pl.col("studentized").is_null())["row", "leverage"].rows() == [(7, 1.0)]
    assert found["cooks_distance"].null_count() == 1


def test_ill_conditioned_columns_give_what_orthogonal_ones_give():
    data = simulated().with_columns(year=1990 + pl.col("t") % 30)
    raw, stable = (
        bh.ols(f"y ~ x + {terms}", data) for terms in ("year + year^2 + year^3", "poly(year, 3)")
    )
    assert raw.influence().to_numpy() == near(stable.influence().to_numpy(), 1e-5, 1e-7)
    assert raw.vif()["vif"][0] == near(stable.vif()["vif"][0], 1e-6)


def test_a_dropped_term_has_no_vif_and_leaves_the_others_alone():
    data = simulated().with_columns(twice=2 * pl.col("x"))
    with pytest.warns(bh.BetahatWarning):
        found = bh.ols("y ~ x + twice + z + many", data).vif()
    assert found.row(1) == ("twice", None, 0)
    assert found["df"].to_list() == [1, 0, 1, 13]
    assert found["vif"].drop_nulls().to_numpy() == near(
        bh.ols("y ~ x + z + many", data).vif()["vif"]
    )
