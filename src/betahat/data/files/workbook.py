"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import fastexcel
import polars as pl

from betahat.data.files.head import Head
from betahat.data.files.layout import HEAD_ROWS, TAIL_ROWS, Row, cell_kind, trimmed
from betahat.data.files.options import Options
from betahat.data.files.source import File, Source, Want
from betahat.errors import DataError, listed, suggestion

_ADVICE = "Is it damaged, protected by a password, or an archive to unpack first?"

# Else its remark on each empty column would go to standard error.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Workbook(Source):
    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file)
        options.refuse(["separator", "encoding"], "a workbook")
        self._options = options
        self._sheet, self._cells = self._chosen_sheet()
        self._range: dict[str, Any] = {}
        self._is_empty = pl.Series([], dtype=pl.Boolean)
        if not self._is_tidy():
            self._find_table()
        self.names = list(self._places)

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_book"}

    @cached_property
    def _book(self) -> fastexcel.ExcelReader:
        """It cannot be pickled, so a cluster's worker opens it afresh."""
        with self.file.open() as stream, self.file.naming_errors(_ADVICE):
            return fastexcel.read_excel(stream.read())

    def sample(self) -> list[Row]:
        """Without cells like 0.5, which may be numbers that the library wrote as text."""
        text = self._cells.head(HEAD_ROWS).select(pl.col(pl.String))
        is_text = pl.all().cast(pl.Float64, strict=False).is_null()
        return _rows(text.select(pl.when(is_text).then(pl.all())))

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        columns = {name: self._cells.to_series(self._places[name]) for name in wants}
        if mixed := [name for name, column in columns.items() if _has_fractions(column)]:
            values = self._load(self._sheet, dtypes="float", **self._range)[1]
            # Text becomes a number above if it looks like one, but never a boolean.
            truths = self._load(self._sheet, dtypes="boolean", **self._range)[1]
            for name in mixed:
                place = self._places[name]
                numbers = values.to_series(place).set(truths.to_series(place).is_null(), None)
                columns[name] = self._rewritten(columns[name], numbers, wants[name])
        frame = pl.DataFrame({name: _narrowed(column) for name, column in columns.items()})
        if self._is_empty.any() and len(self.names) > 1 and not self.keeps_empty_rows:
            self.note_empty_rows(int(self._is_empty.sum()))
            frame = frame.filter(~self._is_empty)
        yield frame

    def _rewritten(self, text: pl.Series, numbers: pl.Series, want: Want) -> pl.Series:
        """Among text, the library writes a number with a point and nine decimals at most."""
        others = trimmed(text.filter(numbers.is_null()).drop_nulls().unique())
        has_words = any(cell_kind(cell, self._options) == "words" for cell in others)
        write = repr if has_words or want in ("text", "given") else _without_mark
        pairs = zip(text, numbers, strict=True)
        return pl.Series(
            [write(number) if number and number % 1 else cell for cell, number in pairs],
            dtype=pl.String,
        )

    def _load(self, sheet: str, **settings: Any) -> tuple[bool, pl.DataFrame]:
        with self.file.naming_errors(_ADVICE):
            loaded = self._book.load_sheet(
                sheet,
                schema_sample_rows=None,
                whitespace_as_null=True,
                duplicate_column_separator=" (again) ",
                **settings,
            )
            return (
                loaded.visible == "visible",
                loaded.to_polars() if loaded.width else pl.DataFrame(),
            )

    def _chosen_sheet(self) -> tuple[str, pl.DataFrame]:
        """The one asked for, else the first visible one with a table, else the largest."""
        names, given = self._book.sheet_names, self._options.sheet
        if given is not None:
            numbered = {str(number): name for number, name in enumerate(names, 1)}
            name = given if given in names else numbered.get(str(given))
            if not isinstance(name, str):
                raise DataError(
                    f"{self.file.name} has no sheet {given!r}. {suggestion(str(given), names)}"
                )
            return name, self._load(name)[1]
        seen: dict[str, pl.DataFrame] = {}
        for name in names:
            is_visible, cells = self._load(name)
            if is_visible:
                seen[name] = cells
                if _has_table(cells):
                    break
        else:
            if not seen:
                raise DataError(f"{self.file.name} has no visible sheet. Give sheet=.")
            name = max(seen, key=lambda each: (seen[each].height + 1) * seen[each].width)
        if len(names) > 1:
            others = listed((repr(each) for each in names if each != name), last="or")
            self.note("sheet", f"Sheet {name!r} was read; sheet= chooses {others}.")
        return name, seen[name]

    def _is_tidy(self) -> bool:
        """Whether the sheet is just a header and data, so that one reading is enough."""
        names, cells = self._cells.columns, self._cells
        if self._options.header_row or not cells.height or _empty_rows(cells).any():
            return False
        if any("__UNNAMED__" in name or " (again) " in name for name in names):
            return False
        rows = [trimmed(names), *_rows(cells.head(HEAD_ROWS))]
        layout = Head(rows, self._options).layout(self.file.name)
        if layout.body > 1 or layout.may_be_footer(_rows(cells.tail(1))[0]):
            return False
        self._places = layout.columns(rows, self)
        return True

    def _find_table(self) -> None:
        grid = self._load(self._sheet, header_row=None, skip_rows=0, dtypes="string")[1]
        head = _rows(grid.head((self._options.header_row or 0) + HEAD_ROWS))
        layout = Head(head, self._options).layout(f"Sheet {self._sheet!r} of {self.file.name}")
        body = grid[layout.body :]
        filled = (~_empty_rows(body)).arg_true()
        body = body.head(filled[-1] + 1 if len(filled) else 0)
        body = body.head(body.height - layout.drop_footer(_rows(body.tail(TAIL_ROWS)), self))
        any_cells = [column.drop_nulls().first() or "" for column in body]
        self._places = layout.columns([list(map(str, any_cells))], self)
        self._range = {"header_row": None, "skip_rows": layout.body, "n_rows": body.height}
        self._cells = self._load(self._sheet, **self._range)[1] if body.height else body
        self._is_empty = _empty_rows(body)


def _rows(cells: pl.DataFrame) -> list[Row]:
    return [trimmed("" if cell is None else str(cell) for cell in row) for row in cells.rows()]


def _empty_rows(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()


def _has_table(cells: pl.DataFrame) -> bool:
    """Several rows with several cells, some of them numbers: more than a cover sheet has."""
    rows = [row for row in _rows(cells.head(HEAD_ROWS)) if len(row) - row.count("") > 1]
    return sum(any(cell.lstrip("-")[:1].isdigit() for cell in row) for row in rows) > 3


def _has_fractions(column: pl.Series) -> bool:
    """Or a 0, which may be a tiny one."""
    return column.dtype == pl.String and column.str.contains(r"^-?([0-9]+\.[0-9]+|0)$").any()


def _without_mark(number: float) -> str:
    """1.234 as 1234e-3, which is the same whatever the decimal mark of the text beside it."""
    whole, _, fraction = f"{Decimal(repr(number)):f}".partition(".")
    return f"{whole}{fraction}e-{len(fraction)}"


def _narrowed(column: pl.Series) -> pl.Series:
    """A workbook has no whole numbers or days of its own."""
    if column.dtype in (pl.Float64, pl.Datetime):
        narrow = column.cast(pl.Int64 if column.dtype == pl.Float64 else pl.Date, strict=False)
        if narrow.cast(column.dtype).equals(column):
            return narrow
    return column
