"""The two ways to read a column: as numbers, or as labels."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints
from betahat.data.periods import period_days
from betahat.errors import DataError

Kind = Literal["number", "date", "boolean", "text", "category", "other"]
LABEL_KINDS = ("boolean", "text", "category")

_GLIMPSE = 8_191
_PER_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_MONEY = "$¢-¥\u20a0-\u20cf＄￥￦"
_NUMBER_LIKE = re.compile(
    rf"[\s{_MONEY}(]*[-+−]?[{_MONEY}]?\s?[.,]?\d[\d.,'\s]*+([eE][-+]?\d+)?[\s%{_MONEY})]*"
)
_ROUND_TIME = r" 00:00:00\.0+$|\.0+\b"


class Coded(NamedTuple):
    """Labels as positions in `labels`, with -1 for missing. `declared` labels keep their order."""

    codes: Ints
    labels: pl.Series
    declared: bool = False

    def take(self, rows: Ints | slice) -> "Coded":
        return Coded(self.codes[rows], self.labels, self.declared)


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric() or dtype == pl.Null or dtype == pl.Duration:
        return "number"
    if dtype == pl.String:
        return "text"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.Categorical, pl.Enum):
        return "category"
    return "date" if dtype in (pl.Date, pl.Datetime) else "other"


def level_text(value: object) -> str:
    """A level as people write it: 2, not 2.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def looks_numeric(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text) is not None


def as_numbers(column: pl.Series) -> Floats:
    """Doubles with NaN for missing; no copy when the column already is that. Dates count days."""
    dtype = column.dtype
    if type(dtype) is pl.Float64:
        return column.to_numpy()
    if isinstance(dtype, pl.Datetime | pl.Duration):
        return as_numbers(column.to_physical()) / _PER_DAY[dtype.time_unit]
    kind = kind_of(dtype)
    if kind == "other":
        raise _unusable(column)
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    if kind in ("text", "category"):
        return _text_as_days(column)
    return (column.to_physical() if kind == "date" else column).cast(pl.Float64).to_numpy()


def _text_as_days(column: pl.Series) -> Floats:
    """Only dates and periods are numbers when written as text."""
    dates = column.cast(pl.String).str.to_date("%Y-%m-%d", strict=False)
    days = dates if dates.null_count() == column.null_count() else period_days(column)
    if days is not None:
        return as_numbers(days)
    texts = column.drop_nulls().cast(pl.String)
    example = next((text for text in texts if not looks_numeric(text)), texts[0])
    raise DataError(
        f"Column {column.name!r} is used as a number but holds text, such as {example!r}. "
        "Correct those cells or convert the column."
    )


def as_labels(column: pl.Series) -> Coded:
    """The column coded against its declared labels, or else against its sorted values."""
    dtype = column.dtype
    if isinstance(dtype, pl.Enum):
        return Coded(physical_codes(column, len(dtype.categories)), dtype.categories, declared=True)
    if dtype == pl.Boolean:
        return Coded(physical_codes(column, 2), pl.Series([False, True]))
    if kind_of(dtype) == "other":
        raise _unusable(column)
    if kind_of(dtype) == "number":
        return _numbers_as_labels(column)
    coded = _text_as_labels(column.cast(pl.String))
    if dtype == pl.Datetime:  # pandas holds dates as times, and both must give the same level.
        return coded._replace(labels=coded.labels.str.replace(_ROUND_TIME, ""))
    return coded


def _text_as_labels(text: pl.Series) -> Coded:
    if len(text) > 8 * _GLIMPSE:
        # A glimpse usually holds every label, which saves hashing the column twice.
        labels = text.gather_every(len(text) // _GLIMPSE).unique().drop_nulls().sort()
        if len(labels) < _GLIMPSE / 8:
            coded = _on_all_cores(text, lambda x: x.cast(pl.Enum(labels), strict=False))
            if coded.null_count() == text.null_count():
                return Coded(physical_codes(coded, len(labels)), labels)
    labels = _on_all_cores(text, lambda x: x.unique()).drop_nulls()
    labels = labels.sort(multithreaded=len(labels) > _GLIMPSE)
    coded = _on_all_cores(text, lambda x: x.cast(pl.Enum(labels)))
    return Coded(physical_codes(coded, len(labels)), labels)


def _on_all_cores(column: pl.Series, step: Callable[[Any], Any]) -> pl.Series:
    if len(column) < 16 * _GLIMPSE:  # Planning a query would take longer than the step.
        return step(column)
    return column.to_frame().lazy().select(step(pl.first())).collect().to_series()


def physical_codes(column: pl.Series, levels: int) -> Ints:
    dtype = pl.Int8 if levels < 2**7 else pl.Int16 if levels < 2**15 else pl.Int32
    codes = column.to_physical().cast(dtype)
    return (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy()


def _numbers_as_labels(column: pl.Series) -> Coded:
    if not column.dtype.is_integer():
        column = pl.Series(as_numbers(column) + 0.0, nan_to_null=True)  # adding 0 turns -0 into 0
    low, high = column.min(), column.max()
    if isinstance(low, int) and isinstance(high, int) and high <= min(low + len(column), 2**62):
        # Dense integers are their own codes: no hashing and no sort.
        offsets = column.cast(pl.Int64) - low
        return Coded(physical_codes(offsets, high - low + 1), pl.Series(np.arange(low, high + 1)))
    labels = column.unique().drop_nulls().sort()
    codes = column.replace_strict(labels, np.arange(len(labels), dtype=np.int32), default=-1)
    return Coded(physical_codes(codes, len(labels)), labels)


def _unusable(column: pl.Series) -> DataError:
    return DataError(
        f"Column {column.name!r} holds {column.dtype} values, which are neither numbers nor "
        "labels. Convert the column or leave it out."
    )
