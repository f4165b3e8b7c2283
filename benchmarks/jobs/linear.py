"""Least squares: large, small, from a new process and from a file."""

import subprocess
import sys
from functools import partial

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job, R
from benchmarks.tables import formula, simulated, xs

PLAIN = formula("y", *xs(20))
FACTORS = formula("y", *xs(10), "g10", "g50", "g200")
SMALL = formula("y", *xs(3))


def our_intervals(data):
    model, table = bh.ols(PLAIN, data.polars), data.polars
    return lambda: model.predict(table, interval="prediction").row(0)[:3]


def statsmodels_intervals(data):
    import statsmodels.formula.api as smf

    fit, table = smf.ols(PLAIN, data.pandas).fit(), data.pandas
    return lambda: (
        fit.get_prediction(table).summary_frame().iloc[0][["mean", "obs_ci_lower", "obs_ci_upper"]]
    )


def script(code):
    def prepare(data):
        command = [sys.executable, "-c", code, str(data.csv)]
        return lambda: subprocess.run(command, check=True, capture_output=True) and None

    return prepare


def command_line(*arguments):
    def prepare(data):
        command = [sys.executable, "-m", "betahat", arguments[0], str(data.csv), *arguments[1:]]
        return lambda: subprocess.run(command, check=True, capture_output=True) and None

    return prepare


STATSMODELS_SCRIPT = script(
    "import sys, pandas as pd, statsmodels.formula.api as smf\n"
    f"print(smf.ols({SMALL!r}, pd.read_csv(sys.argv[1])).fit().summary())"
)
OUR_SCRIPT = script(f"import sys, betahat as bh\nprint(bh.ols({SMALL!r}, sys.argv[1]))")

twenty, three = partial(simulated, columns=20), partial(simulated, columns=3)

JOBS = [
    Job(
        "ols",
        "OLS",
        "1M × 20",
        1_000_000,
        twenty,
        peers.ours("ols", PLAIN),
        {
            "fixest": peers.fixest(PLAIN),
            "polars-ols": peers.polars_ols("y", xs(20)),
            "statsmodels": peers.statsmodels("ols", PLAIN),
        },
        target=8,
    ),
    Job(
        "ols-factors",
        "OLS with factors of 10, 50 and 200 levels, HC1",
        "1M × 10",
        1_000_000,
        partial(simulated, columns=10, factors=(10, 50, 200)),
        peers.ours("ols", FACTORS, se="HC1"),
        {"glum": peers.glum("normal", FACTORS, robust=True)},
        target=4,
        tolerance=1e-4,
    ),
    Job(
        "intervals",
        "Prediction intervals",
        "1M × 20",
        1_000_000,
        twenty,
        our_intervals,
        {
            "statsmodels": statsmodels_intervals,
            "R lm": R(
                "", 'predict(fit, d, interval = "prediction")[1, ]', f"fit <- lm({PLAIN}, d)"
            ),
        },
        target=4,
    ),
    Job(
        "small",
        "Small fit, per call",
        "200 × 3",
        200,
        three,
        peers.ours("ols", SMALL),
        {"R lm": peers.base_r(SMALL), "statsmodels": peers.statsmodels("ols", SMALL)},
        target=1,
        calls=200,
        scales=False,
    ),
    Job(
        "start",
        "New process, import to printed table",
        "200 × 3",
        200,
        three,
        OUR_SCRIPT,
        {"statsmodels": STATSMODELS_SCRIPT},
        target=3,
        scales=False,
    ),
    Job(
        "start-command",
        "The same by `betahat fit`",
        "200 × 3",
        200,
        three,
        command_line("fit", SMALL),
        {"statsmodels": STATSMODELS_SCRIPT},
        target=3,
        scales=False,
    ),
]
