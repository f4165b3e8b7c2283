"""What a column of text holds. Clues are gathered piece by piece, and weighed once at the end."""

import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields

import polars as pl

from betahat.data.files import dates, numbers
from betahat.data.files.options import Options

PADDING = " \t\r\n\0\u00a0\u3000\u200b\ufeff"
_GLANCE = 15
_MANY = 5_000


@dataclass(frozen=True)
class Booleans:
    words = {  # noqa: RUF012
        **dict.fromkeys(("true", "wahr", "verdadeiro"), True),
        **dict.fromkeys(("false", "falsch", "falso"), False),
    }

    def parse(self, text: pl.Series) -> pl.Series:
        return text.str.to_lowercase().replace_strict(self.words, default=None)


BOOLEANS = Booleans()
Spelling = Booleans | numbers.Numbers | dates.Dates


@dataclass
class Clues:
    """Counts are of each piece's distinct cells. Every field merges by `|` or `+`."""

    values: int = 0
    fitting: Counter[Spelling] = field(default_factory=Counter)
    misfits: dict[Spelling, tuple[str, str]] = field(default_factory=dict)
    """For a spelling that most cells have, one that does not, and its file."""
    markers: set[str] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    """The signs beside numbers; the empty string stands for none."""
    examples: dict[str, str] = field(default_factory=dict)
    """A cell of each sort that occurs: see `_SORTS`."""

    def __add__(self, other: "Clues") -> "Clues":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Clues(
            *(a + b if isinstance(a, int | Counter) else operator.or_(b, a) for a, b in pairs)
        )

    @property
    def spellings(self) -> list[Spelling]:
        """Those that every cell has."""
        return [each for each, count in self.fitting.items() if count == self.values]


def clues_in(text: pl.Series, options: Options, file_name: str) -> Clues:
    if (plain := _of_digits(text)) is not None:
        return plain
    written = text.unique(maintain_order=True).drop_nulls()
    cells = tidied(written)
    is_marker = cells.is_in(list(options.missing_number))
    values = cells.filter(~is_marker)
    clues = Clues(len(values), markers=set(cells.filter(is_marker)))
    if not cells.equals(written):
        clues.examples["untidy"] = ""
    glance = values.head(_GLANCE).to_list()
    likely = _likely(glance)
    _find(clues, values, "not capitals")
    if numbers.POINT in likely:  # One mark that fits the glance spares the other a whole parse.
        fits = (
            [
                each
                for each in (numbers.POINT, numbers.COMMA)
                if not each.parse(values.head(_GLANCE)).has_nulls()
            ]
            if len(values) > _MANY
            else []
        )
        _number_clues(clues, values)
        likely = [*fits] or likely
    for spelling in likely:
        parsed = spelling.parse(values)
        clues.fitting[spelling] = len(values) - parsed.null_count()
        if parsed.has_nulls():
            clues.misfits[spelling] = values.filter(parsed.is_null())[0], file_name
    if any(isinstance(each, dates.Dates) for each in likely):
        _find(clues, values, "date", "time")
    return clues


def _of_digits(text: pl.Series) -> Clues | None:
    """Years and ids are common, and need little study."""
    if not (text[0] or "0").isdigit() or not text.str.contains("^[0-9]{1,18}$").all():
        return None
    count = text.count()
    clues = Clues(count, Counter({numbers.POINT: count, numbers.COMMA: count}), units={""})
    _find(clues, text.drop_nulls(), "not capitals", "ungrouped", "code")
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

    likely: list[Spelling] = [BOOLEANS] * most(lambda cell: cell.lower() in BOOLEANS.words)
    likely += [numbers.POINT, numbers.COMMA] * most(numbers.is_like_one)
    if most(dates.is_like_one):
        likely += [each for each in dates.SPELLINGS if most(each.is_like)]
    return likely


_SORTS = {
    "not capitals": r"[^A-Z]|^.$|.{6}",
    "not whole": r"[^0-9+-]|.[-+]|[0-9]{19}",
    "not digits": "[^0-9]",
    "code": numbers.CODE,
    "ungrouped": r"^[^.,]*$",
    "marked": r"[0-9][.,][0-9]",
    "comma": r"[0-9],[0-9]",
    "brackets": r"\)|-$",
    "date": ".",
    "time": ":",
}


def _find(clues: Clues, values: pl.Series, *sorts: str) -> None:
    for sort in sorts:
        if len(values) and re.search(_SORTS[sort], values[0]):
            clues.examples[sort] = values[0]
        elif len(found := values.filter(values.str.contains(_SORTS[sort]))):
            clues.examples[sort] = found[0]


def _number_clues(clues: Clues, values: pl.Series) -> None:
    _find(clues, values, "not whole", "not digits", "code", "ungrouped")
    if "not whole" in clues.examples:
        _find(clues, values, "marked", "comma", "brackets")
    if values.str.contains(r"[^0-9.,-]").any():
        units = values.filter(values != "0").str.extract(f"({numbers.UNITS})").fill_null("")
        clues.units = {unicodedata.normalize("NFKC", unit) for unit in units.unique()}
    elif (values != "0").any():
        clues.units = {""}
