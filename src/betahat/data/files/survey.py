"""What the pieces of a column have shown, and the reading that follows from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from betahat.data.columns import Kind, kind_of
from betahat.data.files.clues import Clues, clues_in
from betahat.data.files.options import Options
from betahat.data.files.reading import DECIMAL_COMMA, Judge, Reading, SerialDays
from betahat.data.files.source import Source, Want
from betahat.errors import Note, listed

_NAMES_OF_DATES = ("date", "datum", "日付", "날짜")
# 1982 to 2050. Day counts from 1960 or 1970, as in Stata and R, stay below it.
_SERIAL_DAYS = range(30_000, 55_000)


@dataclass
class Survey:
    dtypes: set[pl.DataType] = field(default_factory=set)
    """Those of the pieces, with Null for one that holds no value."""
    clues: dict[str, Clues] = field(default_factory=dict)
    """By file, for pieces of text."""
    may_be_serial: bool = True

    @classmethod
    def of(cls, piece: pl.Series, options: Options, file_name: str) -> "Survey":
        if piece.null_count() == len(piece):
            return cls({pl.Null()})
        clues = {file_name: clues_in(piece, options, file_name)} if piece.dtype == pl.String else {}
        return cls({piece.dtype}, clues, _may_be_serial(piece))

    def __iadd__(self, other: "Survey") -> "Survey":
        self.dtypes |= other.dtypes
        self.may_be_serial &= other.may_be_serial
        for name, clues in other.clues.items():
            self.clues[name] = self.clues[name] + clues if name in self.clues else clues
        return self

    @property
    def is_mixed(self) -> bool:
        dtypes = self.dtypes - {pl.Null()}
        return len(dtypes) > 1 and not all(dtype.is_numeric() for dtype in dtypes)

    def reading(
        self, name: str, judge: Judge, expected: Kind | None, levels: pl.Series | None
    ) -> Reading:
        """`expected` and `levels` are how a model has the column, if one is being applied."""
        reading = self._of_text(judge, expected, levels) if self.clues else self._of_typed()
        if not self.clues and any(name in each.with_decimal_commas for each in judge.sources):
            reading.notes.append(DECIMAL_COMMA)
        is_date = expected == "date" if expected else name.lower() in _NAMES_OF_DATES
        if is_date and reading.dtype == pl.Int64 and self.may_be_serial:
            reading.dtype, reading.spelling = pl.Date(), SerialDays()
            text = "Numbers in {} were read as a spreadsheet's dates, in which 45292 is 2024-01-01."
            reading.notes.append(Note("dates", text))
        kind = kind_of(reading.dtype)
        if {expected, kind} == {"date", "number"} and self._has_values:
            reading.doubt = f"holds {kind}s, but the model was fitted on {expected}s. Convert it."
        elif reading.dtype.is_numeric() or reading.dtype == pl.Enum:
            reading.codes = judge.options.own_markers
        return reading

    @property
    def _has_values(self) -> bool:
        counted = any(each.values for each in self.clues.values())
        return counted or bool(self.dtypes - {pl.Null(), pl.String()})

    def _of_typed(self) -> Reading:
        dtypes = self.dtypes - {pl.Null()}
        return Reading(dtypes.pop() if len(dtypes) == 1 else pl.Float64(), needs_tidying=False)

    def _of_text(self, judge: Judge, expected: Kind | None, levels: pl.Series | None) -> Reading:
        first, *others = self.clues.values()
        clues = sum(others, first)
        if expected in ("text", "category"):
            return judge.as_text(clues, levels)
        reading = judge.reading(clues, is_number=expected == "number")
        if others and reading.dtype == pl.String and not reading.doubt:
            reading.doubt = _disagreement(self.clues, judge)
        return reading


def surveying(
    source: Source, wants: Mapping[str, Want], options: Options, surveys: dict[str, Survey]
) -> Iterator[pl.DataFrame]:
    """The source's frames, each added to `surveys` as it passes."""
    for frame in source.frames(wants):
        for piece in frame:
            surveys[piece.name] += Survey.of(piece, options, source.file.name)
        yield frame


def _may_be_serial(piece: pl.Series) -> bool:
    if piece.dtype not in (pl.Int64, pl.String) or len(str(piece[0] or 12345)) != 5:
        return False
    days = piece.cast(pl.Int64, strict=False)
    return days.count() > 0 and days.min() in _SERIAL_DAYS and days.max() in _SERIAL_DAYS


def _disagreement(clues: Mapping[str, Clues], judge: Judge) -> str | None:
    files = {
        kind_of(judge.reading(each, is_number=True).dtype): name
        for name, each in clues.items()
        if each.values
    }
    if len(files) < 2:
        return None
    found = listed(
        f"{kind if kind == 'text' else kind + 's'} in {file}" for kind, file in files.items()
    )
    odd = [cell for each in clues.values() for cell, _ in each.misfits.values()]
    if odd and "text" in files:
        found += f": see the cell {odd[0]!r}"
    return f"holds {found}. Save them alike."
