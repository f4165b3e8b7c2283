"""Parquet and Arrow files, one or many, read a row group at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from betahat.data.columns import kind_of
from betahat.data.streamed import Frames, StreamedTable, frame_rows
from betahat.data.table import Part, Request
from betahat.errors import DataError, listed

_ARROW_ENDINGS = (".arrow", ".feather", ".ipc")
_PART_ROWS = 200_000
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Schema = Mapping[str, pl.DataType]


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{path} cannot be read; is it damaged or incomplete? {cause}") from error


@dataclass(frozen=True)
class _File:
    path: Path
    stamp: tuple[int, ...]
    schema: Schema
    height: int
    constants: Mapping[str, str | None]
    """Columns that a partitioned folder holds in its names, as in year=2024/."""

    @classmethod
    def open(cls, path: Path) -> "_File":
        with _naming(path):
            stamp, scan = _stamp(path), _scan(path)
            return cls(
                path.absolute(),
                stamp,
                scan.collect_schema(),
                scan.select(pl.len()).collect().item(),
                {},
            )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        with _naming(self.path):
            self._check()
            try:
                yield
            finally:
                self._check()

    def _check(self) -> None:
        if not self.path.exists() or _stamp(self.path) != self.stamp:
            raise DataError(
                f"{self.path} has changed or gone since it was first read. Fit the model again."
            )

    def _stored(self, wanted: Schema) -> list[str]:
        # With no column at all, a frame would lose its height.
        return [name for name in wanted if name in self.schema] or list(self.schema)[:1]

    def _completed(self, frame: pl.DataFrame, wanted: Schema) -> pl.DataFrame:
        changes = [
            (
                pl.lit(self.constants[name], pl.String)
                if name in self.constants
                else pl.nth(frame.get_column_index(name))
            )
            .cast(dtype)
            .alias(name)
            for name, dtype in wanted.items()
            if name in self.constants or frame[name].dtype != dtype
        ]
        return frame.with_columns(changes) if changes else frame

    def read(self, wanted: Schema) -> pl.DataFrame:
        with self.unchanged():
            places = [list(self.schema).index(name) for name in self._stored(wanted)]
            return self._completed(_scan(self.path).select(pl.nth(places)).collect(), wanted)[
                list(wanted)
            ]

    def group_heights(self) -> list[int]:
        with self.unchanged():
            if _is_parquet(self.path):
                footer = _footer(self.path, self.stamp)
                return [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
            with _arrow_file(self.path, [0]) as reader:
                return [reader.get_batch(i).num_rows for i in range(reader.num_record_batches)]

    def frames(self, groups: range, wanted: Schema) -> Iterator[pl.DataFrame]:
        with self.unchanged():
            for batch in self._record_batches(groups, self._stored(wanted)):
                yield self._completed(pl.DataFrame(batch), wanted)

    def _record_batches(self, groups: range, columns: list[str]) -> Iterator[Any]:
        if not _is_parquet(self.path):
            with _arrow_file(
                self.path, [list(self.schema).index(name) for name in columns]
            ) as reader:
                yield from map(reader.get_batch, groups)
            return
        from pyarrow.parquet import ParquetFile

        # A small buffer keeps memory flat even when one row group holds the whole file.
        with ParquetFile(
            self.path, metadata=_footer(self.path, self.stamp), buffer_size=2**16, pre_buffer=False
        ) as file:
            yield from file.iter_batches(
                frame_rows(len(columns)), groups, columns, use_threads=False
            )


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() not in _ARROW_ENDINGS


def _scan(path: Path) -> pl.LazyFrame:
    return (pl.scan_parquet if _is_parquet(path) else pl.scan_ipc)(
        path, glob=False, hive_partitioning=False
    )


@lru_cache(maxsize=8)
def _footer(path: Path, _stamp: tuple[int, ...]) -> Any:
    from pyarrow.parquet import read_metadata

    return read_metadata(path)


@contextmanager
def _arrow_file(path: Path, fields: list[int]) -> Iterator[Any]:
    import pyarrow as pa

    # Read, not mapped: mapped pages would count as the process's memory.
    with pa.OSFile(str(path)) as source:
        yield pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))


class ColumnarTable(StreamedTable):
    def __init__(self, files: Sequence[_File], schema: Schema) -> None:
        super().__init__(schema, sum(file.height for file in files))
        self._files = files
        self._runs: list[tuple[_File, range, range]] = []

    def on_cluster(self, client: Any) -> "ColumnarTable":
        self.client = client
        return self

    def read(self, columns: list[str]) -> pl.DataFrame:
        return pl.concat(
            file.read({name: self.schema[name] for name in columns}) for file in self._files
        )

    def stream(self, request: Request) -> list[Part]:
        self._runs = self._runs or list(self._split())
        wanted = {name: self.schema[name] for name in request.columns}
        return [
            Frames(partial(file.frames, groups, wanted), span, request)
            for file, groups, span in self._runs
        ]

    def _split(self) -> Iterator[tuple[_File, range, range]]:
        """Runs of row groups, each with its rows' places in the whole table."""
        start = stop = 0
        for file in self._files:
            first, heights = 0, file.group_heights()
            for end, height in enumerate(heights, 1):
                stop += height
                if stop - start >= _PART_ROWS or end == len(heights):
                    yield file, range(first, end), range(start, stop)
                    first, start = end, stop


def open_columnar(paths: Sequence[Path]) -> ColumnarTable:
    every = [_File.open(path) for path in paths]
    files = [file for file in every if file.height] or every[:1]
    schema = common_schema({str(file.path): file.schema for file in files})
    for name, dtype in schema.items():
        if dtype == pl.Categorical:
            schema[name] = _declared_type(files, name)
    found = [_folder_columns(file.path) for file in files]
    keys = [key for key in found[0] if key not in schema and all(key in each for each in found)]
    for key in keys:
        values = pl.Series([each[key] for each in found], dtype=pl.String)
        schema[key] = (
            pl.Int64() if values.str.contains(r"^(0|-?[1-9]\d{0,17})$").all() else pl.String()
        )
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


def _declared_type(files: Sequence[_File], name: str) -> pl.DataType:
    """pandas saves the order of its categories, which Polars does not read."""
    orders = set()
    for file in files:
        with file.unchanged():
            batch = next(file._record_batches(range(1), [name]), None) if file.height else None
        if batch is None or b"pandas" not in (batch.schema.metadata or {}):
            return pl.Categorical()
        orders.add(tuple(batch.column(0).dictionary.to_pylist()))
    return pl.Enum(orders.pop()) if len(orders) == 1 else pl.Categorical()
