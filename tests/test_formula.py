import contextlib

import numpy as np
import polars as pl
import pytest
from helpers import column, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.formula.parser import parse_expression, parse_formula
from betahat.formula.terms import expand

DATA = simulated(60)


def terms(text):
    return " ".join(term.label for term in expand(parse_formula(f"y ~ {text}"), ["p", "q"]).terms)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("(a + b + c)^2 - a:c", "a b c a:b b:c"),
        ("a / b / c", "a a:b a:b:c"),
        ("b:a + a + a", "a b:a"),
        (".^2", "p q p:q"),
        ("x^2 + x**2 + I(x^2)", "x^2"),
        ("log(x)^2 + x^-1", "log(x)^2 x^(-1)"),
        ("`unit price` + 年齢:m²", "unit price 年齢:m²"),
        ("a − b ＋ c", "a c"),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    ("text", "intercept"),
    [("x", True), ("x - 1", False), ("-1 + x", False), ("0 + x + 1", True), ("x - 0", True)],
)
def test_intercept(text, intercept):
    assert expand(parse_formula(f"y ~ {text}")).intercept == intercept


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x z", "operator such as"),
        ("y x", "operator such as"),
        ("~ x", "outcome is missing"),
        ("y ~ x +", "name is needed"),
        ("y ~ (x", "closing"),
        ("y ~ `x", "never closed"),
        ("y ~ factor(g)", r"Write C\(\)"),
        ("y ~ __import__('os')", "no function"),
        ("y ~ x > 0", "inside I"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ poly(x)", "needs a degree"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ poly(x, 2, rwa=TRUE)", "Did you mean 'raw'"),
        ("y ~ log(poly(x, 2))", "term by itself"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ y + x", "both the outcome"),
        ("y ~ 0", "no terms"),
        ("y ~ " + "-" * 500 + "x", "nested"),
        ("y ~ I(" + "(" * 90 + "x" + " * 2 + 1)" * 90 + ")", "nested"),
        ("y ~ " + " * ".join(f"I(x + {i})" for i in range(40)), "5,000 terms"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_formulas_name_the_cause(text, message):
    with pytest.raises(bh.FormulaError, match=message):
        bh.ols(text, DATA)


def test_the_caret_allows_for_wide_characters():
    with pytest.raises(bh.FormulaError) as raised:
        parse_formula("y ~ 年齢 + )")
    assert str(raised.value).splitlines()[-1] == " " * 13 + "^"


def test_a_long_sum_is_not_deep():
    model = bh.ols(f"y ~ I({' + '.join(['x'] * 2000)})", DATA)
    assert column(model)[1] * 2000 == near(column(bh.ols("y ~ x", DATA))[1])


def test_the_dot_leaves_out_row_numbers_and_option_columns():
    data = DATA.select("y", "x", "w", "firm").with_row_index("Unnamed: 0")
    assert bh.ols("y ~ .", data, weights="w", cluster="firm").formula == "y ~ x"


def test_names_match_loosely_only_when_that_is_unique():
    model = bh.ols("Y ~ cafe\u0301", DATA.rename({"x": "café"}))
    assert model.formula == "y ~ café"
    assert [note.code for note in model.notes] == ["name_matched"] * 2
    with pytest.raises(bh.DataError, match="could be"):
        bh.ols("y ~ AB", DATA.rename({"x": "ab", "z": "Ab"}))


def test_comparisons_with_text_and_dates():
    data = DATA.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days="t"))
    by_hand = data.with_columns(late=(pl.col("t") > 30) & (pl.col("g") != "a"))
    model = bh.ols('y ~ I(day > "2020-01-31" & g != "a")', data)
    assert column(model) == near(column(bh.ols("y ~ late", by_hand)))


def test_transforms_are_frozen_inside_other_transforms():
    model = bh.ols("y ~ poly(scale(log(pos)), 2) + ns(center(x)^2, df=2):g", DATA)
    assert model.predict(DATA[5])["estimate"].item() == near(model.predict()["estimate"][5])


def test_levels_are_declared_else_numeric_else_by_code_point():
    def names(values):
        return (
            bh.ols("y ~ C(g)", {"y": np.arange(6.0) ** 2, "g": values})
            .coefficients()["term"]
            .to_list()[1:]
        )

    assert names(["10", "9", "2"] * 2) == ["g[9]", "g[10]"]
    assert names(["b", "Z", "a"] * 2) == ["g[a]", "g[b]"]
    assert names(
        pl.Series(["lo", "mid", "hi"] * 2, dtype=pl.Enum(["none", "lo", "mid", "hi"]))
    ) == ["g[mid]", "g[hi]"]


def test_levels_alike_but_for_case_warn_and_lower_merges_them():
    data = DATA.with_columns(
        g=pl.when(pl.col("t") < 20).then(pl.col("g").str.to_uppercase() + " ").otherwise("g")
    )
    with pytest.warns(bh.BetahatWarning, match=r"'A ' / 'a'.*lower\(g\)"):
        bh.ols("y ~ g", data)
    assert column(bh.ols("y ~ lower(g)", data)) == near(column(bh.ols("y ~ g", DATA)))


PIECES = [
    *"xzgy01.()+-*/:^|~,=!<&`\"' ",
    "log(",
    "I(",
    "C(",
    "poly(",
    "ns(",
    "cut(",
    "offset(",
    "lower(",
    "2",
    "df=2",
    "pos",
]


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@settings(max_examples=400)
@given(
    st.one_of(
        st.text(max_size=20),
        st.lists(st.sampled_from(PIECES), max_size=9).map(lambda p: "y~" + "".join(p)),
    )
)
def test_any_text_gives_a_model_that_can_be_spelled_out_or_an_error(text):
    model = None
    with contextlib.suppress(bh.BetahatError):
        model = bh.ols(text, DATA)
    assert model is None or bh.ols(model.formula, DATA).stats()["rse"] == near(
        model.stats()["rse"], abs=1e-12
    )


ARITHMETIC = st.recursive(
    st.sampled_from(["x", "2", "`a b`"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([*"+-*/^<&|", "=="]), inner).map(
            lambda t: f"({' '.join(t)})"
        ),
        st.tuples(st.sampled_from(["-", "!", "log"]), inner).map(lambda t: f"({t[0]}({t[1]}))"),
    ),
)


@settings(max_examples=200)
@given(ARITHMETIC)
def test_canonical_text_parses_back_to_the_same_tree(text):
    tree = parse_expression(text)
    assert parse_expression(tree.text) == tree
