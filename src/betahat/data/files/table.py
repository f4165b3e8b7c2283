"""Files as one table. A column is parsed when first used, and then kept."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from betahat.data.columns import Kind, kind_of
from betahat.data.files.clues import Clues, clues_in
from betahat.data.files.options import Options
from betahat.data.files.reading import Judge, Reading
from betahat.data.files.shelf import Item, Shelf
from betahat.data.files.source import Source, Want
from betahat.data.memory import MemoryTable
from betahat.data.streamed import Frames, frame_rows
from betahat.data.table import Part, Request, Table
from betahat.errors import DataError, Note, listed


@dataclass
class _Column:
    items: list[Item] = field(default_factory=list)
    dtypes: set[pl.DataType] = field(default_factory=set)
    """Those of the pieces that hold any value."""
    has_gaps: bool = False
    """Whether some piece holds no value, so that its type says nothing."""
    clues: dict[str, Clues] = field(default_factory=dict)
    """By file, for pieces of text."""
    reading: Reading = field(default_factory=Reading)

    @property
    def is_mixed(self) -> bool:
        return len(self.dtypes) > 1 and not all(dtype.is_numeric() for dtype in self.dtypes)


class FileTable(Table):
    def __init__(self, sources: Sequence[Source], options: Options) -> None:
        self.names, self.descriptions = sources[0].names, sources[0].descriptions
        self._sources, self._options, self._judge = sources, options, Judge(options, sources)
        self._shelf = Shelf()
        self._columns: dict[str, _Column] = {}
        self._heights: list[int] = []
        self._wants: dict[str, Want] = {}
        self._levels: Mapping[str, pl.Series] = {}
        self._memory: MemoryTable | None = None

    def expect(self, kinds: Mapping[str, Kind], levels: Mapping[str, pl.Series]) -> None:
        wants: dict[Kind, Want] = {"number": "number", "text": "text", "category": "text"}
        self._wants = {name: wants.get(kind, "any") for name, kind in kinds.items()}
        self._levels = levels

    def prepare(self, names: Collection[str]) -> list[Note]:
        names = list(dict.fromkeys(names))
        self._load(names)
        if doubts := self.doubts(names):
            raise DataError(doubts[0])
        about: dict[Note, list[str]] = defaultdict(list)
        for name in names:
            for note in self._columns[name].reading.notes:
                about[note].append(name)
        notes = {note.code: note for each in self._sources[::-1] for note in each.notes.values()}
        return [
            *notes.values(),
            *filter(None, map(self._sources[0].note_on, names)),
            *(replace(note, text=note.text.format(listed(each))) for note, each in about.items()),
        ]

    def doubts(self, names: Collection[str]) -> list[str]:
        """Why any of these columns cannot be used."""
        self._load(names)
        found = {name: self._columns[name].reading.doubt for name in names}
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
        if name not in self._columns:
            self._load(self.names)  # Whoever asks without `prepare` will ask about them all.
        return self._columns[name].reading.dtype

    def verify(self) -> None:
        """Parsed columns cannot change, and every parse checks its file."""

    def parts(self, request: Request) -> list[Part]:
        names = request.columns
        self._load(names or list(self._columns or self.names)[:1])
        if all(isinstance(i, pl.Series) for name in names for i in self._columns[name].items):
            self._memory = self._memory or MemoryTable(
                self.names, sum(self._heights), partial(_whole, self._columns)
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
                yield from source.pieces(dict.fromkeys(names, "given"))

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
        items = (self._columns[name].items[pieces] for name in names)
        return [pl.DataFrame([pl.concat(map(self._shelf.get, each)) for each in items])]

    def _load(self, names: Collection[str]) -> None:
        wants = {name: self._wants.get(name, "any") for name in names if name not in self._columns}
        if not wants:
            return
        columns = self._parsed(wants)
        if mixed := [name for name, column in columns.items() if column.is_mixed]:
            # Text turned up late, so what was taken for numbers must be seen as it was written.
            for item in (item for name in mixed for item in columns[name].items):
                self._shelf.take(item)
            columns |= self._parsed(dict.fromkeys(mixed, "text"), as_text=True)
        for name, column in columns.items():
            column.reading = self._reading(name, column)
            for at, item in enumerate(column.items):
                if self._needs_work(column):
                    column.items[at] = self._shelf.put(self._converted(item, column.reading))
        self._columns.update(columns)

    def _parsed(self, wants: Mapping[str, Want], as_text: bool = False) -> dict[str, _Column]:
        columns, heights = {name: _Column() for name in wants}, []
        for source in self._sources:
            for frame in source.pieces(wants):
                heights.append(frame.height)
                for piece in frame:
                    self._keep(columns[piece.name], _text(piece) if as_text else piece, source)
        self._heights, self.height = heights, sum(heights)
        return columns

    def _keep(self, column: _Column, piece: pl.Series, source: Source) -> None:
        column.items.append(self._shelf.put(piece))
        if piece.null_count() == len(piece):
            column.has_gaps = True
            return
        column.dtypes.add(piece.dtype)
        if piece.dtype == pl.String:
            name = source.file.name
            found = clues_in(piece, self._options, name)
            column.clues[name] = column.clues[name] + found if name in column.clues else found

    def _reading(self, name: str, column: _Column) -> Reading:
        if not column.clues:
            dtype = next(iter(column.dtypes)) if len(column.dtypes) == 1 else pl.Float64()
            return Reading(dtype)
        first, *others = column.clues.values()
        clues, want = sum(others, first), self._wants.get(name)
        if want == "text":
            return self._judge.as_text(clues, self._levels.get(name))
        reading = self._judge.reading(clues, is_number=want == "number")
        if others and reading.dtype == pl.String and not reading.doubt:
            reading.doubt = _disagreement(column.clues, self._judge)
        return reading

    def _needs_work(self, column: _Column) -> bool:
        reading = column.reading
        if column.has_gaps or column.dtypes != {reading.dtype}:
            return True
        if reading.dtype == pl.String:
            return reading.needs_tidying or bool(reading.markers)
        return bool(self._options.own_markers)

    def _converted(self, item: Item, reading: Reading) -> pl.Series:
        piece = self._shelf.take(item)
        piece = reading.apply(piece) if piece.dtype == pl.String else piece.cast(reading.dtype)
        if self._options.own_markers and (piece.dtype.is_numeric() or piece.dtype == pl.Enum):
            markers = pl.Series(list(self._options.own_markers)).cast(piece.dtype, strict=False)
            return piece.set(piece.is_in(markers.implode()).fill_null(False), None)
        return piece


def _whole(columns: Mapping[str, _Column], name: str) -> pl.Series:
    return pl.concat([item for item in columns[name].items if isinstance(item, pl.Series)])


def _text(piece: pl.Series) -> pl.Series:
    if piece.dtype.is_nested():
        return pl.Series(
            piece.name, [cell and str(cell) for cell in piece.to_list()], pl.String, strict=False
        )
    return piece.cast(pl.String)


def _disagreement(clues: Mapping[str, Clues], judge: Judge) -> str | None:
    files = {
        kind_of(judge.reading(each, is_number=True).dtype): name
        for name, each in clues.items()
        if each.values
    }
    if "text" not in files or len(files) < 2:
        return (
            None
            if len(files) < 2
            else f"differs in type between {listed(files.values())}. Save them alike."
        )
    misfits = clues[files["text"]].misfits.values()
    example = "".join(f", such as {cell!r}," for cell, _ in list(misfits)[:1])
    kind, file_name = next(each for each in files.items() if each[0] != "text")
    return f"holds text{example} in {files['text']} but {kind}s in {file_name}. Save them alike."
