"""The formula argument, and the options that choose and fit a model."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from betahat.cli.cluster import connect
from betahat.cli.data_options import DataOptions

if TYPE_CHECKING:
    from betahat.api.model import Model
    from betahat.data.table import Table


def _option(text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Model", show_default=False, **settings)


@dataclass(kw_only=True)
class ModelOptions(DataOptions):
    formula: Annotated[str, Argument(help='For example "y ~ x + log(z)".', show_default=False)]
    model: Annotated[
        Literal["ols", "lpm", "logit", "probit", "poisson", "clogit"] | None,
        _option(
            "ols, lpm, logit, probit, poisson or clogit. By default logit for a two-valued "
            "outcome, else ols.",
            metavar="KIND",
        ),
    ] = None
    weights: Annotated[str | None, _option("Precision weights.", metavar="COLUMN")] = None
    freq: Annotated[str | None, _option("How often each row occurs.", metavar="COLUMN")] = None
    se: Annotated[str | None, _option("classical, HC0 to HC3, or HAC.", metavar="KIND")] = None
    cluster: Annotated[
        list[str] | None,
        _option("Cluster the errors; give it twice for two ways.", metavar="COLUMN"),
    ] = None
    time: Annotated[str | None, _option("What orders the rows in time.", metavar="COLUMN")] = None
    lags: Annotated[int | None, _option("Lags of HAC errors.")] = None
    event: Annotated[
        str | None, _option("The value of a binary outcome to model.", metavar="VALUE")
    ] = None
    firth: Annotated[bool, _option("Firth's logit, for separated data.", "--firth")] = False
    cre: Annotated[
        str | None, _option("Correlated random effects for these groups.", metavar="COLUMN")
    ] = None
    scheduler: Annotated[str | None, _option("Run on this Dask cluster.", metavar="ADDRESS")] = None

    def fit(self) -> "Model":
        from betahat.api.fitting import fit_model

        kind, table, given = self.request()
        return fit_model(kind, self.formula, table, given)

    def request(self) -> tuple[str, "Table", dict[str, Any]]:
        """The kind of model, the data, and the options that were given."""
        from betahat.api.fitting import default_kind
        from betahat.data.sources import open_table

        table = self.open()
        given = {
            name: getattr(self, name)
            for name in ("weights", "freq", "se", "time", "lags", "event", "cre")
        }
        given |= {
            "firth": self.firth or None,
            "cluster": column_list(self.cluster, table.names) if self.cluster else None,
        }
        table = open_table(table, connect(self.scheduler))
        kind: str = self.model or default_kind(self.formula, table)
        if self.model is None and kind == "logit":
            print(
                "The outcome has two values, so the model is logit; --model chooses another.",
                file=sys.stderr,
            )
        return kind, table, {name: value for name, value in given.items() if value is not None}


def column_list(given: list[str], names: Any) -> list[str]:
    """A repeated option's values, each split at commas unless it is itself a name."""
    return [
        name.strip() for text in given for name in ([text] if text in names else text.split(","))
    ]
