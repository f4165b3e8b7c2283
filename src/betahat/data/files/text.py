"""A text file of any size and encoding, as blocks of whole rows in UTF-8."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import IO, NamedTuple, TypeVar

import numpy as np
import polars as pl

from betahat import progress
from betahat.data.files.source import File
from betahat.errors import DataError

T = TypeVar("T")

BLOCK_BYTES = 8 * 2**20
_HEAD_BYTES = 2**20
_SAMPLE_BYTES = 4 * 2**20
_TAIL_BYTES = 2**16
_LONGEST_LINE = 2**26


class Block(NamedTuple):
    content: bytes
    place: int
    is_last: bool


class Text:
    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.has_quoted_line_ends = True
        """Whether the format allows them. Looking for them takes time."""
        with file.open() as stream:
            sample = stream.read(_HEAD_BYTES if file.is_compressed else _SAMPLE_BYTES)
        self.encoding = codecs.lookup(encoding or self._encoding_of(sample)).name
        start = sample[:_TAIL_BYTES].decode(self.encoding, errors="replace")
        self._has_old_line_ends = re.search(r"\r[^\n]", start) is not None

    def head(self) -> bytes:
        """The first lines. They are not kept, since a glob may bring thousands of files."""
        return next(self._runs(_HEAD_BYTES), b"")

    def parsed(self, parse: Callable[[Block], T]) -> Iterator[T]:
        """`parse` of each block, in order. A few run at once, while the next is being read."""
        workers = min(pl.thread_pool_size() + 1, 4)
        running: deque[Future[T]] = deque()
        megabytes = None if self.file.is_compressed else self.file.size / 1e6
        with (
            ThreadPoolExecutor(workers) as pool,
            progress.task(f"Reading {self.file.name}", megabytes, "MB") as advance,
        ):
            for block in self._blocks():
                running.append(pool.submit(parse, block))
                if len(running) >= workers:
                    yield running.popleft().result()
                advance(len(block.content) / 1e6)
            yield from (future.result() for future in running)

    def lines_before(self, block: Block) -> int:
        return sum(each.content.count(b"\n") for each in islice(self._blocks(), block.place))

    def _blocks(self) -> Iterator[Block]:
        """The last is never so short as to hold only part of the notes below a table."""
        runs = self._runs(BLOCK_BYTES)
        held, place = next(runs), 0
        for run in runs:
            if len(run) < min(_TAIL_BYTES, BLOCK_BYTES):
                held += run
            else:
                yield Block(held, place, is_last=False)
                held, place = run, place + 1
        yield Block(held, place, is_last=True)

    def _runs(self, size: int) -> Iterator[bytes]:
        """Runs of lines that end outside quotes, unless a stray quote hides where that is."""
        with self.file.open() as stream:
            lines = self._line_reader(stream)
            run = lines(size).removeprefix(codecs.BOM_UTF8)
            while run:
                rest, quotes = bytearray(), _quotes_in(run) if self.has_quoted_line_ends else 0
                while quotes % 2 and len(rest) < 2 * _TAIL_BYTES and (line := lines(0)):
                    rest += line
                    quotes += line.count(b'"')
                yield run + rest if rest else run
                run = lines(size)

    def _line_reader(self, stream: IO[bytes]) -> Callable[[int], bytes]:
        """A function that reads about so many bytes, and on to the end of that line."""
        if not self.encoding.startswith("utf-8") or self._has_old_line_ends:
            newline = None if self._has_old_line_ends else ""
            text = io.TextIOWrapper(stream, self.encoding, newline=newline)
            return lambda size: (text.read(size) + text.readline(_LONGEST_LINE)).encode()
        if self.file.is_compressed:
            return lambda size: stream.read(size) + stream.readline(_LONGEST_LINE)

        def looking_ahead(size: int) -> bytes:
            """Spares a copy of each block."""
            start = stream.tell()
            stream.seek(start + size)
            size += len(stream.readline(_LONGEST_LINE))
            stream.seek(start)
            return stream.read(min(size, self.file.size - start))

        return looking_ahead

    def _encoding_of(self, sample: bytes) -> str:
        if b"\0" not in sample[:64]:  # Only UTF-16 and binary files start so.
            if sample.isascii():
                return "utf-8"
            # Plain lines would drown the few that show the encoding.
            sample = b"\n".join(line for line in sample.splitlines() if not line.isascii())
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
        if found["encoding"] is None:
            raise DataError(
                f"{self.file.name} holds binary data, not text. If it is Parquet, Arrow, Stata, "
                "SPSS or SAS, give it that format's usual ending; if it is text, give encoding=."
            )
        return found["encoding"]


def _quotes_in(run: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(run, np.uint8) == ord('"'))) if b'"' in run else 0
