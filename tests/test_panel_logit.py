"""Conditional logit and correlated random effects."""

import pickle
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import column, near, simulated, value
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import betahat as bh

DATA = simulated(400).with_columns(state=pl.col("firm") // 5, fixed=pl.col("firm").sin())


def test_clogit_equals_survival():
    # m <- clogit(union ~ married + lwage + strata(nr), wagepan)
    # c(coef(m), sqrt(diag(vcov(m))), m$loglik)
    model = bh.clogit("union ~ married + lwage | nr", bh.example("wagepan"))
    loglik = model.stats()["loglik"]
    found = [*column(model), *column(model, "std_error"), loglik - model.stats()["lr"] / 2, loglik]
    assert found == near(
        [0.01646768962, 0.5101473396, 0.1576831952, 0.1538037817, -740.7814662, -734.5241314], 1e-6
    )
    assert "299 of 545 groups of nr carried no information" in model.notes[0].text


def enumerated(frame, beta):
    """Each group's log-likelihood and score, from all the ways to place its events."""
    for group in frame.partition_by("id"):
        x, y = group["x", "z"].to_numpy(), group["b"].to_numpy() == 1
        sets = np.array(
            [[i in each for i in range(len(y))] for each in combinations(range(len(y)), y.sum())]
        )
        index = x @ beta + group["w"].to_numpy()
        chance = special.softmax(sets @ index)
        yield index[y].sum() - special.logsumexp(sets @ index), x[y].sum(axis=0) - chance @ sets @ x


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_clogit_equals_enumeration(seed):
    frame = simulated(200, seed).with_columns(id=pl.col("t") // 8 + pl.col("t") % 3 // 2 * 99)
    model = bh.clogit("b ~ x + z + offset(w) | id", frame)
    logliks, scores = map(np.array, zip(*enumerated(frame, column(model)), strict=True))
    assert model.stats()["loglik"] == near(logliks.sum())
    assert scores.sum(axis=0) == near([0, 0], abs=1e-8)
    groups, sandwich = (
        (logliks < 0).sum(),
        model.covariance() @ scores.T @ scores @ model.covariance(),
    )
    assert model.with_se("HC0").covariance() == near(sandwich)
    assert model.with_se(cluster="id").covariance() == near(sandwich * groups / (groups - 1))


def test_clogit_is_stable_in_a_group_of_thousands():
    # One 2 × 2 table: the estimate is that of Fisher's noncentral hypergeometric distribution.
    frame = pl.DataFrame(
        {"x": [1, 1, 0, 0], "b": [1, 0, 1, 0], "f": [2400, 600, 700, 2300], "id": 1}
    )

    def law(beta):
        return stats.nchypergeom_fisher(6000, 3000, 3100, np.exp(beta))

    beta = optimize.brentq(lambda beta: law(beta).mean() - 2400, 1, 4, xtol=1e-12)
    model = bh.clogit("b ~ x | id", frame, freq="f")
    assert value(model, "x") == near(beta, 1e-6)
    assert value(model, "x", "std_error") == near(law(beta).var() ** -0.5, 1e-5)


def test_clogit_is_unmoved_by_scale_and_far_rows():
    far = DATA.filter(b=1).head(1).with_columns(x=1e7)
    moved = pl.concat([DATA, far]).with_columns(pl.col("x") + 1e7 * pl.col("fixed"))
    got, expected = (bh.clogit("b ~ x + z | firm", each) for each in (moved, DATA))
    assert column(got) == near(column(expected), 1e-6)


def test_clogit_works_on_the_model_scale_only():
    with pytest.warns(bh.BetahatWarning, match="fixed has no variation"):
        model = bh.clogit("b ~ pos + fixed | firm", DATA)
    slope, new = value(model, "pos"), {"pos": [2.0], "fixed": [0.5], "firm": [777]}
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.predict(new, scale="model")["estimate"].item() == near(2 * slope)
    assert model.effects(scale="model")["estimate"].to_list() == [near(slope), None]
    for call in (model.predict, model.effects, model.classify, lambda: model.what_if({"pos": 2})):
        with pytest.raises(bh.BetahatError, match="no probabilities"):
            call()


def test_clogit_separation():
    frame = DATA.with_columns(d=pl.col("b") * (pl.col("t") < 30))
    with pytest.warns(bh.BetahatWarning, match="no finite estimate for d"):
        model = bh.clogit("b ~ d + x | firm", frame)
    expected = bh.clogit("b ~ x | firm", frame.filter(d=0))
    assert value(model, "d") is None
    assert model.coefficients().row(1)[1:3] == near(expected.coefficients().row(0)[1:3], 1e-6)
    with pytest.raises(bh.FitError, match="completely separated"):
        bh.clogit("b ~ I(b + x / 100) | firm", DATA)


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("b ~ x", {}, "exactly one grouping"),
        ("b ~ x | firm + g", {}, "exactly one grouping"),
        ("b ~ x | b", {}, "never varies"),
        ("b ~ x | firm", {"weights": "w"}, "no weights"),
        ("b ~ x | firm", {"se": "HC3"}, "whole groups"),
        ("b ~ x | firm", {"cluster": "g"}, "g varies within firm"),
    ],
)
def test_clogit_refusals(formula, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.clogit(formula, DATA, **options)


BY_HAND = DATA.with_columns(
    m1=pl.col("pos").mean().over("firm"),
    m2=(pl.col("pos") ** 2).mean().over("firm"),
    m3=(pl.col("h") == "v").mean().over("firm"),
)


@pytest.mark.parametrize("fit", [bh.logit, bh.probit])
def test_cre_equals_means_added_by_hand(fit):
    got = fit("b ~ pos + pos^2 + h + fixed", DATA, cre="firm")
    expected = fit("b ~ pos + pos^2 + h + fixed + m1 + m2 + m3", BY_HAND, cluster="firm")
    assert got.coefficients()["term"][-3:].to_list() == [
        "mean(pos | firm)", "mean(pos^2 | firm)", "mean(h[v] | firm)",
    ]  # fmt: skip
    assert got.covariance() == near(expected.covariance(), 1e-6)
    for at in (None, "mean", {"pos": 3}):
        ours, theirs = (
            m.effects(["pos", "h"], at=at)["estimate", "std_error"] for m in (got, expected)
        )
        assert ours.to_numpy() == near(theirs.to_numpy(), 1e-6)
    assert got.what_if({"pos": "+1"}).row(0) == near(expected.what_if({"pos": "+1"}).row(0))


def test_cre_means_are_frozen():
    model = bh.logit("b ~ x", DATA, cre="firm")
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.predict(DATA.head(3)).equals(model.predict().head(3))
        assert each.predict({"x": [0], "firm": [777]})["estimate"].item() is None


def test_cre_leaves_out_means_that_all_groups_share():
    model = bh.probit("union ~ lwage + educ + C(year)", bh.example("wagepan"), cre="nr")
    assert [term for term in model.coefficients()["term"] if "|" in term] == ["mean(lwage | nr)"]


def test_cre_models_compare_with_their_means():
    small, big = (bh.logit(formula, DATA, cre="firm") for formula in ("b ~ x", "b ~ x + z"))
    assert bh.compare(small, big).row(0)[1:] == near(big.test(["z", "mean(z | firm)"]).row(0)[1:])
