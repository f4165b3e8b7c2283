"""Models side by side, for a paper or a message."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from betahat.api.model import Model, Names
from betahat.errors import BetahatError, check_choice, check_count, check_share, suggestion
from betahat.formula.syntax import label
from betahat.present.explain.vocabulary import checked_names, file_labels
from betahat.present.tables.formats import FORMATS, html
from betahat.present.tables.layout import (
    BENEATH,
    STATISTICS,
    USUAL_STATISTICS,
    Entry,
    Style,
    layout,
    spellings,
)


class TableText(str):
    """A string that shows as a table, not as a quoted line, at a prompt or in a notebook."""

    html: str | None = None

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return self.html


def table(
    models: Model | Sequence[Model] | Mapping[str, Model],
    *,
    format: str = "text",
    effects: bool | Mapping[str, Any] = False,
    exponentiate: bool = False,
    terms: Names | None = None,
    stats: Names = USUAL_STATISTICS,
    beneath: str = "std_error",
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    stars: bool = True,
    level: float = 0.95,
) -> str:
    """Models side by side as "text", "markdown", "latex" or "html". A dict's keys head the columns.

    `effects=True`, or a dict of options for `Model.effects`, shows effects in place of
    coefficients. `terms` picks and orders the rows, and `stats` names keys of `Model.stats`.
    `beneath` is "std_error", "interval", "statistic", "p_value" or "none". `digits` counts
    decimals; by default numbers have four significant digits.
    """
    check_choice("format", format, FORMATS)
    check_choice("beneath", beneath, BENEATH)
    check_share("level", level)
    if digits is not None:
        check_count("digits", digits, 0)
    if not isinstance(stars, bool) or not isinstance(exponentiate, bool):
        raise BetahatError("stars and exponentiate must be True or False.")
    entries = [
        _entry(title, model, effects, exponentiate, level) for title, model in _titled(models)
    ]
    rows = {name for entry in entries for name in spellings(entry)}
    described = {name: text for entry in entries for name, text in file_labels(entry.fit).items()}
    nameable = [*rows, *(name for entry in entries for name in _nameable(entry))]
    style = Style(
        described | checked_names("labels", labels, nameable),
        None if terms is None else _among("terms", terms, rows),
        _among("stats", stats, STATISTICS),
        beneath, digits, stars, level,
    )  # fmt: skip
    laid_out = layout(entries, style)
    result = TableText(FORMATS[format](laid_out))
    result.html = html(laid_out) if format in ("text", "html") else None
    return result


def _titled(models: Any) -> list[tuple[str, Model]]:
    if isinstance(models, Mapping):
        titled = [(str(title), model) for title, model in models.items()]
    else:
        several = models if isinstance(models, list | tuple) else [models]
        titled = [(f"({place})", model) for place, model in enumerate(several, 1)]
    if not titled:
        raise BetahatError("table needs at least one model.")
    for title, model in titled:
        if not isinstance(model, Model):
            raise BetahatError(
                f"table takes fitted regressions, but {title} is a {type(model).__name__}. For a "
                "selection, pass its .model; for fits by group, use their coefficients(); to set "
                "KNN or a learner beside a regression, use bh.evaluate."
            )
    return titled


def _entry(title: str, model: Model, effects: object, exponentiate: bool, level: float) -> Entry:
    fit = model._fit
    if effects is False:
        ratios = "rate ratios" if fit.spec.kind == "poisson" else "odds ratios"
        return Entry(
            title,
            fit,
            model.coefficients(level, exponentiate=exponentiate),
            ratios if exponentiate else None,
        )
    if exponentiate:
        raise BetahatError('exponentiate applies to coefficients. Use effects={"kind": "percent"}.')
    if not (effects is True or isinstance(effects, Mapping)):
        raise BetahatError(f"effects must be True, False or a dict of options, not {effects!r}.")
    options: dict[str, Any] = {"scale": "model"} if fit.spec.kind == "clogit" else {}
    options |= {} if effects is True else effects
    _among("effects", list(options), set(inspect.signature(model.effects).parameters) - {"level"})
    found = model.effects(**options, level=level)
    kinds = set(found["kind"])
    unit = "probability" if fit.design.event else "outcome's units"
    unit = "index" if options.get("scale") == "model" else unit
    measure = (
        "elasticities"
        if "elasticity" in kinds
        else f"effects ({'percent' if 'percent' in kinds else unit})"
    )
    at = options.get("at")
    return Entry(
        title, fit, found, f"{measure} at the means" if at == "mean" else f"average {measure}"
    )


def _nameable(entry: Entry) -> list[str]:
    fit, formula = entry.fit, entry.fit.spec.formula
    nodes = (formula.outcome, *formula.parts)
    return [*(fit.data.rows.table.names if fit.data else fit.design.kinds), *map(label, nodes)]


def _among(option: str, given: object, known: Collection[str]) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [given]
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise BetahatError(f"{option} has no {name!r}. {suggestion(str(name), sorted(known))}")
    return list(map(str, names))
