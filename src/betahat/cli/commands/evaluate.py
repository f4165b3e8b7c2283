import warnings
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from betahat.cli.model_options import ModelOptions, column_list
from betahat.cli.printing import AsJson, print_json
from betahat.errors import BetahatError, BetahatWarning


def _option(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Validation", show_default=False)


def run(
    options: ModelOptions,
    against: Annotated[
        list[str] | None, _option("Rivals on the same variables: knn,forest,svm.", "NAMES")
    ] = None,
    folds: Annotated[str | None, _option("How many; 10 by default. loo is one a row.", "N")] = None,
    repeats: Annotated[int, _option("Shuffle this many times.", "N")] = 1,
    group: Annotated[str | None, _option("Keep these groups whole.", "COLUMN")] = None,
    leave_out: Annotated[str | None, _option("Hold out each value in turn.", "COLUMN")] = None,
    test: Annotated[str | None, _option("Score on this other data.", "FILE")] = None,
    by: Annotated[list[str] | None, _option("Split the scores by subgroup.", "COLUMN")] = None,
    seed: Annotated[int, _option("The seed of the shuffle.", "N")] = 0,
    rows: Annotated[int | None, _option("The most rows that rivals learn from.", "N")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on held-out rows, against the mean and flexible rivals.

    With --time, each period is predicted from the earlier ones.
    """
    from betahat.api.evaluation import evaluate
    from betahat.api.rivals import rivals

    if rows is not None and not against:
        raise BetahatError("--rows applies only to the rivals named by --against.")
    model = options.fit()
    models = {model._fit.spec.kind: model, **rivals(model, column_list(against or [], ()), rows)}
    is_designed = group or leave_out or (test and not folds)
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        result = evaluate(
            models,
            folds=int(folds) if folds and folds.isdecimal() else folds,
            repeats=repeats,
            group=group,
            leave_out=leave_out,
            time=None if is_designed else options.time,
            test=replace(options, data=test).open() if test else None,
            by=column_list(by, model._fit.sample.rows.table.names) if by else None,
            seed=seed,
        )
    if as_json:
        tables = {"scores": result.table} | ({"overall": result.overall} if by else {})
        print_json({"design": result.design, **tables, "notes": result.notes})
    else:
        print(result)
