"""JSON Lines: an object on each line."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from betahat.data.files.options import Options
from betahat.data.files.source import Source, Want
from betahat.data.files.text import Block, Text
from betahat.errors import DataError

_ADVICE = "Each line must be one JSON object."


class JsonLines(Source):
    """The columns are the keys that occur in the head of the file."""

    def __init__(self, text: Text, head: bytes, options: Options) -> None:
        super().__init__(text.file)
        options.refuse(["sheet", "header_row", "separator"], "JSON Lines")
        self._text = text
        with self.file.naming_errors(_ADVICE):
            self._types = dict(pl.scan_ndjson(head, infer_schema_length=None).collect_schema())
        self.names = list(self._types)
        if not self.names:
            raise DataError(f"{self.file.name} has no columns. {_ADVICE}")

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        types = {
            name: pl.String()
            if want in ("text", "written") or (want == "given" and self._types[name] == pl.Null)
            else self._types[name]
            for name, want in wants.items()
        }
        return self._text.parsed(partial(self._parse, types))

    def _parse(self, types: dict[str, pl.DataType], block: Block) -> pl.DataFrame:
        if not block.content.strip():
            return pl.DataFrame(schema=types)
        with self.file.naming_errors(_ADVICE):
            try:
                return pl.read_ndjson(block.content, schema=types)
            except pl.exceptions.ComputeError:  # A type has changed since the head.
                found = pl.read_ndjson(block.content, infer_schema_length=None)
                return pl.DataFrame(
                    found.get_column(name, default=pl.Series(name, [None] * found.height))
                    for name in types
                )
