"""JSON Lines: an object on each line."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from betahat.data.files.options import Options
from betahat.data.files.source import Source, Want
from betahat.data.files.text import Block, Text
from betahat.errors import DataError

_ADVICE = "Each line must be one JSON object."

Types = dict[str, pl.DataType]


class JsonLines(Source):
    def __init__(self, text: Text, head: bytes, options: Options) -> None:
        super().__init__(text.file)
        options.refuse(["sheet", "header_row", "separator"], "JSON Lines")
        text.has_quoted_line_ends = False
        self._text, self._types = text, self._types_in(head)
        for found in text.parsed(partial(self._later_types, len(self._types))):
            self._types |= {name: found[name] for name in found if name not in self._types}
        self.names = list(self._types)
        if not self.names:
            raise DataError(f"{self.file.name} has no columns. {_ADVICE}")

    def _types_in(self, lines: bytes) -> Types:
        if not lines.strip():
            return {}
        with self.file.naming_errors(_ADVICE):
            return dict(pl.scan_ndjson(lines, infer_schema_length=None).collect_schema())

    def _later_types(self, keys: int, block: Block) -> Types:
        """Studying every line is slow. If all have the usual number of keys, the last will do."""
        lines, codes = block.content, np.frombuffer(block.content, np.uint8)
        if np.count_nonzero(codes == ord(":")) == keys * np.count_nonzero(codes == ord("\n")):
            lines = lines[lines.rfind(b"\n", 0, -1) + 1 :]
        return self._types_in(lines)

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        types = {name: self._types[name] for name in wants}
        for name, want in wants.items():
            if want in ("text", "written") or types[name] == pl.Null:
                types[name] = pl.String()
        return self._text.parsed(partial(self._parse, types))

    def _parse(self, types: Types, block: Block) -> pl.DataFrame:
        if not block.content.strip():
            return pl.DataFrame(schema=types)
        with self.file.naming_errors(_ADVICE):
            try:
                return pl.read_ndjson(block.content, schema=types)
            except pl.exceptions.ComputeError:  # A type has changed, and any value can be text.
                return pl.read_ndjson(block.content, schema=dict.fromkeys(types, pl.String))
