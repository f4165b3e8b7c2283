"""The report as a file."""

import mimetypes
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from betahat.analyse.questions.variants import ENOUGH_EVENTS
from betahat.analyse.reading.unchanged import confirm_unchanged
from betahat.analyse.selection.search import Search
from betahat.analyse.validation.validate import Validation
from betahat.api.evaluation import evaluate
from betahat.api.model import Model
from betahat.api.rivals import rivals
from betahat.design.folds import FOLDS
from betahat.errors import BetahatError, BetahatWarning, Note
from betahat.output import whole_file
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.report.page import page
from betahat.present.report.prediction import KNN, MODEL
from betahat.present.report.study import Study

# KNN slows with both rows and columns, so wider models get a smaller sample.
KNN_ROWS, _KNN_CELLS, _KNN_FEWEST_ROWS = 20_000, 100_000, 2_500


def write_report(
    model: Model,
    path: str | os.PathLike[str],
    labels: Mapping[str, str] | None,
    units: Mapping[str, str] | None,
    title: str | None,
) -> None:
    if not isinstance(path, str | os.PathLike):
        raise BetahatError(f'report needs the name of a file, like "report.html", not {path!r}.')
    if not isinstance(title, str | None):
        raise BetahatError(f"title must be text, not {title!r}.")
    fit = model._on_data()
    table, words = fit.sample.rows.table, Vocabulary.of(fit, labels, units)
    with whole_file(path, inputs=(table.origin,)) as draft:
        if mimetypes.guess_type(path)[0] not in (None, "text/html"):
            raise BetahatError(
                f"A report is a web page, but {path} names another kind of file. End the name in "
                ".html. For a PDF, print the page from a browser."
            )
        search = model._recipe if isinstance(model._recipe, Search) else None
        html = page(Study(words, partial(_validated, model)), search, title)
        confirm_unchanged(fit)  # A section that met a change has only said so and gone on.
        draft.write_text(html, "utf-8", "replace")


def _validated(model: Model, rarer_share: float) -> Validation:
    """Beside KNN if that can be done, and else against the mean alone."""
    counts, width = model._fit.counts, max(model._fit.design.width, 1)
    folds = "loo" if counts.size < FOLDS else None
    rows = min(KNN_ROWS, max(_KNN_CELLS // width, _KNN_FEWEST_ROWS))
    with warnings.catch_warnings(action="ignore", category=BetahatWarning):  # The page has them.
        if rows < counts.used and rows * rarer_share < ENOUGH_EVENTS:
            reason = "A sample small enough for it would hold too few of the rarer outcome."
        else:
            try:
                (knn,) = rivals(model, ["knn"], rows).values()
                return evaluate({MODEL: model, KNN: knn}, folds=folds)._validation
            except BetahatError as error:
                reason = str(error)
        alone = evaluate({MODEL: model}, folds=folds)._validation
    return replace(alone, notes=[*alone.notes, Note("no_knn", f"KNN is left out. {reason}")])
