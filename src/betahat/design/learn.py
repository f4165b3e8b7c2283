"""Passes over computed expressions: what transforms learn, and where values are undefined."""

from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design import bases
from betahat.design.expressions import Evaluator, Learned
from betahat.design.quantiles import Series, Wanted, quantiles
from betahat.design.sample import Sample
from betahat.design.summaries import Extent, Moments
from betahat.design.types import Kinds, is_factor
from betahat.errors import DataError, Note, counted, listed
from betahat.formula.syntax import Call, Expression, Name, is_call, label
from betahat.linalg.triangular import Stack


def learns(node: Expression) -> bool:
    """Whether the expression is a transform with numbers that must be frozen."""
    is_raw = isinstance(node, Call) and node.option("raw")
    return is_call(node, "mean", "center", "scale", "poly", "ns", "cut") and not is_raw


def learn(
    expressions: Iterable[Expression], sample: Sample, kinds: Kinds, notes: list[Note]
) -> Learned:
    """Freeze every transform, innermost first; those at one depth share their first pass."""
    learned: dict[str, tuple[float, ...]] = {}
    evaluator = Evaluator(kinds, learned)
    calls = {
        n.text: n for node in expressions for n in node.walk() if isinstance(n, Call) and learns(n)
    }
    while waiting := [call for text, call in calls.items() if text not in learned]:
        ready = [
            call for call in waiting if not any(node in waiting for node in call.argument.walk())
        ]
        summaries = _summaries(ready, sample, evaluator)
        for call, (extent, moments) in zip(ready, summaries, strict=True):
            if not extent.finite:
                refuse_undefined(call.argument, sample, evaluator)
            learned[call.text] = _learned(call, extent, moments, sample, evaluator, notes)
    return learned


def _summaries(
    calls: Sequence[Call], sample: Sample, evaluator: Evaluator
) -> tuple[tuple[Extent, Moments], ...]:
    roles = sample.roles

    def summarise(batch: Batch) -> tuple[tuple[Extent, Moments], ...]:
        arguments = (evaluator.numbers(call.argument, batch) for call in calls)
        return tuple((Extent.of(x), Moments.of(x, roles.copies(batch))) for x in arguments)

    return sample.rows.sweep(summarise)


def _learned(
    call: Call,
    extent: Extent,
    moments: Moments,
    sample: Sample,
    evaluator: Evaluator,
    notes: list[Note],
) -> tuple[float, ...]:
    if call.function in ("mean", "center"):
        return (moments.mean,)
    if isinstance(breaks := call.option("breaks"), tuple):
        return breaks
    if extent.low == extent.high:
        raise DataError(f"{call.text} needs {label(call.argument)} to vary, but it has one value.")
    if call.function == "scale":
        return moments.mean, moments.sd
    if call.function == "cut":
        ends = np.linspace(extent.low, extent.high, call.count("breaks") + 1)
        ends[[0, -1]] += np.array([-1, 1]) * (extent.high - extent.low) / 1000  # as R does
        return tuple(ends.tolist())
    roles = sample.roles

    def series(batch: Batch) -> tuple[Floats, Floats | None]:
        return evaluator.numbers(call.argument, batch), roles.copies(batch)

    if call.function == "poly":
        return _polynomial(call, series, moments, sample)
    shares = np.linspace(0, 1, call.count("df") + 1)[1:-1].tolist()
    return _knots(call, Wanted(series, extent, moments.weight, shares), sample, notes)


def _polynomial(call: Call, series: Series, moments: Moments, sample: Sample) -> tuple[float, ...]:
    degree = call.count("degree")

    def vandermonde(batch: Batch) -> Stack:
        x, copies = series(batch)
        matrix = np.vander((x - moments.mean) / moments.sd, degree + 1, increasing=True)
        return Stack(matrix if copies is None else matrix * np.sqrt(copies)[:, None])

    upper = sample.rows.sweep(vandermonde).upper
    if (np.abs(upper.diagonal()) <= 1e-10 * np.linalg.norm(upper, axis=0)).any():
        raise DataError(
            f"{label(call.argument)} has too few distinct values for {call.text}. Lower the degree."
        )
    return moments.mean, moments.sd, *bases.recurrence(upper)


def _knots(call: Call, wanted: Wanted, sample: Sample, notes: list[Note]) -> tuple[float, ...]:
    low, high = wanted.extent.low, wanted.extent.high
    given = call.option("knots")
    asked = given if isinstance(given, tuple) else quantiles(sample.rows, [wanted])[0]
    inner = sorted({knot for knot in asked if low < knot < high})
    if len(inner) < len(asked):
        if given:
            raise DataError(f"The knots of {call.text} must lie between {low:g} and {high:g}.")
        text = (
            f"{call.text} has {counted(len(inner) + 1, 'column')}: tied values made knots coincide."
        )
        notes.append(Note("knots_merged", text, warns=True))
    return low, *inner, high


def refuse_undefined(node: Expression, sample: Sample, evaluator: Evaluator) -> NoReturn:
    """Say how many rows make `node` infinite or undefined, and which come first."""

    def find(batch: Batch) -> tuple[int, list[int]]:
        if is_factor(node, evaluator.kinds):
            bad = evaluator.labels(node, batch).codes < 0
        else:
            bad = evaluator.undefined(node, batch)
        return int(bad.sum()), (batch.row[bad][:3] + 1).tolist()

    count, rows = sample.rows.sweep(find)
    lead = "row" if count == 1 else "rows" if count <= 3 else "such as rows"
    where = f"{counted(count, 'row')} ({lead} {listed(rows[:3])})"
    if isinstance(node, Name):
        raise DataError(
            f"{node.name} is infinite in {where}. Correct those values or make them missing."
        )
    if is_call(node, "cut"):
        raise DataError(
            f"{node.text} has no interval for {where}. Widen the breaks; -Inf and Inf are allowed."
        )
    has_log = any(is_call(inner, "log", "log2", "log10") for inner in node.walk())
    way_out = (
        "A log needs values above zero: use log1p(), a poisson model for an outcome with zeros, "
        "or filter the data."
    )
    raise DataError(
        f"{node.text} is infinite or undefined in {where}. "
        + (way_out if has_log else "Change the term or filter the data.")
    )
