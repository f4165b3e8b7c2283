"""CSV and its kin. Polars parses each block; one that is irregular goes row by row instead."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial

import numpy as np
import polars as pl

from betahat.data.files import numbers
from betahat.data.files.clues import PADDING, without
from betahat.data.files.head import Head
from betahat.data.files.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    Row,
    note_empty_rows,
    note_footer,
)
from betahat.data.files.options import Options
from betahat.data.files.rows import SEPARATORS, first_rows, likely_separator, row_reader, trimmed
from betahat.data.files.source import Source, Want
from betahat.data.files.text import Block, Text
from betahat.errors import DataError, counted

_WHOLE = re.compile(r"[-+]?(0?[0-9]|[1-9][0-9]{0,17})")
_PLAIN = {
    mark: re.compile(rf"[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?")
    for mark in ".,"
}
_HIDDEN_POINT = "\x01"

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
        sample = self._data_among(rows)
        self._places = self._layout.columns(sample, self)
        self._width = _width(self._layout.names, sample)
        self.names = list(self._places)
        self._markers: dict[str, str] = {}
        """A marker of missing values that each column has shown. Looking for one takes time."""
        self._types = {name: self._likely_type(name, sample) for name in self.names}

    def sample(self) -> list[Row]:
        return self._data_among(self._head_rows(self._text.head())[0])

    def _head_rows(self, head: bytes) -> tuple[list[Row], list[int]]:
        return first_rows(head, self.separator, (self._options.header_row or 0) + HEAD_ROWS)

    def _data_among(self, rows: list[Row]) -> list[Row]:
        body = rows[self._layout.body :]
        return body[: self._layout.end(body, self._options)]

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        empty_rows = 0
        for frame, skipped in self._text.parsed(partial(self._parse, wants)):
            empty_rows += skipped
            yield frame
        note_empty_rows(self, empty_rows)
        if self.separator != "," and not self._options.separator and len(self.names) > 1:
            self.note("separator", f"Cells were split at {SEPARATORS[self.separator]}.")
        if not (self._options.encoding or (self._text.encoding or "utf").startswith("utf")):
            self.note(
                "encoding", f"Text was read as {self._text.encoding}; encoding= changes that."
            )

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark, where 1.234 needs one."""
        shown = numbers.marks_shown(self.sample())
        return self._options.decimal or numbers.decimal_mark(".", shown, {self.separator})

    def _likely_type(self, name: str, sample: list[Row]) -> pl.DataType:
        """A number where the first rows have plain ones. The rest is left to closer study."""
        place = self._places[name]
        cells = {row[place] for row in sample if place < len(row)} - {""}
        if markers := cells & self._options.missing_number:
            self._markers[name], cells = min(markers), cells - markers
        joined = "".join(cells)
        mark = "," if "," in joined else "."
        if not cells or not all(map(_PLAIN[mark].fullmatch, cells)):
            return pl.String()
        if not any(sign in joined for sign in ".,eE"):
            # Digits all of one length may be codes, with a 007 yet to come.
            is_code = len(lengths := set(map(len, cells))) == 1 and min(lengths) > 2
            return pl.Int64() if all(map(_WHOLE.fullmatch, cells)) and not is_code else pl.String()
        if all(map(numbers.reads_either_way, cells)) and (mark == "," or self._mark != "."):
            return pl.String()
        if mark == ",":
            self.with_decimal_commas.add(name)
        return pl.Float64()

    def _parse(self, wants: Mapping[str, Want], block: Block) -> tuple[pl.DataFrame, int]:
        """The block's rows, and how many were empty."""
        content = block.content
        if block.place == 0:
            content = b"".join(content.split(b"\n", self._lines_above)[self._lines_above :])
        texts: Types = dict.fromkeys(wants, pl.String())
        types = texts | {
            n: self._types[n] for n, want in wants.items() if want in ("any", "number")
        }
        frame, skipped = None, 0
        quote = '"' if b'"' in content else None  # Without any, Polars has a quicker way.
        is_padded = self.separator == " " or (quote and self._pads_quotes(content))
        if not is_padded and not (block.is_last and self._may_have_footer(content)):
            frame = self._by_polars(content, types, quote)
            if frame is None and types != texts:
                frame = self._by_polars(content, texts, quote)
        if frame is None or not self._is_regular(content, frame):
            rows, skipped = self._by_rows(content, block)
            cells = {name: [row[self._places[name]] or None for row in rows] for name in wants}
            frame = pl.DataFrame(cells, texts)
        if frame.schema == types:
            return frame, skipped
        return pl.DataFrame([self._typed(frame[n], dtype) for n, dtype in types.items()]), skipped

    def _may_have_footer(self, content: bytes) -> bool:
        last = first_rows(content[content.rfind(b"\n", 0, -1) + 1 :], self.separator, 1)[0]
        return not last or self._layout.may_be_footer(last[0], self._options)

    def _pads_quotes(self, content: bytes) -> bool:
        return f'{self.separator} "'.encode() in content

    def _by_polars(self, content: bytes, types: Types, quote: str | None) -> pl.DataFrame | None:
        commas = {name for name in self.with_decimal_commas if types.get(name) == pl.Float64}
        # Told of decimal commas, Polars would still read 1.234 as a decimal, not as thousands.
        hides_points = bool(commas) and b"." in content
        if hides_points:
            if _HIDDEN_POINT.encode() in content:
                return None
            content = content.replace(b".", _HIDDEN_POINT.encode())
        if commas:
            types = {
                name: types[name] if name in commas or types[name] == pl.Int64 else pl.String()
                for name in types
            }
        names = {self._places[name]: name for name in types}
        schema = {
            str(at): types[names[at]] if at in names else pl.String() for at in range(self._width)
        }
        markers = {
            str(at): self._markers[name]
            for at, name in names.items()
            if name in self._markers and types[name] != pl.String
        }
        try:
            frame = pl.read_csv(
                # Polars would take text that starts with x^ for compressed data.
                b"\n" + content if content.startswith(b"x") else content,
                skip_lines=int(content.startswith(b"x")),
                has_header=False,
                separator=self.separator,
                quote_char=quote,
                decimal_comma=bool(commas),
                schema=schema,
                columns=sorted(names) if len(names) < self._width else None,
                null_values=markers or None,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        frame.columns = [names[at] for at in sorted(names)]
        if hides_points:
            return frame.with_columns(
                pl.col(pl.String).str.replace_all(_HIDDEN_POINT, ".", literal=True)
            )
        return frame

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
        lines: Iterable[str] = io.StringIO(self._text.decoded(content), newline="")
        reader = row_reader(lines, self.separator, self._pads_quotes(content), strict=True)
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
            tail = [trimmed(row) for row in rows[-TAIL_ROWS:]]
            if self._width == 1:  # There "" is a missing value, and no empty row.
                tail = [["NA"] if row == [""] else row for row in tail]
            end = self._layout.end(tail, self._options)
            note_footer(self, tail[end:])
            del rows[len(rows) - len(tail) + end :]
        if self._width == 1:
            rows = [row or [""] for row in rows]
        kept = []
        for row, end in zip(rows, ends, strict=False):
            if self._width == 1 == len(row) or "".join(row).strip(PADDING):
                if len(row) not in (self._width, len(self._layout.names)):
                    raise self._ragged(row, self._line(block, end))
                kept.append(row)
        return kept, len(rows) - len(kept)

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
        """Numbers that the quick parse gave up on, if all they have is spaces or markers."""
        if column.dtype == dtype:
            return column
        cells = without(column.str.strip_chars(PADDING), self._options.missing_number)
        if cells.null_count() > column.null_count():
            self._markers[column.name] = column.filter(cells.is_null()).drop_nulls()[0]
        if column.name in self.with_decimal_commas:
            cells = cells.str.replace(".", _HIDDEN_POINT, literal=True).str.replace(
                ",", ".", literal=True
            )
        may_widen = dtype == pl.Int64 and not cells.str.contains(r"^[0-9]{19,}$").any()
        for attempt in [dtype, pl.Float64()][: 1 + (may_widen and self._mark == ".")]:
            typed = cells.cast(attempt, strict=False)
            if typed.null_count() == cells.null_count():
                if attempt != dtype:
                    self._types[column.name] = attempt
                return typed
        self._types[column.name] = pl.String()
        return column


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
