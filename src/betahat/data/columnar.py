"""Parquet and Arrow files, one or many, as a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from betahat.data.columnar_file import ColumnarFile, Run, Schema
from betahat.data.columns import kind_of
from betahat.data.streamed import Frames, StreamedTable
from betahat.data.table import Part, Request
from betahat.errors import DataError, listed, need_extra

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})$"
_RUN_CELLS = 4_500_000
_RUN_ROWS = 400_000
_TASK_ROWS = 1_000_000
_SHARE_OF_MEMORY = 0.1

Share = list[tuple[ColumnarFile, Run]]


class ColumnarTable(StreamedTable):
    def __init__(self, files: Sequence[ColumnarFile], schema: Schema) -> None:
        super().__init__(schema, sum(file.height for file in files))
        self._files = files
        self._least_tasks = self._worker_bytes = 0
        self._held_columns: list[str] = []
        self._held: list[Any] = []

    def on_cluster(self, client: Any) -> "ColumnarTable":
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.client = client
        self._least_tasks = 2 * max(sum(worker["nthreads"] for worker in workers), 2)
        self._worker_bytes = sum(worker["memory_limit"] or 0 for worker in workers)
        return self

    def read(self, columns: list[str]) -> pl.DataFrame:
        wanted = {name: self.schema[name] for name in columns}
        return pl.concat(file.read(wanted)[columns] for file in self._files)

    def stream(self, request: Request) -> list[Part]:
        shares = self._shares(len(request.columns))
        heights = [sum(len(run.rows) for _, run in share) for share in shares]
        spans = [
            range(end - height, end)
            for end, height in zip(accumulate(heights), heights, strict=True)
        ]
        if self.cluster and (held := self._held_by_workers(request.columns, shares)):
            delayed = need_extra("dask", "dask").delayed
            return [
                delayed(partial(_held_part, span, request))(each)
                for span, each in zip(spans, held, strict=True)
            ]
        wanted = {name: self.schema[name] for name in request.columns}
        return [
            Frames(partial(_frames, share, wanted), span, request)
            for share, span in zip(shares, spans, strict=True)
        ]

    def _runs(self, most_rows: int) -> Share:
        return [(file, run) for file in self._files for run in file.runs(most_rows)]

    def _shares(self, columns: int) -> list[Share]:
        """The runs of each part: long ones, as each read has a cost of its own."""
        if not self.cluster:
            return [[run] for run in self._runs(min(_RUN_CELLS // max(columns, 1), _RUN_ROWS))]
        # Workers keep their parts, so these must be the same for any columns.
        runs = self._runs(_RUN_ROWS // 4)
        count = min(len(runs), max(self._least_tasks, self.height // _TASK_ROWS))
        return [runs[len(runs) * i // count : len(runs) * (i + 1) // count] for i in range(count)]

    def _held_by_workers(self, columns: list[str], shares: list[Share]) -> list[Any]:
        """Columns that fit easily in the workers' memory are read once and kept there."""
        if not set(columns) <= set(self._held_columns):
            wanted = {name: self.schema[name] for name in (*self._held_columns, *columns)}
            if self._size(wanted) > self._worker_bytes * _SHARE_OF_MEMORY:
                return []
            delayed = need_extra("dask", "dask").delayed
            self._held = self.client.persist(
                [delayed(partial(_loaded, share, wanted))() for share in shares]
            )
            self._held_columns = list(wanted)
        return self._held


def _frames(share: Share, wanted: Schema) -> Iterator[pl.DataFrame]:
    for file, run in share:
        yield from file.frames(run, wanted)


def _loaded(share: Share, wanted: Schema) -> "_Held":
    return _Held(list(_frames(share, wanted)))


@dataclass(frozen=True)
class _Held:
    frames: list[pl.DataFrame]

    def __sizeof__(self) -> int:
        """Dask weighs moving or spilling a result by this."""
        return int(sum(frame.estimated_size() for frame in self.frames))


def _held_part(span: range, request: Request, held: _Held) -> Part:
    return Frames(partial(iter, held.frames), span, request)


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
