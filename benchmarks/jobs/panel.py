"""Absorbed effects, conditional logit, and many regressions at once."""

from functools import partial

import numpy as np
import polars as pl

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job, R
from benchmarks.tables import formula, xs


def with_effects(ids, columns, rng):
    """Columns correlated with the effects of `ids`; outcomes y, b (binary), n (a count)."""
    effects = sum(rng.normal(0, 0.5, codes.max() + 1)[codes] for codes in ids.values())
    table = {name: rng.normal(size=len(effects)) + 0.5 * effects for name in xs(columns)}
    slopes = rng.normal(size=columns) / np.sqrt(columns)
    index = effects + sum(slope * x for slope, x in zip(slopes, table.values(), strict=True))
    table["y"] = index + rng.normal(size=len(index))
    table["b"] = (index + rng.logistic(size=len(index)) > 0).astype(float)
    table["n"] = rng.poisson(np.exp(index / 2)).astype(float)
    return pl.DataFrame(table | ids)


def crossed(rows, columns=10, rows_per_id=20, **levels):
    rng = np.random.default_rng(0)
    sizes = {"id": rows // rows_per_id, **levels}
    return with_effects({k: rng.integers(0, size, rows) for k, size in sizes.items()}, columns, rng)


def in_runs(rows, length, columns=5):
    return with_effects({"id": np.arange(rows) // length}, columns, np.random.default_rng(0))


def workers(rows, reach=None):
    """Ten years of workers in firms of about ten. Each year 2% move, within `reach` if given."""
    rng, count = np.random.default_rng(0), rows // 10
    firms = count // 10
    moves = rng.integers(-(reach or firms), (reach or firms) + 1, (count, 10))
    path = np.cumsum(moves * (rng.random((count, 10)) < 0.02), axis=1)
    firm = (rng.integers(0, firms, (count, 1)) + path) % firms
    ids = {"id": np.arange(rows) // 10, "firm": firm.ravel(), "year": np.arange(rows) % 10}
    return with_effects(ids, 10, rng)


def absorbing(
    name, title, table, effects, kind="ols", form="polars", rows=1_000_000, tolerance=1e-5, **more
):
    outcome, function, options = "y", "feols", "cluster = ~id"
    if kind == "poisson":  # Likelihood models carry no (n − 1)/(n − k) in their clustered errors.
        outcome, function, options = "n", "fepois", f"{options}, ssc = ssc(K.adj = FALSE)"
    model = f"{formula(outcome, *xs(10))} | {effects}"
    size = "1M × 10" if rows == 1_000_000 else f"{rows // 1000}k × 10"
    ours = peers.ours(kind, model, form, cluster="id")
    theirs = {"R fixest": peers.fixest(model.replace(":", "^"), options, function)}
    return Job(name, title, size, rows, table, ours, theirs, tolerance=tolerance, **more)


def our_groups(data):
    table = data.polars

    def call():
        found = bh.by_group(bh.ols, formula("y", *xs(5)), table, by="id").coefficients()
        return found.filter(term="x0").select("estimate", "std_error").to_numpy()

    return call


def polars_ols_groups(data):
    import polars_ols  # noqa: F401

    table = data.polars
    fit = pl.col("y").least_squares.ols(*map(pl.col, xs(5)), add_intercept=True, mode="statistics")

    def call():
        found = table.group_by("id").agg(fit.first().alias("fit")).sort("id").unnest("fit")
        return found.select(pl.col("coefficients", "standard_errors").list.first()).to_numpy()

    return call


def conditional(name, title, length, **settings):
    model = formula("b", *xs(5))
    peer = R("survival", f'coef(summary(clogit({model} + strata(id), d)))["x0", c(1, 3)]')
    table, ours = partial(in_runs, length=length), peers.ours("clogit", f"{model} | id")
    return Job(name, title, "200k × 5", 200_000, table, ours, {"R survival": peer}, 4, **settings)


two = partial(crossed, firm=500)
shape = partial(absorbing, group="shapes")

JOBS = [
    absorbing("absorbed", "OLS absorbing 50,000 and 500 levels, clustered", two, "id + firm"),
    absorbing("absorbed-poisson", "Poisson, likewise", two, "id + firm", "poisson", tolerance=1e-4),
    absorbing(
        "three-effects",
        "OLS absorbing 50,000, 500 and 20 levels",
        partial(two, year=20),
        "id + firm + year",
    ),
    absorbing("few-movers", "OLS absorbing workers and firms, few moves", workers, "id + firm"),
    conditional("clogit", "Conditional logit, groups of 8", 8),
    Job(
        "by-group",
        "5,000 separate regressions",
        "1M × 5",
        1_000_000,
        partial(crossed, columns=5, rows_per_id=200),
        our_groups,
        {"polars-ols": polars_ols_groups},
    ),
    shape("one-effect", "OLS absorbing 50,000 levels", crossed, "id"),
    shape(
        "combined-effect", "OLS absorbing id + firm:year", partial(two, year=20), "id + firm:year"
    ),
    shape(
        "singletons",
        "OLS absorbing 400,000 levels, from pandas",
        partial(crossed, rows_per_id=2, firm=500),
        "id + firm",
        form="pandas",
    ),
    shape("few-movers-years", "Workers, firms and years, few moves", workers, "id + firm + year"),
    shape(
        "local-movers",
        "Workers who move only nearby",
        partial(workers, reach=50),
        "id + firm",
        rows=700_000,
        tolerance=1e-4,
    ),
    conditional("clogit-large", "Conditional logit, groups of 40", 40, group="shapes"),
]
