"""Where the table is among a file's rows, and where totals and notes begin below it."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from betahat.data.files import dates, numbers
from betahat.data.files.clues import PADDING
from betahat.data.files.options import Options
from betahat.data.files.source import Source
from betahat.data.frames import distinct_names
from betahat.errors import DataError, counted

Row = list[str]
CellKind = Literal["blank", "number", "date", "words"]

HEAD_ROWS = 200
TAIL_ROWS = 200

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( geral)?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|soma"
    r"|合計|総計|計|합계|총계|계|average|mean|durchschnitt|média|平均|평균",
    re.IGNORECASE,
)
REMARK = re.compile(
    r"(data )?(sources?|notes?|quellen?|stand|hinweise?|anmerkung(en)?|fontes?|notas?|出典|資料|注"
    r"|자료|출처|주)\s?\d?\s?[:：)）]|# |\*+ ?[^\W\d]|[©※]|_{3}|-{3}|`{3}|\x1a",
    re.IGNORECASE,
)


def trimmed(cells: Iterable[str]) -> Row:
    return [cell.strip(PADDING) for cell in cells]


def cell_kind(cell: str, options: Options) -> CellKind:
    if cell in options.missing_number:
        return "blank"
    if numbers.is_like_one(cell):
        return "number"
    return "date" if dates.is_like_one(cell) else "words"


def filled_cells(row: Row) -> int:
    return len(row) - row.count("")


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """For each place in the header; empty where it has none."""
    header: int
    body: int
    """The places of the header row and of the first row below all headings."""
    typed: Collection[int]
    """The places of the columns that mostly hold numbers or dates."""
    options: Options

    def columns(self, rows: Sequence[Row], source: Source) -> dict[str, int]:
        """The place of each column, but for those with neither a name nor values in `rows`."""
        named = [
            (unicodedata.normalize("NFC", name) or f"Unnamed: {place}", place)
            for place, name in enumerate(self.names)
            if name or any(cell_at(row, place) for row in rows)
        ]
        try:
            distinct_names([name for name, _ in named])
        except DataError as error:
            raise DataError(
                f"{source.file.name}: {error} If row {self.header + 1} is not the header, give "
                "header_row=."
            ) from None
        if self.body > 1:
            text = f"Names were taken from row {self.header + 1}"
            if below := self.body - self.header - 1:
                text += f", and {counted(below, 'row')} of headings below it skipped"
            source.note("header_row", f"{text}; header_row= changes that.")
        return dict(named)

    def data_among(self, head: list[Row]) -> list[Row]:
        body = head[self.body :]
        return body[: self._end(body)]

    def may_be_footer(self, row: Row) -> bool:
        """A quick look at a table's very last row."""
        return self._is_sparse(row) or self._is_total(row, [])

    def drop_footer(self, tail: Sequence[Row], source: Source) -> int:
        """How many of a table's last rows are totals and notes. The source's notes will say so."""
        end = self._end(tail)
        if footer := [row for row in tail[end:] if any(row)]:
            text = (
                f"Left out {counted(len(footer), 'row')} of totals or notes below the data, from "
                f"{_label(footer[0])[:40]!r} on."
            )
            is_unsure = self._is_total(footer[0], []) and not _adds_up(footer[0], tail[:end])
            if is_unsure:
                text += " That row is not the sum of those above: if it is data, move it up."
            source.note("footer", text, warns=is_unsure)
        return len(tail) - end

    def _end(self, rows: Sequence[Row]) -> int:
        """Where the footer begins, with the empty rows above it."""
        start = len(rows)
        while start and (
            self._is_sparse(rows[start - 1]) or self._is_total(rows[start - 1], rows[: start - 1])
        ):
            start -= 1
        opening = (at for at in range(start, len(rows)) if self._opens_footer(rows, at))
        end = next(opening, len(rows))
        while 0 < end < len(rows) and not any(rows[end - 1]):
            end -= 1
        return end

    def _is_sparse(self, row: Row) -> bool:
        """Whether a row has too little of what data has to rule out that it is a note."""
        kinds = {cell_kind(cell_at(row, at), self.options) for at in self.typed}
        has_values = bool(kinds & {"number", "date"})
        is_odd = "words" in kinds or len(row) < len(self.names)
        if REMARK.match(_label(row)):  # Its own commas may have split it.
            return is_odd or not has_values or len(row) > len(self.names)
        is_lone = filled_cells(row) == 1
        return not any(row) or (len(self.names) > 1 and not has_values and (is_odd or is_lone))

    def _opens_footer(self, rows: Sequence[Row], place: int) -> bool:
        """A lone id with its values missing is data, so it takes more to begin the notes."""
        row, label = rows[place], _label(rows[place])
        if not label:
            return False
        if REMARK.match(label):
            is_like_data = any(REMARK.match(_label(other)) for other in rows[:place])
            return filled_cells(row) == 1 or not is_like_data
        if self._is_total(row, []):
            return place > 1
        if place > 0 and not any(rows[place - 1]):
            return True
        if filled_cells(row) > 1:
            return False
        column, words = row.index(label), label.count(" ") + 1
        if column in self.typed:
            return words > 1 or len(label.encode()) > 30
        if len(row) == 1:
            return words > 2 or len(label.encode()) > 30
        return words > 3 and all(
            2 * len(cell_at(above, column)) < len(label) for above in rows[:place]
        )

    def _is_total(self, row: Row, above: Sequence[Row]) -> bool:
        """A label that also occurs further up, as in men, women and total, is a level."""
        label = _label(row)
        return (
            _TOTAL.fullmatch(label.rstrip(":")) is not None
            and any(cell_kind(cell, self.options) == "number" for cell in row)
            and not any(cell_at(other, row.index(label)) == label for other in above)
        )


def _label(row: Row) -> str:
    return next(filter(None, row), "")


def _adds_up(total: Row, above: Sequence[Row]) -> bool:
    """Whether some cell reaches the sum of those above it, as far as they are at hand."""
    for place, cell in enumerate(total):
        column = pl.Series([cell, *(cell_at(row, place) for row in above)])
        for spelling in (numbers.POINT, numbers.COMMA):
            values = spelling.parse(column)
            claimed, found = values[0], values[1:].sum()
            if claimed and (claimed >= found > 0 or math.isclose(claimed, found, rel_tol=0.01)):
                return True
    return False
