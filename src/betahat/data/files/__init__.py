"""Files on disk, as tables."""

import os
from pathlib import Path

import chardet
import polars as pl

from betahat.data.frames import from_polars
from betahat.data.table import Table
from betahat.errors import DataError


def open_path(path: str | os.PathLike[str]) -> Table:
    try:
        if str(path).endswith(".parquet"):
            return from_polars(pl.read_parquet(Path(path)))
        raw = Path(path).read_bytes()
        encoding = chardet.detect(raw, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
        frame = pl.read_csv(
            raw.decode(encoding or "utf-8").encode(),
            null_values=["NA", "?"],
            infer_schema_length=None,
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{path} cannot be read: {error}") from error
    return from_polars(frame.with_columns(pl.col(pl.String).str.strip_chars()))
