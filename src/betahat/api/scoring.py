"""Predictions written straight to a file, in flat memory."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from betahat.analyse.predict import Scorer, predictions, scorer
from betahat.api.common import warn
from betahat.data.batch import Batch
from betahat.data.files import writing
from betahat.data.files.table import FileTable
from betahat.data.paths import files_of
from betahat.data.sources import frames_of
from betahat.data.streamed import FRAME_ROWS
from betahat.data.table import Table
from betahat.design.resolve import columns
from betahat.design.rows import Rows
from betahat.engine.merge import merge
from betahat.errors import DataError, Note, counted
from betahat.output import whole_file

_OWN_COLUMNS = ("estimate", "low", "high", "note")


class Counts(NamedTuple):
    rows: int = 0
    refused: int = 0
    cautioned: int = 0

    @classmethod
    def of(cls, scored: pl.DataFrame) -> "Counts":
        refused = scored["estimate"].null_count()
        return cls(scored.height, refused, max(scored["note"].count() - refused, 0))


@dataclass(frozen=True)
class Scored:
    """What was written: all `rows`, of which `refused` have no estimate and `cautioned` a note."""

    rows: int
    refused: int
    cautioned: int
    notes: tuple[Note, ...]

    def __str__(self) -> str:
        text = f"Scored {counted(self.rows, 'row')}"
        if self.refused or self.cautioned:
            text += (
                f": {self.refused:,} without an estimate and {self.cautioned:,} with a caution. "
                "The note column says why"
            )
        return f"{text}."


def write_predictions(
    model: Any,
    out: str | os.PathLike[str] | IO[bytes],
    table: Table,
    *,
    keep: str | Sequence[str] = (),
    interval: str | None = None,
    level: float = 0.95,
    scale: str = "response",
    weights: Any = None,
    model_file: str | os.PathLike[str] | None = None,
) -> Scored:
    """To a file by its ending, to a new folder of Parquet files, or as CSV to a stream."""
    path = Path(out).expanduser() if isinstance(out, str | os.PathLike) else None
    is_folder = path is not None and not path.suffix and (table.cluster or str(out).endswith("/"))
    write = writing.writer_for(path) if path and not is_folder else writing.write_csv
    if isinstance(table, FileTable):  # So that the scores line up when pasted beside the data.
        table = table.with_empty_rows()
    notes: list[Note] = []
    kept = list(columns(table, "keep", keep, notes))
    options = {"interval": interval, "level": level, "scale": scale, "weights": weights}
    inputs = (model_file, *_files_behind(table))
    with _new_folder(path) if path and is_folder else _opened(path or out, inputs) as target:
        job = _Job(*_scorer(model, table, notes, options), kept, _renaming(kept, notes))
        warn(notes)
        if isinstance(target, Path):
            counts = job.write_parts(target, interval is not None)
        else:
            if write is writing.write_workbook:
                writing.check_fits_sheet(table.height or 0)
            write(job.frames(interval is not None), target)
            counts = job.counts
    return Scored(*counts, tuple(dict.fromkeys(notes)))


def _scorer(
    model: Any, table: Table, notes: list[Note], options: dict[str, Any]
) -> tuple[Rows, Scorer]:
    if hasattr(model, "_scorer"):  # KNN and learners
        return model._scorer(table, notes, **options)
    return scorer(model._fit, table, notes, **options)


@dataclass
class _Job:
    rows: Rows
    score: Scorer
    kept: list[str]
    renaming: dict[str, str]
    counts: Counts = Counts()  # noqa: RUF009

    def frames(self, has_interval: bool) -> Iterator[pl.DataFrame]:
        scored = self._counted(predictions(self.rows, self.score, has_interval))
        if not self.kept:
            return scored
        return _side_by_side(frames_of(self.rows.table, self.kept, as_given=True), scored)

    def _counted(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for frame in frames:
            self.counts = merge(self.counts, Counts.of(frame))
            yield frame.rename(self.renaming, strict=False)

    def write_parts(self, folder: Path, has_interval: bool) -> Counts:
        """On a cluster, each worker writes its own. One that runs twice writes the same file."""
        table = self.rows.table
        if not table.cluster:
            with (folder / _part_name(0)).open("wb") as out:
                writing.write_parquet(self.frames(has_interval), out)
            return self.counts
        types = {name: table.dtype(name) for name in self.kept}
        score, renaming = self.score, self.renaming

        def write(batch: Batch) -> Counts:
            scored = score(batch)
            kept = [_restored(batch, name, dtype) for name, dtype in types.items()]
            frame = pl.DataFrame([*kept, *scored.rename(renaming, strict=False)])
            draft = folder / f".{os.urandom(6).hex()}"
            frame.write_parquet(draft)
            draft.replace(folder / _part_name(batch.places[0]))
            return Counts.of(scored)

        rows = self.rows.reading_as(labels={f"kept {name}": name for name in types})
        return replace(rows, batch_rows=FRAME_ROWS).sweep(write) or Counts()


def _part_name(first_row: int) -> str:
    return f"rows-{first_row:013}.parquet"


def _restored(batch: Batch, name: str, dtype: pl.DataType) -> pl.Series:
    coded = batch.labels[f"kept {name}"]
    places = pl.Series(coded.codes).scatter(np.flatnonzero(coded.codes < 0), None)
    labels = coded.labels
    if dtype in (pl.Date, pl.Datetime):
        labels = labels.str.strptime(dtype)  # type: ignore[arg-type]
    return labels.cast(dtype).gather(places).alias(name)


def _renaming(kept: Sequence[str], notes: list[Note]) -> dict[str, str]:
    """Kept columns keep their names, so ours give way."""
    renaming = {}
    for name in (own for own in _OWN_COLUMNS if own in kept):
        renaming[name] = name
        while renaming[name] in kept:
            renaming[name] = f"predicted_{renaming[name]}"
        text = f"A kept column is named {name}, so the prediction's own is {renaming[name]}."
        notes.append(Note("column_renamed", text))
    return renaming


def _side_by_side(
    left: Iterator[pl.DataFrame], right: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """The same rows, which the two cut into frames in different places."""
    held = next(left)
    for frame in right:
        while held.height < frame.height:
            held = pl.concat([held, next(left)])
        yield pl.DataFrame([*held[: frame.height], *frame])
        held = held[frame.height :]
    if held.height + sum(frame.height for frame in left):
        raise DataError("The data changed while it was being scored. Try again.")


def _files_behind(table: Table) -> list[Path]:
    if table.origin is None:
        return []
    return [Path("/dev/stdin")] if table.origin == "-" else files_of(table.origin)


@contextmanager
def _opened(out: Any, inputs: tuple[Any, ...]) -> Iterator[IO[bytes]]:
    if not isinstance(out, Path):
        yield out
        return
    with whole_file(out, inputs=inputs) as draft, draft.open("wb") as stream:
        yield stream


@contextmanager
def _new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder, which becomes `path` only if the block succeeds."""
    target = path.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise DataError(f"{path} is there already. Give a new or empty folder for the output.")
    draft = target.with_name(f".{os.urandom(6).hex()}.{target.name[-100:]}")
    try:
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
