"""A first look at data, before any model."""

from typing import Any

import polars as pl

from betahat.analyse import describe as analyse
from betahat.data.sources import open_table


def describe(data: Any) -> pl.DataFrame:
    """A row for each column: its kind, missing values, spread or commonest levels."""
    return analyse.describe(open_table(data))


def correlations(data: Any) -> pl.DataFrame:
    """Pearson correlations of the numeric columns, each pair on the rows that have both."""
    return analyse.correlations(open_table(data))
