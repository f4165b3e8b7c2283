"""Finds the header among titles, comments, and rows of codes or units."""

import re
from collections import Counter
from collections.abc import Sequence

from betahat.data.files import numbers
from betahat.data.files.layout import REMARK, Layout, Row, cell_at, cell_kind, filled_cells
from betahat.data.files.options import Options
from betahat.errors import DataError

_UNIT = re.compile(rf"[(\[].*[)\]]|{numbers.UNITS}")
_YEAR = re.compile(r"(19|20)\d\d")


class Head:
    """A file's first rows. The later of them show what a row of data is like."""

    def __init__(self, rows: Sequence[Row], options: Options) -> None:
        self._rows, self._options = rows, options
        filled = [row for row in rows[options.header_row or 0 :] if any(row)]
        self._typical = filled[len(filled) // 2 :][:40]
        self._used = {place for row in self._typical for place, cell in enumerate(row) if cell}
        self._typed = [place for place in sorted(self._used) if self._holds_values(place)]

    def layout(self, file_name: str) -> Layout:
        rows, given = self._rows, self._options.header_row
        if not any(map(any, rows)):
            raise DataError(f"{file_name} is empty.")
        if given and not (given <= len(rows) and any(rows[given - 1])):
            raise DataError(f"Row {given} of {file_name} is empty, so it cannot be header_row=.")
        header, names = (given - 1, rows[given - 1]) if given else self._header()
        if not given and self._is_data(names):
            raise DataError(
                f"{file_name} seems to have no header: row {header + 1} holds values, not names. "
                f"Add a row of names; or, if these are the names, give header_row={header + 1}."
            )
        if re.fullmatch(r"# \S+", names[0]):  # NumPy writes the names as a comment.
            names = [names[0][2:], *names[1:]]
        body = header + 1
        while body < len(rows) and self._is_heading(body):
            body += 1
        return Layout(names, header, body, self._typed, self._options)

    def _holds_values(self, place: int) -> bool:
        kinds = Counter(cell_kind(cell_at(row, place), self._options) for row in self._typical[-9:])
        return kinds["number"] + kinds["date"] >= max(kinds["words"], 1)

    def _values_and_words(self, row: Row) -> tuple[dict[int, str], dict[int, str]]:
        """What a row has where numbers and dates belong, by place."""
        kinds = {at: cell_kind(cell_at(row, at), self._options) for at in self._typed}
        values = {at: row[at] for at, kind in kinds.items() if kind in ("number", "date")}
        return values, {at: row[at] for at, kind in kinds.items() if kind == "words"}

    def _header(self) -> tuple[int, Row]:
        """The first row that spans the table, or a lower row of names above the first data."""
        header = self._first_spanning()
        names = self._rows[header]
        for at, row in enumerate(self._rows[header + 1 :], header + 1):
            values, words = self._values_and_words(row)
            if len(values) > len(words) and not _is_preamble(row):
                break
            if self._are_names(at) and self._outranks(at, header):
                # Cells merged down over both rows leave their name in the upper one.
                upper = names if at == header + 1 and len(names) == len(row) else row
                header, names = at, [low or high for low, high in zip(row, upper, strict=True)]
        return header, names

    def _first_spanning(self) -> int:
        usual = sorted(map(filled_cells, self._typical))[len(self._typical) // 2]
        least = usual // 2 + 1 if self._typed else max(usual - 1, min(usual, 2))
        filled = [(at, row) for at, row in enumerate(self._rows) if any(row)]
        for (at, row), (_, below) in zip(filled, [*filled[1:], (0, [])], strict=True):
            if filled_cells(row) >= least and not _is_preamble(row):
                return at
            if self._values_and_words(row)[1] and self._is_data(below):
                return at  # Names for only some of the columns.
        return filled[0][0]

    def _is_data(self, row: Row) -> bool:
        """Whether the row has values where values belong. Years or dates over others are names."""
        values, words = self._values_and_words(row)
        if words or not values:
            return False
        own = set(map(self._sort, values.values()))
        below = {self._sort(cell_at(self._typical[0], at)) for at in values}
        return "number" in own or own == below

    def _sort(self, cell: str) -> str:
        return "year" if _YEAR.fullmatch(cell) else cell_kind(cell, self._options)

    def _outranks(self, lower: int, upper: int) -> bool:
        """One word among numbers may be a typo, so it takes more to displace a row of names."""
        row, below = self._rows[lower], self._rows[lower + 1 :]
        if len(self._values_and_words(row)[1]) > 1 or not any(self._rows[upper + 1]):
            return True
        names = [cell_at(self._rows[upper], at) for at in self._used - {0}]
        if not all(names) or len(set(names)) < len(names):
            return True
        for at in self._used.difference(self._typed):
            levels = Counter(cell_at(other, at) for other in below if any(other))
            if cell_at(row, at) not in {"", *levels} and min(levels.values(), default=0) > 2:
                return True  # The cell is none of its column's recurring labels.
        return False

    def _are_names(self, place: int) -> bool:
        """Whether the row has words that occur nowhere else, and no values, where values belong."""
        values, words = self._values_and_words(self._rows[place])
        below = self._rows[place + 1 :]
        return (
            not values
            and len(set(words.values())) == len(words) > len(self._typed) / 2
            and not self._are_units(self._rows[place])
            and not any(cell_at(row, at) == word for at, word in words.items() for row in below)
        )

    def _are_units(self, row: Row) -> bool:
        values, words = self._values_and_words(row)
        cells = [cell for cell in row if cell not in self._options.missing_number]
        return not values and 2 * len(list(filter(_UNIT.fullmatch, words.values()))) > len(cells)

    def _is_heading(self, place: int) -> bool:
        row = self._rows[place]
        are_names = len(self._values_and_words(row)[1]) > 1 and self._are_names(place)
        return are_names or self._are_units(row) or _is_numbering(row)


def _is_preamble(row: Row) -> bool:
    """A comment, or a line like "Source: …" or "Exported:,2024-05-01"."""
    return (
        bool(REMARK.match(row[0]) and filled_cells(row) < 2)
        or row[0].startswith("# ")
        or (row[0].endswith(":") and filled_cells(row) <= 2)
    )


def _is_numbering(row: Row) -> bool:
    """Statistics offices number the columns of values 1, 2, 3, …, and not those of labels."""
    cells = list(filter(None, row))
    return len(cells) > 5 and not row[0] and cells == [str(i + 1) for i in range(len(cells))]
