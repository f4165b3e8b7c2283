import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from betahat.cli.model_options import ModelOptions
from betahat.cli.printing import AsJson, print_json
from betahat.errors import BetahatWarning


def run(
    options: ModelOptions,
    plot: Annotated[
        Path | None,
        Option(
            "--plot", "-o", help="Save the diagnostic plots: PNG, SVG, PDF or JPEG.", metavar="FILE"
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what may be wrong with a model, how much that matters, and what to do."""
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        model = options.fit()
    if plot:
        from betahat.api import plots

        plots.save(model._on_data(), plot, inputs=(options.data,))
    checks = model.check()
    if as_json:
        print_json({"formula": model.formula, "checks": checks.table, "notes": model.notes})
    else:
        print(checks)
