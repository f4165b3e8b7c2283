"""Tables that may not fit in memory: read once and kept if small, else read again for each pass."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from betahat.data.batch import Batch
from betahat.data.columns import as_labels
from betahat.data.memory import MemoryTable, Slices, cutter
from betahat.data.table import Part, Request, Table

KEPT_BYTES = 180_000_000
FRAME_ROWS = 65_536
_FRAME_CELLS = 1_500_000


def frame_rows(columns: int) -> int:
    """How many rows to read at a time."""
    return min(FRAME_ROWS, max(_FRAME_CELLS // max(columns, 1), 2_048))


@dataclass(frozen=True)
class Frames:
    """A part that reads its rows as a run of frames."""

    read: Callable[[], Iterable[pl.DataFrame]]
    span: range
    request: Request

    def __len__(self) -> int:
        return len(self.span)

    def batches(self, size: int) -> Iterator[Batch]:
        start = self.span.start
        for frame in self.read():
            numbers = {key: frame[name] for key, name in self.request.numbers.items()}
            labels = {key: as_labels(frame[name]) for key, name in self.request.labels.items()}
            yield from Slices(cutter(numbers, labels, start), range(frame.height)).batches(size)
            start += frame.height


class StreamedTable(Table):
    height: int

    def __init__(self, schema: Mapping[str, pl.DataType], height: int) -> None:
        self.names, self.schema, self.height = list(schema), schema, height
        self._kept: dict[str, pl.Series] = {}
        self._memory = MemoryTable(self.names, height, self._kept.__getitem__)

    @abstractmethod
    def read(self, columns: list[str]) -> pl.DataFrame:
        """These columns, whole."""

    @abstractmethod
    def stream(self, request: Request) -> Iterable[Part]: ...

    def dtype(self, name: str) -> pl.DataType:
        return self.schema[name]

    def parts(self, request: Request) -> Iterable[Part]:
        columns = request.columns
        if self.cluster or self._size({*columns, *self._kept}) > KEPT_BYTES:
            return self.stream(request)
        if new := [name for name in columns if name not in self._kept]:
            self._kept.update(self.read(new).to_dict())
        return self._memory.parts(request)

    def verify(self) -> None:
        """Kept columns cannot change, and every read checks its source."""

    def _size(self, columns: Collection[str]) -> int:
        return self.height * sum(24 if self.kind(name) == "text" else 8 for name in columns)
