"""Tables that are already in memory, served as slices without a copy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from xxhash import xxh3_64

from betahat.data.batch import Batch
from betahat.data.columns import Coded, as_labels, as_numbers
from betahat.data.table import Part, Request, Table
from betahat.errors import DataError

_SMALLEST_PART = 16_384
_LARGEST_PART = 131_072


def spans(height: int) -> Iterator[range]:
    """Runs of rows for threads: enough to share out evenly, each long enough to be worth a task."""
    count = max(-(-height // _LARGEST_PART), min(height // _SMALLEST_PART, 8), 1)
    if count > 1 and count % 2:
        count += 1
    return (range(height * i // count, height * (i + 1) // count) for i in range(count))


@dataclass(frozen=True)
class Slices:
    """A part whose batches are cut, on demand, from something that holds all its rows."""

    cut: Callable[[slice], Batch]
    span: range

    def __len__(self) -> int:
        return len(self.span)

    def batches(self, size: int) -> Iterator[Batch]:
        count = -(-len(self.span) // size)
        for i in range(count):
            run = self.span[len(self.span) * i // count : len(self.span) * (i + 1) // count]
            yield self.cut(slice(run.start, run.stop))


def cutter(
    numbers: Mapping[str, pl.Series], labels: Mapping[str, Coded], first_row: int = 0
) -> Callable[[slice], Batch]:
    """Numbers are converted a batch at a time, so that no whole column is ever copied."""

    def cut(rows: slice) -> Batch:
        size = rows.stop - rows.start
        return Batch(
            {key: as_numbers(column.slice(rows.start, size)) for key, column in numbers.items()},
            {key: coded.take(rows) for key, coded in labels.items()},
            range(first_row + rows.start, first_row + rows.stop),
        )

    return cut


class MemoryTable(Table):
    """Columns are fetched when first used, so unused ones cost nothing and cannot fail."""

    height: int

    def __init__(
        self, names: Sequence[str], height: int, fetch: Callable[[str], pl.Series]
    ) -> None:
        self.names, self.height, self._fetch = names, height, fetch
        self._columns: dict[str, pl.Series] = {}
        self._coded: dict[str, Coded] = {}
        self._digests: dict[str, int] = {}

    def column(self, name: str) -> pl.Series:
        if name not in self._columns:
            self._columns[name] = self._fetch(name)
        return self._columns[name]

    def dtype(self, name: str) -> pl.DataType:
        return self.column(name).dtype

    def parts(self, request: Request) -> list[Part]:
        numbers = {key: self.column(name) for key, name in request.numbers.items()}
        labels = {key: self._labels(name) for key, name in request.labels.items()}
        return [Slices(cutter(numbers, labels), span) for span in spans(self.height)]

    def _labels(self, name: str) -> Coded:
        if name not in self._coded:
            self._coded[name] = as_labels(self.column(name))
        return self._coded[name]

    def verify(self) -> None:
        for name, column in self._columns.items():
            digest = _digest(column)
            if self._digests.setdefault(name, digest) != digest:
                raise DataError(f"Column {name!r} was changed after the fit. Fit the model again.")


def _digest(column: pl.Series) -> int:
    """Polars never writes to a shared column, but NumPy can, through memory that they share."""
    digest = xxh3_64()
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        for chunk in column.get_chunks() if column.n_chunks() > 1 else [column]:
            if chunk.has_nulls():  # Its bytes would need a copy, so the sum stands in for them.
                digest.update(repr(chunk.to_physical().sum()).encode())
            elif not chunk.dtype.is_decimal():
                digest.update(chunk.to_numpy().view(np.uint8).data)
    return digest.intdigest()
