"""A text file of any size and encoding, as blocks of whole lines in UTF-8."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from betahat.data.files.source import File
from betahat.errors import DataError

T = TypeVar("T")

BLOCK_BYTES = 8 * 2**20
_HEAD_BYTES = 2**20
_TAIL_BYTES = 2**16
_LONGEST_LINE = 2**26


class Block(NamedTuple):
    content: bytes
    place: int
    is_last: bool


class Text:
    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.encoding = encoding and codecs.lookup(encoding).name
        """Unknown while all bytes so far are ASCII."""
        self._has_old_line_ends = False
        start = self.head()[:_TAIL_BYTES]
        self._has_old_line_ends = re.search(rb"\r[^\n]", start) is not None

    def head(self) -> bytes:
        """The first lines. They are not kept, since a glob may bring thousands of files."""
        chunk = next(self._utf8(_HEAD_BYTES), b"")
        return chunk if len(chunk) < _HEAD_BYTES else chunk[: chunk.rfind(b"\n") + 1 or None]

    def parsed(self, parse: Callable[[Block], T]) -> Iterator[T]:
        """`parse` of each block, in order. A few run at once, while the next is being read."""
        blocks = self.blocks()
        first = next(blocks)
        if first.is_last:
            yield parse(first)
            return
        workers = min(pl.thread_pool_size() + 1, 4)
        running: deque[Future[T]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for block in chain([first], blocks):
                running.append(pool.submit(parse, block))
                if len(running) >= workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    def blocks(self) -> Iterator[Block]:
        """The last is never so short as to hold only part of the notes below a table."""
        runs = self._whole_lines(self._utf8(BLOCK_BYTES))
        held, place = next(runs), 0
        for run in runs:
            if len(run) < min(_TAIL_BYTES, BLOCK_BYTES // 2):
                held += run
            else:
                yield Block(held, place, is_last=False)
                held, place = run, place + 1
        yield Block(held, place, is_last=True)

    def lines_before(self, block: Block) -> int:
        earlier = zip(range(block.place), self.blocks(), strict=False)
        return sum(each.content.count(b"\n") for _, each in earlier)

    def decoded(self, content: bytes) -> str:
        try:
            return content.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable() from error

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chunks:
            chunk = rest + chunk if rest else chunk
            end = _end_of_last_row(chunk)
            if end:
                yield chunk[:end]
            elif len(chunk) > _LONGEST_LINE:
                raise DataError(f"{self.file.name} is not a table: a line is over 64 MB long.")
            rest = chunk[end:]
        yield rest

    def _utf8(self, size: int) -> Iterator[bytes]:
        decoder = None
        for place, chunk in enumerate(self.file.chunks(size)):
            if not self.encoding and (
                np.frombuffer(chunk, "u1").max() > 127 or b"\0" in chunk[:64]
            ):
                self.encoding = self._detected(chunk)
            if self.encoding and not self.encoding.startswith("utf-8"):
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                try:
                    chunk = decoder.decode(chunk, len(chunk) < size).encode()
                except UnicodeError as error:
                    raise self._undecodable() from error
            chunk = chunk if place else chunk.removeprefix(codecs.BOM_UTF8)
            yield _with_newlines(chunk) if self._has_old_line_ends else chunk

    def _detected(self, chunk: bytes) -> str:
        import chardet

        first_odd = 0 if b"\0" in chunk[:64] else int((np.frombuffer(chunk, "u1") > 127).argmax())
        found = chardet.detect(
            chunk[max(chunk.rfind(b"\n", 0, max(first_odd - 1000, 0)), 0) :],
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            compat_names=False,
        )["encoding"]
        if found is None:
            raise DataError(
                f"{self.file.name} holds binary data, not text. If it is Parquet, Arrow, Stata, "
                "SPSS or SAS, give it that format's usual ending; if it is text, give encoding=."
            )
        return codecs.lookup(found).name

    def _undecodable(self) -> DataError:
        return DataError(
            f"{self.file.name} is not all {self.encoding} text. Give its encoding=, such as "
            "cp1252 (Western), cp932 (Japanese) or cp949 (Korean)."
        )


def _with_newlines(chunk: bytes) -> bytes:
    return chunk.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _end_of_last_row(chunk: bytes) -> int:
    """After the last line end outside quotes; or, if a stray quote hides that, the very last."""
    end = last = chunk.rfind(b"\n") + 1
    if b'"' not in chunk:
        return last
    quotes = np.count_nonzero(np.frombuffer(chunk, "u1", end) == ord('"'))
    while quotes % 2 and last - end < 2 * _TAIL_BYTES:
        start = chunk.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - chunk.count(b'"', start, end), start
    return last if quotes % 2 else end
