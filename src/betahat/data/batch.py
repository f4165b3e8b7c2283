"""A run of rows in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints, Mask
from betahat.data.columns import Coded, as_labels


@dataclass(slots=True)
class Batch:
    """Columns read as numbers and as labels. They may be views of the user's data: never write."""

    numbers: Mapping[str, Floats]
    labels: Mapping[str, Coded]
    places: range | Ints
    known: dict[str, Any] = field(default_factory=dict)
    """Values already worked out for these rows, by the text of their expression."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def row(self) -> Ints:
        """Each row's place in the user's data, counted from 0."""
        places = self.places
        return np.arange(places.start, places.stop) if isinstance(places, range) else places

    def take(self, rows: Ints | slice) -> "Batch":
        return Batch(
            {name: values[rows] for name, values in self.numbers.items()},
            {name: coded.take(rows) for name, coded in self.labels.items()},
            self.places[rows] if isinstance(rows, slice) else self.row[rows],
        )

    def where(self, keep: Mask) -> "Batch":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def missing(self, name: str) -> Mask:
        return np.isnan(self.numbers[name]) if name in self.numbers else self.labels[name].codes < 0


def joined(batches: Sequence[Batch]) -> Batch:
    first = batches[0]
    if len(batches) == 1:
        return first
    return Batch(
        {name: np.concatenate([b.numbers[name] for b in batches]) for name in first.numbers},
        {name: _joined_labels([b.labels[name] for b in batches]) for name in first.labels},
        np.concatenate([batch.row for batch in batches]),
    )


def _joined_labels(pieces: Sequence[Coded]) -> Coded:
    first = pieces[0]
    if all(piece.labels is first.labels for piece in pieces):
        return first._replace(codes=np.concatenate([piece.codes for piece in pieces]))
    common, maps = common_labels([piece.labels for piece in pieces], first.declared)
    codes = [np.append(to, -1)[piece.codes] for piece, to in zip(pieces, maps, strict=True)]
    return Coded(np.concatenate(codes), common, first.declared)


def common_labels(lists: Sequence[pl.Series], declared: bool) -> tuple[pl.Series, list[Ints]]:
    """The union of several label lists, and where each list's labels stand in it."""
    frames = [labels.to_frame("label") for labels in lists]
    stacked = pl.concat(frames, how="vertical_relaxed").to_series()
    coded = as_labels(
        stacked.cast(pl.Enum(stacked.unique(maintain_order=True))) if declared else stacked
    )
    ends = np.cumsum([len(labels) for labels in lists])
    return coded.labels, np.split(coded.codes, ends[:-1])
