from typing import Annotated

from typer import Option

import betahat as bh
from betahat.cli.data_options import DataOptions
from betahat.cli.printing import AsJson, print_json


def run(
    options: DataOptions,
    correlations: Annotated[
        bool, Option("--correlations", help="Show the correlations instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Summarise each column of a file."""
    from betahat.present.grid import Grid

    table = (bh.correlations if correlations else bh.describe)(options.open())
    if as_json:
        print_json(table)
    else:
        filled = [
            column.name for column in table if correlations or column.null_count() < table.height
        ]
        print(Grid.of(table[filled], absent="").text())
