"""Dask frames, as tables whose partitions stay with the workers."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import accumulate
from typing import Any

import polars as pl

from betahat.data.frames import distinct_names, from_pandas
from betahat.data.queries import Digests, check_same, with_witness
from betahat.data.streamed import Frames
from betahat.data.table import Part, Request, Table
from betahat.errors import DataError, need_extra


class DaskTable(Table):
    def __init__(self, frame: Any) -> None:
        self.names = distinct_names([str(name) for name in frame.columns])
        self._frame = frame.rename(columns=str) if list(frame.columns) != self.names else frame
        self._example = from_pandas(self._frame._meta)
        self._heights: list[int] = []
        self._digests: list[dict[str, int]] = [{} for _ in range(frame.npartitions)]
        with suppress(ImportError, ValueError):  # Dask frames use the current client, if any.
            self.client = import_module("distributed").get_client()

    def on_cluster(self, client: Any) -> "DaskTable":
        self.client = client
        return self

    def dtype(self, name: str) -> pl.DataType:
        dtype, declared = self._example.dtype(name), self._frame[name].dtype
        if declared.name == "category" and not self._frame[name].cat.known:
            return pl.Categorical()
        return pl.String() if declared.name == "object" else dtype

    def verify(self) -> None:
        """Every read checks its partition."""

    def parts(self, request: Request) -> Iterable[Part]:
        dask = need_extra("dask", "dask")
        columns = with_witness(request.columns, self._digests[0]) or self.names[:1]
        # In the frame's own order: Dask fails to reorder the columns of a categorized frame.
        schema = {name: self.dtype(name) for name in self.names if name in columns}
        # The full optimiser would join partitions, differently for each choice of columns.
        partitions = self._frame[list(schema)].simplify().to_delayed(optimize_graph=False)
        frames = [dask.delayed(partial(_converted, schema))(each) for each in partitions]
        if not schema.keys() <= self._digests[0].keys():
            self._measure(frames)
        ends = accumulate(self._heights)
        makers = [
            partial(_part, range(end - height, end), request, digests)
            for end, height, digests in zip(ends, self._heights, self._digests, strict=True)
        ]
        pairs = zip(makers, frames, strict=True)
        if self.cluster:
            return [dask.delayed(make)(frame) for make, frame in pairs]
        return (make(frame.compute(scheduler="sync")) for make, frame in pairs)

    def _measure(self, frames: list[Any]) -> None:
        """Row numbers need the partitions' heights, and later passes their checksums."""
        dask = need_extra("dask", "dask")
        measures = map(dask.delayed(_measured), frames)
        try:
            seen = dask.compute(*measures, scheduler=self.cluster or "threads")
        except DataError:
            raise
        except (OSError, ValueError) as error:
            raise DataError(f"The Dask frame cannot be computed: {error}") from error
        if len(seen) != len(self._digests):
            raise DataError("The Dask frame's partitions vary between reads. Call persist() on it.")
        for digests, (_, found) in zip(self._digests, seen, strict=True):
            check_same(digests, found)
        self._heights = [height for height, _ in seen]
        self.height = sum(self._heights)


def _converted(schema: dict[str, pl.DataType], partition: Any) -> pl.DataFrame:
    table = from_pandas(partition)
    try:
        return pl.DataFrame([table.column(name).cast(dtype) for name, dtype in schema.items()])
    except pl.exceptions.PolarsError as error:
        raise DataError(f"A partition does not have the Dask frame's own types: {error}") from error


def _measured(frame: pl.DataFrame) -> tuple[int, dict[str, int]]:
    digests = Digests()
    digests.update(frame.cast({pl.Categorical: pl.String}))
    return frame.height, digests.result()


def _part(span: range, request: Request, digests: dict[str, int], frame: pl.DataFrame) -> Part:
    check_same(dict(digests), _measured(frame)[1])
    return Frames(partial(list, [frame]), span, request)
