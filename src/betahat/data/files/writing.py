"""Writes a run of frames as CSV, Parquet or a workbook, without holding them all."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from betahat.errors import BetahatError, DataError, listed

Frames = Iterable[pl.DataFrame]
Writer = Callable[[Frames, IO[bytes]], None]
"""The first frame may be empty, but must be there to give the columns."""

SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_GROUP_ROWS = 131_072
_EXACT_IN_A_CELL = 10**15
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}


def writer_for(path: Path) -> Writer:
    writers: dict[str, Writer] = {
        ".csv": write_csv,
        ".tsv": partial(write_csv, separator="\t"),
        ".parquet": write_parquet,
        ".xlsx": write_workbook,
    }
    if path.suffix.lower() not in writers:
        raise BetahatError(f"The output must end in {listed(writers, last='or')}; {path} does not.")
    return writers[path.suffix.lower()]


def write_csv(frames: Frames, out: IO[bytes], separator: str = ",") -> None:
    for place, frame in enumerate(frames):
        _check_flat(frame)
        frame.write_csv(out, separator=separator, include_header=place == 0)


def write_parquet(frames: Frames, out: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(rest := iter(frames))
    schema, group = first.to_arrow().schema, first
    labels = [column.name for column in first if not column.dtype.is_numeric()]
    with ParquetWriter(out, schema, use_dictionary=labels) as writer:
        for frame in rest:
            group = pl.concat([group, frame])
            if group.height >= _GROUP_ROWS:
                writer.write_table(group.to_arrow())
                group = group.clear()
        writer.write_table(group.to_arrow())


def write_workbook(frames: Frames, out: IO[bytes]) -> None:
    from tempfile import TemporaryDirectory

    from xlsxwriter import Workbook

    first = next(rest := iter(frames))
    _check_flat(first)
    with TemporaryDirectory(prefix="betahat-") as folder:
        settings = {"constant_memory": True, "remove_timezone": True, "tmpdir": folder}
        with Workbook(out, settings) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            formats = [_FORMATS.get(dtype.base_type()) for dtype in first.dtypes]
            styles = [each and book.add_format({"num_format": each}) for each in formats]
            sheet.set_column(0, first.width - 1, 20 if any(formats) else 12)
            rows = (row for frame in chain([first], rest) for row in frame.iter_rows())
            for place, row in enumerate(chain([first.columns], rows)):
                check_fits_sheet(place)
                for column, value in enumerate(row):
                    _write_cell(sheet, place, column, value, styles[column])


def check_fits_sheet(rows: int) -> None:
    if rows > SHEET_ROWS:
        raise DataError(f"A sheet holds {SHEET_ROWS:,} rows at most. Write CSV or Parquet instead.")


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """Each by its own type, so that no text becomes a formula, a link or a number."""
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < _EXACT_IN_A_CELL
    ):
        sheet.write_number(row, column, value)
    elif style and row and value.year >= 1900:
        sheet.write_datetime(row, column, value, style)
    elif len(text := str(value)) > _CELL_CHARACTERS:
        raise DataError(f"Row {row:,} has text too long for a cell. Write CSV or Parquet instead.")
    else:
        sheet.write_string(row, column, text)


def _check_flat(frame: pl.DataFrame) -> None:
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            raise DataError(f"Column {name!r} holds {dtype} values, which only Parquet can keep.")
