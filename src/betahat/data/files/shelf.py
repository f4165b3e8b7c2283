"""Keeps parsed columns: in memory up to a limit, and after that in a temporary file."""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from io import BytesIO
from typing import IO, NamedTuple

import polars as pl

from betahat.data import streamed
from betahat.errors import DataError


class OnDisk(NamedTuple):
    start: int
    size: int


Item = pl.Series | OnDisk


class Shelf:
    def __init__(self) -> None:
        self._held = 0.0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, column: pl.Series) -> Item:
        if self._held + _size(column) <= streamed.KEPT_BYTES:
            self._held += _size(column)
            return column
        content = BytesIO()
        column.rechunk().to_frame().write_ipc(content)
        try:
            with self._lock:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(prefix="betahat-")  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                return OnDisk(self._file.seek(0, 2), self._file.write(content.getbuffer()))
        except OSError as error:
            raise DataError(
                f"The data cannot be kept in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR "
                "to a folder with room."
            ) from error

    def get(self, item: Item) -> pl.Series:
        if isinstance(item, pl.Series):
            return item
        assert self._file is not None
        with self._lock:
            self._file.seek(item.start)
            content = self._file.read(item.size)
        return pl.read_ipc(content).to_series()

    def discard(self, items: Iterable[Item]) -> None:
        self._held -= sum(_size(item) for item in items if isinstance(item, pl.Series))


def _size(column: pl.Series) -> float:
    """Polars does not count the 16 bytes with which it points to each text."""
    return column.estimated_size() + 16 * len(column) * (column.dtype == pl.String)
