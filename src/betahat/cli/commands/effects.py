from typing import Annotated, Any, Literal

from typer import Option

from betahat.cli.model_options import ModelOptions, column_list
from betahat.cli.printing import AsJson, Level, print_json
from betahat.errors import BetahatError


def run(
    options: ModelOptions,
    variables: Annotated[
        list[str] | None,
        Option("--variables", "--variable", "-v", help="Only these.", metavar="NAME"),
    ] = None,
    at: Annotated[
        list[str] | None, Option(help="mean, or values to hold fixed: age=25,50.", metavar="WHERE")
    ] = None,
    by: Annotated[
        list[str] | None, Option(help="Average within these groups.", metavar="COLUMN")
    ] = None,
    change: Annotated[
        list[str] | None,
        Option(help="A finite step: educ=4, price=10% or educ=12,16.", metavar="STEP"),
    ] = None,
    kind: Literal["slope", "elasticity", "percent"] | None = None,
    scale: Literal["response", "model"] = "response",
    level: Level = 0.95,
    as_json: AsJson = False,
) -> None:
    """How the prediction moves with each variable, in the outcome's units."""
    from betahat.present.effects import effects_page

    model = options.fit()
    fit = model._fit
    names = fit.sample.rows.table.names
    numeric = {name.casefold() for name in fit.design.reading().numbers}
    steps = {
        name: found if len(found) > 1 else found[0]
        for name, found in _settings("--change", change, numeric).items()
    }
    table = model.effects(
        column_list(variables, names) if variables else None,
        at="mean" if at == ["mean"] else _settings("--at", at, numeric) or None,
        by=column_list(by, names) if by else None,
        change=steps or None,
        kind=kind,
        scale=scale,
        level=level,
    )
    if as_json:
        print_json({"model": fit.spec.kind, "effects": table, "notes": model.notes})
    else:
        print(effects_page(fit, table, scale, level).text())


def _settings(option: str, given: list[str] | None, numeric: set[str]) -> dict[str, list[Any]]:
    settings: dict[str, list[Any]] = {}
    for text in given or []:
        name, equals, values = (piece.strip() for piece in text.partition("="))
        if not equals:
            raise BetahatError(f"{option} takes NAME=VALUE or NAME=VALUE,VALUE, not {text!r}.")
        read = _number if name.casefold() in numeric else str.strip
        settings.setdefault(name, []).extend(map(read, values.split(",")))
    return settings


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()  # a date or a percentage
