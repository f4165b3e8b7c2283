"""Where the table is among a file's rows, and where totals and notes begin below it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from betahat.data.files import dates, numbers
from betahat.data.files.options import Options
from betahat.data.files.source import Source
from betahat.data.frames import distinct_names
from betahat.errors import DataError, counted

Row = list[str]
"""Trimmed cells."""
CellKind = Literal["blank", "number", "date", "words"]

HEAD_ROWS = 200
TAIL_ROWS = 200

_TOTAL = re.compile(
    r"(grand |sub-?)?totals?( geral)?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|soma"
    r"|合計|総計|計|합계|총계|계",
    re.IGNORECASE,
)
REMARK = re.compile(
    r"(data )?(sources?|notes?|quellen?|stand|hinweise?|anmerkung(en)?|fontes?|notas?|出典|資料|注"
    r"|자료|출처|주)\s?\d?\s?[:：)）]|# |\*+ ?[^\W\d]|[©※]|_{3}|-{3}|`{3}|\x1a",
    re.IGNORECASE,
)


def cell_kind(cell: str, options: Options) -> CellKind:
    if cell in options.missing_number:
        return "blank"
    if numbers.is_like_one(cell):
        return "number"
    return "date" if dates.is_like_one(cell) else "words"


def filled_cells(row: Row) -> int:
    return len(row) - row.count("")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """For each place in the header; empty where it has none."""
    header: int
    body: int
    """The places of the header row and of the first row below all headings."""
    first_is_words: bool

    def columns(self, rows: Sequence[Row], source: Source) -> dict[str, int]:
        """The place of each column, but for those with neither a name nor values in `rows`."""
        named = [
            (unicodedata.normalize("NFC", name) or f"Unnamed: {place}", place)
            for place, name in enumerate(self.names)
            if name or any(row[place : place + 1] not in ([], [""]) for row in rows)
        ]
        try:
            distinct_names([name for name, _ in named])
        except DataError as error:
            raise DataError(
                f"{source.file.name}: {error} If row {self.header + 1} is not the header, give "
                "header_row=."
            ) from None
        if self.body > 1:
            below = self.body - self.header - 1
            skipped = f", and {counted(below, 'row')} of headings below it skipped" * (below > 0)
            source.note(
                "header_row",
                f"Names were taken from row {self.header + 1}{skipped}; header_row= changes that.",
            )
        return dict(named)

    def end(self, rows: Sequence[Row], options: Options) -> int:
        """How many of a table's last rows are data."""
        start = len(rows)
        while start and self._is_sparse(rows[start - 1], options):
            start -= 1
        if start < len(rows) and any(row and REMARK.match(row[0]) for row in rows[:start]):
            # The data itself has cells like these, so only rows with nothing else are notes.
            start = max(i + 1 for i in range(len(rows)) if i < start or filled_cells(rows[i]) > 1)
        opens = (i for i in range(start, len(rows)) if self._opens_remarks(rows, i))
        end = next(opens, len(rows))
        while end and not filled_cells(rows[end - 1]):
            end -= 1
        if end > 2 and _is_total(rows[end - 1], rows[: end - 1], options):
            return self.end(rows[: end - 1], options)
        return end

    def may_be_footer(self, row: Row, options: Options) -> bool:
        """A quick look at a table's very last row."""
        return self._is_sparse(row, options) or _is_total(row, [], options)

    def _is_sparse(self, row: Row, options: Options) -> bool:
        first = next(filter(None, row), "")
        if not first or REMARK.match(first):
            return not any(row[1:]) or len(row) < len(self.names) or first[0] not in "#*"
        return (
            filled_cells(row) == 1 and cell_kind(first, options) == "words" and len(self.names) > 1
        )

    def _opens_remarks(self, rows: Sequence[Row], place: int) -> bool:
        """A lone id with its values missing is data, so it takes more to begin the notes."""
        row = rows[place]
        cell = next(filter(None, row), "")
        is_prose = cell.count(" ") > 1 or len(cell.encode()) > 30
        is_misfit = len(row) == 1 or (bool(row[:1] == [cell]) and not self.first_is_words)
        after_gap = place > 0 and not filled_cells(rows[place - 1])
        return bool(cell) and bool(REMARK.match(cell) or after_gap or (is_prose and is_misfit))


def note_footer(source: Source, rows: Sequence[Row]) -> None:
    if texts := [next(filter(None, row)) for row in rows if any(row)]:
        source.note(
            "footer",
            f"Left out {counted(len(texts), 'row')} of totals or notes below the data, from "
            f"{texts[0][:40]!r} on.",
        )


def note_empty_rows(source: Source, count: int) -> None:
    if count:
        source.note("empty_rows", f"Skipped {counted(count, 'empty row')} among the data.")


def _is_total(row: Row, above: Sequence[Row], options: Options) -> bool:
    """A label that also occurs further up, as in men, women and total, is a level."""
    place, label = next((place, cell) for place, cell in enumerate(row) if cell)
    return (
        _TOTAL.fullmatch(label.rstrip(":")) is not None
        and any(cell_kind(cell, options) == "number" for cell in row)
        and not any(other[place : place + 1] == [label] for other in above)
    )
