"""Searches among terms, the fit included."""

from functools import partial

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.job import Job, R
from benchmarks.tables import formula, simulated, xs


def sparse(rows, columns):
    """A quarter of the columns matter, and the rest are left for the search to find out."""
    useful = simulated(rows, columns // 4)
    rng = np.random.default_rng(2_000)
    shared = useful["x0"].to_numpy()
    return useful.with_columns(
        pl.Series(name, rng.normal(size=rows) + 0.3 * shared)
        for name in xs(columns)[columns // 4 :]
    )


def subsets(name, title, method, rows, columns, table=sparse, **settings):
    """Both sides answer with the residual sum of squares of each size."""
    terms = formula("y", *xs(columns))

    def ours(data):
        frame = data.polars
        return lambda: bh.ols(terms, frame).select(method).table.sort("size")["rss"][1:]

    leaps = (
        f'summary(regsubsets({terms}, d, nvmax = {columns}, method = "{method}", really.big = '
        "TRUE))$rss"
    )
    size = f"{f'{rows // 1000}k' if rows >= 1000 else rows} × {columns}"
    peers = {"R leaps": R("leaps", leaps)}
    return Job(name, title, size, rows, partial(table, columns=columns), ours, peers, **settings)


def logit_steps(name, title, method, rows, columns, **settings):
    """Both sides answer with the chosen model's BIC."""
    terms = formula("b", *xs(columns))

    def ours(data):
        frame = data.polars
        return lambda: bh.logit(terms, frame).select(method).model.stats()["bic"]

    start, direction = (terms, "backward") if method == "backward" else ("b ~ 1", "both")
    step = (
        f'BIC(step(glm({start}, binomial, d), {terms}, direction = "{direction}", '
        "k = log(nrow(d)), trace = 0))"
    )
    size = f"{f'{rows // 1000}k' if rows >= 1000 else rows} × {columns}"
    peers = {"R step": R("", step)}
    return Job(name, title, size, rows, partial(sparse, columns=columns), ours, peers, **settings)


JOBS = [
    subsets("forward", "Forward selection, fit included", "forward", 100_000, 50),
    subsets(
        "subsets", "Best subsets of every size, fit included", "exhaustive", 100_000, 40, simulated
    ),
    logit_steps("logit-step", "Logit, mixed selection by BIC", "mixed", 20_000, 20),
    subsets(
        "subsets-sparse",
        "Best subsets, few terms useful",
        "exhaustive",
        100_000,
        40,
        group="shapes",
    ),
    subsets(
        "subsets-small", "Best subsets, small", "exhaustive", 300, 20, calls=20, group="shapes"
    ),
    subsets("forward-wide", "Forward selection, wide", "forward", 10_000, 400, group="shapes"),
    subsets("backward-wide", "Backward selection, wide", "backward", 10_000, 400, group="shapes"),
    logit_steps(
        "logit-backward", "Logit, backward selection", "backward", 10_000, 20, group="shapes"
    ),
    logit_steps(
        "logit-step-small", "Logit, mixed selection, small", "mixed", 500, 12, group="shapes"
    ),
]
