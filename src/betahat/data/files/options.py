"""What a user may say about how a file is written."""

import codecs
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from betahat.errors import BetahatError, check_choice, check_count

Markers = str | float | Iterable[str | float]

_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "NULL", "NaN", "nan", "?"})
_MISSING_NUMBER = frozenset(
    {"", ".", "..", "...", "…", "-", "–", "—"}
    | {case(marker) for marker in _MISSING for case in (str, str.lower, str.upper, str.title)}
)


@dataclass(frozen=True)
class Options:
    """The options of `bh.read`. `None` leaves the matter to the file."""

    sheet: str | int | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Markers | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.sheet is not None and not isinstance(self.sheet, str):
            check_count("sheet, if not a name,", self.sheet, 1)
        if self.header_row is not None:
            check_count("header_row", self.header_row, 1)
        if self.separator is not None:
            _check_separator(self.separator)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, ".,")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.dates is not None:
            check_choice("dates", self.dates, ("dmy", "mdy", "ymd"))

    @property
    def given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def refuse(self, names: Collection[str], kind_of_file: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise BetahatError(f"{name}= does not apply to {kind_of_file}. Leave it out.")

    @cached_property
    def own_markers(self) -> frozenset[str]:
        given = () if self.missing is None else self.missing
        several = isinstance(given, Iterable) and not isinstance(given, str)
        return frozenset(str(each).strip() for each in (given if several else [given])) - {""}  # type: ignore[union-attr]

    @cached_property
    def missing_text(self) -> frozenset[str]:
        """An empty `missing` asks that no word be taken for a missing value."""
        usual = _MISSING if self.missing is None or self.own_markers else frozenset()
        return usual | self.own_markers | {""}

    @cached_property
    def missing_number(self) -> frozenset[str]:
        return _MISSING_NUMBER | self.own_markers


def _check_separator(given: object) -> None:
    if not isinstance(given, str) or len(given.encode(errors="replace")) != 1 or given in '"\r\n':
        raise BetahatError(f"separator must be one ASCII character, such as ';', not {given!r}.")


def _check_encoding(given: str) -> None:
    try:
        "".encode(codecs.lookup(given).name)
    except (LookupError, TypeError, ValueError):
        raise BetahatError(
            f"encoding must be a name such as 'utf-8', 'cp1252' or 'cp932', not {given!r}."
        ) from None
