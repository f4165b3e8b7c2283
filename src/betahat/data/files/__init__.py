"""Files as people save them: text, workbooks, and those of Stata, SPSS and SAS.

A `Source` for each format finds the table and serves its cells. `FileTable` gathers clues about
the columns that arrive as text, settles how to read each, and keeps the result.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from betahat.data.files.delimited import Delimited
from betahat.data.files.jsonlines import JsonLines
from betahat.data.files.labelled import READERS, Labelled
from betahat.data.files.options import Options
from betahat.data.files.source import File, Source
from betahat.data.files.table import FileTable
from betahat.data.files.text import BLOCK_BYTES, Text
from betahat.errors import DataError, listed

__all__ = ["STANDARD_INPUT", "Options", "open_paths"]

STANDARD_INPUT = Path("-")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")


def open_paths(paths: Sequence[Path], options: Options) -> FileTable:
    files = [_file(path) for path in paths]
    if sum(file.size for file in files) <= BLOCK_BYTES:
        for file in files:
            file.hold()
    sources = [source for file in files if file.size and (source := _source(file, options))]
    if not sources:
        raise DataError(f"{files[0].name} is empty.")
    first, *others = sources
    for other in others:
        if odd := set(first.names) ^ set(other.names):
            raise DataError(
                f"{other.file.name} and {first.file.name} have different columns: only one has "
                f"{listed(map(repr, sorted(odd)))}."
            )
    return FileTable(sources, options)


def _file(path: Path) -> File:
    if path == STANDARD_INPUT:
        return File.copy_of(sys.stdin.buffer, "Standard input")
    if path.is_fifo():
        with path.open("rb") as pipe:
            return File.copy_of(pipe, str(path))
    return File(path)


def _source(file: File, options: Options) -> Source | None:
    """`None` for a file of nothing but spaces."""
    ending = Path(file.path.name.lower().removesuffix(".gz")).suffix
    if ending in READERS:
        return Labelled(file, ending, options)
    if file.start.startswith(_WORKBOOK_STARTS):
        from betahat.data.files.workbook import Workbook

        return Workbook(file, options)
    text = Text(file, options.encoding)
    head = text.head()
    if head.isspace() or not head:
        return None
    if ending in _JSON_ENDINGS or head.startswith(b'{"'):
        return JsonLines(text, head, options)
    return Delimited(text, head, options)
