"""Reading files, beside the bare parsing of the library that does the work."""

from functools import partial

import polars as pl

import betahat as bh
from benchmarks import peers
from benchmarks.job import Job
from benchmarks.tables import formula, in_chunks, simulated, xs

TWENTY, TEN = formula("y", *xs(20)), formula("y", *xs(10))


def saved(data, ending, write):
    path = data.folder / f"saved.{ending}"
    if not path.exists():
        write(data, path)
    return path


def reading(ending, write, read):
    def prepare(data):
        path = saved(data, ending, write)
        return lambda: read(path)["x0"][-1]

    return prepare


def by_polars(method, **settings):
    return lambda data, path: getattr(data.polars, method)(path, **settings)


def by_readstat(writer):
    def write(data, path):
        import pyreadstat

        getattr(pyreadstat, writer)(data.polars, path)

    return write


def readstat(reader):
    def read(path):
        import pyreadstat

        return getattr(pyreadstat, reader)(path, output_format="polars")[0]

    return read


def ours(path):
    return bh.read(path)


def fastexcel(path):
    import fastexcel

    return fastexcel.read_excel(path).load_sheet(0).to_polars()


def gzipped(data, path):
    data.polars.lazy().sink_csv(path, compression="gzip")


def format_job(name, ending, rows, write, bare, target=1 / 1.5, group="targets"):
    return Job(
        f"read-{name.lower().replace(' ', '-')}",
        f"Read {name}",
        f"{rows // 1000:,}k × 14",
        rows,
        partial(simulated, columns=10, factors=(10,)),
        reading(ending, write, ours),
        {"betahat's library, bare": reading(ending, write, bare)},
        target=target,
        group=group,
    )


def large_csv(data):
    return saved(data, "csv", lambda data, path: pl.scan_parquet(data.parquet).sink_csv(path))


def streamed_fit(data):
    path = large_csv(data)
    return lambda: peers.answer(bh.ols(TEN, path))


def scoring(source, ending):
    def prepare(data):
        from betahat.api.scoring import write_predictions
        from betahat.data.sources import open_table

        path, model = source(data), bh.ols(TEN, simulated(1000, 10))
        out = data.folder / f"scored.{ending}"
        options = {"keep": "n", "interval": "prediction"}
        return lambda: write_predictions(model, out, open_table(path), **options).rows

    return prepare


def scale_job(name, title, ours, rows):
    table = partial(in_chunks, columns=10)
    return Job(name, title, f"{rows // 10**6}M × 10", rows, table, ours, {}, None, group="scale")


def parsing_alone(data):
    path = data.csv
    return lambda: pl.read_csv(path).height and None


JOBS = [
    Job(
        "csv",
        "CSV file to table",
        "1M × 20",
        1_000_000,
        lambda rows: simulated(rows, 20).drop("b", "n"),
        peers.ours("ols", TWENTY, "csv"),
        {"Polars' parsing alone": parsing_alone},
        target=1 / 1.3,
    ),
    format_job("gzip", "csv.gz", 300_000, gzipped, pl.read_csv),
    format_job("Parquet", "parquet", 1_000_000, by_polars("write_parquet"), pl.read_parquet),
    format_job("Arrow", "arrow", 1_000_000, by_polars("write_ipc"), pl.read_ipc),
    format_job("JSON Lines", "jsonl", 500_000, by_polars("write_ndjson"), pl.read_ndjson),
    format_job("Excel", "xlsx", 30_000, by_polars("write_excel"), fastexcel),
    format_job("Stata", "dta", 100_000, by_readstat("write_dta"), readstat("read_dta")),
    format_job("SPSS", "sav", 100_000, by_readstat("write_sav"), readstat("read_sav")),
    format_job("SAS", "xpt", 100_000, by_readstat("write_xport"), readstat("read_xport")),
    format_job(
        "decimal commas",
        "csv",
        300_000,
        by_polars("write_csv", separator=";", decimal_comma=True),
        partial(pl.read_csv, separator=";", decimal_comma=True),
        group="shapes",
    ),
    scale_job("stream-csv", "OLS from CSV", streamed_fit, 10_000_000),
    scale_job("score-csv", "Scoring, CSV to CSV", scoring(large_csv, "csv"), 10_000_000),
    scale_job(
        "score-parquet",
        "Scoring, Parquet to Parquet",
        scoring(lambda data: data.parquet, "parquet"),
        40_000_000,
    ),
]
