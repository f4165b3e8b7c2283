"""`fit --by`: one model for each group."""

import warnings

from betahat.cli.model_options import ModelOptions, column_list
from betahat.cli.printing import print_json
from betahat.errors import BetahatWarning


def print_by_group(options: ModelOptions, by: list[str], level: float, as_json: bool) -> None:
    from betahat.api.group_fits import fit_by_group

    kind, table, given = options.request()
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        fits = fit_by_group(kind, options.formula, table, column_list(by, table.names), given)
    if as_json:
        tables = {"coefficients": fits.coefficients(level), "stats": fits.stats()}
        print_json({"model": kind, "formula": fits.formula, **tables, "notes": fits.notes})
    else:
        print(fits._page(level).text())
