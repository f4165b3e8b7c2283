"""Binds a formula to rows: finds the sample, learns transforms and levels, refuses bad input."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from betahat.data.batch import Batch
from betahat.data.columns import looks_numeric
from betahat.data.table import Table
from betahat.design.design import Design, reading_for
from betahat.design.expressions import Evaluator
from betahat.design.learn import learn, refuse_undefined
from betahat.design.levels import Levels, Tally
from betahat.design.outcome import find_event
from betahat.design.rows import Rows
from betahat.design.sample import Roles, Sample, survey
from betahat.design.summaries import Extent
from betahat.design.types import Kinds, column_behind, is_factor, is_text
from betahat.errors import DataError, FormulaError, Note, listed
from betahat.formula.syntax import Expression, Name, label
from betahat.formula.terms import Formula


def bind(
    formula: Formula,
    roles: Roles,
    rows: Rows,
    notes: list[Note],
    binary: bool = False,
    event: Any = None,
) -> tuple[Design, Sample]:
    outcome = formula.outcome
    expressions = (outcome, *formula.parts, *formula.offsets)
    notes += rows.table.prepare([*formula.columns, *roles.numbers, *roles.cluster])
    kinds = {name: rows.table.kind(name) for name in formula.columns}
    text_outcome = is_text(outcome, kinds)
    reading = reading_for(formula, kinds, outcome=True, binary=binary or text_outcome)
    numbers = dict.fromkeys([*reading.numbers, *roles.numbers])
    sample = survey(rows, roles, numbers, dict.fromkeys([*reading.labels, *roles.cluster]), notes)
    for name, extent in sample.extents.items():
        if not extent.finite:
            refuse_undefined(Name(name), sample, Evaluator({**kinds, name: "number"}, {}))

    evaluator = Evaluator(kinds, learn(expressions, sample, kinds, notes))
    factors = [part for part in formula.parts if is_factor(part, kinds)]
    if text_outcome or (binary and is_factor(outcome, kinds)):
        factors.append(outcome)
    levels, extents = _inspect(expressions, factors, sample, evaluator)
    for factor in factors:
        _check_levels(factor, levels[factor.text], kinds, sample, factor is outcome, notes)

    seen = levels[outcome.text] if outcome.text in levels else extents[outcome.text][0]
    _check_outcome(label(outcome), seen, binary)
    ranges = {name: sample.extents[name] for name in reading.numbers}
    if isinstance(seen, Extent):
        ranges[outcome.text] = seen
    origins = {
        part.text: tuple(extent.origin for extent in extents[part.text])
        for part in formula.parts
        if part.text in extents
    }
    design = Design(
        formula,
        kinds,
        ranges,
        evaluator.learned,
        {text: Levels(found.values) for text, found in levels.items()},
        origins,
        find_event(label(outcome), seen, event) if binary else None,
        frozenset(name for name in reading.numbers if _is_rounded(name, rows.table, sample)),
    )
    _check_names(design.names)
    return design, sample.sized_for(len(design.dense_at))


def _check_names(names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise FormulaError(
            f"Two columns of the model would be named {twice}. Remove or rename one."
        )


def _is_rounded(name: str, table: Table, sample: Sample) -> bool:
    """Whole numbers, such as years, are exact even in 32 bits."""
    extent = sample.extents[name]
    is_whole = extent.low.is_integer() and extent.high.is_integer()
    return not is_whole and table.dtype(name) == pl.Float32


def _inspect(
    expressions: Sequence[Expression],
    factors: Sequence[Expression],
    sample: Sample,
    evaluator: Evaluator,
) -> tuple[dict[str, Levels], dict[str, tuple[Extent, ...]]]:
    """Levels of the factors and ranges of the rest. Only computed expressions need a pass."""
    levels = {
        f.text: sample.levels[name] for f in factors if (name := column_behind(f)) is not None
    }
    numeric = [node for node in expressions if node not in factors]
    extents: dict[str, tuple[Extent, ...]] = {
        node.text: (sample.extents[node.name],) for node in numeric if isinstance(node, Name)
    }
    computed = [
        node for node in expressions if node.text not in levels and node.text not in extents
    ]
    if not computed:
        return levels, extents
    roles = sample.roles

    def look(node: Expression, batch: Batch) -> tuple[bool, Any]:
        if node in factors:
            coded = evaluator.labels(node, batch)
            undefined = bool(coded.codes.min() < 0)
            return undefined, None if undefined else Tally.of(coded, roles.copies(batch))
        found = tuple(map(Extent.of, np.atleast_2d(evaluator.numbers(node, batch))))
        return not all(extent.finite for extent in found), found

    seen = sample.rows.sweep(lambda batch: tuple(look(node, batch) for node in computed))
    for node, (undefined, found) in zip(computed, seen, strict=True):
        if undefined:
            refuse_undefined(node, sample, evaluator)
        if isinstance(found, Tally):
            levels[node.text] = found.levels()
        else:
            extents[node.text] = found
    return levels, extents


def _check_levels(
    factor: Expression,
    levels: Levels,
    kinds: Kinds,
    sample: Sample,
    is_outcome: bool,
    notes: list[Note],
) -> None:
    name = label(factor)
    if isinstance(factor, Name) and kinds[name] == "text" and not (is_outcome and len(levels) <= 2):
        _refuse_numbers_as_text(factor, levels)
    if levels.values.dtype.is_float() and levels.values.is_infinite().any():
        raise DataError(f"{name} has infinite values. Correct them or make them missing.")
    if is_outcome:
        return
    if len(levels) == sample.counts.size > 2:
        raise DataError(
            f"{name} has a different value in every row, like an id, so it cannot be a factor. "
            f"Leave it out; after a dot, write . - {factor.text}."
        )
    if len(levels) == 1:
        text = (
            f"{name} has one level, {levels.texts[0]!r}, in the rows used, so it explains nothing."
        )
        notes.append(Note("one_level", text, warns=True))
    if levels.values.dtype == pl.String and len(levels) < 10_000:
        spellings = defaultdict(list)
        for level in levels.texts:
            spellings[level.strip().lower()].append(repr(level))
        if alike := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
            text = (
                f"Levels of {name} differ only in case or spaces and are kept apart: "
                f"{listed(alike)}. lower({factor.text}) merges them."
            )
            notes.append(Note("levels_alike", text, warns=True))


def _refuse_numbers_as_text(column: Name, levels: Levels) -> None:
    numeric = np.array([looks_numeric(text) for text in levels.texts])
    if levels.counts is None or levels.counts[numeric].sum() <= levels.counts.sum() / 2:
        return
    if odd := [repr(levels.texts[place]) for place in np.flatnonzero(~numeric)]:
        problem = f"is mostly numbers but holds {listed(odd)}. Correct those cells"
    else:
        problem = (
            f"holds numbers written as text, such as {levels.texts[0]!r}. Convert it to numbers"
        )
    raise DataError(
        f"Column {column.name!r} {problem}, or write C({column.text}) if its values are labels."
    )


def _check_outcome(name: str, seen: Levels | Extent, binary: bool) -> None:
    if isinstance(seen, Extent) and seen.low == seen.high:
        raise DataError(
            f"The outcome {name} has one value, {seen.low:g}, in all the rows used, so there is "
            "nothing to explain. Check the column and any filter."
        )
    if isinstance(seen, Levels) and not binary:
        way_out = "Use logit, probit or lpm." if len(seen) == 2 else "The model needs a number."
        raise DataError(
            f"The outcome {name} holds labels: {listed(map(repr, seen.texts))}. {way_out}"
        )
