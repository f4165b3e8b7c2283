"""Files as one table. A column is parsed when first used, and then kept."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from betahat.data.columns import Kind
from betahat.data.files.options import Options
from betahat.data.files.reading import Judge, Reading
from betahat.data.files.shelf import Item, Shelf
from betahat.data.files.source import Source, Want
from betahat.data.files.survey import Survey, surveying
from betahat.data.memory import MemoryTable
from betahat.data.streamed import Frames, frame_rows
from betahat.data.table import Part, Request, Table
from betahat.errors import DataError, Note, listed

_WANTS: dict[Kind | None, Want] = {"number": "number", "text": "text", "category": "text"}


class FileTable(Table):
    def __init__(self, sources: Sequence[Source], options: Options) -> None:
        self.names, self.descriptions = sources[0].names, sources[0].descriptions
        self._sources, self._options = sources, options
        self._readings: dict[str, Reading] = {}
        self._shelf = Shelf()
        self._items: dict[str, list[Item]] = {}
        self._heights: list[int] = []
        self._kinds: Mapping[str, Kind] = {}
        self._levels: Mapping[str, pl.Series] = {}
        self._memory: MemoryTable | None = None

    def on_cluster(self, client: Any) -> Table:
        from betahat.data.files.remote import RemoteTable

        return self._twin(RemoteTable, self._sources, client)

    def with_empty_rows(self) -> "FileTable":
        """The same files, with each row of empty cells as a row of missing values."""
        sources = [copy(source) for source in self._sources]
        for source in sources:
            source.keeps_empty_rows = True
            source.notes = {code: n for code, n in source.notes.items() if code != "empty_rows"}
        return self._twin(type(self), sources, self.client)

    def _twin(self, kind: type["FileTable"], sources: Sequence[Source], client: Any) -> "FileTable":
        table = kind(sources, self._options)
        table.client, table.origin, table.read_options = client, self.origin, self.read_options
        return table

    def expect(self, kinds: Mapping[str, Kind], levels: Mapping[str, pl.Series]) -> None:
        self._kinds, self._levels = kinds, levels

    def prepare(self, names: Collection[str]) -> list[Note]:
        names = list(dict.fromkeys(names))
        self._load(names)
        if doubts := self.doubts(names):
            raise DataError(doubts[0])
        about: dict[Note, list[str]] = defaultdict(list)
        for name in names:
            for note in self._readings[name].notes:
                about[note].append(name)
        notes = {note.code: note for each in self._sources[::-1] for note in each.notes.values()}
        return [
            *notes.values(),
            *self._unlabelled_total(names),
            *filter(None, map(self._sources[0].note_on, names)),
            *(replace(note, text=note.text.format(listed(each))) for note, each in about.items()),
        ]

    def _unlabelled_total(self, names: Sequence[str]) -> list[Note]:
        summed = [name for name in names if _ends_in_sum(self._items.get(name, []))]
        text = (
            f"In {listed(summed)}, the last row is the sum of the others, yet it is used as data. "
            "If it is a total, delete it or write Total in its first cell."
        )
        return [Note("total_row", text, warns=True)] if len(summed) > 1 else []

    def doubts(self, names: Collection[str]) -> list[str]:
        """Why any of these columns cannot be used."""
        self._load(names)
        found = {name: self._readings[name].doubt for name in names}
        return [f"Column {name!r} {doubt}" for name, doubt in found.items() if doubt]

    def find(self, name: str, notes: list[Note]) -> str:
        try:
            return super().find(name, notes)
        except DataError as error:
            said = self._sources[0].notes
            hints = [said[code].text for code in ("sheet", "header_row") if code in said]
            if len(self.names) == 1 and self._sources[0].separator:
                hints.append("If the file has more than one column, give separator=.")
            raise DataError(" ".join([str(error), *hints])) from None

    def dtype(self, name: str) -> pl.DataType:
        if name not in self._readings:
            self._load(self.names)  # Whoever asks without `prepare` will ask about them all.
        return self._readings[name].dtype

    def verify(self) -> None:
        """Parsed columns cannot change, and every parse checks its file."""

    def parts(self, request: Request) -> list[Part]:
        names = request.columns
        self._load(names or list(self._readings or self.names)[:1])
        if all(isinstance(i, pl.Series) for name in names for i in self._items[name]):
            self._memory = self._memory or MemoryTable(
                self.names, sum(self._heights), partial(_whole, self._items)
            )
            return self._memory.parts(request)
        return [
            Frames(partial(self._frames, names, pieces), rows, request)
            for pieces, rows in self._runs(frame_rows(len(names)))
        ]

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns, a run of rows at a time."""
        self._load(names)
        for pieces, _ in self._runs(frame_rows(len(names))):
            yield from self._frames(names, pieces)

    def frames_as_given(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The same, with nothing trimmed, converted or taken for missing."""

        def pieces() -> Iterator[pl.DataFrame]:
            for source in self._sources:
                yield from source.frames(dict.fromkeys(names, "given"))

        if all(source.separator for source in self._sources):
            return pieces()
        # Other formats have types, which may differ from piece to piece.
        common = pl.concat([piece.clear() for piece in pieces()], how="vertical_relaxed").schema
        return (piece.cast(common) for piece in pieces())

    def _runs(self, least: int) -> Iterator[tuple[slice, range]]:
        first = start = stop = 0
        for end, height in enumerate(self._heights, 1):
            stop += height
            if stop - start >= least or end == len(self._heights):
                yield slice(first, end), range(start, stop)
                first, start = end, stop

    def _frames(self, names: Sequence[str], pieces: slice) -> list[pl.DataFrame]:
        items = (self._items[name][pieces] for name in names)
        return [pl.DataFrame([pl.concat(map(self._shelf.get, each)) for each in items])]

    def _load(self, names: Collection[str]) -> None:
        wants = {name: self._want(name) for name in names if name not in self._readings}
        if not wants:
            return
        surveys = self._survey(wants)
        if mixed := [name for name, survey in surveys.items() if survey.is_mixed]:
            # Text turned up late, so what was taken for numbers must be seen as it was written.
            surveys |= self._survey(dict.fromkeys(mixed, "written"))
        judge = Judge(self._options, self._sources)
        for name, survey in surveys.items():
            reading = survey.reading(name, judge, self._kinds.get(name), self._levels.get(name))
            self._settle(name, survey, reading)
            self._readings[name] = reading

    def _want(self, name: str) -> Want:
        return _WANTS.get(self._kinds.get(name), "any")

    def _survey(self, wants: Mapping[str, Want]) -> dict[str, Survey]:
        """One parse of these columns, whose pieces are shelved as they come."""
        for name in wants:
            self._shelf.discard(self._items.get(name, []))
            self._items[name] = []
        surveys, heights = {name: Survey() for name in wants}, []
        for source in self._sources:
            for frame in surveying(source, wants, self._options, surveys):
                heights.append(frame.height)
                for piece in frame:
                    self._items[piece.name].append(self._shelf.put(piece))
        self._heights, self.height = heights, sum(heights)
        return surveys

    def _settle(self, name: str, survey: Survey, reading: Reading) -> None:
        if survey.dtypes != {reading.dtype} or reading.changes_cells:
            items = self._items[name]
            for place, item in enumerate(items):
                self._shelf.discard([item])
                items[place] = self._shelf.put(reading.apply(self._shelf.get(item)))


def _ends_in_sum(items: Sequence[Item]) -> bool:
    """Totals come from spreadsheets, whose columns are small enough to be in one piece."""
    column = items[0] if len(items) == 1 else None
    if not isinstance(column, pl.Series) or not column.dtype.is_numeric() or len(column) < 6:
        return False
    return bool(column[-1]) and math.isclose(2 * column[-1], column.sum(), rel_tol=1e-9)


def _whole(items: Mapping[str, list[Item]], name: str) -> pl.Series:
    return pl.concat([item for item in items[name] if isinstance(item, pl.Series)])
