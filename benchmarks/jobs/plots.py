"""A plot of a million rows, beside the same plot of a thousand plus one pass over the million."""

import io
from functools import partial

import betahat as bh
from benchmarks.job import Job
from benchmarks.tables import formula, simulated, xs


def drawn(model, kind):
    from matplotlib import pyplot

    figure = model.plot(kind)
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def fitted(name, columns, table):
    return getattr(bh, name)(formula("y" if name == "ols" else "b", *xs(columns)), table)


def all_rows(name, kind, columns, data):
    return partial(drawn, fitted(name, columns, data.polars), kind)


def few_rows_and_a_pass(name, kind, columns, data):
    small, large = (fitted(name, columns, rows) for rows in (data.polars[:1_000], data.polars))

    def call():
        drawn(small, kind)
        large.predict()

    return call


def job(name, kind, group="shapes", rows=1_000_000, columns=20):
    return Job(
        f"plot-{name}-{kind}" + "-wide" * (columns > 20),
        f"The {kind} plot of {name}, drawn to PNG",
        f"{'1M' if rows == 1_000_000 else f'{rows // 1_000}k'} × {columns}",
        rows,
        partial(simulated, columns=columns),
        partial(all_rows, name, kind, columns),
        {"betahat on 1,000 rows, plus a pass": partial(few_rows_and_a_pass, name, kind, columns)},
        target=0.8,
        group=group,
    )


JOBS = [
    job("ols", "checks", "targets"),
    *(job("ols", kind) for kind in ("fit", "residuals", "time", "leverage", "qq", "effects")),
    *(job("logit", kind) for kind in ("checks", "fit", "roc", "calibration")),
    job("ols", "checks", rows=100_000, columns=200),
]
