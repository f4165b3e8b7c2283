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


def search(name, title, rows, columns, table, answer, peers, settings):
    def ours(data):
        return partial(answer, data.polars)

    size = f"{f'{rows // 1000}k' if rows >= 1000 else rows} × {columns}"
    return Job(name, title, size, rows, partial(table, columns=columns), ours, peers, **settings)


def subsets(name, title, method, rows, columns, table=sparse, **settings):
    terms = formula("y", *xs(columns))

    def rss_of_each_size(frame):
        return bh.ols(terms, frame).select(method).table.sort("size")["rss"][1:]

    options = f'nvmax = {columns}, method = "{method}", really.big = TRUE'
    peers = {"R leaps": R("leaps", f"summary(regsubsets({terms}, d, {options}))$rss")}
    return search(name, title, rows, columns, table, rss_of_each_size, peers, settings)


def logit_steps(name, title, method, rows, columns, **settings):
    terms = formula("b", *xs(columns))

    def chosen_bic(frame):
        return bh.logit(terms, frame).select(method).model.stats()["bic"]

    start, direction = (terms, "backward") if method == "backward" else ("b ~ 1", "both")
    options = f'direction = "{direction}", k = log(nrow(d)), trace = 0'
    peers = {"R step": R("", f"BIC(step(glm({start}, binomial, d), {terms}, {options}))")}
    return search(name, title, rows, columns, sparse, chosen_bic, peers, settings)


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
