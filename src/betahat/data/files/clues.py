"""What a column of text holds. Clues are gathered piece by piece, and weighed once at the end."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import polars as pl

from betahat.data.files import dates, numbers
from betahat.data.files.options import Options

PADDING = " \t\r\n\0\u00a0\u3000\u200b\ufeff"
_GLANCE = 15
_TRUTH = {
    **dict.fromkeys(("true", "wahr", "verdadeiro"), True),
    **dict.fromkeys(("false", "falsch", "falso"), False),
}
_NUMBER_SORTS = {
    "not whole": r"[^0-9+-]|.[-+]|[0-9]{19}",
    "not digits": "[^0-9]",
    "code": r"^(0[0-9]{2,}|[0-9]{19,})$",  # Digits that a number would not keep, such as 007.
    "ungrouped": r"^[^.,]*$",
    "marked": r"[0-9][.,][0-9]",
    "comma": r"[0-9],[0-9]",
    "brackets": r"\)|-$",
}
_DATE_SORTS = {"date": ".", "time": ":"}
_WORD_SORTS = {"not capitals": r"[^A-Z]|^.$|.{6}"}


@dataclass(frozen=True)
class Booleans:
    def parse(self, text: pl.Series) -> pl.Series:
        return text.str.to_lowercase().replace_strict(_TRUTH, default=None)


BOOLEANS = Booleans()
Spelling = Booleans | numbers.Numbers | dates.Dates


@dataclass
class Clues:
    """Counts are of each piece's distinct cells."""

    values: int = 0
    fitting: Counter[Spelling] = field(default_factory=Counter)
    misfits: dict[Spelling, tuple[str, str]] = field(default_factory=dict)
    """For a spelling that most cells have, one that does not, and its file."""
    markers: set[str] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    """The signs beside numbers; the empty string stands for none."""
    examples: dict[str, str] = field(default_factory=dict)
    """A cell of each sort that occurs."""
    is_untidy: bool = False

    def __add__(self, other: "Clues") -> "Clues":
        return Clues(
            self.values + other.values,
            self.fitting + other.fitting,
            other.misfits | self.misfits,
            self.markers | other.markers,
            self.units | other.units,
            other.examples | self.examples,
            self.is_untidy or other.is_untidy,
        )

    @property
    def spellings(self) -> list[Spelling]:
        """Those that every cell has."""
        return [each for each, count in self.fitting.items() if count == self.values]


def clues_in(text: pl.Series, options: Options, file_name: str) -> Clues:
    # Years and ids need little study.
    if (text[0] or "0").isdigit() and text.str.contains("^[0-9]{1,18}$").all():
        fitting = Counter[Spelling](dict.fromkeys((numbers.POINT, numbers.COMMA), text.count()))
        sorts = _WORD_SORTS | {sort: _NUMBER_SORTS[sort] for sort in ("code", "ungrouped")}
        return Clues(
            text.count(), fitting, units={""}, examples=_examples(text.drop_nulls(), sorts)
        )
    written = text.unique(maintain_order=True).drop_nulls()
    cells = tidied(written)
    is_marker = cells.is_in(list(options.missing_number))
    values = cells.filter(~is_marker)
    clues = Clues(len(values), markers=set(cells.filter(is_marker)))
    clues.is_untidy = not cells.equals(written)
    clues.examples = _examples(values, _WORD_SORTS)
    for spelling in _likely(values.head(_GLANCE).to_list()):
        odd = values.filter(spelling.parse(values).is_null())
        clues.fitting[spelling] = len(values) - len(odd)
        if len(odd):
            clues.misfits[spelling] = odd[0], file_name
    if numbers.POINT in clues.fitting:
        clues.examples |= _examples(values, _NUMBER_SORTS)
        units = values.filter(values != "0").str.extract(f"({numbers.UNITS})").fill_null("")
        clues.units = {unicodedata.normalize("NFKC", unit) for unit in units.unique()}
    if any(isinstance(each, dates.Dates) for each in clues.fitting):
        clues.examples |= _examples(values, _DATE_SORTS)
    return clues


def tidied(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(PADDING).str.normalize("NFC")


def without(cells: pl.Series, markers: Collection[str]) -> pl.Series:
    """Null in place of each marker."""
    if not markers:
        return cells
    typed = pl.Series(list(markers)).cast(cells.dtype, strict=False)
    return cells.set(cells.is_in(typed.implode()).fill_null(False), None)


def _likely(cells: list[str]) -> list[Spelling]:
    """A glance in Python spares ordinary words the parsers."""

    def most(test: Callable[[str], bool]) -> bool:
        return 2 * sum(map(test, cells)) > len(cells)

    if most(lambda cell: cell.lower() in _TRUTH):
        return [BOOLEANS]
    if most(dates.is_like_one):
        return [each for each in dates.SPELLINGS if most(each.is_like)]
    return [numbers.POINT, numbers.COMMA] if most(numbers.is_like_one) else []


def _examples(values: pl.Series, sorts: dict[str, str]) -> dict[str, str]:
    examples = {}
    for sort, pattern in sorts.items():
        if len(values) and re.search(pattern, values[0]):
            examples[sort] = values[0]
        elif len(found := values.filter(values.str.contains(pattern))):
            examples[sort] = found[0]
    return examples
