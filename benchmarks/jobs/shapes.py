"""Fits on the shapes that users bring, beyond the headline jobs."""

from functools import partial

import numpy as np
import polars as pl

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job, R
from benchmarks.tables import formula, simulated, xs

TEN = formula("y", *xs(10))
BINARY = formula("b", *xs(10))
COUNTS = formula("n", *xs(10))
WIDE = formula("y", *xs(500))
SPLINES = "y ~ x0 + ns(x1, df=5) + ns(x2, df=5) + poly(x3, 3)"


def ten(*factors, **changes):
    return lambda rows: simulated(rows, 10, factors).with_columns(**changes)


def gappy(rows):
    """About 10% of rows lack some value."""
    rng = np.random.default_rng(1)
    return simulated(rows, 10).with_columns(
        pl.when(pl.Series(rng.random(rows) > 0.01)).then(name).alias(name) for name in xs(10)
    )


def rare(rows):
    table = simulated(rows, 10)
    return table.with_columns(
        b=(table["x0"] + np.random.default_rng(2).logistic(size=rows) > 7).cast(float)
    )


def frame_call(form, call):
    return lambda data: partial(lambda table: call(table) is None or None, getattr(data, form))


def shape(name, title, table, ours, rivals, size="1M × 10", rows=1_000_000, **more):
    return Job(name, title, size, rows, table, ours, rivals, group="shapes", **more)


def linear(
    name, title, table, text=TEN, r_options='vcov = "iid"', form="polars", rivals=None, **options
):
    return shape(
        name,
        title,
        table,
        peers.ours("ols", text, form, **options),
        {"fixest": peers.fixest(text, r_options), **(rivals or {})},
    )


JOBS = [
    shape(
        "wide",
        "OLS, 500 columns",
        partial(simulated, columns=500),
        peers.ours("ols", WIDE),
        {
            "polars-ols": peers.polars_ols("y", xs(500)),
            "fixest": peers.fixest(WIDE),
        },
        "100k × 500",
        100_000,
    ),
    shape(
        "levels",
        "OLS, a factor of 2,000 levels, all coefficients",
        ten(2000),
        peers.ours("ols", TEN + " + g2000", se="HC1"),
        {"glum": peers.glum("normal", TEN + " + g2000", robust=True)},
        tolerance=1e-4,
    ),
    shape(
        "crossed",
        "OLS, factors of 10 and 30 levels crossed",
        ten(10, 30),
        peers.ours("ols", TEN + " + g10 * g30", se="HC1"),
        {"glum": peers.glum("normal", TEN + " + g10 * g30", robust=True)},
        tolerance=1e-4,
    ),
    shape(
        "splines",
        "OLS, splines and a polynomial",
        ten(),
        peers.ours("ols", SPLINES),
        {"R lm": R("splines", peers.base_r(SPLINES).timed)},
        "1M × 14",
    ),
    linear("missing", "OLS, 10% of rows incomplete", gappy),
    linear(
        "weights",
        "Weighted least squares",
        ten(w=pl.col("n") + 1),
        r_options='vcov = "iid", weights = ~w',
        weights="w",
    ),
    linear(
        "text-clusters",
        "OLS clustered by 50,000 text ids",
        ten(50_000),
        r_options="cluster = ~g50000",
        cluster="g50000",
    ),
    linear(
        "two-way",
        "OLS clustered two ways",
        ten(50, 5000),
        r_options="cluster = ~g50 + g5000",
        cluster=["g50", "g5000"],
    ),
    linear(
        "pandas",
        "OLS from pandas",
        ten(),
        form="pandas",
        rivals={"statsmodels": peers.statsmodels("ols", TEN)},
    ),
    linear(
        "collinear",
        "OLS, nearly collinear columns",
        ten(x2=pl.col("x1") + pl.col("x2") / 1000),
        rivals={"polars-ols": peers.polars_ols("y", xs(10))},
    ),
    shape(
        "newey-west",
        "OLS, Newey–West errors",
        ten(t=pl.int_range(pl.len())),
        peers.ours("ols", TEN, se="HAC", time="t", lags=20),
        {
            # On several threads, fixest 0.14.2 differs from its own one-thread answer.
            "fixest": R(
                "fixest", peers.fixest(TEN, "vcov = NW(20) ~ t").timed, "setFixest_nthreads(1)"
            ),
            "statsmodels": peers.statsmodels(
                "ols", TEN, cov_type="HAC", cov_kwds={"maxlags": 20, "use_correction": True}
            ),
        },
        tolerance=1e-4,
    ),
    shape(
        "rare",
        "Logit, 0.2% events",
        rare,
        peers.ours("logit", BINARY),
        {"glum": peers.glum("binomial", BINARY), "statsmodels": peers.statsmodels("logit", BINARY)},
        tolerance=2e-2,
    ),
    shape(
        "logit-levels",
        "Logit, a factor of 500 levels",
        ten(500),
        peers.ours("logit", BINARY + " + g500"),
        {"glum": peers.glum("binomial", BINARY + " + g500")},
        tolerance=2e-3,
    ),
    shape(
        "poisson",
        "Poisson, robust errors",
        ten(),
        peers.ours("poisson", COUNTS),
        {
            "glum": peers.glum("poisson", COUNTS, robust=True),
            "fixest": peers.fixest(COUNTS, 'vcov = "hetero"', "fepois"),
        },
        tolerance=1e-4,
    ),
    shape(
        "small-logit",
        "Small logit, per call",
        partial(simulated, columns=3),
        peers.ours("logit", formula("b", *xs(3))),
        {"R glm": peers.base_r(formula("b", *xs(3)), "family = binomial", "glm")},
        "200 × 3",
        200,
        calls=100,
        tolerance=1e-3,
        scales=False,
    ),
    shape(
        "anova",
        "Type II tests of a logit",
        ten(10),
        peers.after_fit("logit", BINARY + " + g10", lambda model: model.anova()["statistic"]),
        {"car": R("car", 'Anova(fit)[["LR Chisq"]]', f"fit <- glm({BINARY} + g10, binomial, d)")},
        "100k × 10",
        100_000,
        tolerance=1e-3,
    ),
    shape(
        "describe",
        "Describe every column",
        ten(10),
        frame_call("polars", lambda table: bh.describe(table)),
        {
            "Polars": frame_call("polars", pl.DataFrame.describe),
            "pandas": frame_call("pandas", lambda table: table.describe(include="all")),
        },
    ),
    shape(
        "correlations",
        "Correlations",
        ten(),
        frame_call("polars", lambda table: bh.correlations(table)),
        {
            "Polars": frame_call("polars", pl.DataFrame.corr),
            "pandas": frame_call("pandas", lambda table: table.corr()),
        },
    ),
]
