"""Finds the header among titles, comments, and rows of codes or units."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from betahat.data.files import numbers
from betahat.data.files.layout import REMARK, CellKind, Layout, Row, cell_kind, filled_cells
from betahat.data.files.options import Options
from betahat.errors import DataError

_UNIT = re.compile(rf"[(\[].*[)\]]|{numbers.UNITS}")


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
        if not given and self._is_data(names) and not self._only_rises(names):
            raise DataError(
                f"{file_name} seems to have no header: row {header + 1} holds values, not names. "
                f"Add a row of names; or, if these are the names, give header_row={header + 1}."
            )
        if re.fullmatch(r"# \S+", names[0]):  # NumPy writes the names as a comment.
            names = [names[0][2:], *names[1:]]
        body = header + 1
        while body < len(self.rows) and self._is_heading(body):
            body += 1
        return Layout(names, header, body, min(self._used, default=0) not in self._typed)

    @cached_property
    def _typed(self) -> dict[int, CellKind]:
        """The columns that mostly hold numbers or dates."""
        typed: dict[int, CellKind] = {}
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
        usual = sorted(map(filled_cells, self._typical))[len(self._typical) // 2]
        least = usual // 2 + 1 if self._typed else max(usual - 1, min(usual, 2))
        place, names = None, []
        for at, row in enumerate(self.rows):
            if not any(row) or _is_numbering(row):
                continue
            values, words = self._values_and_words(row)
            if place is None:
                # A narrow row of names over values is a header too: the others have no names.
                spans = filled_cells(row) >= least and not _is_preamble(row)
                if spans or (words and self._tops_data(at)):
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
        return self._is_data(next(filter(any, self.rows[place + 1 :]), []))

    def _is_data(self, row: Row) -> bool:
        """Whether the row has values where values belong, other than years, which may be names."""
        values, words = self._values_and_words(row)
        are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in self._typed_cells(row))
        return values > 0 and not words and not are_years

    def _only_rises(self, row: Row) -> bool:
        """Columns may be named 1, 2, 3, or for doses or wavelengths."""
        cells = self._typed_cells(row)
        plain = [float(cell) for cell in cells if re.fullmatch(r"[0-9]+\.?[0-9]*", cell)]
        return len(set(plain)) == len(cells) > (
            1 if "".join(cells).isdigit() else 4
        ) and plain == sorted(plain)

    def _typed_cells(self, row: Row) -> list[str]:
        return [row[at] for at in sorted(self._typed) if at < len(row) and row[at]]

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
        bool(REMARK.match(row[0]) and filled_cells(row) < 2)
        or row[0].startswith("# ")
        or (row[0].endswith(":") and filled_cells(row) <= 2)
    )


def _is_numbering(row: Row) -> bool:
    """Statistics offices number the columns of values 1, 2, 3, …, and not those of labels."""
    if "1" not in row or "" not in row[: row.index("1")]:
        return False
    counting = list(filter(None, row[row.index("1") :]))
    return len(counting) > 4 and counting == [str(i + 1) for i in range(len(counting))]
