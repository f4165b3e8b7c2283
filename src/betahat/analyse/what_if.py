"""The mean prediction as observed, and with some variables changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.changes import Change, Variable, in_turn
from betahat.analyse.groups import grouped, table_with
from betahat.analyse.inference import numbers
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.table import Table
from betahat.design.sample import Roles, Sample, total
from betahat.errors import BetahatError, DataError, Note, counted
from betahat.estimate.protocols import Predictor


def _change(variable: Variable, value: Any) -> Change:
    moved = variable.moved_by(value) if isinstance(value, str) else None
    return moved or variable.set_to(value)


def what_if(
    predictor: Predictor,
    source: Sample | Table,
    changes: Mapping[str, Any],
    by: Any,
    notes: list[Note],
) -> pl.DataFrame:
    """Over the model's own sample, with its weights, or over other rows, unweighted."""
    if not isinstance(changes, Mapping) or not changes:
        raise BetahatError(
            'what_if takes new values by variable, like {"educ": 16} or {"price": "+10%"}.'
        )
    variables = [Variable.named(predictor.design, name, "what_if") for name in changes]
    change = in_turn(list(map(_change, variables, changes.values())))
    if isinstance(source, Sample):
        rows, roles = source.rows, source.roles
    else:
        rows, roles = predictor.design.rows_in(source, notes), Roles()
    rows, groups = grouped(rows, by)

    def measure(batch: Batch) -> Floats:
        both = np.array([predictor.expected(batch), predictor.expected(change(batch))])
        usable, weight = np.isfinite(both).all(axis=0), roles.weight(batch)
        sums = [total(values, weight) for values in (*np.where(usable, both, 0), usable)]
        return np.array([*sums, total(usable, roles.copies(batch)), (~usable).sum()])

    seen = dict(sorted((rows.sweep(lambda batch: groups.each(batch, measure)) or {}).items()))
    observed, changed, weight, size, left_out = np.reshape(list(seen.values()), (-1, 5)).T
    if not size.any():
        raise DataError(
            "No row can be predicted both as observed and with these changes. Check the new values."
        )
    if left_out.any():
        text = (
            f"{counted(left_out.sum(), 'row')} left out: no prediction as observed or as changed."
        )
        notes.append(Note("unpredicted_rows", text, warns=True))
    weight = np.where(weight > 0, weight, np.nan)
    means = {
        "observed": observed / weight,
        "changed": changed / weight,
        "difference": (changed - observed) / weight,
    }
    return table_with(groups.columns(list(seen)), [*numbers(means), pl.Series("n", size, pl.Int64)])
