"""The exact area under the ROC curve in flat memory, by a merge sort that spills to disk."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from betahat.arrays import Floats, Ints

# A key is a cell, then the probability, then the outcome. Probabilities within 4e-12 tie.
_BITS = 38
MAX_CELLS = 2 ** (61 - _BITS)
IN_MEMORY_BYTES = 2**26
_WINDOW = 1_000_000
_STRIDE = 256
_ENTRY = np.dtype([("key", np.int64), ("weight", np.float64)])


def sorted_run(cells: Ints, probability: Floats, y: Floats, weight: Floats | None) -> Floats:
    """One batch's entries, in order and with repeats merged. Pairs are compared within a cell."""
    level = np.rint(probability * 2.0**_BITS).astype(np.int64)
    keys = (cells.astype(np.int64) << _BITS + 2) | (level << 1) | y.astype(np.int64)
    if weight is None:
        keys, weights = np.sort(keys, axis=None), np.ones(keys.size)
    else:
        order = np.argsort(keys, axis=None)
        keys, weights = keys.ravel()[order], np.broadcast_to(weight, keys.shape).ravel()[order]
    starts = _starts(keys)
    run = np.empty(len(starts), _ENTRY)
    run["key"], run["weight"] = keys[starts], np.add.reduceat(weights, starts)
    return run


def _starts(keys: Ints) -> Ints:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


class Pairs(NamedTuple):
    """For each of some rising keys: events, non-events, and their pairs that rank rightly."""

    keys: Ints
    events: Floats
    others: Floats
    right: Floats

    def merged(self, keys: Ints) -> "Pairs":
        """The same for coarser keys: an event outranks the non-events before it under its key."""
        starts = _starts(keys)
        before = np.cumsum(self.others) - self.others
        before -= np.repeat(before[starts], np.diff(starts, append=len(keys)))
        series = self.events, self.others, self.right + self.events * before
        return Pairs(keys[starts], *(np.add.reduceat(values, starts) for values in series))


class Ranking:
    """Collects sorted runs in a file, and reads them back one range of keys at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._runs: list[tuple[int, int, Ints]] = []

    def add(self, run: Floats) -> None:
        self._runs.append((self._file.tell(), len(run), run["key"][::_STRIDE].copy()))
        self._file.write(run.tobytes())

    def pairs(self) -> Pairs:
        """By cell. A tie counts half."""
        pieces = Pairs(*map(np.concatenate, zip(*map(_by_cell, self._windows()), strict=True)))
        return pieces.merged(pieces.keys)

    def _windows(self) -> Iterator[Floats]:
        marks = np.sort(np.concatenate([marks for _, _, marks in self._runs]))
        edges = np.unique(marks[:: _WINDOW // _STRIDE] & ~1).tolist()
        for low, high in zip(edges, [*edges[1:], 2**63 - 1], strict=True):
            yield np.concatenate([self._between(*run, low, high) for run in self._runs])

    def _between(self, offset: int, length: int, marks: Ints, low: int, high: int) -> Floats:
        first, last = np.searchsorted(marks, [low, high]).tolist()
        start, stop = max(first - 1, 0) * _STRIDE, min(last * _STRIDE, length)
        self._file.seek(offset + start * _ENTRY.itemsize)
        run = np.frombuffer(self._file.read((stop - start) * _ENTRY.itemsize), _ENTRY)
        return run[slice(*np.searchsorted(run["key"], [low, high]))]


def _by_cell(entries: Floats) -> Pairs:
    order = np.argsort(entries["key"], kind="stable")
    keys, weights = entries["key"][order], entries["weight"][order]
    starts, is_event = _starts(keys >> 1), keys & 1
    events = np.add.reduceat(weights * is_event, starts)
    others = np.add.reduceat(weights * (1 - is_event), starts)
    return Pairs(keys[starts], events, others, events * others / 2).merged(
        keys[starts] >> _BITS + 2
    )
