import warnings

from betahat.cli.model_options import ModelOptions
from betahat.cli.naming import Naming
from betahat.cli.printing import AsJson, Level, print_json
from betahat.errors import BetahatWarning


def run(
    options: ModelOptions, naming: Naming, level: Level = 0.95, as_json: AsJson = False
) -> None:
    """Say what a model means, in sentences and in the data's units."""
    labels, units = naming.labels, naming.units
    # The fit's warnings are printed as cautions.
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):
        model = options.fit()
    found = model.explain(labels=labels, units=units, level=level)
    if as_json:
        print_json({"model": model._fit.spec.kind, **vars(found), "notes": model.notes})
    else:
        print(found)
