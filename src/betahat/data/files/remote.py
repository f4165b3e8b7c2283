"""Files that the workers of a cluster parse for themselves, one file to a task."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate

import polars as pl

from betahat.data.files.options import Options
from betahat.data.files.reading import Reading
from betahat.data.files.source import Source, Want
from betahat.data.files.survey import Survey, surveying
from betahat.data.files.table import FileTable
from betahat.data.streamed import Frames
from betahat.data.table import Part, Request
from betahat.errors import Note


class RemoteTable(FileTable):
    """Nothing is kept: only surveys travel, and each pass parses the files again."""

    def __init__(self, sources: Sequence[Source], options: Options) -> None:
        super().__init__(sources, options)
        self._wants: dict[str, Want] = {}

    def parts(self, request: Request) -> list[Part]:
        readers = self._readers(request.columns or list(self._readings or self.names)[:1])
        ends = accumulate(self._heights)
        return [
            Frames(read, range(end - height, end), request)
            for read, height, end in zip(readers, self._heights, ends, strict=True)
        ]

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (frame for read in self._readers(names) for frame in read())

    def _readers(self, names: Sequence[str]) -> list[partial[Iterator[pl.DataFrame]]]:
        self._load(names)
        wants = {name: self._wants[name] for name in names}
        readings = {name: self._readings[name] for name in names}
        return [partial(_read, source, wants, readings) for source in self._sources]

    def _survey(self, wants: Mapping[str, Want]) -> dict[str, Survey]:
        task = partial(_surveyed, wants, self._options)
        if client := self.cluster:
            found = client.gather(client.map(task, self._sources, pure=False))
        else:
            found = map(task, self._sources)
        surveys, self._heights = {name: Survey() for name in wants}, []
        for source, (height, notes, seen) in zip(self._sources, found, strict=True):
            self._heights.append(height)
            source.notes = notes
            for name in wants:
                surveys[name] += seen[name]
        self.height = sum(self._heights)
        return surveys

    def _settle(self, name: str, survey: Survey, reading: Reading) -> None:
        self._wants[name] = "written" if survey.clues else self._want(name)


def _surveyed(
    wants: Mapping[str, Want], options: Options, source: Source
) -> tuple[int, dict[str, Note], dict[str, Survey]]:
    surveys = {name: Survey() for name in wants}
    height = sum(frame.height for frame in surveying(source, wants, options, surveys))
    return height, source.notes, surveys


def _read(
    source: Source, wants: Mapping[str, Want], readings: Mapping[str, Reading]
) -> Iterator[pl.DataFrame]:
    for frame in source.frames(wants):
        if frame.height:
            yield pl.DataFrame([readings[piece.name].apply(piece) for piece in frame])
