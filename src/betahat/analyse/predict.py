"""Predictions for any rows, with intervals, and a note on each row that needs one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.inference import critical_value
from betahat.analyse.row_notes import RowNotes, input_notes
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.table import Table
from betahat.design.resolve import column
from betahat.design.rows import Rows
from betahat.errors import BetahatError, DataError, Note, check_choice, counted
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block

SCALES = ("response", "model")
Scorer = Callable[[Batch], pl.DataFrame]

_WEIGHT = "weight of the new row"
_NOTABLE_BIAS = 0.05


def predictions(rows: Rows, score: Scorer, has_interval: bool = False) -> Iterator[pl.DataFrame]:
    """The rows' predictions in order, a part at a time, after an empty frame with their columns."""
    names = ["estimate", "low", "high"] if has_interval else ["estimate"]
    yield pl.DataFrame(schema={**dict.fromkeys(names, pl.Float64), "note": pl.String})
    for frames in rows.stream(lambda batch: [score(batch)]):
        yield from frames


def scorer(
    fit: Fit,
    table: Table,
    notes: list[Note],
    interval: str | None,
    level: float,
    scale: str,
    weights: Any,
) -> tuple[Rows, Scorer]:
    """The rows of `table`, and the function that predicts a batch of them."""
    check_choice("scale", scale, SCALES)
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
    if interval == "prediction" and fit.spec.kind != "ols":
        raise BetahatError(
            f'A {fit.spec.kind} model has no prediction interval. Use interval="confidence".'
        )
    rows, precision = _new_weights(fit, fit.design.rows_in(table, notes), weights, interval, notes)
    critical = critical_value(fit.errors.df, level)
    variance = fit.index_variance() if interval else None
    smearing = fit.smearing if scale == "response" else None
    if smearing and smearing.bias > _NOTABLE_BIAS:
        text = (
            "The residual variance is unequal, so means in the outcome's own units are off by "
            f"about {smearing.bias:.0%} in a typical row. A poisson model estimates the mean "
            "directly."
        )
        notes.append(Note("smearing_bias", text, warns=True))
    mean = fit.response.mean if scale == "response" else np.asarray

    def score(batch: Batch) -> pl.DataFrame:
        block = fit.block(batch)
        index = fit.index(batch, block)
        remarks = input_notes(fit.design, batch)
        remarks.refuse(~np.isfinite(index), "a term is infinite or undefined")
        for unknown, reason in fit.why_unknown(batch):
            remarks.refuse(unknown, reason)
        remarks.refuse(
            fit.unestimable(block), "not estimable: the sample has no such combination of values"
        )
        columns = {"estimate": mean(index)}
        if variance:
            spread = variance(batch, block)
            if interval == "prediction":
                spread += fit.dispersion / _usable_weights(precision(batch), remarks)
            margin = critical * np.sqrt(spread)
            columns |= _limits(fit, index - margin, index + margin, scale, interval)
        _note_special_rows(fit, block, columns, remarks, scale)
        return remarks.table(columns)

    return rows, score


def _limits(
    fit: Fit, low: Floats, high: Floats, scale: str, interval: str | None
) -> dict[str, Floats]:
    if scale == "model":
        return {"low": low, "high": high}
    if fit.smearing and interval == "prediction":
        return {"low": fit.smearing.scale.invert(low), "high": fit.smearing.scale.invert(high)}
    if fit.smearing and fit.smearing.scale.log_unit is None:
        # The mean of a square is least where the index crosses zero, which may be inside.
        least = fit.smearing.mean(np.clip(-fit.smearing.moments[0], low, high))
        return {"low": least, "high": np.maximum(fit.smearing.mean(low), fit.smearing.mean(high))}
    return {"low": fit.response.mean(low), "high": fit.response.mean(high)}


def _note_special_rows(
    fit: Fit, block: Block, columns: dict[str, Floats], remarks: RowNotes, scale: str
) -> None:
    if fit.solution.separation is not None:
        separated = fit.separated(block) != 0
        remarks.add(separated, "decided by separation")
        for name in columns:
            if name != "estimate" or scale == "model":
                columns[name] = np.where(separated, np.nan, columns[name])
    if fit.spec.kind == "lpm":
        remarks.add(np.abs(columns["estimate"] - 0.5) > 0.5 + 1e-12, "outside 0 to 1")
    remarks.refuse(np.isinf(columns["estimate"]), "too large to hold")


def _usable_weights(weight: Floats | float, remarks: RowNotes) -> Floats | float:
    if isinstance(weight, float):
        return weight
    remarks.add(~(weight > 0), "no interval without a positive weight")
    return np.where(weight > 0, weight, np.nan)


def _new_weights(
    fit: Fit, rows: Rows, weights: Any, interval: str | None, notes: list[Note]
) -> tuple[Rows, Callable[[Batch], Floats | float]]:
    """The new rows' precision: a number, a number per row, a column, or the model's own column."""
    own = fit.spec.roles.weights
    if interval != "prediction" or own is None:
        if weights is not None:
            raise BetahatError(
                'weights applies only to interval="prediction" from a model fitted with weights.'
            )
        return rows, lambda _: 1.0
    if weights is None and own not in rows.table.names:
        raise DataError(
            f"The model is weighted, so a prediction interval needs the new rows' weights: add the "
            f"column {own!r}, or pass weights= a number, a list or a column's name."
        )
    if weights is None or isinstance(weights, str):
        name = column(rows.table, "weights", weights or own, notes)
        notes += rows.table.prepare([name])
        return rows.reading_as({_WEIGHT: name}), lambda batch: batch.numbers[_WEIGHT]
    try:
        given = np.asarray(weights, float)
    except (TypeError, ValueError):
        raise BetahatError(
            "weights must be a number, a list of numbers or a column's name."
        ) from None
    if given.ndim == 0:
        return rows, lambda batch: np.full(len(batch), given)
    if given.shape != (height := rows.sweep(len) or 0,):
        raise DataError(f"weights has {counted(given.size, 'value')} for {counted(height, 'row')}.")
    return rows, lambda batch: given[batch.row]
