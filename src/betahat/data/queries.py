"""Lazy frames and one-shot streams, as tables."""

import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl
from xxhash import xxh3_64

from betahat.data import streamed
from betahat.data.columnar import open_columnar
from betahat.data.frames import from_polars
from betahat.data.streamed import Frames, StreamedTable, frame_rows
from betahat.data.table import Part, Request, Table
from betahat.errors import DataError

# Steps that are costly to run again, or whose rows may come in another order each time.
_UNREPEATABLE = re.compile(r"JOIN|AGGREGATE|UNIQUE|SORT|PYTHON|python_udf|\.(sample|shuffle)")


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"The query cannot be run: {cause}") from error


def from_lazy(query: pl.LazyFrame) -> Table:
    with _running():
        if _UNREPEATABLE.search(query.explain(optimized=False)):
            return spooled(chain([query.clear().collect()], query.collect_batches()))
        return QueryTable(query)


class Digests:
    """Checksums of columns, whatever frames they arrive in."""

    def __init__(self) -> None:
        self._running: dict[str, Any] = {}

    def update(self, frame: pl.DataFrame) -> None:
        for column in frame:
            values = column if column.dtype == pl.Float64 else column.hash()
            self._running.setdefault(column.name, xxh3_64()).update(values.to_numpy().data)

    def result(self) -> dict[str, int]:
        return {name: digest.intdigest() for name, digest in self._running.items()}


def with_witness(columns: list[str], known: dict[str, int]) -> list[str]:
    """The columns, and one read before, which shows that new ones belong to the same rows."""
    return columns if known.keys() & columns else [*islice(known, 1), *columns]


def check_same(known: dict[str, int], seen: dict[str, int]) -> None:
    for name, digest in seen.items():
        if known.setdefault(name, digest) != digest:
            raise DataError(
                f"Column {name!r} has changed since it was first read. Fit the model again, on "
                "data that is not being written to. If its rows come in no fixed order, collect "
                "or persist it first."
            )


class QueryTable(StreamedTable):
    """Runs the query for each pass, on the columns needed."""

    def __init__(self, query: pl.LazyFrame) -> None:
        super().__init__(query.collect_schema(), query.select(pl.len()).collect().item())
        self._query = query
        self._digests: dict[str, int] = {}

    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        columns = with_witness(columns, self._digests)
        chosen = self._query.select(pl.nth([self.names.index(name) for name in columns] or [0]))
        digests = Digests()
        with _running():
            for frame in chosen.collect_batches(chunk_size=frame_rows(len(columns))):
                digests.update(frame)
                yield frame
        check_same(self._digests, digests.result())

    def read(self, columns: list[str]) -> pl.DataFrame:
        frames = [frame[columns] for frame in self._frames(columns)]
        return pl.concat(frames or [pl.DataFrame(schema=self.schema)[columns]])

    def stream(self, request: Request) -> Iterator[Part]:
        start = 0
        for frame in self._frames(request.columns):
            yield Frames(partial(list, [frame]), range(start, start + frame.height), request)
            start += frame.height


def from_stream(source: Any) -> Table:
    """Anything that exports an Arrow stream, such as a DuckDB query."""
    import pyarrow as pa

    try:
        reader = pa.RecordBatchReader.from_stream(source)
        return spooled(map(pl.DataFrame, chain([reader.schema.empty_table()], reader)))
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise DataError(f"The Arrow stream cannot be read: {error}") from error


def spooled(frames: Iterable[pl.DataFrame]) -> Table:
    """Frames that can be read only once: kept if small, else written to a temporary Arrow file."""
    waiting, held, size = iter(frames), [], 0.0
    for frame in waiting:
        held.append(frame)
        size += frame.estimated_size()
        if size > streamed.KEPT_BYTES:
            break
    else:
        return from_polars(pl.concat(held) if held else pl.DataFrame())
    folder = tempfile.TemporaryDirectory(prefix="betahat-")
    try:
        path = Path(folder.name, "rows.arrow")
        _write(chain((held.pop(0) for _ in range(len(held))), waiting), path)
        table = open_columnar([path])
    except BaseException:
        folder.cleanup()
        raise
    weakref.finalize(table, folder.cleanup)
    return table


def _write(frames: Iterator[pl.DataFrame], path: Path) -> None:
    import pyarrow as pa

    # A file allows one dictionary for a column, and each frame may bring its own.
    tables = (
        frame.cast({pl.Categorical: pl.String}).rechunk().to_arrow()
        for frame in frames
        if frame.height
    )
    first = next(tables)
    try:
        with pa.ipc.new_file(str(path), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table, frame_rows(table.num_columns))
    except OSError as error:
        raise DataError(
            f"The data cannot be kept in {path.parents[1]}: {error}. Set TMPDIR to a folder with "
            "room."
        ) from error
