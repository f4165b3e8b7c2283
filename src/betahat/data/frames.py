"""Polars, pandas and Arrow frames and dicts of columns, as tables."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from polars.exceptions import PolarsError

from betahat.data.columns import level_text
from betahat.data.memory import MemoryTable
from betahat.errors import DataError, listed

# Units that Polars does not take from NumPy.
_COARSE_TIMES = [f"datetime64[{unit}]" for unit in "YMWhms"]


def from_polars(frame: pl.DataFrame) -> MemoryTable:
    # A clone shares the columns but not later edits to the user's frame.
    return MemoryTable(frame.columns, frame.height, frame.clone().get_column)


def from_pandas(frame: Any) -> MemoryTable:
    names = distinct_names([str(name) for name in frame.columns])
    snapshot = frame.copy(deep=False)
    keys = dict(zip(names, frame.columns, strict=True))
    in_index = [name for name in frame.index.names if isinstance(name, str) and name not in keys]

    def fetch(name: str) -> pl.Series:
        values = snapshot[keys[name]] if name in keys else snapshot.index.get_level_values(name)
        return _column(name, values)

    table = MemoryTable(names + in_index, len(frame), fetch)
    table.index_names = in_index
    return table


def from_arrow(table: Any) -> MemoryTable:
    names = distinct_names(table.schema.names)
    return MemoryTable(names, table.num_rows, lambda name: _arrow_column(name, table.column(name)))


def from_dict(given: Mapping[Any, Any]) -> MemoryTable:
    names = distinct_names([str(name) for name in given])
    columns = {
        name: _column(name, values) for name, values in zip(names, given.values(), strict=True)
    }
    repeated = {str(name) for name, values in given.items() if _is_one_value(values)}
    heights = {len(column): name for name, column in columns.items() if name not in repeated}
    if len(heights) > 1:
        sizes = listed(f"{name!r} has {height:,}" for height, name in heights.items())
        raise DataError(f"The columns differ in length: {sizes}. Give each one value per row.")
    height = next(iter(heights), int(bool(repeated)))
    columns |= {name: columns[name].new_from_index(0, height) for name in repeated}
    return MemoryTable(names, height, columns.__getitem__)


def _is_one_value(values: Any) -> bool:
    return isinstance(values, str) or not hasattr(values, "__iter__")


def distinct_names(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        repeated = listed(repr(name) for name, count in Counter(names).items() if count > 1)
        raise DataError(f"More than one column is named {repeated}. Give each its own name.")
    return names


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, c) for c in classes))


def _column(name: str, values: Any) -> pl.Series:
    try:
        return _converted(name, values)
    except (TypeError, ValueError, OverflowError, NotImplementedError, PolarsError) as error:
        raise DataError(f"Column {name!r} cannot be read as one value per row: {error}") from error


def _converted(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if is_instance(values, "pandas", "Series", "Categorical", "Index"):
        return _pandas_column(name, sys.modules["pandas"].Series(values, copy=False))
    if getattr(values, "ndim", 1) > 1:
        raise ValueError(f"it has {values.ndim} dimensions")
    if isinstance(values, Mapping):
        raise ValueError("it is a dict, where a list is needed")
    if isinstance(values, np.ndarray) and values.dtype != object:
        if type(values) is np.ndarray and values.dtype.name not in _COARSE_TIMES:
            return pl.Series(name, values)
        values = values.tolist()  # A masked array gives None for its hidden cells.
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return _arrow_column(name, values)
    cells = [values] if _is_one_value(values) else values
    return pl.Series(name, [cell if _is_present(cell) else None for cell in cells], strict=False)


def _is_present(cell: Any) -> bool:
    """NaN, NaT and pandas' NA are not equal to themselves, and are missing among text too."""
    equal = cell == cell
    return equal is True or equal is np.True_


def _pandas_column(name: str, column: Any) -> pl.Series:
    if column.dtype.name == "category":
        labels = [level_text(label) for label in column.cat.categories]
        return _declared(name, labels, column.cat.codes.to_numpy())
    if column.dtype.name.startswith("period"):
        return pl.Series(name, column.dt.to_timestamp())
    if column.dtype.name.startswith("Sparse"):
        return _pandas_column(name, column.sparse.to_dense())
    if column.dtype == object:
        import pyarrow as pa

        try:
            return pl.Series(name, pa.array(column, from_pandas=True))
        except pa.ArrowException:  # numbers mixed with text
            return pl.Series(name, column.astype("string"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(name, column.to_numpy())
    return pl.Series(name, column)


def _arrow_column(name: str, column: Any) -> pl.Series:
    if getattr(getattr(column, "type", None), "ordered", False):
        whole = column.combine_chunks() if hasattr(column, "combine_chunks") else column
        codes = pl.Series(whole.indices).cast(pl.Int64).fill_null(-1).to_numpy()
        return _declared(name, [str(label) for label in whole.dictionary.to_pylist()], codes)
    return pl.Series(name, column)


def _declared(name: str, labels: list[str], codes: Any) -> pl.Series:
    # The extra null stands where a code of -1 points.
    return pl.Series(name, [*labels, None], dtype=pl.Enum(labels)).gather(codes)
