"""Effects against brute force: predictions on changed data, differenced numerically."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import column, near, simulated, value

import betahat as bh

DATA = simulated(400)
TANGLED = "pos * g + I(pos^2 / (3 + x^2)) + ns(x, df=3) + poly(z, 2):pos + many * log(pos) + h"
STEP = 1e-5


def brute_force(model, quantity):
    """A function of the model, and its delta-method error from nudging each coefficient."""
    fit = model._fit

    def at(beta):
        return quantity(bh.Model(replace(fit, solution=replace(fit.solution, beta=beta))))

    beta = fit.solution.beta
    slopes = [(at(beta + 1e-3 * way) - at(beta - 1e-3 * way)) / 2e-3 for way in fit.errors.root.T]
    return at(beta), np.linalg.norm(slopes)


def predicted(model, **changes):
    return model.predict(DATA.with_columns(**changes))["estimate"].to_numpy()


def slope(model, name, through=np.asarray, **fixed):
    up, down = (
        through(predicted(model, **{name: pl.col(name) + step}, **fixed)) for step in (STEP, -STEP)
    )
    return (up - down) / (2 * STEP)


def found(table):
    return table["estimate"].item(), table["std_error"].item()


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    ("fit", "outcome"),
    [(bh.ols, "y"), (bh.ols, "sqrt(w)"), (bh.logit, "b"), (bh.probit, "b"), (bh.poisson, "n")],
)
def test_slopes_and_differences_through_any_terms(fit, outcome):
    model, w = fit(f"{outcome} ~ {TANGLED}", DATA, weights="f", se="HC1"), DATA["f"].to_numpy()
    for name in ("pos", "x"):
        expected = brute_force(model, lambda m, name=name: np.average(slope(m, name), weights=w))
        assert found(model.effects(name)) == near(expected, 1e-4)
    expected = brute_force(
        model,
        lambda m: np.average(predicted(m, g=pl.lit("c")) - predicted(m, g=pl.lit("a")), weights=w),
    )
    assert found(model.effects("g").filter(contrast="c vs a")) == near(expected, 1e-5)


def test_steps_fixed_values_and_groups():
    model = bh.logit("b ~ pos * g + pos^2 + x + offset(pos / 9)", DATA)
    cases = [
        ({"change": {"pos": 2}}, lambda m: predicted(m, pos=pl.col("pos") + 2) - predicted(m)),
        (
            {"change": {"pos": "10%"}},
            lambda m: predicted(m, pos=pl.col("pos") * 1.1) - predicted(m),
        ),
        ({"change": {"pos": (3, 5)}}, lambda m: predicted(m, pos=5) - predicted(m, pos=3)),
        ({"at": {"x": 1, "g": ["b"]}}, lambda m: slope(m, "pos", x=1, g=pl.lit("b"))),
        ({"kind": "elasticity"}, lambda m: slope(m, "pos", np.log) * DATA["pos"].to_numpy()),
    ]
    for options, each in cases:
        assert found(model.effects("pos", **options)) == near(
            brute_force(model, lambda m, each=each: each(m).mean()), 1e-4
        )
    in_v = (DATA["h"] == "v").to_numpy()
    expected = brute_force(model, lambda m: slope(m, "x")[in_v].mean())
    assert found(model.effects("x", by="h").filter(h="v")) == near(expected, 1e-4)
    grid = model.effects("x", at={"pos": [2, 4], "g": ["a", "c"]})
    assert grid.select("pos", "g").rows() == [(2, "a"), (2, "c"), (4, "a"), (4, "c")]
    assert grid["profile"][1] == "average over 400 rows with pos = 2, g = c"


@pytest.mark.parametrize("kind", ["logit", "probit"])
def test_at_the_means_puts_dummies_at_their_shares(kind):
    reference = (
        getattr(smf, kind)("b ~ many + x + z", DATA.to_pandas()).fit(disp=0).get_margeff(at="mean")
    )
    table = getattr(bh, kind)("b ~ many + x + z", DATA).effects(["x", "z"], at="mean")
    assert table["estimate"].to_numpy() == near(reference.margeff[-2:])
    assert table["std_error"].to_numpy() == near(reference.margeff_se[-2:], 1e-5)


def test_at_the_means_squares_the_mean():
    model = bh.ols("y ~ pos^2 + pos^3", DATA)
    _, square, cube = column(model)
    mean = DATA["pos"].mean()
    assert model.effects(at="mean")["estimate"].item() == near(
        2 * square * mean + 3 * cube * mean**2
    )


def test_logs_are_exact_percentages():
    model = bh.ols("log2(pos) ~ h + log(w)", DATA)
    dummy = model.coefficients().filter(term="h[v]")
    percent = model.effects("h")
    for name in ("estimate", "conf_low", "conf_high"):
        assert percent[name].item() == near(100 * (2 ** dummy[name].item() - 1))
    assert model.effects("w", kind="elasticity")["estimate"].item() == near(
        value(model, "log(w)") * np.log(2)
    )


def test_a_variable_in_bins_or_with_a_jump():
    binned = bh.ols("y ~ cut(x, 3)", DATA)
    assert binned.effects()["estimate"].to_numpy() == near(column(binned)[1:])
    jump = bh.ols("y ~ x + I(x > 0)", DATA)
    assert jump.effects()["estimate"].to_numpy() == near(column(jump)[1:])


def test_an_effect_that_the_data_cannot_separate_is_null():
    with pytest.warns(bh.BetahatWarning):
        model = bh.ols("y ~ x + twin + z", DATA.with_columns(twin=pl.col("x") * 1e9))
    assert model.effects()["estimate"].is_null().to_list() == [True, True, False]


def test_what_if_groups_by_observed_values():
    model = bh.logit("b ~ g * x + pos", DATA)
    table = model.what_if({"g": "a", "pos": "+10%"}, by="g")
    changed = predicted(model, g=pl.lit("a"), pos=pl.col("pos") * 1.1)
    expected = (
        DATA.with_columns(o=predicted(model), c=changed)
        .group_by("g")
        .agg(pl.mean("o", "c"))
        .sort("g")
    )
    assert table["g"].to_list() == ["a", "b", "c"]
    assert table["observed", "changed"].to_numpy() == near(expected["o", "c"].to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"poss": [1]}}, "Did you mean 'pos'"),
        ({"at": {"g": "zebra"}}, "not a level"),
        ({"at": {"pos": "high"}}, "is a number"),
        ({"at": "median"}, "at must be"),
        ({"variables": "z"}, "not a variable"),
        ({"change": {"g": 1}}, "is a factor"),
        ({"change": {"pos": -50}}, "undefined"),
        ({"kind": "percent", "scale": "model"}, "needs scale"),
        ({"by": "nothing"}, "no column"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.logit("b ~ log(pos) + g", DATA).effects(**options)
