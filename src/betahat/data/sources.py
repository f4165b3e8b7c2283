"""Whatever the user passes as `data`, as a table."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl

from betahat.data import frames
from betahat.data.paths import files_of
from betahat.data.table import Table
from betahat.errors import BetahatError, DataError, need_extra

COLUMNAR_ENDINGS = (".parquet", ".parq", ".pq", ".arrow", ".feather", ".ipc")


def open_table(data: Any, client: Any = None) -> Table:
    table = _table(data)
    if client is None:
        return table
    if not isinstance(client, need_extra("distributed", "dask").Client):
        raise BetahatError(f"client must be a distributed.Client, not {type(client).__name__}.")
    return table.on_cluster(client)


def open_files(path: str | os.PathLike[str], **options: Any) -> Table:
    """A file, folder or glob. `options` are those of `bh.read` that were given."""
    paths = files_of(path)
    if not any(each.suffix.lower() in COLUMNAR_ENDINGS for each in paths):
        from betahat.data.files import open_path

        table = open_path(paths[0])
    elif options:
        raise BetahatError(f"{next(iter(options))} does not apply to Parquet and Arrow files.")
    else:
        from betahat.data.columnar import open_columnar

        table = open_columnar(paths)
    table.origin = os.fspath(path)
    return table


def _table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pl.DataFrame):
        return frames.from_polars(data)
    if isinstance(data, Mapping):
        return frames.from_dict(data)
    if isinstance(data, str | os.PathLike):
        return open_files(data)
    if frames.is_instance(data, "pandas", "DataFrame"):
        return frames.from_pandas(data)
    if frames.is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return frames.from_arrow(data)
    if frames.is_instance(data, "dask.dataframe", "DataFrame"):
        from betahat.data.partitions import DaskTable

        return DaskTable(data)
    from betahat.data import queries

    if isinstance(data, pl.LazyFrame):
        return queries.from_lazy(data)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        return queries.from_stream(data)
    raise DataError(
        "data must be a path, a Polars, pandas or Dask frame, an Arrow table or stream, or a dict "
        f"of columns, not {type(data).__name__}."
    )
