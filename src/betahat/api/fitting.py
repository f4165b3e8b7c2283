"""The functions that fit a regression."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from betahat.api.common import warn
from betahat.api.model import Model, Names
from betahat.data.sources import open_table
from betahat.data.table import Table
from betahat.design.bind import bind
from betahat.design.resolve import check_is_text, column, resolve_formula, resolve_roles
from betahat.design.rows import Rows
from betahat.design.sample import Roles
from betahat.engine.threads import single_threaded_blas
from betahat.errors import BetahatError, DataError, Note, suggestion
from betahat.estimate.regression import Regression
from betahat.estimate.spec import Spec, chosen_se
from betahat.formula.terms import Formula


class Options(TypedDict, total=False):
    """The options that every regression takes."""

    weights: str | None
    """A column of precision weights."""
    freq: str | None
    """A column that counts how often each row occurs."""
    se: str | None
    """The errors: "classical", "HC0" to "HC3", or "HAC"."""
    cluster: Names | None
    """One or two columns to cluster the errors by."""
    time: str | None
    """The column that orders the rows in time."""
    lags: int | None
    """The lags of HAC errors."""
    client: Any
    """A Dask client whose workers read the files."""


def ols(formula: str, data: Any, **options: Unpack[Options]) -> Model:
    """Linear regression by least squares."""
    return fit_model("ols", formula, data, dict(options))


def lpm(formula: str, data: Any, *, event: Any = None, **options: Unpack[Options]) -> Model:
    """The linear probability model: least squares on a binary outcome, with robust errors."""
    return fit_model("lpm", formula, data, {**options, "event": event})


def logit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    firth: bool = False,
    cre: str | None = None,
    **options: Unpack[Options],
) -> Model:
    """Logistic regression. `firth=True` gives finite estimates under separation.

    `cre` names a panel's groups: each column's group mean is added, and errors are clustered.
    """
    own = {"event": event, "firth": firth, "cre": cre}
    return fit_model("logit", formula, data, {**options, **own})


def probit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    cre: str | None = None,
    **options: Unpack[Options],
) -> Model:
    """Probit regression. `cre` gives correlated random effects, as for `logit`."""
    return fit_model("probit", formula, data, {**options, "event": event, "cre": cre})


def poisson(formula: str, data: Any, **options: Unpack[Options]) -> Model:
    """Poisson regression for counts, or any outcome that is not negative, with robust errors."""
    return fit_model("poisson", formula, data, dict(options))


_OWN_OPTIONS = {
    "lpm": ("event",),
    "logit": ("event", "firth", "cre"),
    "probit": ("event", "cre"),
    "clogit": ("event",),
}


@single_threaded_blas()
def fit_model(kind: str, formula: str, data: Any, options: dict[str, Any]) -> Model:
    notes: list[Note] = []
    table, spec = specify(kind, formula, data, options, notes)
    fit = Regression(spec).fit_with_errors(Rows(table), notes)
    table.verify()
    warn(fit.all_notes)
    return Model(fit)


def specify(
    kind: str,
    formula: str,
    data: Any,
    options: dict[str, Any],
    notes: list[Note],
    reserved: Sequence[str] = (),
) -> tuple[Table, Spec]:
    """The table, and the request in its column names. A dot leaves out `reserved` columns."""
    check_is_text(formula)
    allowed = [*Options.__annotations__, *_OWN_OPTIONS.get(kind, ())]
    for name in options:
        if name not in allowed:
            raise BetahatError(f"{kind} has no option {name!r}. {suggestion(name, allowed)}")
    if not isinstance(firth := options.get("firth", False), bool):
        raise BetahatError(f"firth must be True or False, not {firth!r}.")
    if kind == "clogit" and options.get("weights") is not None:
        raise BetahatError(
            "clogit takes no weights: its likelihood is one of whole groups. For repeated rows, "
            "use freq."
        )
    table = open_table(data, options.get("client"))
    roles = resolve_roles(table, notes, *map(options.get, ("weights", "freq", "cluster", "time")))
    cre = None if options.get("cre") is None else column(table, "cre", options["cre"], notes)
    if cre and not roles.cluster and options.get("se") is None:
        roles = replace(roles, cluster=(cre,))
    lags, event = options.get("lags"), options.get("event")
    se = chosen_se(kind, options.get("se"), roles, lags)
    taken = [*roles.numbers, *roles.cluster, *filter(None, [cre]), *reserved]
    terms = resolve_formula(formula, table, taken, notes)
    return table, Spec(kind, terms, roles, se, lags, event, firth, cre)


def default_kind(formula: str, table: Table) -> str:
    """Logit for an outcome with two values, else least squares."""
    terms = resolve_formula(formula, table, (), [])
    table.prepare(terms.columns)  # All at once, so that a text file is parsed once.
    try:
        bind(Formula(terms.outcome, ()), Roles(), Rows(table), [], binary=True)
    except DataError:
        return "ols"
    return "logit"
