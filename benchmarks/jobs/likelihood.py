"""Logit, probit and their average effects."""

from functools import partial

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job
from benchmarks.tables import formula, simulated, xs

WITH_FACTOR = formula("b", *xs(20), "g10")
PLAIN = formula("b", *xs(20))


def our_effects(data):
    model = bh.logit(PLAIN, data.polars)
    return lambda: model.effects().select("estimate", "std_error").to_numpy().T


def statsmodels_effects(data):
    import statsmodels.formula.api as smf

    fit = smf.logit(PLAIN, data.pandas).fit(disp=0)

    def call():
        found = fit.get_margeff()
        return found.margeff, found.margeff_se

    return call


with_factor = partial(simulated, columns=20, factors=(10,))

JOBS = [
    Job(
        "logit",
        "Logit, with a 10-level factor",
        "1M × 20",
        1_000_000,
        with_factor,
        peers.ours("logit", WITH_FACTOR),
        {
            "glum": peers.glum("binomial", WITH_FACTOR),
            "statsmodels": peers.statsmodels("logit", WITH_FACTOR),
        },
        target=4,
        tolerance=2e-3,
    ),
    Job(
        "probit",
        "Probit, likewise",
        "1M × 20",
        1_000_000,
        with_factor,
        peers.ours("probit", WITH_FACTOR),
        {"statsmodels": peers.statsmodels("probit", WITH_FACTOR)},
        target=5,
    ),
    Job(
        "effects",
        "Average effects of all variables, with errors",
        "200k × 20",
        200_000,
        partial(simulated, columns=20),
        our_effects,
        {"statsmodels": statsmodels_effects},
        target=30,
    ),
]
