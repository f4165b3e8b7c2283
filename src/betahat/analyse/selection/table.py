"""The path of a search as a table, a row for each model."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from betahat.analyse.coefficients import stats
from betahat.analyse.selection.search import Found
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.estimate.likelihood import log_factorial


def path_table(found: Found, with_p_values: bool) -> pl.DataFrame:
    whole, subsets = found.candidates.source, [step.subset for step in found.path]
    labels = [term.label for term in whole.spec.formula.terms]
    by_size = {subset: found.candidates.score(subset) for subset in sorted(subsets, key=len)}
    deviance, parameters = map(np.array, zip(*(by_size[each] for each in subsets), strict=True))
    plain = replace(whole, spec=replace(whole.spec, se="classical", firth=False))
    measures = [
        stats(replace(plain, solution=replace(whole.solution, deviance=one, parameters=count)))
        for one, count in zip(deviance.tolist(), parameters.tolist(), strict=True)
    ]
    changes = [
        " ".join(
            [f"+{labels[i]}" for i in sorted(now - before)]
            + [f"-{labels[i]}" for i in sorted(before - now)]
        )
        for before, now in pairwise(subsets)
    ]
    is_linear, size = whole.spec.is_least_squares, whole.counts.size
    has_cp = is_linear and all(note.code != "perfect_fit" for note in whole.notes)
    numbers = {
        "rss" if is_linear else "deviance": deviance - _saturated_deviance(whole),
        "aic": [each["aic"] for each in measures],
        "bic": [each["bic"] for each in measures],
        "cp": deviance / whole.dispersion - size + 2 * parameters
        if has_cp
        else [None] * len(subsets),
        "adj_r2": [each.get("adj_r2") for each in measures],
    }
    if found.validation:
        numbers["cv"] = found.validation.errors
    if with_p_values:
        numbers["p_value"] = np.array([step.p_value for step in found.path], float)
    return pl.DataFrame(
        [
            pl.Series("size", [len(subset) for subset in subsets], pl.Int64),
            pl.Series(
                "terms", [[labels[i] for i in sorted(s)] for s in subsets], pl.List(pl.String)
            ),
            *(
                pl.Series(name, each, pl.Float64, nan_to_null=True)
                for name, each in numbers.items()
            ),
            pl.Series("parameters", parameters, pl.Int64),
            pl.Series("change", [None, *changes], pl.String),
            pl.Series("chosen", np.arange(len(subsets)) == found.chosen),
        ]
    )


def _saturated_deviance(fit: Fit) -> float:
    """The deviance of predicting each row exactly, which counts leave above 0."""
    if fit.spec.kind != "poisson":
        return 0.0
    design, roles = fit.design, fit.spec.roles

    def measure(batch: Batch) -> float:
        y = design.outcome(batch)
        return total(y * np.log(np.where(y > 0, y, 1)) - y - log_factorial(y), roles.weight(batch))

    return -2 * fit.sample.rows.sweep(measure)
