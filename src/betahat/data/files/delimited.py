"""CSV and its kin. Polars parses each block; one that is irregular goes row by row instead."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from betahat.data.files import numbers
from betahat.data.files.clues import PADDING, without
from betahat.data.files.head import Head
from betahat.data.files.layout import HEAD_ROWS, TAIL_ROWS, Row, trimmed
from betahat.data.files.options import Options
from betahat.data.files.rows import SEPARATORS, first_rows, likely_separator, row_reader
from betahat.data.files.source import Source, Want
from betahat.data.files.text import Block, Text
from betahat.errors import DataError, counted

Types = dict[str, pl.DataType]


class Delimited(Source):
    separator: str

    def __init__(self, text: Text, head: bytes, options: Options) -> None:
        super().__init__(text.file)
        options.refuse(["sheet"], "a text file")
        self._text, self._options = text, options
        self.separator = options.separator or likely_separator(head, options)
        rows, ends = self._head_rows(head)
        self._layout = Head(rows, options).layout(self.file.name)
        self._lines_above = ends[self._layout.body - 1]
        sample = self._layout.data_among(rows)
        self._places = self._layout.columns(sample, self)
        self._width = _width(self._layout.names, sample)
        self.names = list(self._places)
        self._types: Types = {}
        self._markers: dict[str, str] = {}
        """A marker of missing values that a column's first rows have. Seeking one takes time."""
        has_commas = any("," in cell for row in sample for cell in row)
        self._points_are_decimal = not (
            has_commas or options.decimal == "," or self.separator == ";"
        )
        for name, place in self._places.items():
            self._expect(name, {row[place] for row in sample if place < len(row)} - {""})
        if self.separator != "," and not options.separator and len(self.names) > 1:
            self.note("separator", f"Cells were split at {SEPARATORS[self.separator]}.")
        if not options.encoding and not text.encoding.startswith("utf"):
            self.note("encoding", f"Text was read as {text.encoding}; encoding= changes that.")

    def sample(self) -> list[Row]:
        return self._layout.data_among(self._head_rows(self._text.head())[0])

    def _head_rows(self, head: bytes) -> tuple[list[Row], list[int]]:
        return first_rows(head, self.separator, (self._options.header_row or 0) + HEAD_ROWS)

    def _expect(self, name: str, cells: set[str]) -> None:
        """Plain numbers are parsed as such at once. All else is left as text for closer study."""
        if markers := cells & self._options.missing_number:
            self._markers[name] = min(markers)
        self._types[name] = numbers.plain_type(cells - markers, self._points_are_decimal)
        if self._types[name] == pl.Float64 and any("," in cell for cell in cells - markers):
            self.with_decimal_commas.add(name)

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        types = {
            name: self._types[name] if want in ("any", "number") else pl.String()
            for name, want in wants.items()
        }
        empty_rows = 0
        for frame, skipped in self._text.parsed(partial(self._parse, types)):
            empty_rows += skipped
            yield frame
        self.note_empty_rows(empty_rows)

    def _parse(self, types: Types, block: Block) -> tuple[pl.DataFrame, int]:
        """The block's rows, and how many were skipped as empty."""
        content = block.content
        if block.place == 0:
            content = b"".join(content.split(b"\n", self._lines_above)[self._lines_above :])
        texts: Types = dict.fromkeys(types, pl.String())
        frame, skipped = None, 0
        if not self._is_padded(content) and not (block.is_last and self._may_have_footer(content)):
            frame = self._by_polars(content, types)
            if frame is None and types != texts:
                frame = self._by_polars(content, texts)
        if frame is None or not self._is_regular(content, frame):
            rows, skipped = self._by_rows(content, block)
            cells = {name: [row[self._places[name]] or None for row in rows] for name in types}
            frame = pl.DataFrame(cells, texts)
        if frame.schema == types:
            return frame, skipped
        return pl.DataFrame([self._typed(frame[name], types[name]) for name in types]), skipped

    def _may_have_footer(self, content: bytes) -> bool:
        last = first_rows(content[content.rfind(b"\n", 0, -1) + 1 :], self.separator, 1)[0]
        return not last or self._layout.may_be_footer(last[0])

    def _is_padded(self, content: bytes) -> bool:
        """Polars can neither skip spaces before a quote, nor take a run of them as one."""
        before_quote = f'{self.separator} "'.encode()
        return self.separator == " " or (b'"' in content and before_quote in content)

    def _by_polars(self, content: bytes, types: Types) -> pl.DataFrame | None:
        has_commas = any(types.get(name) == pl.Float64 for name in self.with_decimal_commas)
        if has_commas and b"." in content:  # Polars would read 1.234 as a decimal all the same.
            return None
        names = {str(self._places[name]): name for name in self.names if name in types}
        schema: Types = {str(place): pl.String() for place in range(self._width)}
        schema |= {key: types[name] for key, name in names.items()}
        markers = {
            key: self._markers[name]
            for key, name in names.items()
            if name in self._markers and types[name] != pl.String
        }
        seems_compressed = content.startswith(b"x")  # As Polars takes text such as x^2 to be.
        try:
            return pl.read_csv(
                b"\n" + content if seems_compressed else content,
                skip_lines=int(seems_compressed),
                has_header=False,
                separator=self.separator,
                quote_char='"' if b'"' in content else None,  # Without any, it has a quicker way.
                decimal_comma=has_commas,
                schema=schema,
                columns=list(map(int, names)) if len(names) < self._width else None,
                null_values=markers or None,
            ).rename(names)
        except (pl.exceptions.PolarsError, OSError):
            return None

    def _is_regular(self, content: bytes, frame: pl.DataFrame) -> bool:
        """Polars lets empty and short rows pass, and long ones if it skips any column."""
        is_unchecked = frame.width < self._width or frame[:, -1].has_nulls()
        expected = frame.height * (self._width - 1)
        if is_unchecked and _separators_in(content, self.separator) != expected:
            return False
        if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
            return True
        blank = re.escape(f'{self.separator} \t\r"'.encode())
        return not re.search(b"\n[%s]*\n" % blank, b"\n" + content)

    def _by_rows(self, content: bytes, block: Block) -> tuple[list[Row], int]:
        with self.file.naming_errors():
            lines = io.StringIO(content.decode(), newline="")
        reader = row_reader(lines, self.separator, self._is_padded(content), strict=True)
        rows, ends = [], [0]
        try:
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        except csv.Error as error:
            raise DataError(
                f"{self._line(block, ends[-1])} has a quotation mark that is unclosed or out of "
                f"place ({error}). Correct it; if it is the last line, the file may be cut short."
            ) from None
        if block.is_last:
            while rows and self._is_empty(rows[-1]):
                rows.pop()
            tail = [trimmed(row) for row in rows[-TAIL_ROWS:]]
            del rows[len(rows) - self._layout.drop_footer(tail, self) :]
        kept = []
        for row, end in zip(rows, ends, strict=False):
            if not self._is_empty(row):
                if len(row) not in (self._width, len(self._layout.names)):
                    raise self._ragged(row, self._line(block, end))
                kept.append(row)
            elif self._width == 1 or (self.keeps_empty_rows and len(row) > 1):
                kept.append([""] * self._width)
        return kept, len(rows) - len(kept)

    def _is_empty(self, row: Row) -> bool:
        """In a file of one column, "" is how a missing value is written."""
        return not "".join(row).strip(PADDING) and not (self._width == 1 and row == [""])

    def _line(self, block: Block, lines_above: int) -> str:
        before = self._text.lines_before(block) if block.place else self._lines_above
        return f"Line {before + lines_above + 1:,} of {self.file.name}"

    def _ragged(self, row: Row, line: str) -> DataError:
        width = len(self._layout.names)
        cause = (
            f"A cell that holds {self.separator!r} needs quotes"
            if len(row) > width
            else "A cell may be lost, or the file cut short"
        )
        return DataError(
            f"{line} has {counted(len(row), 'cell')} but the header has {width}: "
            f"{self.separator.join(row)[:60]!r}. {cause}. If the header or the separator was "
            "mistaken, give header_row= or separator=."
        )

    def _typed(self, column: pl.Series, dtype: pl.DataType) -> pl.Series:
        """Text as the plain numbers that were expected, if it is no more than those."""
        if column.dtype == dtype:
            return column
        cells = column
        if column.name in self.with_decimal_commas:
            if column.str.contains("[0-9][.]|[.][0-9]").any():
                return column
            cells = cells.str.replace(",", ".", literal=True)
        typed = cells.cast(dtype, strict=False)
        if typed.null_count() > cells.null_count():
            cells = without(cells.str.strip_chars(PADDING), self._options.missing_number)
            typed = cells.cast(dtype, strict=False)
        return typed if typed.null_count() == cells.null_count() else column


def _width(names: Row, rows: list[Row]) -> int:
    """The number of cells in a row. A header or the rows may end in separators that say nothing."""
    usual = Counter(len(row) for row in rows if any(row)).most_common(1)
    width = usual[0][0] if usual else len(names)
    least = min(width, len(names))
    return len(names) if any(any(row[least:]) for row in [names, *rows]) else width


def _separators_in(content: bytes, separator: str) -> int:
    """Outside quotes."""
    codes = np.frombuffer(content, np.uint8)
    found = codes == ord(separator)
    if b'"' in content:
        found &= ~np.logical_xor.accumulate(codes == ord('"'))
    return int(np.count_nonzero(found))
