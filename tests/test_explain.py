"""Each number in the sentences is tied to its source, and each rule of wording holds."""

import json
import re

import numpy as np
import polars as pl
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from helpers import cli, example_file, near, simulated, value
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.analyse.reading.joint import interaction_test, variable_test
from betahat.present.explain.rounding import alike, share, short

DATA, WAGES, MROZ = simulated(), bh.example("wage1"), bh.example("mroz")
NUMBER = r"[−+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
ENDS = ("estimate", "conf_low", "conf_high")
CAUSAL = r"effect of|causes|drives|impact|leads to|no relationship|assumption met|\bnan\b"


def parsed(text):
    return float(text.replace("−", "-").replace(",", ""))


def rounds(text, exact):
    """Whether `text` is `exact` to the digits that it shows."""
    return abs(parsed(text) - exact) <= 0.5001 * 10.0 ** -len(text.partition(".")[2])


def quoted(line):
    """Each estimate with its interval, as signed text."""
    found = re.findall(
        rf"(lower by |higher by )?({NUMBER})[^()\d]*\((?:nominal )?(?:\d+% interval )?"
        rf"({NUMBER})%? to ({NUMBER})%?\)",
        line,
    )
    return [
        (f"−{size}", f"−{high}", f"−{low}") if way == "lower by " else (size, low, high)
        for way, size, low, high in found
    ]


def assert_quotes(triples, table, times=1):
    for texts, row in zip(triples, table.select(ENDS).rows(), strict=True):
        assert all(rounds(t, times * exact) for t, exact in zip(texts, row, strict=True)), texts


MODELS = {
    "levels": lambda: bh.ols("y ~ x + z + pos + g + h", DATA),
    "products": lambda: bh.ols("y ~ x * h + z * pos", DATA, weights="w", cluster="firm"),
    "curves": lambda: bh.ols("log(wage) ~ exper + exper^2 + log(educ + 1) + female", WAGES),
    "root": lambda: bh.ols("sqrt(pos) ~ x + I(z > 0)", DATA),
    "probit": lambda: bh.probit("b ~ x * h + g", DATA),
    "lpm": lambda: bh.lpm("b ~ x + z", DATA, freq="f"),
    "poisson": lambda: bh.poisson("n ~ x + g + offset(log(pos))", DATA),
    "absorbed": lambda: bh.poisson("n ~ x + z | firm", DATA),
    "clogit": lambda: bh.clogit("b ~ x + g | firm", DATA),
    "cre": lambda: bh.logit("b ~ x + z", DATA, cre="firm"),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_quoted_number_is_in_the_table_and_no_word_is_causal(name):
    found = MODELS[name]().explain()
    for variable, line in found.lines.items():
        assert_quotes(quoted(line), found.table.filter(variable=variable))
    assert not re.search(CAUSAL, str(found).lower())
    assert [line for line in str(found).splitlines() if line in found.lines.values()] == list(
        found.lines.values()
    )


def test_a_level_model_quotes_its_coefficients():
    model = bh.ols("y ~ x + z + g", DATA)
    lines, table = model.explain(level=0.9).lines, model.coefficients(0.9)
    assert lines["x"].startswith("Each extra unit of x goes with y higher by")
    assert "lower by" in lines["z"] and "90% interval" in lines["z"]
    assert_quotes(quoted(" ".join(lines.values())), table[1:])


def test_logs_are_exact_percentages_of_the_typical_outcome():
    found = bh.ols("log(wage) ~ female", WAGES).explain()  # Wooldridge: the slope is -0.397
    assert "typical wage lower by 32.8%" in found.lines["female"]
    assert "39.7" not in str(found) and "geometric mean" in str(found)
    assert bh.ols("log10(wage) ~ female", WAGES).explain().lines == found.lines


def test_log_log_and_level_log():
    houses = bh.example("hprice1")
    outside = smf.ols("np.log(price) ~ np.log(sqrft)", houses.to_pandas()).fit()
    slope = outside.params.iloc[1]
    line = bh.ols("log(price) ~ log(sqrft)", houses).explain().lines["sqrft"]
    assert line.startswith("1% more sqrft") and f"an elasticity of {slope:.3f}" in line
    assert rounds(quoted(line)[0][0], 100 * (1.01**slope - 1))
    model = bh.ols("price ~ log(sqrft)", houses)
    line = model.explain().lines["sqrft"]
    assert line.startswith("10% more sqrft")
    assert_quotes(quoted(line), model.coefficients()[1:], np.log(1.1))


def test_probabilities_are_points_beside_the_base_rate():
    formula = "inlf ~ nwifeinc + educ + age + kidslt6"
    found = bh.logit(formula, MROZ).explain()
    outside = smf.logit(formula, MROZ.to_pandas()).fit(disp=0).get_margeff()
    assert found.table["estimate"].to_numpy() == near(100 * outside.margeff, 1e-6)
    assert found.table["conf_low"].to_numpy() == near(100 * outside.conf_int()[:, 0], 1e-5)
    assert "56.8%" in str(found) and "percentage points" in found.lines["educ"]


def test_odds_and_counts_are_percentages():
    for model, subject in ((MODELS["clogit"](), "odds"), (MODELS["absorbed"](), "expected n")):
        line = model.explain().lines["x"]
        assert f"{subject} higher by" in line
        assert rounds(quoted(line)[0][0], 100 * np.expm1(value(model, "x")))
        assert "within the same firm" in str(model.explain())


def test_an_interaction_gives_the_average_and_then_each_group():
    model = bh.ols(
        "y ~ x * g", DATA.with_columns(y=pl.col("y") + pl.col("x") * (pl.col("g") == "c"))
    )
    line = model.explain().lines["x"]
    assert line.startswith("On average") and "This depends on g" in line
    assert_quotes(quoted(line)[:1], model.effects("x"))
    assert_quotes(quoted(line)[1:], model.effects("x", by="g"))


def test_a_square_gives_slopes_and_its_turning_point():
    model = bh.ols("wage ~ exper + exper^2", WAGES)  # Wooldridge, section 6.2: 24.4 years
    found = model.explain(units={"exper": "years"})
    assert "peaks near 24.3 years" in found.lines["exper"] and "28% of the rows" in str(found)
    linear, square = value(model, "exper"), value(model, "exper^2")
    gradient = np.array([0, -1 / (2 * square), linear / (2 * square**2)])
    peak = found.table.filter(contrast="peak").row(0, named=True)
    margin = 1.96451 * np.sqrt(gradient @ model.covariance() @ gradient)  # qt(0.975, 523)
    assert peak["estimate"] == near(-linear / (2 * square))
    assert peak["conf_high"] - peak["estimate"] == near(margin, 1e-4)
    for at, slope in found.table.drop_nulls("at").select("at", "estimate").rows():
        assert slope == near(linear + 2 * square * float(at.split()[-1]))
    young = bh.ols("wage ~ exper + exper^2", WAGES.filter(pl.col("exper") < 8))
    assert not 1 <= -value(young, "exper") / (2 * value(young, "exper^2")) <= 7
    assert "near" not in young.explain().lines["exper"]


def test_an_interval_that_holds_zero_says_what_it_rules_out():
    model = bh.ols("y ~ x + pos", DATA)
    line = model.explain().lines["pos"]
    assert line.startswith("The data cannot tell") and "rules out" in line
    assert_quotes(quoted(line), model.coefficients()[2:])


def test_a_u_shape_is_not_called_unclear():
    data = DATA.with_columns(u=(pl.col("x") - pl.col("x").mean()) ** 2 + pl.col("z") / 5)
    line = bh.ols("u ~ x + x^2", data).explain().lines["x"]
    assert line.startswith("x is related to the outcome") and "is lowest near" in line


def conclusions(model):
    words = "cannot tell|higher by|lower by|depends on|differs|peaks|is lowest"
    lines = model.explain().lines
    return {name: re.findall(words, line) for name, line in lines.items()}


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["ols", "logit"]))
def test_base_level_centring_and_row_order_change_no_conclusion(seed, kind):
    data, fit = simulated(200, seed), getattr(bh, kind)
    left = "y" if kind == "ols" else "b"
    plain = fit(f"{left} ~ x * g + z + z^2", data)
    shuffled = fit(plain.formula, data.sample(fraction=1, shuffle=True, seed=seed))
    assert shuffled.explain().lines == plain.explain().lines
    for right in (
        'center(x) * C(g, base="c") + poly(z, 2)',
        'I(x - 50) * C(g, coding="sum") + scale(z) + scale(z)^2',
        "g + g:x + z + z^2",
        "0 + g + x + g:x + z + z^2",
    ):
        other = fit(f"{left} ~ {right}", data)
        assert conclusions(other) == conclusions(plain)
        assert other.explain().lines["x"] == plain.explain().lines["x"]


@pytest.mark.parametrize("right", ["x * g", "g / x", "0 + g + g:x"])
def test_joint_tests_are_the_partial_f_under_any_coding(right):
    frame, fit = DATA.to_pandas(), bh.ols(f"y ~ {right}", DATA)._fit
    whole = smf.ols("y ~ x * g", frame).fit()
    tests = {"y ~ x": variable_test(fit, "g"), "y ~ g": variable_test(fit, "x")}
    for smaller, test in {**tests, "y ~ x + g": interaction_test(fit, "x", "g")}.items():
        statistic, p_value, df = whole.compare_f_test(smf.ols(smaller, frame).fit())
        assert test[1:] == near((statistic, df, p_value))


def test_a_selected_model_makes_no_claim_of_significance():
    text = str(bh.ols("y ~ x + z + pos + g", DATA).select(keep="pos").model.explain())
    assert "nominal 95% interval" in text and "Caution: A search" in text
    assert "cannot tell" not in text and "differs" not in text.partition("Caution")[0]


def test_the_most_serious_caveat_stands_beside_the_sentences():
    model = bh.ols("mpg ~ horsepower", bh.example("Auto"))
    finding = model.check().table.filter(check="nonlinearity")["finding"].item()
    assert model.explain().cautions == [finding] and f"Caution: {finding}" in str(model.explain())


def test_variables_without_an_estimate_say_why():
    data = DATA.with_columns(twice=2 * pl.col("x"), same=pl.lit("k"))
    with pytest.warns(bh.BetahatWarning):
        lines = bh.ols("y ~ x + twice + same + z", data).explain().lines
    assert all("cannot be told apart" in lines[name] for name in ("x", "twice"))
    assert "one value" in lines["same"] and "lower by" in lines["z"]


def test_a_slope_that_is_infinite_somewhere_gives_way_to_a_step():
    model = bh.ols("y ~ sqrt(n)", DATA)
    assert_quotes(quoted(model.explain().lines["n"])[:1], model.effects(change={"n": 1}))


def test_a_step_never_takes_a_probability_past_its_bounds():
    rng = np.random.default_rng(1)
    size = np.exp(3 * rng.normal(size=400))
    model = bh.logit("big ~ size", {"size": size, "big": size + rng.normal(0, 0.2, 400) > 0.5})
    contrast, points = model.explain().table.select("contrast", "estimate").row(0)
    assert 3 < points < 40
    assert points == pytest.approx(100 * float(contrast) * model.effects()["estimate"][0])


def test_an_empty_cell_leaves_the_same_tests_and_verdict_under_every_base():
    data = DATA.filter((pl.col("g") != "a") | (pl.col("h") != "u"))
    with pytest.warns(bh.BetahatWarning):
        models = [bh.ols(f'y ~ C(g, base="{base}") * h', data) for base in "ab"]
    # The cells that exist, as one factor, are the same model at full rank.
    cells = data.with_columns(cell=pl.col("g") + pl.col("h")).to_pandas()
    big, small = (smf.ols(f"y ~ {terms}", cells).fit() for terms in ("cell", "g + h"))
    for model in models:
        test = interaction_test(model._fit, "g", "h")
        assert (test.statistic, test.df) == pytest.approx(big.compare_f_test(small)[::2])
        assert model.explain().lines["g"].startswith("Across the")


def test_a_level_that_decides_the_outcome_is_never_called_unclear():
    data = DATA.with_columns(b=(pl.col("z") > 0) | (pl.col("g") == "a"))
    for base in "ab":
        with pytest.warns(bh.BetahatWarning, match="Separation"):
            model = bh.logit(f'b ~ x + C(g, base="{base}")', data)
        assert model.explain().lines["g"].startswith("The model compares")


def test_rounding_error_in_a_perfect_fit_is_no_finding():
    with pytest.warns(bh.BetahatWarning, match="perfect"):
        model = bh.ols("y ~ x + z", DATA.with_columns(y=3 * pl.col("x") + 1))
    assert "goes with no difference" in model.explain().lines["z"]


def test_many_levels_are_summed_up():
    model = bh.ols("y ~ many", DATA)
    ordered = model.effects().sort("estimate")
    assert_quotes(quoted(model.explain().lines["many"]), ordered[[0, -1]])
    wide = bh.ols("y ~ C(id)", simulated(1500).with_columns(id=pl.col("t") % 150))
    assert "of two common ones" in wide.explain().lines["id"]


def test_steps_suit_the_range():
    data = DATA.with_columns(big=pl.col("x") * 5000, part=pl.col("pos") / 10)
    model = bh.ols("y ~ big + part", data)
    lines = model.explain().lines
    assert lines["big"].startswith("Each extra 1,000 of big") and "0.1 of part" in lines["part"]
    assert_quotes(quoted(lines["big"]), model.coefficients()[1:2], 1000)


def test_small_amounts_are_not_rounded_to_nothing():
    data = DATA.with_columns(amount=(4 * pl.col("z")).exp())
    found = bh.ols("y ~ x * log(amount)", data).explain().table.filter(variable="x")
    values = [float(at.split()[-1]) for at in found["at"].drop_nulls()]
    assert values == near(np.quantile(data["amount"], [0.1, 0.5, 0.9]), 0.05)


def test_labels_and_units():
    model = bh.ols("wage ~ educ", WAGES)
    found = model.explain(labels={"educ": "schooling"}, units={"educ": "years", "wage": "$"})
    assert found.lines["educ"] == (  # Wooldridge, example 2.4: 54 cents
        "Each extra year of schooling goes with wage higher by $0.541 "
        "(95% interval $0.437 to $0.646)."
    )
    for wrong, message in (
        ({"labels": {"edu": "x"}}, "'educ'"),
        ({"units": ["a"]}, "text by name"),
    ):
        with pytest.raises(bh.BetahatError, match=message):
            model.explain(**wrong)


def test_labels_come_from_stata_files(tmp_path):
    frame, path = WAGES.select("wage", "educ").to_pandas(), tmp_path / "w.dta"
    pyreadstat.write_dta(frame, path, column_labels=["hourly pay", "schooling"])
    model = bh.ols("wage ~ educ", path)
    assert "of schooling goes with hourly pay" in str(model.explain())
    assert "of school goes with hourly pay" in str(model.explain(labels={"educ": "school"}))


def test_users_text_stays_text():
    odd = {"a": "a vs b", "b": "<i>{0}\x1b[31m"}
    found = bh.ols("y ~ g", DATA.with_columns(pl.col("g").replace(odd))).explain()
    assert "against <i>{0}\\x1b[31m," in str(found) and "for a vs b" in str(found)
    assert "<i>" not in found._repr_html_() and "&lt;i&gt;" in found._repr_html_()


@settings(derandomize=True)
@given(st.floats(-1e15, 1e15, allow_subnormal=False), st.floats(1e-4, 1e6))
def test_numbers_in_prose_keep_their_value(number, scale):
    assert parsed(short(number)) == near(number, 0.006)
    (text,) = alike([number], scale)
    assert (parsed(text) == 0) == (number == 0)
    assert abs(parsed(text) - number) <= max(0.006 * abs(number), 0.006 * scale)


def test_shares_are_never_rounded_to_all_or_nothing():
    shares = [share(each) for each in (0, 1e-5, 0.5, 0.99999, 1)]
    assert shares == ["0.0%", "under 0.1%", "50.0%", "over 99.9%", "100.0%"]


def test_the_command():
    arguments = ("explain", example_file("wage1"), "log(wage) ~ educ")
    done = cli(*arguments, "--label", "educ=schooling", "--unit", "educ=years")
    assert done.status == 0 and "Each extra year of schooling" in done.out
    found = json.loads(cli(*arguments, "--json").out)
    assert found["table"][0]["estimate"] == near(100 * np.expm1(0.0827444), 1e-5)
    assert "8.63%" in found["lines"]["educ"]
    assert cli(*arguments, "--label", "educ").status == 2
