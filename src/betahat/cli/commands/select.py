import re
import warnings
from typing import Annotated, Literal

from typer import Option

from betahat.cli.model_options import ModelOptions
from betahat.cli.printing import AsJson, SaveTo, print_json
from betahat.errors import BetahatWarning


def run(
    options: ModelOptions,
    method: Annotated[
        Literal["forward", "backward", "mixed", "exhaustive"], Option(help="How to search.")
    ] = "mixed",
    criterion: Annotated[
        Literal["aic", "bic", "cp", "adj_r2", "cv", "p"], Option(help="How to judge a model.")
    ] = "bic",
    keep: Annotated[
        list[str] | None, Option(help="Terms that stay in every model.", metavar="TERM")
    ] = None,
    enter: Annotated[
        float | None, Option(help="For p: a term enters below this, by default 0.05.")
    ] = None,
    leave: Annotated[
        float | None, Option(help="For p: a term leaves above this, by default 0.1.")
    ] = None,
    folds: Annotated[int | None, Option(help="For cv: how many folds, by default 10.")] = None,
    group: Annotated[
        str | None, Option(help="For cv: keep these groups whole.", metavar="COLUMN")
    ] = None,
    seed: Annotated[int | None, Option(help="For cv: draw other folds.")] = None,
    save: SaveTo = None,
    as_json: AsJson = False,
) -> None:
    """Choose among the formula's terms, and print the path and the chosen model."""
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The notes say it all.
        whole = options.fit()
        labels = [term.label for term in whole._fit.spec.formula.terms]
        selection = whole.select(
            method,
            criterion=criterion,
            keep=[term for text in keep or [] for term in _terms_in(text, labels)],
            enter=enter,
            leave=leave,
            folds=folds,
            group=group,
            seed=seed,
        )
    model = selection.model
    if save:
        model.save(save)
    if as_json:
        asked = {"model": model._fit.spec.kind, "method": method, "criterion": criterion}
        found = {"formula": model.formula, "terms": selection.terms, "table": selection.table}
        fitted = {"coefficients": model.coefficients(), "stats": model.stats()}
        print_json(asked | found | fitted | {"notes": selection.notes})
    else:
        # The model prints its own notes, so the path gives only the rest.
        selection.notes = [note for note in selection.notes if note not in model.notes]
        print(selection, model, sep="\n\n")


def _terms_in(text: str, labels: list[str]) -> list[str]:
    """Commas part terms, except in a term's own name and inside a call such as poly(x, 2)."""
    return [text] if text in labels else [t.strip() for t in re.split(r",(?![^(]*\))", text)]
