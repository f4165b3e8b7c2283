"""Whatever the user passes as `data`, as a table."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl

from betahat.data import frames
from betahat.data.table import Table
from betahat.errors import DataError


def open_table(data: Any, client: Any = None) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pl.DataFrame):
        return frames.from_polars(data)
    if isinstance(data, Mapping):
        return frames.from_dict(data)
    if isinstance(data, str | os.PathLike):
        from betahat.data.files import open_path

        return open_path(data)
    if isinstance(data, pl.LazyFrame):
        return frames.from_polars(data.collect())
    if frames.is_instance(data, "pandas", "DataFrame"):
        return frames.from_pandas(data)
    if frames.is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return frames.from_arrow(data)
    if hasattr(data, "__arrow_c_stream__"):
        return frames.from_polars(pl.DataFrame(data))
    raise DataError(
        "data must be a path, a Polars, pandas or Dask frame, an Arrow table or stream, or a dict "
        f"of columns, not {type(data).__name__}."
    )
