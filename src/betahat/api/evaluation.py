"""How well models predict rows that they have not seen, beside each other and the mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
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
from betahat.errors import BetahatError, DataError, Note, check_count, listed
from betahat.present.evaluation import design_phrase, evaluation_page
from betahat.present.page import Page
from betahat.present.summary import title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Evaluation(Printable):
    """Scores for each model. Print it for the table and the verdict."""

    table: pl.DataFrame
    """A row for each design and model; with `by`, for each subgroup."""
    overall: pl.DataFrame
    """The scores over all subgroups."""
    design: str
    """How rows were held out, in words."""
    notes: list[Note]
    """What was left out or assumed; each has a `code` and a `text`."""

    def __init__(self, validation: Validation, titles: Mapping[str, str]) -> None:
        self._validation, self._titles = validation, titles
        self.overall, by_subgroup = validation.overall, validation.by_subgroup
        self.table = self.overall if by_subgroup is None else by_subgroup
        self.design, self.notes = design_phrase(validation), list(validation.notes)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the scores and their page, and no rows."""
        return vars(self) | {"_validation": None, "_shown": self._shown}

    @cached_property
    def _shown(self) -> Page:
        return evaluation_page(self._validation, self._titles)

    def _page(self) -> Page:
        return self._shown

    def _on_data(self) -> Validation:
        if self._validation is None:
            raise DataError("A pickled evaluation holds no rows. Run bh.evaluate again.")
        for trial in self._validation.trials:
            trial.rows.table.verify()
        return self._validation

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
    request = replace(request, test=None if test is None else open_table(test), by=by)
    contenders = [contender(name, model) for name, model in named.items()]
    validation = validate(contenders, request)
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
    if len(given) > 1:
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
    return Request(plan, repeats, gives_design=bool(given) or is_loo, gives_folds=folds is not None)


def _named(models: Any) -> dict[str, Model | Flexible]:
    if is_named := isinstance(models, Mapping):
        given = list(models.values())
    else:
        given = list(models) if isinstance(models, list | tuple) else [models]
    if not given:
        raise BetahatError("evaluate needs a model, and the list or dict is empty.")
    for model in given:
        if not isinstance(model, Model | Flexible):
            raise BetahatError(
                "evaluate takes a fitted model, or a list or dict of them, not "
                f"{type(model).__name__}. For a selection, pass its "
                ".model; wrap a scikit-learn estimator in bh.learner."
            )
    names = [str(name) for name in models] if is_named else _default_names(given)
    if len({*names, MEAN}) <= len(names):
        raise BetahatError(f"Each model needs a name of its own, and {MEAN!r} is the baseline's.")
    return dict(zip(names, given, strict=True))


def _default_names(models: list[Model | Flexible]) -> list[str]:
    kinds = list(map(_kind, models))
    counts = Counter(kinds)
    return [
        f"{kind} {kinds[: i + 1].count(kind)}" if counts[kind] > 1 else kind
        for i, kind in enumerate(kinds)
    ]


def _kind(model: Model | Flexible) -> str:
    if isinstance(model, Model):
        return model._fit.spec.kind
    return "knn" if isinstance(model, KnnModel) else model._kind


def _title(model: Model | Flexible) -> str:
    if isinstance(model, Flexible):
        return model._title
    fit = model._fit
    return f"{title(fit)} (selected again in each fold)" if fit.selected else title(fit)


def contender(name: str, model: Model | Flexible) -> Contender:
    sample = model._on_data().sample if isinstance(model, Model) else model._sample()
    return Contender(name, model._recipe, model._fit, sample)
