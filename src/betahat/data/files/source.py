"""A file on disk, and what each format's reader makes of it."""

import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import IO, Literal

import polars as pl

from betahat.data.paths import check_unchanged, stamp_of
from betahat.errors import DataError, Note, counted

Want = Literal["any", "number", "text", "written", "given"]
"""How a column is asked for: as a model has it, if one does; "written", as text whatever the
format's types; or "given", as the file has it, to be copied and not interpreted."""

_COMPRESSED = {b"\x1f\x8b": "zlib_ng.gzip_ng", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}


class File:
    """Bytes that can be read more than once, and are the same each time."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name = path.absolute(), name or str(path)
        self._held: bytes | None = None
        with self.naming_errors(), path.open("rb") as stream:
            self._stamp, self.start = stamp_of(self.path), stream.read(16)
        self.size = self._stamp[0]
        self._codec = next((c for m, c in _COMPRESSED.items() if self.start.startswith(m)), None)
        self.is_compressed = self._codec is not None

    @classmethod
    def copy_of(cls, stream: IO[bytes], name: str) -> "File":
        """For a pipe, which can be read only once."""
        folder = tempfile.TemporaryDirectory(prefix="betahat-")
        path = Path(folder.name, "input")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        file = cls(path, name)
        weakref.finalize(file, folder.cleanup)
        return file

    def hold(self) -> None:
        """Keep the bytes, so that it no longer matters what becomes of the file."""
        with self.naming_errors():
            self._held = self.path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        self._check()
        with (
            self.naming_errors(),
            self.path.open("rb") if self._held is None else BytesIO(self._held) as stream,
        ):
            yield import_module(self._codec).open(stream) if self._codec else stream
        self._check()

    @contextmanager
    def naming_errors(self, advice: str = "Is it damaged or incomplete?") -> Iterator[None]:
        """Around calls to libraries, each of which has its own exceptions for a bad file."""
        try:
            yield
        except (DataError, MemoryError):
            raise
        except UnicodeError as error:
            raise DataError(
                f"{self.name} is not all in one encoding, or not in the one assumed. Give its "
                "encoding=, such as cp1252 (Western), cp932 (Japanese) or cp949 (Korean)."
            ) from error
        except (Exception, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0][:200] + f". {advice}"
            if isinstance(error, OSError) and error.strerror:
                cause = f"{error.strerror}."
            raise DataError(f"{self.name} cannot be read: {cause}") from error

    def _check(self) -> None:
        if self._held is None:
            check_unchanged(self.path, self._stamp, self.name)


class Source(ABC):
    """One file's table."""

    names: list[str]
    separator: str | None = None
    keeps_empty_rows = False

    def __init__(self, file: File) -> None:
        self.file = file
        self.notes: dict[str, Note] = {}
        self.descriptions: dict[str, str] = {}
        self.with_decimal_commas: set[str] = set()
        """Columns that the quick parse reads so."""

    def frames(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        """These columns in runs of rows, the same runs each time.

        What the format or a quick parse cannot type comes as text, in some runs or in all.
        """
        for frame in self._pieces(wants):
            as_text = [_text(each) for each in frame if wants[each.name] == "written"]
            yield frame.with_columns(as_text) if as_text else frame

    @abstractmethod
    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]: ...

    def sample(self) -> list[list[str]]:
        """Cells of text from the first rows, which may show the file's decimal mark."""
        return []

    def note(self, code: str, text: str, warns: bool = False) -> None:
        self.notes[code] = Note(code, text, warns)

    def note_empty_rows(self, count: int) -> None:
        if count and self.keeps_empty_rows:
            text = f"The output has no row for {counted(count, 'blank line')} among the data."
            self.note("empty_rows", f"{text} To match rows, keep an id column.", warns=True)
        elif count:
            self.note("empty_rows", f"Skipped {counted(count, 'empty row')} among the data.")

    def note_on(self, name: str) -> Note | None:
        """What to say when this column is used."""
        return None


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)
