"""How to read a column of text, given its clues, and what to tell the user about that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from betahat.data.files import dates, numbers
from betahat.data.files.clues import BOOLEANS, Clues, Spelling, tidied, without
from betahat.data.files.options import Options
from betahat.data.files.source import Source
from betahat.errors import Note, listed

DECIMAL_COMMA = Note("decimal_comma", "Numbers in {} were read in the style 1.234,5.")
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class SerialDays:
    """A spreadsheet's count of days, which reaches 25,569 on the first day of 1970."""

    def parse(self, cells: pl.Series) -> pl.Series:
        return cells.cast(pl.Int64) - 25_569


@dataclass
class Reading:
    dtype: pl.DataType = field(default_factory=pl.String)
    spelling: Spelling | SerialDays | None = None
    markers: Collection[str] = ()
    needs_tidying: bool = True
    notes: list[Note] = field(default_factory=list)
    """Their texts have {} where the names of the columns go."""
    doubt: str | None = None
    """Why the column cannot be used, to follow its name. Such a column stays text."""
    codes: Collection[str] = ()
    """The user's markers, which also stand for numbers and labels: -99 for -99.0."""

    @property
    def changes_cells(self) -> bool:
        return bool(self.needs_tidying or self.markers or self.codes)

    def apply(self, piece: pl.Series) -> pl.Series:
        cells = piece
        if piece.dtype == pl.String:
            cells = without(tidied(piece) if self.needs_tidying else piece, self.markers)
        if cells.null_count() == len(cells):
            return pl.Series(piece.name, dtype=self.dtype).extend_constant(None, len(piece))
        parsed = cells if self.spelling is None else self.spelling.parse(cells)
        return without(parsed.cast(self.dtype), self.codes).alias(piece.name)


@dataclass(frozen=True)
class Judge:
    options: Options
    sources: Sequence[Source]

    def reading(self, clues: Clues, is_number: bool = False) -> Reading:
        """`is_number` says that a model has the column as a number."""
        spellings, sorts = clues.spellings, clues.examples
        is_code = "code" in sorts and "not digits" not in sorts and not is_number
        if not clues.values:
            reading = Reading(pl.Float64())
        elif is_code or not spellings:
            return self.as_text(clues, doubt=None if is_code else _misfit(clues))
        elif BOOLEANS in spellings:
            reading = Reading(pl.Boolean(), BOOLEANS)
        elif isinstance(spellings[0], dates.Dates):
            reading = self._dates(clues)
        elif "not whole" not in sorts:
            reading = Reading(pl.Int64())
        else:
            reading = self._numbers(clues)
        if reading.doubt:
            return self.as_text(clues, doubt=reading.doubt)
        reading.markers, reading.needs_tidying = clues.markers, clues.is_untidy
        return reading

    def as_text(
        self, clues: Clues, levels: pl.Series | None = None, doubt: str | None = None
    ) -> Reading:
        """A model's `levels`, if known, say whether a word such as NA is a label."""
        markers, notes = clues.markers & self.options.missing_text, []
        if levels is not None:
            markers -= set(levels.filter(levels.is_in(list(markers)))) - self.options.own_markers
        elif "NA" in markers - self.options.own_markers and "not capitals" not in clues.examples:
            markers -= {"NA"}
            text = (
                "NA is a level of {}, since the other values are codes in capitals. If it means "
                'missing, give missing="NA"; missing="" confirms it as a level.'
            )
            notes.append(Note("na_level", text, warns=True))
        return Reading(pl.String(), None, markers, clues.is_untidy, notes, doubt)

    def _dates(self, clues: Clues) -> Reading:
        found = [each for each in clues.spellings if isinstance(each, dates.Dates)]
        chosen = [each for each in found if each.order == self.options.dates] or found
        if len(chosen) > 1:
            ways = listed((_ORDERS[each.order] for each in chosen), last="or")
            choices = listed((f'dates="{each.order}"' for each in chosen), last="or")
            return Reading(
                doubt=f"has dates such as {clues.examples['date']!r}, which could be {ways}. "
                f"Give {choices}."
            )
        spelling = chosen[0]
        if self.options.dates not in (None, spelling.order) and spelling in dates.NUMERIC:
            order = _ORDERS[spelling.order]
            return Reading(
                doubt=f'has dates {order}, which cannot be dates="{self.options.dates}".'
            )
        reading = Reading(pl.Datetime("us") if "time" in clues.examples else pl.Date(), spelling)
        if spelling != dates.YEAR_FIRST:
            reading.notes.append(
                Note("dates", f"Dates in {{}} were read {_ORDERS[spelling.order]}.")
            )
        return reading

    def _numbers(self, clues: Clues) -> Reading:
        sorts, units = clues.examples, clues.units - {""}
        if len(units) > 1 or {"%", ""} <= clues.units:
            mixed = listed(repr(unit) if unit else "none" for unit in sorted(clues.units))
            return Reading(doubt=f"has numbers with different units: {mixed}. Write them alike.")
        spellings = clues.spellings
        if len(spellings) > 1 and "marked" in sorts:
            reading = self._either_mark(clues)
        else:
            reading = Reading(pl.Float64(), spellings[0])
        if reading.spelling == numbers.COMMA:
            reading.notes.append(DECIMAL_COMMA)
        elif "comma" in sorts:
            reading.notes.append(Note("thousands", "Commas in {} were read as marking thousands."))
        if "brackets" in sorts:
            reading.notes.append(Note("negatives", "In {}, (5) and 5- were read as −5."))
        for unit in units:
            text = f"Numbers in {{}} were read as written, without their {unit}."
            reading.notes.append(Note("units", text))
        return reading

    def _either_mark(self, clues: Clues) -> Reading:
        """Every cell is like 1,234 or like 1.234, so the rest of the file must decide."""
        example, separators = clues.examples["marked"], {each.separator for each in self.sources}
        written = "," if "comma" in clues.examples else "."
        shown = numbers.marks_shown(row for each in self.sources[:20] for row in each.sample())
        mark = self.options.decimal
        if mark is None and len(shown) == 1:
            mark = shown.pop()
        elif mark is None and written == "." and not shown and ";" not in separators:
            mark = "."
        if mark is None:
            return Reading(
                doubt=f"holds numbers such as {example!r}, where {written!r} could mark decimals "
                'or thousands. Give the decimal mark: decimal="." or decimal=",".'
            )
        is_even = "ungrouped" not in clues.examples
        if mark != written == "." and separators == {","} and is_even and not self.options.decimal:
            # Between commas, only a decimal comma needs quotes, so one file may well have both.
            text = (
                "The points in {} were read as decimal points, though other columns have decimal "
                'commas. If they mark thousands, give decimal=",".'
            )
            return Reading(pl.Float64(), numbers.POINT, notes=[Note("decimal_point", text, True)])
        return Reading(pl.Float64(), numbers.POINT if mark == "." else numbers.COMMA)


def _misfit(clues: Clues) -> str | None:
    """Why a column that is nearly all of one spelling is not. Typos in numbers are found later."""
    if not clues.fitting:
        return None
    best, count = clues.fitting.most_common(1)[0]
    if best not in clues.misfits or 2 * count < clues.values:
        return None
    cell, file_name = clues.misfits[best]
    if isinstance(best, dates.Dates):
        return (
            f"is mostly dates but holds {cell!r} in {file_name}. Correct it, or list it in "
            "missing=."
        )
    other = numbers.COMMA if best == numbers.POINT else numbers.POINT
    if best != BOOLEANS and not other.parse(pl.Series([cell])).has_nulls():
        return (
            f"mixes decimal points and commas, as {cell!r} in {file_name} shows. Write them alike."
        )
    return None
