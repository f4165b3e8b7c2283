import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from betahat.cli.model_options import ModelOptions
from betahat.cli.printing import AsJson, print_json
from betahat.errors import BetahatWarning, check_choice
from betahat.output import whole_file

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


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
    if plot:
        check_choice("The ending of the plot's file", plot.suffix.lower(), _PICTURES)
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        model = options.fit()
    checks = model.check()
    if plot:
        with whole_file(plot, inputs=(options.data,)) as draft:
            model.plot("checks").savefig(draft, format=plot.suffix[1:].lower(), dpi=150)
    if as_json:
        print_json({"formula": model.formula, "checks": checks.table, "notes": model.notes})
    else:
        print(checks)
