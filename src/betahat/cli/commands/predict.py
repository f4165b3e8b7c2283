import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import betahat as bh
from betahat.cli.cluster import connect
from betahat.cli.data_options import DataOptions
from betahat.cli.model_options import column_list
from betahat.cli.printing import Level


def run(
    model: Annotated[Path, Argument(help="A model from fit --save.", show_default=False)],
    options: DataOptions,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            help="A .csv, .tsv, .parquet or .xlsx file, or a new folder/ for Parquet parts. By "
            "default, CSV on standard output.",
            metavar="OUT",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(help="Copy this column as it is. Repeat for more; . is all.", metavar="COLUMN"),
    ] = None,
    interval: Annotated[
        Literal["confidence", "prediction"] | None, Option(help="Add low and high.")
    ] = None,
    level: Level = 0.95,
    scale: Annotated[
        Literal["response", "model"], Option(help="model gives the linear index.")
    ] = "response",
    weights: Annotated[
        str | None,
        Option(help="The new rows' weights, for a prediction interval.", metavar="COLUMN"),
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="Run on this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Score new data with a saved model: one row out for each row in."""
    from betahat.api.scoring import write_predictions
    from betahat.data.sources import open_table

    fitted, table = bh.load(model), open_table(options.open(), connect(scheduler))
    screen: Any = getattr(sys.stdout, "buffer", sys.stdout)
    with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):  # Printed below.
        scored = write_predictions(
            fitted,
            screen if output is None or output == "-" else output,
            table,
            keep=list(table.names) if keep == ["."] else column_list(keep or [], table.names),
            interval=interval,
            level=level,
            scale=scale,
            weights=weights,
            model_file=model,
        )
    print(*scored.notes, scored, sep="\n", file=sys.stderr)
