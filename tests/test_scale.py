"""Frames, streamed files, queries and a real cluster give the same answers."""

import gc
import os
import tempfile
from itertools import pairwise

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, get_task_stream
from helpers import cli, column, near, simulated

import betahat as bh
from betahat.data.queries import spooled
from betahat.data.sources import open_table
from betahat.design.rows import Rows
from betahat.estimate.regression import Regression

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")

WHOLE = simulated(3000).sort("g").with_columns(z=pl.when(pl.col("t") % 9 > 0).then("z"))
CUTS = [0, 900, 900, 907, 2100, 3000]  # an empty part, a tiny one, and levels in one part only
FITS = [
    (bh.ols, "log(pos) ~ ns(x, df=3) + g + z", {"se": "HAC", "time": "t"}),
    (bh.logit, "b ~ x * g + many + z", {"cluster": ["firm", "many"], "weights": "w"}),
    (bh.poisson, "n ~ poly(x, 2) + C(f)", {"se": "HC3"}),
]


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr("betahat.data.streamed.KEPT_BYTES", 0)
    monkeypatch.setattr("betahat.data.streamed.FRAME_ROWS", 256)
    monkeypatch.setattr("betahat.data.columnar_file._WHOLE_RUN_CELLS", 4000)


def write_parts(folder):
    for i, (start, stop) in enumerate(pairwise(CUTS)):
        WHOLE[start:stop].write_parquet(folder / f"part{5 * i}.parquet", row_group_size=400)
        WHOLE[start:stop].write_ipc(folder / f"part{5 * i}.arrow")
    return str(folder / "*.parquet")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        set_as_default=False,
    ) as running:
        yield running


def results(model):
    tables = [model.coefficients(), model.effects("x", by="h"), model.effects("x", at="mean")]
    predicted = model.predict(interval="confidence")["low"].fill_null(0)
    return np.concatenate(
        [*(t["estimate", "std_error"].to_numpy().ravel() for t in tables), predicted]
    )


def assert_same(data, **more):
    for fit, formula, options in FITS:
        assert results(fit(formula, data(), **options, **more)) == near(
            results(fit(formula, WHOLE, **options))
        )


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_many_files(parts, ending):
    assert_same(lambda: parts.replace("parquet", ending))


@pytest.mark.parametrize(
    "source",
    [
        WHOLE.lazy,
        lambda: WHOLE.with_row_index().reverse().lazy().sort("index"),
        lambda: duckdb.from_arrow(WHOLE.to_arrow()),
        lambda: dd.from_pandas(WHOLE.to_pandas(), npartitions=3),
    ],
    ids=["lazy", "lazy with a sort", "duckdb", "dask without a cluster"],
)
def test_queries_and_streams(source):
    assert_same(source)


def test_a_partitioned_folder(tmp_path):
    WHOLE.to_pandas().to_parquet(tmp_path, partition_cols=["g", "f"])
    (tmp_path / "_SUCCESS").touch()
    assert column(bh.ols("y ~ x + g + f", tmp_path)) == near(column(bh.ols("y ~ x + g + f", WHOLE)))


def test_pandas_categories_keep_their_order_in_parquet(tmp_path):
    WHOLE.to_pandas().astype({"g": pd.CategoricalDtype(["c", "a", "b"])}).to_parquet(
        path := tmp_path / "d.parquet"
    )
    assert bh.ols("y ~ g", path).coefficients()["term"].to_list() == ["Intercept", "g[a]", "g[b]"]


def test_passes_per_job(parts, monkeypatch):
    passes, stream = [], Rows.stream
    monkeypatch.setattr(
        Rows,
        "stream",
        lambda rows, measure: passes.append(rows.request.columns) or stream(rows, measure),
    )
    bh.ols("y ~ x + g", parts)
    assert passes == [["y", "x", "g"]] * 2
    bh.ols("y ~ x + g", parts, cluster="firm").effects()
    assert len(passes) == 2 + 3 + 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: WHOLE.drop("pos").write_parquet(path), "different columns"),
        (lambda path: WHOLE.cast({"x": str}).write_parquet(path), "'x' is String"),
        (lambda path: path.write_bytes(path.read_bytes()[:-99]), "damaged"),
        (
            lambda path: path.write_bytes(b"PAR1" + bytes(9000) + path.read_bytes()[9004:]),
            "damaged",
        ),
    ],
)
def test_a_bad_part_is_named(tmp_path, spoil, message):
    files = write_parts(tmp_path)
    spoil(tmp_path / "part15.parquet")
    with pytest.raises(bh.DataError, match=message) as raised:
        bh.ols("y ~ x", files)
    assert "part15.parquet" in str(raised.value)


def test_a_file_that_changes_between_passes(tmp_path):
    files = write_parts(tmp_path)
    from_files, from_query = bh.ols("y ~ x", files), bh.ols("y ~ x", pl.scan_parquet(files))
    WHOLE[907:2100].with_columns(pl.col("y").reverse()).write_parquet(
        tmp_path / "part15.parquet", row_group_size=400
    )
    with pytest.raises(bh.DataError, match=r"part15\.parquet has changed"):
        from_files.with_se("HC1")
    with pytest.raises(bh.DataError, match=r"changed|cannot be run"):
        from_query.with_se("HC1")


def test_temporary_files_go_with_the_model_or_on_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = bh.ols("y ~ x", pa.table(WHOLE).to_reader(500))
    assert list(tmp_path.iterdir())
    del model
    gc.collect()

    def interrupted():
        yield from WHOLE.iter_slices(1000)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        spooled(interrupted())
    assert not list(tmp_path.iterdir())


def test_files_on_a_cluster(parts, client):
    with get_task_stream(client) as stream:
        assert_same(lambda: parts, client=client)
    assert len({task["worker"] for task in stream.data}) == 2


def test_a_dask_frame_on_a_cluster(client):
    fit, formula, options = FITS[1]
    model = fit(
        formula, dd.from_pandas(WHOLE.to_pandas(), npartitions=11), client=client, **options
    )
    assert results(model) == near(results(fit(formula, WHOLE, **options)))


def test_an_error_on_a_worker_arrives_as_itself(parts, client):
    with pytest.raises(bh.DataError, match="cannot be negative"):
        bh.ols("y ~ x", parts, weights="y", client=client)
    with pytest.raises(bh.DataError, match="in this process"):
        bh.ols("y ~ x", WHOLE, client=client)


def test_the_command_line_on_a_cluster(parts, client):
    on_cluster = cli("fit", parts, "y ~ x + g", "--scheduler", client.scheduler.address)
    assert on_cluster == cli("fit", parts, "y ~ x + g")


def test_a_worker_that_dies_in_the_middle_of_a_fit(parts, client, tmp_path):
    marker, expected = tmp_path / "died", bh.logit("b ~ x + g", WHOLE)

    def die_once(batch):
        if batch.row[0] > 2000 and not marker.exists():
            marker.touch()
            os._exit(1)
        return np.ones(len(batch), bool)

    rows = Rows(open_table(parts, client)).where(die_once)
    assert column(bh.Model(Regression(expected._fit.spec).fit(rows))) == near(column(expected))
    assert marker.exists()


def test_a_dask_frame_read_from_many_files(parts):
    """Dask joins small files into partitions, differently for each choice of columns."""
    assert_same(lambda: dd.read_parquet(parts))
