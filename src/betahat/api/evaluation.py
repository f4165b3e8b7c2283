"""How well models predict rows that they have not seen, beside each other and the mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from betahat.analyse.validation.contest import MEAN, Contender
from betahat.analyse.validation.predictions import held_out_predictions
from betahat.analyse.validation.validate import Request, Validation, validate
from betahat.api.common import Printable, warn
from betahat.api.learners import Flexible, KnnModel
from betahat.api.model import Model, Names
from betahat.data.sources import open_table
from betahat.design.folds import FOLDS, MAX_FOLDS, Plan
from betahat.engine.threads import single_threaded_blas
from betahat.errors import BetahatError, Note, check_count, listed
from betahat.present.evaluation import design_phrase, evaluation_page
from betahat.present.page import Page
from betahat.present.summary import title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Evaluation(Printable):
    """Scores for each model. Print it for the table and the verdict."""

    def __init__(self, validation: Validation, titles: Mapping[str, str]) -> None:
        self._validation, self._titles = validation, titles

    def _page(self) -> Page:
        return evaluation_page(self._validation, self._titles)

    def _on_data(self) -> Validation:
        for trial in self._validation.trials:
            trial.rows.table.verify()
        return self._validation

    @property
    def table(self) -> pl.DataFrame:
        """A row for each design and model; with `by`, for each subgroup."""
        by_subgroup = self._validation.by_subgroup
        return self.overall if by_subgroup is None else by_subgroup

    @property
    def overall(self) -> pl.DataFrame:
        """The scores over all subgroups."""
        return self._validation.overall

    @property
    def design(self) -> str:
        """How rows were held out, in words."""
        return design_phrase(self._validation)

    @property
    def notes(self) -> list[Note]:
        """What was left out or assumed; each has a `code` and a `text`."""
        return list(self._validation.notes)

    @property
    def predictions(self) -> pl.DataFrame:
        """A row for each model and scored row, with `row` counted from 0. Worked out on request."""
        return held_out_predictions(self._on_data())

    def plot(self, kind: str = "scores", *, ax: Axes | None = None) -> Figure:
        """Draw "scores" or "predicted"; for a binary outcome "roc", "calibration" or "lift"."""
        from betahat.present.plots.canvas import figure
        from betahat.present.plots.validation import evaluation_panels

        return figure(evaluation_panels(self._on_data(), kind), ax)


@single_threaded_blas()
def evaluate(
    models: Any,
    *,
    folds: int | str | None = None,
    repeats: int = 1,
    group: str | None = None,
    leave_out: str | None = None,
    time: str | None = None,
    test: Any = None,
    by: Names | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score a model, a list, or a dict of named models on rows held out from their fits.

    `folds` is 10 unless given; "loo" holds out each row. `group` keeps groups whole, `leave_out`
    holds out each value of a column in turn, and `time` trains on the past only. `test` is outside
    data. `by` splits the scores by subgroup.
    """
    named = _named(models)
    request = _request(folds, repeats, seed, group, leave_out, time)
    if test is not None:
        crosses = request.sets_folds or not request.chooses or repeats > 1
        request = replace(request, test=open_table(test), crosses=crosses)
    contenders = [contender(name, model) for name, model in named.items()]
    validation = validate(contenders, replace(request, by=by))
    sampled = [note for model in named.values() for note in model.notes if note.code == "sampled"]
    validation = replace(validation, notes=[*sampled, *validation.notes])
    if request.test:
        request.test.verify()
    warn(validation.notes)
    return Evaluation(validation, {name: _title(model) for name, model in named.items()})


def _request(
    folds: Any, repeats: int, seed: int, group: str | None, leave_out: str | None, time: str | None
) -> Request:
    check_count("repeats", repeats, 1)
    check_count("seed", seed, 0)
    is_loo = isinstance(folds, str) and folds == "loo"
    if isinstance(folds, str) and not is_loo:
        raise BetahatError(f'folds must be a whole number or "loo", not {folds!r}.')
    if folds is not None and not is_loo:
        check_count("folds", folds, 2)
        if folds > MAX_FOLDS:
            raise BetahatError(
                f'The limit is {MAX_FOLDS:,} folds, not {folds:,}. Use fewer folds, or folds="loo".'
            )
    columns = {"group": group, "leave_out": leave_out, "time": time}
    given = [name for name, value in columns.items() if value is not None]
    if given[1:]:
        raise BetahatError(f"{listed(given)} are different designs. Give one of them.")
    if leave_out is not None and folds is not None and not is_loo:
        raise BetahatError(
            "leave_out makes a fold of each value, so folds does not apply. For fewer folds that "
            "keep groups whole, use group=."
        )
    in_turn = is_loo or leave_out is not None
    if repeats > 1 and (in_turn or time is not None):
        raise BetahatError("These folds are not random, so repeats would change nothing.")
    count = None if in_turn else int(folds or FOLDS)
    plan = Plan(count, group if leave_out is None else leave_out, time, int(seed))
    return Request(plan, repeats, chooses=not (given or is_loo), sets_folds=folds is not None)


def _named(models: Any) -> dict[str, Model | Flexible]:
    is_named = isinstance(models, Mapping)
    given = list(
        models.values() if is_named else models if isinstance(models, list | tuple) else [models]
    )
    for model in given or [None]:
        if not isinstance(model, Model | Flexible):
            raise BetahatError(
                "evaluate takes a fitted model, or a list or dict of them, not "
                f"{type(model).__name__ if given else 'an empty one'}. For a selection, pass its "
                ".model; wrap a scikit-learn estimator in bh.learner."
            )
    names = [str(name) for name in models] if is_named else _default_names(given)
    if len({*names, MEAN}) <= len(names):
        raise BetahatError(f"Each model needs a name of its own, and {MEAN!r} is the baseline's.")
    return dict(zip(names, given, strict=True))


def _default_names(models: list[Model | Flexible]) -> list[str]:
    kinds = [
        m._fit.spec.kind if isinstance(m, Model) else "knn" if isinstance(m, KnnModel) else m._kind
        for m in models
    ]
    counts = Counter(kinds)
    return [
        f"{kind} {kinds[: i + 1].count(kind)}" if counts[kind] > 1 else kind
        for i, kind in enumerate(kinds)
    ]


def _title(model: Model | Flexible) -> str:
    if isinstance(model, Flexible):
        return model._title
    return title(model._fit) + " (selected again in each fold)" * model._fit.selected


def contender(name: str, model: Model | Flexible) -> Contender:
    sample = model._on_data().sample if isinstance(model, Model) else model._sample()
    return Contender(name, model._recipe, model._fit, sample)
