"""Small textbook data sets that ship with betahat."""

from pathlib import Path

import polars as pl

from betahat.errors import check_choice

FOLDER = Path(__file__).parents[1] / "datasets"


def example(name: str) -> pl.DataFrame:
    """A textbook data set, such as "Auto", "Carseats" or "mroz"."""
    check_choice("The example", name, sorted(path.stem for path in FOLDER.glob("*.csv")))
    return pl.read_csv(FOLDER / f"{name}.csv", null_values="NA", infer_schema_length=None)
