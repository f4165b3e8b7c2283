"""All checks and influence measures of a model that is already fitted."""

from functools import partial

import polars as pl

import betahat as bh
from benchmarks.job import Job, R
from benchmarks.tables import formula, simulated, xs

LINEAR = """h <- hatvalues(m); t <- rstudent(m); cook <- cooks.distance(m); v <- vif(m)
c(max(h), max(cook), sum(abs(t) > 3), v[1], resettest(m)$statistic, bptest(m)$statistic)"""
BINARY = """h <- hatvalues(m); t <- rstudent(m); cook <- cooks.distance(m); v <- vif(m)
c(max(h), max(cook), sum(abs(t) > 3), v[1])"""


def ours(kind, text):
    def prepare(data):
        model = getattr(bh, kind)(text, data.polars)
        wanted = ["nonlinearity", "unequal_variance"] if kind == "ols" else []

        def call():
            found = dict(model.check().table.select("check", "statistic").rows())
            most = model.influence().select(pl.max("leverage", "cooks_distance")).row(0)
            return [*most, found["outliers"], model.vif()["vif"][0], *map(found.get, wanted)]

        return call

    return prepare


def job(name, title, rows, columns, factors=(), kind="ols", table=simulated, **settings):
    text = formula("y" if kind == "ols" else "b", *xs(columns), *(f"g{size}" for size in factors))
    fit = f"lm({text}, d)" if kind == "ols" else f"glm({text}, binomial, d, epsilon = 1e-12)"
    peer = R("car lmtest", LINEAR if kind == "ols" else BINARY, f"m <- {fit}")
    size = f"{rows // 10**6}M" if rows >= 10**6 else f"{rows // 1000}k" if rows >= 1000 else rows
    return Job(
        name,
        title,
        f"{size} × {columns}",
        rows,
        partial(table, columns=columns, factors=factors),
        ours(kind, text),
        {"R stats, car, lmtest": peer},
        **{"group": "shapes", "tolerance": 1e-4, **settings},
    )


def faulty(rows, columns, factors):
    """A curve and a funnel, so that remedies are searched for and tried out."""
    x0, x1, y = pl.col("x0"), pl.col("x1"), pl.col("y")
    return simulated(rows, columns, factors).with_columns(y=y * (0.3 * x1).exp() + x0**2)


JOBS = [
    job("checks", "All checks and influence measures", 1_000_000, 20, target=8, group="targets"),
    job("checks-faulty", "Checks that find faults, with remedies", 1_000_000, 20, table=faulty),
    job("checks-logit", "Checks of a logit", 1_000_000, 20, kind="logit"),
    job("checks-levels", "Checks with a factor of 200 levels", 50_000, 5, (200,)),
    job("checks-wide", "Checks of a wide model", 20_000, 200),
    job("checks-small", "Checks of a small model, per call", 200, 3, calls=50, scales=False),
]
