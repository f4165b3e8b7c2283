"""Why a row has no prediction, or one to treat with care."""

import numpy as np
import polars as pl

from betahat.analyse.inference import numbers
from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.data.columns import level_text
from betahat.design.design import Design
from betahat.formula.syntax import label


class RowNotes:
    """One note for each row of a batch: the first reason to refuse it, else its cautions."""

    def __init__(self, size: int) -> None:
        self.refused = np.zeros(size, bool)
        self._texts: list[str | None] = [None]
        self._codes: Ints = np.zeros(size, np.uint32)

    def refuse(self, rows: Mask, reason: str) -> None:
        if rows.any():
            self.refuse_each(rows, np.zeros(len(rows), int), [reason])

    def refuse_each(self, rows: Mask, which: Ints, reasons: list[str]) -> None:
        new = rows & ~self.refused
        self._codes[new] = len(self._texts) + which[new]
        self._texts += reasons
        self.refused |= new

    def add(self, rows: Mask, caution: str) -> None:
        rows = rows & ~self.refused
        if rows.any():
            before, which = np.unique(self._codes[rows], return_inverse=True)
            self._codes[rows] = len(self._texts) + which
            self._texts += [
                f"{self._texts[code]}; {caution}" if code else caution for code in before
            ]

    def table(self, columns: dict[str, Floats]) -> pl.DataFrame:
        if self.refused.any():
            columns = {
                name: np.where(self.refused, np.nan, values) for name, values in columns.items()
            }
        notes = pl.Series("note", self._texts, pl.String)
        size = len(self._codes)
        return pl.DataFrame(
            [*numbers(columns), notes.gather(self._codes) if len(notes) > 1 else notes.clear(size)]
        )


def input_notes(design: Design, batch: Batch) -> RowNotes:
    """Missing values, unseen levels and values outside the sample's range."""
    notes, reading = RowNotes(len(batch)), design.reading()
    for name in reading.labels:
        notes.refuse(batch.labels[name].codes < 0, f"{name} is missing")
    for name in reading.numbers:
        values, extent = batch.numbers[name], design.extents[name]
        if not (values.min() >= extent.low and values.max() <= extent.high):
            notes.refuse(np.isnan(values), f"{name} is missing")
            is_date = design.kinds[name] == "date"
            ends = (
                np.datetime64(int(end), "D") if is_date else f"{end:.6g}"
                for end in (extent.low, extent.high)
            )
            caution = "extrapolates: {} is outside {} to {}".format(name, *ends)
            notes.add((values < extent.low) | (values > extent.high), caution)
    for part in design.factors:
        unseen = (design.codes(part, batch) < 0) & ~notes.refused
        if unseen.any():
            coded = design.evaluator.labels(part, batch)
            notes.refuse(coded.codes < 0, f"{label(part)} is undefined")
            found, which = np.unique(np.where(unseen, coded.codes, 0).clip(0), return_inverse=True)
            texts = (level_text(value) for value in coded.labels.gather(found))
            notes.refuse_each(
                unseen, which, [f"{label(part)} has the unseen level {text!r}" for text in texts]
            )
    return notes
