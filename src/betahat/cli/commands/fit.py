import warnings
from typing import Annotated

from typer import Option

from betahat.cli.by_group import print_by_group
from betahat.cli.model_options import ModelOptions
from betahat.cli.printing import AsJson, Level, SaveTo, print_json
from betahat.errors import BetahatError, BetahatWarning


def run(
    options: ModelOptions,
    level: Level = 0.95,
    exponentiate: Annotated[
        bool, Option("--exponentiate", help="Show odds or rate ratios.")
    ] = False,
    save: SaveTo = None,
    by: Annotated[
        list[str] | None, Option(help="One fit for each group.", metavar="COLUMN")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a regression and print its table."""
    from betahat.present.summary import summary

    if by and (save or exponentiate):
        raise BetahatError(
            "--save and --exponentiate are for one model, so they cannot go with --by."
        )
    if by:
        print_by_group(options, by, level, as_json)
        return
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        model = options.fit()
    table = model.coefficients(level, exponentiate=exponentiate)
    if save:
        model.save(save)
    if as_json:
        fit = model._fit
        event = fit.design.event.name if fit.design.event else None
        facts = {
            "model": fit.spec.kind,
            "formula": model.formula,
            "event": event,
            "se": fit.spec.se,
        }
        print_json(facts | {"coefficients": table, "stats": model.stats(), "notes": model.notes})
    else:
        print(summary(model._fit, level, exponentiate).text())
