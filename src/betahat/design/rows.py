"""Some rows and columns of a table, and the pass that maps a function over them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from betahat import progress
from betahat.arrays import Mask
from betahat.data.batch import Batch, joined
from betahat.data.memory import Slices, spans
from betahat.data.table import Part, Request, Table
from betahat.engine import cluster, threads
from betahat.engine.merge import merge_all

T = TypeVar("T")
Filter = Callable[[Batch], Mask]

BATCH_ROWS = 16_384
_BATCH_CELLS = 400_000


@dataclass(frozen=True)
class Rows:
    table: Table
    request: Request = Request({}, {})  # noqa: RUF009
    filters: tuple[Filter, ...] = ()
    batch_rows: int | None = None
    gathered: Batch | None = None
    """Set when the rows are held in memory in place of being read from the table."""

    def reading(self, numbers: Iterable[str] = (), labels: Iterable[str] = ()) -> "Rows":
        """These rows with more columns, as numbers or as labels."""
        return self.reading_as({name: name for name in numbers}, {name: name for name in labels})

    def reading_as(
        self, numbers: Mapping[str, str] | None = None, labels: Mapping[str, str] | None = None
    ) -> "Rows":
        """The same, from the name that batches will use to the name in the table."""
        request = Request(
            {**(numbers or {}), **self.request.numbers}, {**(labels or {}), **self.request.labels}
        )
        return replace(self, request=request)

    def where(self, keep: Filter) -> "Rows":
        return replace(self, filters=(*self.filters, keep))

    def sized_for(self, dense_columns: int) -> "Rows":
        """Batches short enough that a block of this many columns stays near the processor."""
        rows = max(_BATCH_CELLS // max(dense_columns, 1), 2_048)
        return replace(self, batch_rows=min(rows, BATCH_ROWS))

    def sweep(self, measure: Callable[[Batch], T]) -> T:
        """One pass: `measure` on every batch, merged in row order (see `engine.merge`).

        The result is `None` if there are no rows.
        """
        if self._client is None:
            return merge_all(self.stream(measure))
        parts = list(self._parts())
        with progress.task("Reading", self.table.height, "rows") as advance:
            each = (self.table.height or 0) / max(len(parts), 1)
            return cluster.merged(self._client, self._task(measure), parts, partial(advance, each))

    def stream(self, measure: Callable[[Batch], T]) -> Iterator[T]:
        """One pass that hands over each part's result in turn, for results as large as the data."""
        task, parts = self._task(measure), self._parts()
        if self._client is not None:
            results = cluster.in_order(self._client, task, list(parts))
            yield from (found for found in results if found is not None)
            return
        height = self.table.height if self.gathered is None else len(self.gathered)
        with progress.task("Reading", height, "rows") as advance:
            for rows, found in threads.in_order(partial(_counted, task, part) for part in parts):
                advance(rows)
                if found is not None:
                    yield found

    @property
    def _client(self) -> Any:
        return self.table.cluster if self.gathered is None else None

    def _task(self, measure: Callable[[Batch], Any]) -> Callable[[Part], Any]:
        return partial(_measure_part, measure, self.filters, self.batch_rows or BATCH_ROWS)

    def _parts(self) -> Iterable[Part]:
        if self.gathered is None:
            return self.table.parts(self.request)
        return [Slices(self.gathered.take, span) for span in spans(len(self.gathered))]

    def gather(self) -> Batch:
        """All the rows at once. Only for what cannot be a pass: memory grows with rows."""
        return joined(self.sweep(lambda batch: [batch]))

    def holding(self, batch: Batch) -> "Rows":
        """Passes over `batch`, which was gathered from these rows and perhaps sorted or thinned."""
        return replace(self, filters=(), gathered=batch)

    def sorted_by(self, name: str) -> "Rows":
        batch = self.gather()
        return self.holding(batch.take(np.argsort(batch.numbers[name], kind="stable")))


def _counted(task: Callable[[Part], Any], part: Part) -> tuple[int, Any]:
    return len(part), task(part)


def _measure_part(
    measure: Callable[[Batch], Any], filters: tuple[Filter, ...], size: int, part: Part
) -> Any:
    def kept() -> Iterator[Batch]:
        for batch in part.batches(size):
            for keep in filters:
                batch = batch.where(keep(batch)) if len(batch) else batch
            if len(batch):
                yield batch

    # Undefined values are found and reported by name, so NumPy's warnings would only repeat that.
    with np.errstate(all="ignore"), threads.single_threaded_blas():
        return merge_all(map(measure, kept()))


def row_uniform(row: np.ndarray, seed: int = 0) -> np.ndarray:
    """A random-looking number in [0, 1) for each row number or key, the same in any partition."""
    mixed = row.astype(np.uint64) + np.uint64((seed + 1) * 0xD1B54A32D192ED03 % 2**64)
    # The SplitMix64 finaliser.
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return (mixed >> np.uint64(11)).astype(np.int64) / 2.0**53
