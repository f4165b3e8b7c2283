"""One Parquet or Arrow file, read in runs of row groups and checked for changes each time."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from betahat.data.paths import Stamp, check_unchanged, stamp_of
from betahat.data.streamed import frame_rows
from betahat.errors import DataError

Schema = Mapping[str, pl.DataType]

_ARROW_ENDINGS = (".arrow", ".feather", ".ipc")
_WHOLE_RUN_CELLS = 6_000_000


class Run(NamedTuple):
    groups: range
    rows: range


@dataclass(frozen=True)
class ColumnarFile:
    path: Path
    stamp: Stamp
    schema: Schema
    height: int
    constants: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that a partitioned folder holds in its names, as in year=2024/."""

    @classmethod
    def open(cls, path: Path) -> "ColumnarFile":
        with _naming(path):
            stamp = stamp_of(path)
            scan = _scan.__wrapped__(path, stamp)
            height = scan.select(pl.len()).collect().item()
            return cls(path.absolute(), stamp, scan.collect_schema(), height)

    def read(self, wanted: Schema, rows: range | None = None) -> pl.DataFrame:
        with self._unchanged():
            scan = _scan(self.path, self.stamp).select(pl.nth(self._places(wanted)))
            if rows is not None:
                scan = scan.slice(rows.start, len(rows))
            return self._completed(scan.collect(), wanted)

    def runs(self, most_rows: int) -> Iterator[Run]:
        """Whole row groups, as many at a time as stay within `most_rows`."""
        first = start = stop = 0
        for place, height in enumerate(self._group_heights):
            if place > first and stop + height - start > most_rows:
                yield Run(range(first, place), range(start, stop))
                first, start = place, stop
            stop += height
        if stop > start:
            yield Run(range(first, len(self._group_heights)), range(start, stop))

    def frames(self, run: Run, wanted: Schema) -> Iterator[pl.DataFrame]:
        # Polars decodes faster, but only whole row groups. Arrow can stream through a huge one.
        if _is_parquet(self.path) and len(run.rows) * len(wanted) <= _WHOLE_RUN_CELLS:
            yield self.read(wanted, run.rows)
            return
        with self._unchanged():
            for batch in self._record_batches(run.groups, self._places(wanted)):
                yield self._completed(pl.DataFrame(batch), wanted)

    def pandas_categories(self, name: str) -> tuple[str, ...] | None:
        """pandas saves the order of its categories, which Polars does not read."""
        first_group = range(1 if self.height else 0)
        with self._unchanged():
            for batch in self._record_batches(first_group, self._places([name])):
                from_pandas = b"pandas" in (batch.schema.metadata or {})
                return tuple(batch.column(0).dictionary.to_pylist()) if from_pandas else None
        return None

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        with _naming(self.path):
            check_unchanged(self.path, self.stamp, str(self.path))
            try:
                yield
            finally:
                check_unchanged(self.path, self.stamp, str(self.path))

    def _places(self, wanted: Collection[str]) -> list[int]:
        # With no column at all, a frame would lose its height.
        return [place for place, name in enumerate(self.schema) if name in wanted] or [0]

    def _completed(self, frame: pl.DataFrame, wanted: Schema) -> pl.DataFrame:
        """With the folder's columns, and in the types that all the files share."""
        added = [
            pl.lit(value, pl.String).cast(wanted[name]).alias(name)
            for name, value in self.constants.items()
            if name in wanted
        ]
        recast = [
            column.cast(wanted[column.name])
            for column in frame
            if column.dtype != wanted.get(column.name, column.dtype)
        ]
        return frame.with_columns(*added, *recast) if added or recast else frame

    @cached_property
    def _group_heights(self) -> list[int]:
        with self._unchanged():
            if _is_parquet(self.path):
                footer = _footer(self.path, self.stamp)
                return [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
            with _arrow_file(self.path, [0]) as reader:
                return [reader.get_batch(i).num_rows for i in range(reader.num_record_batches)]

    def _record_batches(self, groups: range, places: list[int]) -> Iterator[Any]:
        if not _is_parquet(self.path):
            with _arrow_file(self.path, places) as reader:
                yield from map(reader.get_batch, groups)
            return
        from pyarrow.parquet import ParquetFile

        names, footer = list(self.schema), _footer(self.path, self.stamp)
        with ParquetFile(self.path, metadata=footer, buffer_size=2**16, pre_buffer=False) as file:
            yield from file.iter_batches(
                frame_rows(len(places)), groups, [names[i] for i in places], use_threads=False
            )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"{path} cannot be read; is it damaged or incomplete? {cause}") from error


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() not in _ARROW_ENDINGS


@lru_cache(maxsize=8)
def _scan(path: Path, _stamp: Stamp) -> pl.LazyFrame:
    """Kept, since a scan remembers the footer once it has parsed it."""
    scan_file = pl.scan_parquet if _is_parquet(path) else pl.scan_ipc
    scan = scan_file(path, glob=False, hive_partitioning=False)
    scan.collect_schema()
    return scan


@lru_cache(maxsize=8)
def _footer(path: Path, _stamp: Stamp) -> Any:
    from pyarrow.parquet import read_metadata

    return read_metadata(path)


@contextmanager
def _arrow_file(path: Path, fields: list[int]) -> Iterator[Any]:
    import pyarrow as pa

    # Read, not mapped: mapped pages would count as the process's memory.
    with pa.OSFile(str(path)) as source:
        yield pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))
