"""Parquet and Arrow files, one or many, as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from betahat.data.columnar_file import ColumnarFile, Run, Schema
from betahat.data.columns import kind_of
from betahat.data.streamed import Frames, StreamedTable
from betahat.data.table import Part, Request
from betahat.errors import DataError, listed

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})$"


class ColumnarTable(StreamedTable):
    def __init__(self, files: Sequence[ColumnarFile], schema: Schema) -> None:
        super().__init__(schema, sum(file.height for file in files))
        self._files = files

    def on_cluster(self, client: Any) -> "ColumnarTable":
        self.client = client
        return self

    def read(self, columns: list[str]) -> pl.DataFrame:
        wanted = {name: self.schema[name] for name in columns}
        return pl.concat(file.read(wanted)[columns] for file in self._files)

    def stream(self, request: Request) -> list[Part]:
        wanted = {name: self.schema[name] for name in request.columns}
        ends = accumulate(len(run.rows) for _, run in self._runs)
        return [
            Frames(partial(file.frames, run, wanted), range(end - len(run.rows), end), request)
            for (file, run), end in zip(self._runs, ends, strict=True)
        ]

    @cached_property
    def _runs(self) -> list[tuple[ColumnarFile, Run]]:
        return [(file, run) for file in self._files for run in file.runs()]


def open_columnar(paths: Sequence[Path]) -> ColumnarTable:
    every = [ColumnarFile.open(path) for path in paths]
    files = [file for file in every if file.height] or every[:1]
    schema = common_schema({str(file.path): file.schema for file in files})
    for name in [name for name, dtype in schema.items() if dtype == pl.Categorical]:
        order, *others = {file.pandas_categories(name) for file in files}
        if order and not others:
            schema[name] = pl.Enum(order)
    found = [_folder_columns(file.path) for file in files]
    keys = [key for key in found[0] if key not in schema and all(key in each for each in found)]
    for key in keys:
        values = pl.Series([each[key] for each in found], dtype=pl.String)
        schema[key] = pl.Int64() if values.str.contains(_WHOLE_NUMBER).all() else pl.String()
    files = [
        replace(file, constants={key: each[key] for key in keys})
        for file, each in zip(files, found, strict=True)
    ]
    return ColumnarTable(files, schema)


def _folder_columns(path: Path) -> dict[str, str | None]:
    columns: dict[str, str | None] = {}
    for folder in reversed(path.parent.parts):
        key, equals, value = folder.partition("=")
        if not equals:
            break
        columns = {unquote(key): None if value == _HIVE_NULL else unquote(value)} | columns
    return columns


def common_schema(schemas: Mapping[str, Schema]) -> dict[str, pl.DataType]:
    """One schema for several files, by name. Only the widths of their types may differ."""
    (first, common), *others = ((path, dict(schema)) for path, schema in schemas.items())
    for path, schema in others:
        if odd := schema.keys() ^ common.keys():
            raise DataError(
                f"{path} and {first} have different columns: only one has "
                f"{listed(map(repr, sorted(odd)))}."
            )
        for name, dtype in schema.items():
            if (wider := _wider(common[name], dtype)) is None:
                raise DataError(
                    f"Column {name!r} is {dtype} in {path} but {common[name]} in {first}. Save "
                    "them alike."
                )
            common[name] = wider
    return common


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType | None:
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if one.is_integer() and other.is_integer():
        return pl.Int64()
    if one.is_float() and other.is_float():
        return pl.Float64()
    return pl.String() if {kind_of(one), kind_of(other)} <= {"text", "category"} else None
