"""Whatever the user passes as `data`, as a table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from betahat.data import frames
from betahat.data.memory import MemoryTable
from betahat.data.paths import files_of
from betahat.data.streamed import Frames, StreamedTable
from betahat.data.table import Request, Table
from betahat.errors import BetahatError, DataError, need_extra

if TYPE_CHECKING:
    from betahat.data.files.options import Options

SCANNED_TABLE = "_betahat_table"
"""Where a lazy frame from `bh.scan` has its table. Queries built on it do not inherit that."""
COLUMNAR_ENDINGS = (".parquet", ".parq", ".pq", ".arrow", ".feather", ".ipc")


def open_table(data: Any, client: Any = None) -> Table:
    table = _table(data)
    if client is None:
        return table
    if not isinstance(client, need_extra("distributed", "dask").Client):
        raise BetahatError(f"client must be a distributed.Client, not {type(client).__name__}.")
    return table.on_cluster(client)


def open_files(path: str | os.PathLike[str], options: "Options | None" = None) -> Table:
    """A file, folder or glob."""
    from betahat.data import files

    if not isinstance(path, str | os.PathLike):
        raise DataError(f"The path must be text or a Path, not {type(path).__name__}.")
    paths = [files.STANDARD_INPUT] if path == "-" else files_of(path)
    options = options or files.Options()
    table: Table
    if any(each.suffix.lower() in COLUMNAR_ENDINGS for each in paths):
        from betahat.data.columnar import open_columnar

        options.refuse(options.given, "Parquet and Arrow files")
        table = open_columnar(paths)
    else:
        table = files.open_paths(paths, options)
    table.origin, table.read_options = os.fspath(path), options.given
    return table


def frames_of(table: Table, names: Sequence[str], as_given: bool = False) -> Iterator[pl.DataFrame]:
    """Columns with their types, a run of rows at a time; `as_given`, as a text file has them."""
    from betahat.data.files.table import FileTable

    if isinstance(table, MemoryTable):
        yield pl.DataFrame({name: table.column(name) for name in names})
    elif isinstance(table, FileTable):
        yield from table.frames_as_given(names) if as_given else table.frames(names)
    else:
        yield pl.DataFrame(schema={name: table.dtype(name) for name in names})
        request = Request({name: name for name in names}, {})
        for part in (
            table.stream(request) if isinstance(table, StreamedTable) else table.parts(request)
        ):
            assert isinstance(part, Frames)
            yield from (frame[list(names)] for frame in part.read())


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
        return getattr(data, SCANNED_TABLE, None) or queries.from_lazy(data)
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        return queries.from_stream(data)
    raise DataError(
        "data must be a path, a Polars, pandas or Dask frame, an Arrow table or stream, or a dict "
        f"of columns, not {type(data).__name__}."
    )
