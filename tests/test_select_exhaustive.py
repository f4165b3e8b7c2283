"""Searches against brute force, in which each subset is fitted from its own formula."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.analyse.selection import drop_tree, exhaustive

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")

NEEDS = {
    "x": "", "z": "", "g": "", "h": "", "many": "", "twin": "", "coarse": "", "ns(pos, df=3)": "",
    "x^2": "x", "x:z": "x z", "x:g": "x g", "g:h": "g h", "z:h": "z h", "x^2:g": "x x^2 g x:g",
}  # fmt: skip


def table(seed, rows=150):
    """`twin` repeats x and z, and `coarse` repeats `many`."""
    return simulated(rows, seed).with_columns(
        twin=2 * pl.col("x") - pl.col("z"),
        coarse=(pl.col("many") > "m06").cast(pl.String),
        y=pl.col("y") + 0.3 * pl.col("x") * (pl.col("g") == "b") + 0.2 * pl.col("x") ** 2,
    )


def brute_force(fit, terms, keep=(), start="1"):
    """The statistics of every subset that respects the hierarchy."""
    found = {}
    for size in range(start == "0", len(terms) + 1):
        for subset in combinations(terms, size):
            needed = {need for term in subset for need in NEEDS.get(term, "").split()}
            if (needed & set(terms)) | set(keep) <= set(subset):
                found[subset] = fit(" + ".join([start, *subset])).stats()
    return found


def assert_best(selection, every, criterion):
    best = max if criterion == "adj_r2" else min
    expected = best(stats[criterion] for stats in every.values())
    assert selection.model.stats()[criterion] == near(expected, abs=1e-10)
    assert selection.table.filter("chosen")[criterion].item() == near(expected, abs=1e-10)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(NEEDS)), min_size=3, max_size=7, unique=True),
    st.sampled_from(["aic", "bic", "adj_r2"]),
    st.sampled_from([{}, {"weights": "w"}, {"freq": "f"}]),
    st.booleans(),
    st.integers(0, 99),
)
def test_least_squares_equals_brute_force(terms, criterion, options, keeps, seed):
    data, keep = table(seed), terms[:1] * keeps
    terms.sort(key=list(NEEDS).index)

    def fit(right):
        return bh.ols(f"y ~ {right}", data, **options)

    selection = fit(" + ".join(terms)).select("exhaustive", criterion=criterion, keep=keep)
    assert_best(selection, brute_force(fit, terms, keep), criterion)


@pytest.mark.parametrize("engine", ["interpreted", "compiled", "split"])
def test_every_size_is_the_best_of_its_size(engine, monkeypatch):
    monkeypatch.setattr(drop_tree, "_PATIENCE_SECONDS", -1 if engine == "compiled" else np.inf)
    if engine == "split":
        monkeypatch.setattr(exhaustive, "_WIDEST_IN_TREE", 1)
    data, terms = table(3), ["x", "z", "g", "h", "many", "x^2", "x:z", "x:g", "g:h"]
    every = brute_force(lambda right: bh.ols(f"y ~ {right}", data), terms)
    path = bh.ols(f"y ~ {' + '.join(terms)}", data).select("exhaustive", criterion="aic").table
    expected = [min(s["aic"] for t, s in every.items() if len(t) == size) for size in range(10)]
    assert path["aic"].to_list() == near(expected)


@pytest.mark.parametrize(
    ("kind", "outcome", "options"),
    [
        ("logit", "b", {}),
        ("logit", "b", {"firth": True}),
        ("probit", "b", {"weights": "w"}),
        ("poisson", "n", {}),
    ],
)
def test_likelihood_equals_brute_force(kind, outcome, options):
    data, terms = table(5), ["x", "z", "g", "twin", "x^2", "x:g"]

    def fit(right):
        return getattr(bh, kind)(f"{outcome} ~ {right}", data, **options)

    selection = fit(" + ".join(terms)).select("exhaustive", criterion="aic")
    assert_best(selection, brute_force(fit, terms), "aic")


@pytest.mark.parametrize(
    ("start", "terms"), [("0", ["x", "g", "h", "many"]), ("1", ["z", "g:x", "h:x", "z:many"])]
)
def test_coding_that_depends_on_the_other_terms(start, terms):
    data = table(7)

    def fit(right):
        return bh.ols(f"y ~ {right}", data)

    whole = fit(" + ".join([start, *terms]))
    for method in ("forward", "backward", "exhaustive"):
        for row in whole.select(method).table.filter(pl.col("size") > 0).to_dicts():
            assert row["bic"] == near(fit(" + ".join([start, *row["terms"]])).stats()["bic"])


@pytest.mark.parametrize("method", ["forward", "backward", "mixed", "exhaustive"])
def test_each_row_is_the_fit_of_its_terms_when_columns_are_collinear(method):
    data = table(2).with_columns(one=pl.lit(1.0), copy=pl.col("x").cast(pl.Float32) * 3)
    whole = bh.ols("y ~ x + z + twin + copy + one + coarse + many + g * h", data)
    for row in whole.select(method, criterion="aic").table.to_dicts():
        alone = bh.ols(f"y ~ {' + '.join(['1', *row['terms']])}", data).stats()
        assert row["aic"] == near(alone["aic"], 1e-6)
        assert row["parameters"] == 150 - alone["df_resid"]


@pytest.mark.parametrize("method", ["forward", "backward", "mixed", "exhaustive"])
def test_a_dropped_column_can_be_chosen_in_place_of_its_sources(method):
    data = table(1).with_columns(y=pl.col("twin") + pl.col("w"))
    selection = bh.ols("y ~ x + z + pos + twin", data).select(method)
    assert selection.terms == ["twin"] or (method == "backward" and selection.terms == ["x", "z"])
    assert selection.model.coefficients()["estimate"].null_count() == 0


@pytest.mark.parametrize("method", ["forward", "backward", "mixed", "exhaustive"])
@pytest.mark.parametrize("criterion", ["aic", "cp", "adj_r2"])
def test_rounding_does_not_add_terms_to_a_perfect_fit(method, criterion):
    data = table(1).with_columns(y=pl.col("x") / 3 + 7 * pl.col("z"))
    whole = bh.ols("y ~ pos + x + w + z + g + t", data)
    with pytest.warns(bh.BetahatWarning, match="perfect"):
        assert whole.select(method, criterion=criterion).terms == ["x", "z"]


@pytest.mark.parametrize("fit", [bh.lpm, bh.logit])
def test_one_candidate_is_set_against_none(fit):
    assert fit("b ~ pos", table(0)).select("exhaustive").table["chosen"].to_list() == [True, False]


def test_large_searches_are_refused_at_once():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=400) for j in range(51)} | {"y": rng.integers(0, 2, 400)}
    with pytest.raises(bh.BetahatError, match="at most 50 terms, and this one has 51"):
        bh.ols("y ~ .", data).select("exhaustive")
    with pytest.raises(bh.BetahatError, match="at most 50 terms"):
        bh.logit("y ~ .", data).select("exhaustive")
