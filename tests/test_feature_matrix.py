"""Every kind of model against every call, option and command, as docs/limits.md states it.

A cell must work, or refuse with a `BetahatError`; any other exception fails.
"""

import pickle
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl
import pytest
from helpers import cli, simulated
from sklearn.tree import DecisionTreeRegressor

import betahat as bh

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")

DATA = simulated(240).with_columns(firm=pl.col("t") % 12, year=pl.col("t") // 12 % 5)
KINDS = {
    "ols": (bh.ols, "log(pos) ~ {}", {}),
    "lpm": (bh.lpm, "b ~ {}", {}),
    "logit": (bh.logit, "b ~ {}", {}),
    "Firth": (bh.logit, "b ~ {}", {"firth": True}),
    "probit": (bh.probit, "b ~ {}", {}),
    "poisson": (bh.poisson, "n ~ {}", {}),
    "one effect": (bh.ols, "y ~ {} | firm", {}),
    "two effects": (bh.ols, "y ~ {} | firm + year", {}),
    "poisson, effects": (bh.poisson, "n ~ {} | firm + year", {}),
    "clogit": (bh.clogit, "b ~ {} | firm", {}),
    "cre": (bh.probit, "b ~ {}", {"cre": "firm"}),
    "knn": (bh.knn, "y ~ {}", {}),
    "learner": (
        lambda *given, **options: bh.learner(DecisionTreeRegressor(max_depth=2), *given, **options),
        "y ~ {}",
        {},
    ),
}


def fitted(kind, terms="x + z + g", **more):
    fit, formula, options = KINDS[kind]
    return fit(formula.format(terms), DATA, **options, **more)


model = cache(fitted)


def command(name, *more):
    def run(kind):
        fit, formula, options = KINDS[kind]
        flags = [
            flag
            for key, value in options.items()
            for flag in (f"--{key}", value)
            if flag is not True
        ]
        DATA.write_parquet("data.parquet")
        done = cli(
            name,
            "data.parquet",
            formula.format("x + z + g"),
            "--model",
            kind if kind in ("knn", "learner") else fit.__name__,
            *flags,
            *more,
        )
        assert done.status in (0, 2)
        if done.status:
            raise bh.BetahatError(done.err)

    return run


def saved(kind):
    model(kind).save("m.json")
    assert str(bh.load("m.json")) == str(model(kind))


def scored(kind):
    model(kind).save("m.json")
    DATA.write_csv("new.csv")
    if (done := cli("predict", "m.json", "new.csv", "-o", "out.csv")).status:
        raise bh.BetahatError(done.err)


def calling(name, *arguments, **options):
    return lambda kind: str(getattr(model(kind), name)(*arguments, **options))


# Each row of the manual's table, and the calls that must all work or all refuse.
ROWS = {
    "printing, `stats`, pickling": [
        lambda kind: (
            model(kind).stats(),
            model(kind)._repr_html_(),
            str(pickle.loads(pickle.dumps(model(kind)))),
        )
    ],
    "`coefficients`, tests, `bh.table`": [
        *map(calling, ("coefficients", "covariance", "anova")),
        calling("test", "g"),
        lambda kind: bh.compare(fitted(kind, "x"), model(kind)),
        lambda kind: bh.table([model(kind)]),
        command("fit", "--json"),
    ],
    "`weights=`": [lambda kind: fitted(kind, weights="w")],
    "`freq=`": [lambda kind: fitted(kind, freq="f")],
    "`cluster=`": [lambda kind: fitted(kind, cluster="firm")],
    "`with_se(cluster=)`": [calling("with_se", cluster="firm")],
    "HC0, HC1": [calling("with_se", "HC0"), calling("with_se", "HC1")],
    "HC2, HC3": [calling("with_se", "HC2"), calling("with_se", "HC3")],
    "HAC": [calling("with_se", "HAC", time="t")],
    "`predict`, `what_if`": [calling("predict"), calling("what_if", {"x": "+1"}, by="h")],
    "confidence interval": [calling("predict", DATA, interval="confidence")],
    "prediction interval": [calling("predict", DATA, interval="prediction")],
    "`effects`": [calling("effects"), calling("effects", at="mean", by="h"), command("effects")],
    '`effects(scale="model")`': [calling("effects", scale="model", at={"z": [0, 1]})],
    "`classify`": [calling("classify")],
    "`influence`": [calling("influence")],
    "`vif`": [calling("vif")],
    "`check`": [calling("check"), command("check")],
    "`select`": [
        calling("select"),
        calling("select", "exhaustive", criterion="aic"),
        command("select"),
    ],
    "`bh.evaluate`": [lambda kind: str(bh.evaluate(model(kind), folds=3))],
    "`explain`": [calling("explain"), command("explain")],
    "`report`": [command("report", "-o", "r.html")],
    '`plot("fit")`': [calling("plot", "fit")],
    '`plot("checks")`': [calling("plot", "checks")],
    '`plot("coefficients")`': [calling("plot", "coefficients")],
    '`plot("roc")`': [calling("plot", "roc")],
    "`fixed_effects`": [calling("fixed_effects")],
    "`save`, `bh.load`": [saved],
    "`betahat predict`": [scored],
}


def stated():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text("utf-8")
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in page.split("## What works with what")[1].splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in rows}


def outcome(call, kind):
    try:
        call(kind)
    except bh.BetahatError as error:
        assert len(str(error).split()) >= 5, "a refusal gives its reason"
        return "–"
    return "✓"


@pytest.mark.parametrize("row", ROWS)
def test_row(row, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = {
        kind: "".join(dict.fromkeys(outcome(call, kind) for call in ROWS[row])) for kind in KINDS
    }
    plt.close("all")
    assert found == stated()[row]
