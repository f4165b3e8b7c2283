"""Where the table is among a file's rows: titles and headers above it, totals and notes below."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
_REMARK = re.compile(
    r"(data )?(sources?|notes?|quellen?|stand|hinweise?|anmerkung(en)?|fontes?|notas?|出典|資料|注"
    r"|자료|출처|주)\s?\d?\s?[:：)）]|# |\*+ ?[^\W\d]|[©※]|_{3}|-{3}|`{3}|\x1a",
    re.IGNORECASE,
)
_UNIT = re.compile(rf"[(\[].*[)\]]|{numbers.UNITS}")


def cell_kind(cell: str, options: Options) -> CellKind:
    if cell in options.missing_number:
        return "blank"
    if numbers.is_like_one(cell):
        return "number"
    return "date" if dates.is_like_one(cell) else "words"


def _filled(row: Row) -> int:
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
        opens = (i for i in range(start, len(rows)) if self._opens_remarks(rows, i))
        end = next(opens, len(rows))
        while end and not _filled(rows[end - 1]):
            end -= 1
        if end and _is_total(rows[end - 1], rows[: end - 1], options):
            return self.end(rows[: end - 1], options)
        return end

    def _is_sparse(self, row: Row, options: Options) -> bool:
        first = next(filter(None, row), "")
        if not first or _REMARK.match(first):
            return not any(row[1:]) or len(row) < len(self.names) or first[0] not in "#*"
        return _filled(row) == 1 and cell_kind(first, options) == "words" and len(self.names) > 1

    def _opens_remarks(self, rows: Sequence[Row], place: int) -> bool:
        """A lone id with its values missing is data, so it takes more to begin the notes."""
        row = rows[place]
        cell = next(filter(None, row), "")
        is_prose = cell.count(" ") > 1 or len(cell.encode()) > 30
        is_misfit = len(row) == 1 or (bool(row[:1] == [cell]) and not self.first_is_words)
        after_gap = place > 0 and not _filled(rows[place - 1])
        return bool(cell) and bool(_REMARK.match(cell) or after_gap or (is_prose and is_misfit))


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


class Head:
    """A file's first rows."""

    def __init__(self, rows: Sequence[Row], options: Options) -> None:
        self.rows, self.options = rows, options
        given = options.header_row
        filled = [row for row in rows[given or 0 :] if any(row)]
        self._typical = filled[len(filled) // 2 :][:40]
        self._used = {place for row in self._typical for place, cell in enumerate(row) if cell}

    def layout(self, file_name: str) -> Layout:
        given = self.options.header_row
        if not any(map(any, self.rows)):
            raise DataError(f"{file_name} is empty.")
        if given and not (given <= len(self.rows) and any(self.rows[given - 1])):
            raise DataError(f"Row {given} of {file_name} is empty, so it cannot be header_row=.")
        header, names = (given - 1, self.rows[given - 1]) if given else self._header()
        body = header + 1
        while body < len(self.rows) and self._is_heading(body):
            body += 1
        return Layout(names, header, body, min(self._used, default=0) not in self._typed)

    @cached_property
    def _typed(self) -> dict[int, CellKind]:
        """The columns that mostly hold numbers or dates."""
        typed = {}
        for place in self._used:
            cells = (row[place] for row in self._typical[-9:] if place < len(row))
            kinds = Counter(cell_kind(cell, self.options) for cell in cells)
            del kinds["blank"]
            if kinds and (kind := kinds.most_common(1)[0][0]) != "words":
                typed[place] = kind
        return typed

    def _values_and_words(self, row: Row) -> tuple[int, dict[int, str]]:
        """What a row has where numbers and dates belong."""
        kinds = {at: cell_kind(row[at], self.options) for at in self._typed if at < len(row)}
        values = sum(kind == self._typed[at] for at, kind in kinds.items())
        return values, {at: row[at] for at, kind in kinds.items() if kind == "words"}

    def _header(self) -> tuple[int, Row]:
        """The first row that spans the table, or a lower row of names above the first data."""
        usual = sorted(map(_filled, self._typical))[len(self._typical) // 2]
        least = usual // 2 + 1 if self._typed else max(usual - 1, min(usual, 2))
        place, names = None, []
        for at, row in enumerate(self.rows):
            if not any(row) or _is_numbering(row) or (place is None and _is_preamble(row)):
                continue
            values, words = self._values_and_words(row)
            if place is None:
                # A narrow row of names over values is a header too: the others have no names.
                if _filled(row) >= least or (words and self._tops_data(at)):
                    place, names = at, row
            elif values > len(words) and not _is_preamble(row):
                break
            elif self._are_names(at) and (len(words) > 1 or not self._is_whole(place)):
                # Cells merged down over both rows leave their name in the upper one.
                upper = names if at == place + 1 and len(names) == len(row) else row
                place, names = at, [low or high for low, high in zip(row, upper, strict=True)]
        if place is None:
            place = next(at for at, row in enumerate(self.rows) if any(row))
        return place, names or self.rows[place]

    def _tops_data(self, place: int) -> bool:
        below = next(filter(any, self.rows[place + 1 :]), [])
        values, words = self._values_and_words(below)
        return (
            values > 0
            and not words
            and len(below) == len(self.rows[place])
            and _are_unlike_years(below)
        )

    def _is_whole(self, place: int) -> bool:
        """Whether the row names each column, and goes straight on to the next."""
        row = self.rows[place]
        named = {row[at] for at in self._used if at < len(row)} - {""}
        return len(named) >= len(self._used) - (row[0] == "") and any(self.rows[place + 1])

    def _are_names(self, place: int) -> bool:
        """Whether the row has words that occur nowhere else, and no values, where values belong."""
        values, words = self._values_and_words(self.rows[place])
        below = self.rows[place + 1 :]
        return (
            not values
            and len(set(words.values())) == len(words) > len(self._typed) / 2
            and not self._are_units(place)
            and not any(row[at : at + 1] == [word] for at, word in words.items() for row in below)
        )

    def _are_units(self, place: int) -> bool:
        values, words = self._values_and_words(self.rows[place])
        return (
            not values
            and 2 * sum(bool(_UNIT.fullmatch(w)) for w in words.values()) >= len(words) > 0
        )

    def _is_heading(self, place: int) -> bool:
        row = self.rows[place]
        has_words = len(self._values_and_words(row)[1]) > 1
        return (
            _is_numbering(row) or self._are_units(place) or (has_words and self._are_names(place))
        )


def _is_preamble(row: Row) -> bool:
    """A comment, or a line like "Source: …" or "Exported:,2024-05-01"."""
    return (
        bool(_REMARK.match(row[0]) and _filled(row) < 2)
        or row[0].startswith("# ")
        or (row[0].endswith(":") and _filled(row) <= 2)
    )


def _are_unlike_years(row: Row) -> bool:
    return not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in row[-2:])


def _is_numbering(row: Row) -> bool:
    """Statistics offices number the columns of values 1, 2, 3, …, and not those of labels."""
    if "1" not in row or "" not in row[: row.index("1")]:
        return False
    counting = list(filter(None, row[row.index("1") :]))
    return len(counting) > 4 and counting == [str(i + 1) for i in range(len(counting))]
