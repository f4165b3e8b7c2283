"""Files as frames."""

import os
from collections.abc import Iterator

import polars as pl

from betahat.api.common import warn
from betahat.data.files.options import Markers, Options
from betahat.data.files.table import FileTable
from betahat.data.sources import SCANNED_TABLE, frames_of, open_files
from betahat.errors import Note


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Markers | None = None,
    dates: str | None = None,
) -> pl.DataFrame:
    """The frame that a fit would see in a file, folder or glob. An ordinary file needs no option.

    `sheet` is a name or a number and `header_row` a number; both count from 1. `decimal` ("." or
    ",") settles numbers like 1,234, and `dates` ("dmy", "mdy" or "ymd") dates like 01/02/24.
    `missing` adds markers of missing values. A column in doubt stays text, with a warning.
    """
    options = Options(sheet, header_row, separator, decimal, encoding, missing, dates)
    table = open_files(path, options)
    if isinstance(table, FileTable):
        warn(Note("left_as_text", doubt, warns=True) for doubt in table.doubts(table.names))
    frame = pl.concat(frames_of(table, table.names))
    if isinstance(table, FileTable):
        floats = (column for column in frame if column.dtype.is_float())
        frame = frame.with_columns(each.fill_nan(None) for each in floats if each.is_nan().any())
    return frame


def scan(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Markers | None = None,
    dates: str | None = None,
) -> pl.LazyFrame:
    """The lazy twin of `read`, for files of any size.

    Given to a model as it is, it acts as the path does: only the columns used are parsed.
    """
    from polars.io.plugins import register_io_source

    options = Options(sheet, header_row, separator, decimal, encoding, missing, dates)
    table = open_files(path, options)

    def rows(
        columns: list[str] | None, keep: pl.Expr | None, limit: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames_of(table, columns or table.names):
            frame = frame.fill_nan(None) if isinstance(table, FileTable) else frame
            if limit is not None:
                frame, limit = frame.head(limit), max(limit - frame.height, 0)
            yield frame if keep is None else frame.filter(keep)
            if limit == 0:
                return

    query = register_io_source(
        rows, schema=lambda: pl.Schema({name: table.dtype(name) for name in table.names})
    )
    setattr(query, SCANNED_TABLE, table)
    return query
