from pathlib import Path
from typing import Annotated

from typer import Option

from betahat.cli.model_options import ModelOptions
from betahat.cli.naming import Naming
from betahat.cli.printing import AsJson, print_json


def run(
    options: ModelOptions,
    naming: Naming,
    output: Annotated[
        Path, Option("--output", "-o", help="The page to write.", metavar="FILE")
    ] = Path("report.html"),
    title: Annotated[str | None, Option(help="The page's heading.", metavar="TEXT")] = None,
    as_json: AsJson = False,
) -> None:
    """Write one offline HTML page with the answer, the evidence and the checks."""
    labels, units = naming.labels, naming.units
    model = options.fit()
    model.report(output, labels=labels, units=units, title=title)
    if as_json:
        print_json({"report": output, "notes": model.notes})
    else:
        print(f"Wrote {output}")
