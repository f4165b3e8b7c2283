"""Tables larger than memory: streamed from Parquet, under a memory cap, and on a cluster.

Run with `--times 0.1` as well, to see that time is linear in rows.
"""

import atexit
from functools import partial

import polars as pl

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job
from benchmarks.tables import formula, in_chunks, xs

LINEAR, BINARY = formula("y", *xs(10)), formula("b", *xs(10))
ROWS = 40_000_000
CAP_BYTES = 2 * 2**30


def after_fit(kind, text, question):
    return peers.after_fit(kind, text, lambda model: question(model) is None or None, "parquet")


def reading(passes):
    def prepare(data):
        query = pl.scan_parquet(data.parquet).select("y", *xs(10))
        return lambda: (
            [frame.height for _ in range(passes) for frame in query.collect_batches()] and None
        )

    return prepare


def capped(data):
    """The kernel refuses any allocation that would take the process past the cap."""
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    return peers.ours("ols", LINEAR, "parquet", se="HC1")(data)


def two_workers():
    from distributed import Client

    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    atexit.register(client.close)
    return client


def our_cluster(data):
    fit = partial(bh.logit, BINARY, data.parquet, client=two_workers())
    return lambda: peers.answer(fit())[0]


def dask_glm(data):
    import dask.dataframe as dd
    from dask_glm.algorithms import newton
    from dask_glm.families import Logistic

    two_workers()

    def call():
        frame = dd.read_parquet(data.parquet, columns=["b", *xs(10)], split_row_groups=4)
        whole = frame.assign(one=1.0).persist().to_dask_array(lengths=True).persist()
        x, y = whole[:, 1:], whole[:, 0]
        found = newton(x, y, family=Logistic, tol=1e-6)
        return (found[0] if isinstance(found, tuple) else found)[0]

    return call


table = partial(in_chunks, columns=10)


def streamed(name, title, ours, rivals=None, rows=ROWS, target=None, **more):
    size = f"{rows // 1_000_000}M × 10"
    return Job(
        name,
        title,
        size,
        rows,
        table,
        ours,
        rivals or {},
        target,
        group="scale",
        **more,
    )


JOBS = [
    streamed(
        "stream-ols",
        "OLS from Parquet, two passes",
        peers.ours("ols", LINEAR, "parquet"),
        {"reading the columns twice": reading(2)},
        target=1 / 1.5,
    ),
    streamed(
        "stream-robust", "OLS with robust errors", peers.ours("ols", LINEAR, "parquet", se="HC1")
    ),
    streamed("stream-checks", "Checks", after_fit("ols", LINEAR, lambda model: model.check())),
    streamed(
        "stream-validation",
        "10-fold validation",
        after_fit("ols", LINEAR, lambda model: bh.evaluate(model)),
    ),
    streamed("stream-logit", "Logit", peers.ours("logit", BINARY, "parquet")),
    streamed(
        "stream-effects",
        "Average effects of the logit",
        after_fit("logit", BINARY, lambda model: model.effects()),
    ),
    streamed("stream-capped", "OLS with robust errors, under a 2 GB cap", capped, rows=100_000_000),
    streamed(
        "cluster-logit",
        "Logit from Parquet on two workers",
        our_cluster,
        {"dask-glm": dask_glm},
        rows=10_000_000,
        target=2,
        tolerance=1e-4,
    ),
]
