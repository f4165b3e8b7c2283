import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from helpers import simulated
from rich.cells import cell_len

import betahat as bh

DATA, WAGES = simulated(), bh.example("wage1")
ODD = r"[a]*|b_1^2 & 5% #$x$ {c} ~\input{z} <b id=q>--"


def cells(models, **options):
    """The table as rows of text, read back from its HTML."""
    rows = []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, _):
            assert tag in ("table", "caption", "thead", "tbody", "tr", "th", "td", "span")
            if tag == "tr":
                rows.append([])
            elif tag in ("td", "th"):
                rows[-1].append("")

        def handle_data(self, text):
            if rows and rows[-1]:
                rows[-1][-1] += text.strip("\n")

    Reader().feed(bh.table(models, format="html", **options))
    return rows


def named(rows, name, below=0):
    return rows[[row[0] for row in rows].index(name) + below][1:]


def odd_models():
    data = DATA.with_columns(pl.col("g").replace({"b": ODD}), **{"*é%": pl.col("x")})
    return {
        "[1] R&D": bh.ols('y ~ `*é%` + C(g, base="a") + z^2', data, cluster="firm"),
        "$b$": bh.logit("b ~ `*é%` + z", data),
    }


def test_wooldridges_wage_equations():
    # Examples 2.10 and 3.2 of Introductory Econometrics.
    models = [bh.ols(f"log(wage) ~ {right}", WAGES) for right in ("educ", "educ + exper + tenure")]
    rows = cells(models, digits=3)
    assert rows[:2] == [["", "(1)", "(2)"], ["", "log(wage)", "log(wage)"]]
    assert named(rows, "educ") == ["0.083***", "0.092***"]
    assert named(rows, "educ", 1) == ["(0.008)", "(0.007)"]
    assert named(rows, "exper") == ["", "0.004*"]
    assert named(rows, "Observations") == ["526", "526"]
    assert named(rows, "R²") == ["0.186", "0.316"]


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html"])
def test_every_format_has_the_estimates_to_four_digits(format):
    model = bh.ols("y ~ x + z", DATA)
    text = bh.table(model, format=format)
    assert isinstance(text, str) and repr(text) == str(text)
    for number in model.coefficients().select("estimate", "std_error").to_numpy().ravel():
        assert f"{abs(number):#.4g}" in text


def test_rows_line_up_whatever_the_order_of_a_product():
    rows = cells([bh.ols("y ~ x * g", DATA), bh.ols("y ~ g * x", DATA)])
    first, second = named(rows, "x:g[b]")
    assert first == second and not any(row[0] == "g[b]:x" for row in rows)


def test_choices():
    model = bh.ols("y ~ x * h + log(pos)", DATA)
    labels = {"x": "Dose", "pos": "size", "Intercept": "Constant", "y": "Yield"}
    rows = cells(model, labels=labels, terms=["pos", "x", "Intercept"], stats="aic", beneath="none")
    assert [row[0] for row in rows[2:]] == ["log(size)", "Dose", "Dose × h[v]", "Constant", "AIC"]
    assert rows[1][1] == "Yield"
    low, high = model.coefficients(0.9).filter(term="x").select("conf_low", "conf_high").row(0)
    rows = cells(model, beneath="interval", level=0.9, digits=2, stars=False)
    assert named(rows, "x", 1) == [f"[{low:.2f}, {high:.2f}]"] and "*" not in str(rows)


def test_a_small_estimate_is_not_shown_as_zero():
    model = bh.ols("y ~ x", DATA.with_columns(pl.col("x") * 1e4))
    assert named(cells(model, digits=2, stars=False), "x") == ["6e−05"]


def test_effects_and_ratios():
    models = {kind: getattr(bh, kind)("b ~ x + h", DATA) for kind in ("lpm", "logit", "probit")}
    rows = cells(models, effects={"at": "mean"}, digits=5, stars=False)
    assert named(rows, "x") == [
        f"{m.effects('x', at='mean')['estimate'][0]:.5f}" for m in models.values()
    ]
    assert named(rows, "Model") == ["Linear probability model", "Logit", "Probit"]
    assert "h (v vs u)" in bh.table(models, effects=True)
    logit = models["logit"]
    text = bh.table(logit, exponentiate=True, digits=3)
    assert "odds ratios" in text and f"{np.exp(logit.coefficients()['estimate'][1]):.3f}" in text


def test_panels_selection_and_saved_models(tmp_path):
    bh.ols("y ~ x", DATA).save(tmp_path / "m.json")
    models = {
        "saved": bh.load(tmp_path / "m.json"),
        "within": bh.ols("y ~ x | firm", DATA, cluster="firm"),
        "cre": bh.logit("b ~ x", DATA, cre="firm"),
        "chosen": bh.ols("y ~ x + pos", DATA).select().model,
    }
    rows = cells(models)
    assert named(rows, "firm effects") == ["No", "Yes", "No", "No"]
    assert [text.count("*") for text in named(rows, "x")] == [3, 3, 3, 0]
    assert named(rows, "mean(x | firm)")[2] and named(rows, "Within R²")[1]
    assert "A search chose the terms of chosen" in bh.table(models)


def test_a_term_with_no_estimate_is_marked():
    with pytest.warns(bh.BetahatWarning):
        model = bh.ols("y ~ x + I(2 * x)", DATA)
    assert named(cells(model), "I(2 * x)") == ["–"] and "no estimate" in bh.table(model)


def test_users_text_stays_text():
    models = odd_models()
    assert named(cells(models), f"g[{ODD}]") and cells(models)[0][1] == "[1] R&D"
    markdown = bh.table(models, format="markdown")
    lines = markdown.partition("\n\n")[0].splitlines()
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {4}
    assert "<b" not in markdown and r"\$x\$" in markdown
    latex = bh.table(models, format="latex")
    assert r"\input" not in latex and r"5\% \#\$x\$ \{c\}" in latex and "--" not in latex


def test_text_columns_line_up_in_any_script():
    text = bh.table(bh.ols("y ~ x + z", DATA), labels={"x": "広告費\n"}, stats=())
    points = {cell_len(line.partition(".")[0]) for line in text.splitlines()[3:9]}
    assert len(points) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "word"}, "'latex'"),
        ({"stats": ["r3"]}, "stats has no 'r3'"),
        ({"terms": "q"}, "terms has no 'q'"),
        ({"labels": {"xx": "a"}}, "Did you mean 'x'"),
        ({"digits": -1}, "whole number"),
        ({"effects": {"att": "mean"}}, "Did you mean 'at'"),
        ({"effects": True, "exponentiate": True}, "applies to coefficients"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.table(bh.ols("y ~ x", DATA), **options)


def test_only_regressions_have_a_column():
    for models in ([], [bh.knn("y ~ x", DATA, k=3)], "y ~ x"):
        with pytest.raises(bh.BetahatError, match="table"):
            bh.table(models)


@pytest.mark.latex
def test_latex_compiles_with_no_package(tmp_path):
    assert shutil.which("pdflatex"), "This test needs pdflatex on the PATH."
    models = {**odd_models(), "fe": bh.ols("y ~ x * h | firm:g", DATA, se="HAC", time="t")}
    tables = [
        bh.table(models, format="latex", **options)
        for options in ({}, {"beneath": "interval"}, {"beneath": "p_value", "labels": {"x": "[x]"}})
    ]
    body = "\n\n".join(tables)
    source = f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    (tmp_path / "table.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "table.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert "Missing character" not in (tmp_path / "table.log").read_text("latin-1")


def test_a_factor_coded_in_different_ways_is_pointed_out():
    data = simulated()
    usual, summed = (bh.ols(f"y ~ {term}", data) for term in ("g", 'C(g, coding="sum")'))
    assert "g is coded against a in (1) and to sum to zero in (2)." in bh.table(
        [usual, summed], format="markdown"
    )
    assert "coded" not in bh.table([usual, usual])
