"""Dates as people write them: 2024-01-31, 31.01.2024, 1/31/24 5:00 PM, 2024年1月31日."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

# English, German and Portuguese, by their first three letters.
_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        ("jan jän", "feb fev", "mar mär mrz", "apr abr", "may mai", "jun", "jul", "aug ago",
         "sep set", "oct okt out", "nov", "dec dez"), 1)
    for name in names.split()
}  # fmt: skip
_TIME = (
    r"(?:,?[T ] ?(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|(?P<sign>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_PARTS = {
    "d": "(?P<day>[0-9]{1,2})",
    "m": "(?P<month>[0-9]{1,2})",
    "name": r"(?P<month>[A-Za-zäç]{3,9})\.?",
    "y": "(?P<year>[0-9]{4}|[0-9]{2})",
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?)?")


@dataclass(frozen=True)
class Dates:
    """Dates of one shape, whose parts come in this `order`."""

    order: str
    shape: str

    @cached_property
    def pattern(self) -> str:
        return f"^{self.shape.format(**_PARTS)}{_TIME}$"

    def is_like(self, cell: str) -> bool:
        return re.match(self.pattern, cell) is not None

    def parse(self, text: pl.Series) -> pl.Series:
        """Null where a cell is no such date. Times with a zone become UTC."""
        if self == YEAR_FIRST and (quick := _parse_iso(text)) is not None:
            return quick
        distinct = text.unique()
        parts = distinct.str.extract_groups(self.pattern).struct.unnest()
        return text.replace_strict(distinct, parts.select(_moment()).to_series(), default=None)


YEAR_FIRST = Dates("ymd", "(?P<year>[0-9]{{4}})[-/.年년] ?{m}[-/.月월] ?{d}[.日일]?")
NUMERIC = (
    Dates("dmy", r"{d}(?:[-/]|\. ?){m}(?:[-/]|\. ?){y}"),
    Dates("mdy", "{m}[-/]{d}[-/]{y}"),
    Dates("ymd", "(?P<year>[0-9]{{2}})[-/.]{m}[-/.]{d}"),
)
SPELLINGS = (
    YEAR_FIRST,
    *NUMERIC,
    Dates("dmy", r"{d}(?:[-/]|\.? | de ){name}(?:[-/]|,? | de ){y}"),
    Dates("mdy", "{name}[- ]{d}(?:-|,? ){y}"),
)


def is_like_one(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) > 2 and any(each.is_like(cell) for each in SPELLINGS)


def _parse_iso(text: pl.Series) -> pl.Series | None:
    first = text.drop_nulls()[0]
    # Polars would also take 01-02-24, as the year 1.
    if not _ISO.fullmatch(first) or not text.str.contains("^[0-9]{4}-").all():
        return None
    layout = f"%Y-%m-%d{first[10]}%H:%M:%S%.f" if first[10:] else "%Y-%m-%d"
    parsed = text.str.to_datetime(layout, time_unit="us", strict=False)
    return parsed if parsed.null_count() == text.null_count() else None


def _moment() -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).cast(pl.Float64).fill_null(0)

    year = pl.col("year").cast(pl.Int32)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.col("month").str.to_lowercase().str.head(3).replace(_MONTHS)
    day = pl.format("{}-{}-{}", year, month, "day").str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "pm"))
    )
    east = pl.when(sign="-").then(-1).otherwise(1)
    zone = east * (number("zone_hour") * 60 + number("zone_minute"))
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    return day.cast(pl.Datetime("us")) + pl.duration(microseconds=(seconds * 1e6).round())
