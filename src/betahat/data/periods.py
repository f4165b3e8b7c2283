"""Months and quarters, which are labels in a formula but have an order in time."""

import polars as pl

_MONTH = r"^(?P<year>[0-9]{4})(?:[-/]|[-: ]?[Mm]|[年년] ?)(?P<month>0?[1-9]|1[0-2])[月월]?$"
_QUARTERS = (
    r"^(?P<year>[0-9]{4})[-/.: ]?[QqT](?P<quarter>[1-4])$",
    r"^[QqT](?P<quarter>[1-4])[-/. ]?(?P<year>[0-9]{4})$",
)
_MONTH_FIRST = r"^(?P<month>0?[1-9]|1[0-2])[-/](?P<year>[0-9]{4})$"


def period_days(column: pl.Series) -> pl.Series | None:
    """The first day of each 2020-02, 02/2020, 2020M2 or 2020Q1; `None` if any cell is not one."""
    text = column.cast(pl.String)
    for pattern in (_MONTH, _MONTH_FIRST, *_QUARTERS):
        if text.str.contains(pattern).all():
            parts = text.str.extract_groups(pattern).struct.unnest().cast(pl.Int32)
            month = pl.col("quarter") * 3 - 2 if pattern in _QUARTERS else pl.col("month")
            return parts.select(pl.date("year", month, 1)).to_series()
    return None
