"""Fits by group against separate fits."""

import json
import re
import warnings
from datetime import date

import numpy as np
import polars as pl
import pytest
from helpers import cli, column, example_file, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import betahat as bh
from betahat.estimate.by_group import apart

DATA = simulated(400)


def known(stats):
    return {name: value for name, value in stats.items() if value is not None}


def assert_equals_separate_fits(fit, formula, frame, by, **options):
    with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):
        fits = bh.by_group(fit, formula, frame, by=by, **options)
        terms, stats = fits.coefficients(0.9), fits.stats()
        assert stats[by].to_list() == sorted(set(frame[by]))
        for row in stats.to_dicts():
            key, note = row.pop(by), row.pop("note")
            own = terms.filter(pl.col(by) == key).drop(by, "note")
            try:
                model = fit(formula, frame.filter(pl.col(by) == key), **options)
            except bh.BetahatError:
                assert note and row["n"] is None and own["estimate"].is_null().all()
                continue
            assert_frame_equal(own, model.coefficients(0.9), rel_tol=1e-6, abs_tol=1e-9)
            assert known(row) == near(known(model.stats()), 1e-6, 1e-9)
            assert bool(note) == any(each.warns for each in model.notes)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            "y ~ x + z",
            "y ~ 1",
            "y ~ 0 + x + h",
            "y ~ x + g + h",
            "y ~ x * h",
            "log(pos) ~ I(x + 1e6 * firm) + offset(z)",
            "y ~ poly(x, 2) + scale(z)",
            "y ~ x + I(firm / 3) + b",
            "y ~ x + I(2 * x)",
        ]
    ),
    st.sampled_from(["classical", "HC0", "HC1", "HC2", "HC3"]),
    st.sampled_from([{}, {"weights": "w"}, {"freq": "f"}, {"weights": "w", "freq": "f"}]),
)
def test_least_squares_equals_separate_fits(seed, formula, se, options):
    frame = simulated(120, seed).with_columns(
        firm=np.random.default_rng(seed).geometric(0.2, 120), x=pl.when(pl.col("t") > 9).then("x")
    )
    assert_equals_separate_fits(bh.ols, formula, frame, "firm", se=se, **options)


@pytest.mark.parametrize(
    "fit, formula, options",
    [
        (bh.lpm, "b ~ x + many", {"event": 0}),
        (bh.ols, "y ~ x", {"cluster": "firm"}),
        (bh.ols, "y ~ x", {"se": "HAC", "time": "t"}),
        (bh.ols, "y ~ x | firm", {}),
        (bh.logit, "h ~ x", {}),
        (bh.probit, "b ~ x", {"cre": "many"}),
        (bh.poisson, "n ~ x", {"weights": "w"}),
        (bh.clogit, "b ~ x | many", {}),
    ],
)
def test_other_models_equal_separate_fits(fit, formula, options):
    assert_equals_separate_fits(fit, formula, DATA, "g", **options)


def test_groups_are_gathered_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(apart, "_GATHERED_CELLS", 300)
    assert_equals_separate_fits(bh.poisson, "n ~ x", DATA, "many")


def test_a_bad_group_does_not_stop_the_others():
    frame = DATA.with_columns(pos=pl.when(g="b").then(0).otherwise("pos"))
    with pytest.warns(bh.BetahatWarning, match="1 of 3 groups could not be fitted"):
        fits = bh.by_group(bh.ols, "y ~ log(pos)", frame, by="g")
    assert (
        fits.coefficients()["estimate"].is_null().to_list()
        == [False] * 2 + [True] * 2 + [False] * 2
    )
    assert "log(pos) is infinite" in fits.stats()["note"][1] and "log(pos) is infinite" in repr(
        fits
    )
    assert list(fits) == ["a", "c"] and "a" in fits and "b" not in fits


def test_groups_with_labels_of_their_own():
    unit = pl.when(pl.col("t") % 50 > 0).then(pl.format("u{}", pl.col("t") // 2))
    frame = DATA.with_columns(unit=unit, block=pl.col("t") // 80)
    assert_equals_separate_fits(bh.ols, "y ~ x | unit", frame, "block", cluster="unit")


def test_times_stay_times():
    frame = DATA.with_columns(hour=pl.datetime(2024, 1, 1, "b"))
    assert_equals_separate_fits(bh.ols, "y ~ x", frame, "hour")


def test_several_columns_dates_and_missing_groups():
    day = pl.when(pl.col("t") > 4).then(pl.lit(date(2024, 1, 1)) + pl.duration(days="b"))
    frame = DATA.select("y", "x", "g", day=day)
    fits = bh.by_group(bh.ols, "y ~ .", frame, by=["g", "day"])
    key = ("c", date(2024, 1, 2))
    assert fits.stats().row(-1)[:2] == key and fits.stats()["n"].sum() == 395
    assert "5 rows left out" in fits.notes[0].text
    expected = column(bh.ols("y ~ x", frame.filter(g=key[0], day=key[1])))
    assert fits.coefficients()["estimate"][-2:].to_list() == near(expected)
    assert column(fits[key]) == near(expected)


def test_many_groups_print_their_spread():
    fits = bh.by_group(bh.ols, "y ~ x + z", simulated(2000), by="firm")
    assert "40 groups of firm" in repr(fits) and "median" in repr(fits)
    with pytest.warns(bh.BetahatWarning, match="came with a warning"):
        fits = bh.by_group(bh.ols, "lwage ~ union", bh.example("wagepan"), by="nr")
    assert re.search(r"union +246 ", repr(fits))  # Only those who join or leave have an estimate.


def test_command_line():
    done = cli("fit", example_file("wagepan"), "lwage ~ union", "--by", "year", "--json")
    expected = bh.ols("lwage ~ union", bh.example("wagepan").filter(year=1980))
    found = json.loads(done.out)
    assert [row["estimate"] for row in found["coefficients"][:2]] == near(column(expected))
    assert [row["year"] for row in found["stats"]] == list(range(1980, 1988))


def test_refusals():
    with pytest.raises(bh.BetahatError, match=r"by_group takes bh\.ols"):
        bh.by_group(bh.knn, "y ~ x", DATA, by="g")
    with pytest.raises(bh.BetahatError, match="no option 'wieghts'"):
        bh.by_group(bh.ols, "y ~ x", DATA, by="g", wieghts="w")
    with pytest.raises(bh.DataError, match="No group can be fitted"):
        bh.by_group(bh.ols, "y ~ x", DATA.head(9), by="t")
    with pytest.raises(bh.BetahatError, match=r"fits\['a'\]"):
        bh.by_group(bh.ols, "y ~ x", DATA, by="g").explain()
