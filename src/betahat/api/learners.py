"""Models without coefficients: nearest neighbours, and any scikit-learn estimator."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import polars as pl

from betahat.analyse.classify import classify
from betahat.analyse.predict import Scorer, predictions
from betahat.analyse.row_notes import input_notes
from betahat.analyse.what_if import what_if
from betahat.api.common import Printable, warn
from betahat.api.model import Model, Names
from betahat.data.batch import Batch
from betahat.data.sources import open_table
from betahat.data.table import Table
from betahat.design.bind import bind
from betahat.design.features import Task
from betahat.design.resolve import resolve_formula, resolve_roles
from betahat.design.rows import Rows
from betahat.design.sample import Counts, Roles, Sample
from betahat.design.types import is_factor
from betahat.engine.threads import single_threaded_blas
from betahat.errors import BetahatError, DataError, Note, check_count, suggestion
from betahat.estimate.learner import Learner, Trained, is_classifier, name_of, prepared
from betahat.estimate.neighbours import Knn, Neighbours
from betahat.formula.terms import Formula
from betahat.present.evaluation import flexible_page, neighbours_facts
from betahat.present.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from betahat.api.scoring import Scored

_OPTIONS = ("weights", "freq", "cluster", "time", "event")
_MEAN_ONLY: dict[str, Any] = {"interval": None, "level": 0.95, "scale": "response", "weights": None}


class Flexible(Printable):
    """What KNN and learners share. They are read through their predictions."""

    def __init__(
        self, recipe: Any, fit: Any, counts: Counts, notes: list[Note], data: Sample | None = None
    ) -> None:
        self._recipe, self._fit, self._counts, self._data = recipe, fit, counts, data
        self.notes = notes
        """What was assumed, removed or noticed; each has a `code` and a `text`."""

    @classmethod
    @single_threaded_blas()
    def _fitted(cls, recipe: Knn | Learner, rows: Rows, notes: list[Note]) -> Self:
        fit, sample = recipe.fit_noting(rows, notes)
        rows.table.verify()
        return cls(recipe, fit, sample.counts, notes, sample)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_data": None}

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_") or not callable(getattr(Model, name, None)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise BetahatError(
                f"{name}() needs a regression, and {self._kind} has no coefficients. Read it with "
                'predict(), what_if() or plot("profile"), and score it with bh.evaluate.'
            )

        return refuse

    @property
    @abstractmethod
    def _kind(self) -> str: ...

    def _summary(self, facts: list[str]) -> Page:
        design, roles = self._fit.design, self._recipe.task.roles
        return flexible_page(self._title, design, self._counts, roles, facts, self.notes)

    @property
    def _title(self) -> str:
        return f"{self._kind}: {self.formula}"

    def _sample(self) -> Sample:
        if self._data is None:
            raise DataError(
                "This needs the table that the model was fitted on. Load a saved model with it, "
                "bh.load(path, data), or fit the model again."
            )
        self._data.rows.table.verify()
        return self._data

    @property
    def formula(self) -> str:
        """The formula with every term spelled out."""
        return self._fit.design.formula.text

    def stats(self) -> dict[str, Any]:
        """The rows used and dropped. For scores, use `bh.evaluate`."""
        return {"n": round(self._counts.size), "n_dropped": self._counts.read - self._counts.used}

    def _scorer(self, table: Table, notes: list[Note], **options: Any) -> tuple[Rows, Scorer]:
        for name, value in options.items():
            if name not in _MEAN_ONLY or not np.array_equal(value, _MEAN_ONLY[name]):
                raise BetahatError(
                    f"{self._kind} predicts only the mean outcome, so {name} does not apply. For "
                    "intervals, use a regression."
                )
        fit = self._fit

        def score(batch: Batch) -> pl.DataFrame:
            estimate, remarks = fit.expected(batch), input_notes(fit.design, batch)
            remarks.refuse(~np.isfinite(estimate), "a term is infinite or undefined")
            if fit.design.event:
                remarks.add(np.abs(estimate - 0.5) > 0.5 + 1e-12, "outside 0 to 1")
            return remarks.table({"estimate": estimate})

        return fit.design.rows_in(table, notes), score

    def predict(self, data: Any = None, **options: Any) -> pl.DataFrame:
        """The mean outcome, or the event's probability, for each row of `data`, with a `note`."""
        notes: list[Note] = []
        table = self._sample().rows.table if data is None else open_table(data)
        rows, score = self._scorer(table, notes, **options)
        warn(notes)
        return pl.concat(predictions(rows, score))

    def write_predictions(
        self, path: str | os.PathLike[str], data: Any, *, keep: Names = (), client: Any = None
    ) -> Scored:
        """Stream `predict(data)` to a file, beside the columns named in `keep`."""
        from betahat.api.scoring import write_predictions

        return write_predictions(self, path, open_table(data, client), keep=keep)

    def what_if(
        self, changes: Mapping[str, Any], *, data: Any = None, by: Names | None = None
    ) -> pl.DataFrame:
        """The mean prediction as observed, and with variables set (16, "no") or moved ("+10%")."""
        notes: list[Note] = []
        source = self._sample() if data is None else open_table(data)
        table = what_if(self._fit, source, changes, by, notes)
        warn(notes)
        return table

    def classify(self, threshold: float | None = None) -> pl.DataFrame:
        """Shares of the training rows predicted correctly. These flatter a flexible model."""
        return classify(self._fit, self._sample(), threshold)

    def plot(self, kind: str = "profile", *, ax: Axes | None = None, **options: Any) -> Figure:
        """The prediction against each variable; `x=` and `by=` choose them."""
        from betahat.present.plots.canvas import figure
        from betahat.present.plots.kinds import predictor_panels

        return figure(predictor_panels(self._fit, self._sample(), kind, **options), ax)


class KnnModel(Flexible):
    """K nearest neighbours. It holds its training rows, also when saved or pickled."""

    _fit: Neighbours
    _kind = "KNN"

    def _page(self) -> Page:
        return self._summary(neighbours_facts(self._fit))

    @property
    def k(self) -> int:
        return self._fit.k

    @property
    def curve(self) -> pl.DataFrame:
        """The held-out `rmse`, or `brier` score, of each k that was tried."""
        if (tuning := self._fit.tuning) is None:
            raise BetahatError("k was given, so no other was tried. Fit the model without k.")
        name, power = ("brier", 1) if self._fit.design.event else ("rmse", 0.5)
        return pl.DataFrame({"k": tuning.ks, name: tuning.errors**power})

    def stats(self) -> dict[str, Any]:
        return super().stats() | {"k": self.k}

    def plot(self, kind: str | None = None, *, ax: Axes | None = None, **options: Any) -> Figure:
        """The error against "k", which is the default where k was chosen; or the "profile"."""
        from betahat.present.plots.canvas import figure
        from betahat.present.plots.validation import k_panel

        kind = kind or ("k" if self._fit.tuning and not options else "profile")
        if kind != "k":
            return super().plot(kind, ax=ax, **options)
        if options:
            raise BetahatError(f'plot("k") has no option {next(iter(options))!r}.')
        return figure([k_panel(self.curve, self.k)], ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. The file holds the training rows' predictors and outcomes."""
        from betahat.api import saving
        from betahat.store.neighbours import encode_knn

        content = encode_knn(self._recipe, self._fit, self._counts, self.notes)
        saving.write(content, path, self._data.rows.table.origin if self._data else None)
        text = f"{path} holds the training rows. Share it only with those who may see the data."
        warn([Note("holds_rows", text, warns=True)])

    def _with_data(self, data: Any) -> KnnModel:
        again = self._fitted(replace(self._recipe, k=self.k), Rows(open_table(data)), [])
        ours, theirs = (
            np.column_stack([m._fit.cloud.points, *m._fit.cloud.sums]) for m in (self, again)
        )
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-9, atol=1e-12):
            raise DataError(
                "This is not the data that the model was fitted on. To score new rows, load the "
                "model alone and call predict(data)."
            )
        return KnnModel(self._recipe, self._fit, self._counts, self.notes, again._data)


class LearnerModel(Flexible):
    """A scikit-learn estimator behind a formula."""

    _fit: Trained

    @property
    def _kind(self) -> str:
        return name_of(self._recipe.estimator)

    def _page(self) -> Page:
        return self._summary([" ".join(repr(self.estimator).split())])

    @property
    def estimator(self) -> Any:
        """The fitted copy of the estimator."""
        return self._fit.estimator

    def save(self, path: str | os.PathLike[str]) -> None:
        raise BetahatError("A learner cannot be saved as JSON, since it holds code. Use pickle.")


def knn(formula: str, data: Any, k: int | None = None, **options: Any) -> KnnModel:
    """K nearest neighbours. Without `k`, validation chooses it.

    The options are `weights`, `freq` and `event`; `cluster` or `time` set the validation design.
    """
    if k is not None:
        check_count("k", k, 1)
    notes: list[Note] = []
    table, task = _task("knn", formula, data, options, notes)
    model = KnnModel._fitted(Knn(task, None if k is None else int(k)), Rows(table), notes)
    if scale := model._fit.design.scale:
        text = (
            f"Neighbours' values of {scale.natural.text} itself are averaged, which needs no "
            "transform."
        )
        notes.append(Note("outcome_untransformed", text))
    warn(notes)
    return model


def learner(estimator: Any, formula: str, data: Any, **options: Any) -> LearnerModel:
    """A copy of a scikit-learn estimator, fitted to the formula's columns. Options as for `knn`."""
    classifies = is_classifier(estimator)
    notes: list[Note] = []
    table, task = _task("learner", formula, data, options, notes)
    recipe = Learner(replace(task, binary=task.binary or classifies), prepared(estimator, notes))
    model = LearnerModel._fitted(recipe, Rows(table), notes)
    warn(notes)
    return model


def _task(
    name: str, formula: str, data: Any, options: dict[str, Any], notes: list[Note]
) -> tuple[Table, Task]:
    for option in options:
        if option not in _OPTIONS:
            raise BetahatError(f"{name} has no option {option!r}. {suggestion(option, _OPTIONS)}")
    table, event = open_table(data), options.get("event")
    roles = resolve_roles(table, notes, *map(options.get, _OPTIONS[:4]))
    terms = resolve_formula(formula, table, [*roles.numbers, *roles.cluster], notes)
    return table, Task(terms, roles, event is not None or _is_event(terms, table), event)


def _is_event(formula: Formula, table: Table) -> bool:
    """Labels, or the numbers 0 and 1. Any other numbers are amounts, even if there are only two."""
    outcome = formula.outcome
    table.prepare(outcome.names)
    if is_factor(outcome, {name: table.kind(name) for name in outcome.names}):
        return True
    try:
        design, _ = bind(Formula(outcome, ()), Roles(), Rows(table), [])
    except DataError:  # The fit will say so, if that is still true of the rows that it uses.
        return False
    return design.extents[outcome.text].is_dummy and design.scale is None
