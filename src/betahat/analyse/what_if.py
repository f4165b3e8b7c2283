"""The mean prediction as observed, and with some variables changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.changes import Variable, in_turn
from betahat.analyse.groups import grouped, table_with
from betahat.analyse.inference import numbers
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.rows import Rows
from betahat.design.sample import Roles, total
from betahat.errors import BetahatError, DataError, Note, counted
from betahat.estimate.protocols import Predictor


def what_if(
    predictor: Predictor,
    rows: Rows,
    roles: Roles,
    changes: Mapping[str, Any],
    by: Any,
    notes: list[Note],
) -> pl.DataFrame:
    if not isinstance(changes, Mapping) or not changes:
        raise BetahatError(
            'what_if takes new values by variable, like {"educ": 16} or {"price": "+10%"}.'
        )
    variables = [Variable.named(predictor.design, name, "what_if") for name in changes]
    change = in_turn([
        (isinstance(value, str) and variable.moved_by(value)) or variable.set_to(value)
        for variable, value in zip(variables, changes.values(), strict=True)
    ])  # fmt: skip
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
