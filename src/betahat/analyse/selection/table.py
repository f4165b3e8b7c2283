"""The path of a search as a table, a row for each model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from betahat.analyse.coefficients import stats
from betahat.analyse.inference import numbers
from betahat.analyse.selection.candidates import Candidates, Scores
from betahat.analyse.selection.hierarchy import Subset
from betahat.analyse.selection.search import Found
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.estimate.objective import log_factorial


def path_table(found: Found, with_p_values: bool) -> pl.DataFrame:
    whole, subsets = found.candidates.source, [step.subset for step in found.path]
    labels = [term.label for term in whole.spec.formula.terms]
    scores = _scores(found.candidates, subsets)
    measures = _measures(whole, scores)
    if found.validation:
        measures["cv"] = found.validation.errors
    if with_p_values:
        measures["p_value"] = np.array([step.p_value for step in found.path], float)
    terms = [[labels[i] for i in sorted(subset)] for subset in subsets]
    changes = [_change(before, now, labels) for before, now in pairwise(subsets)]
    return pl.DataFrame(
        [
            pl.Series("size", list(map(len, subsets)), pl.Int64),
            pl.Series("terms", terms, pl.List(pl.String)),
            *numbers(measures),
            pl.Series("parameters", scores.parameters, pl.Int64),
            pl.Series("change", [None, *changes], pl.String),
            pl.Series("chosen", np.arange(len(subsets)) == found.chosen),
        ]
    )


def _scores(candidates: Candidates, subsets: Sequence[Subset]) -> Scores:
    # Smallest first, since each score carries on from the last.
    scores = {subset: candidates.score(subset) for subset in sorted(subsets, key=len)}
    scores[frozenset()] = candidates.null_score  # So that it explains exactly nothing.
    return Scores.of([scores[subset] for subset in subsets])


def _measures(whole: Fit, scores: Scores) -> dict[str, Floats]:
    """NaN where one does not apply."""
    plain = replace(whole, spec=replace(whole.spec, se="classical", firth=False))
    found = [
        stats(replace(plain, solution=replace(whole.solution, deviance=deviance, parameters=count)))
        for deviance, count in zip(*(each.tolist() for each in scores), strict=True)
    ]
    aic, bic, adj_r2 = (
        np.array([each.get(name) for each in found], float) for name in ("aic", "bic", "adj_r2")
    )
    is_linear, cp = whole.spec.is_least_squares, np.full(len(found), np.nan)
    if is_linear and all(note.code != "perfect_fit" for note in whole.notes):
        cp = scores.deviance / whole.dispersion - whole.counts.size + 2 * scores.parameters
    misfit = {"rss" if is_linear else "deviance": scores.deviance - _saturated_deviance(whole)}
    return misfit | {"aic": aic, "bic": bic, "cp": cp, "adj_r2": adj_r2}


def _change(before: Subset, now: Subset, labels: Sequence[str]) -> str:
    added = [f"+{labels[i]}" for i in sorted(now - before)]
    return " ".join(added + [f"-{labels[i]}" for i in sorted(before - now)])


def _saturated_deviance(fit: Fit) -> float:
    """The deviance of predicting each row exactly, which counts leave above 0."""
    if fit.spec.kind != "poisson":
        return 0.0
    design, roles = fit.design, fit.spec.roles

    def measure(batch: Batch) -> float:
        y = design.outcome(batch)
        return total(y * np.log(np.where(y > 0, y, 1)) - y - log_factorial(y), roles.weight(batch))

    return -2 * fit.sample.rows.sweep(measure)
