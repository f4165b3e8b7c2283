"""What the rest of betahat asks of any source of data."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import polars as pl

from betahat.data.batch import Batch
from betahat.data.columns import Kind, kind_of
from betahat.errors import DataError, Note, listed, suggestion

# What we, pandas, R's readr and Arrow call a column that was saved without a name.
_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+|__index_level_\d+__")


class Request(NamedTuple):
    """The columns to read as numbers and as labels: the name to give each, and its name here."""

    numbers: Mapping[str, str]
    labels: Mapping[str, str]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers.values(), *self.labels.values()]))


class Part(Protocol):
    """A run of rows that one thread or worker reads by itself."""

    def __len__(self) -> int: ...

    def batches(self, size: int) -> Iterator[Batch]: ...


class Table(ABC):
    names: Sequence[str]
    height: int | None = None
    """The number of rows, where it is known without reading them."""
    descriptions: Mapping[str, str] = MappingProxyType({})
    """Readable names for columns, as Stata, SPSS and SAS files hold them."""
    index_names: Sequence[str] = ()
    """Columns that come from a pandas index. They can be named, but `.` leaves them out."""
    origin: str | None = None
    """The path that the user gave, if any."""
    read_options: Mapping[str, Any] = MappingProxyType({})
    """The options of `bh.read` that the user gave."""
    client: Any = None
    """The Dask client whose workers read the parts, if any."""

    @property
    def cluster(self) -> Any:
        """The client while it runs. Once it is closed, the parts are read here."""
        return self.client if self.client is not None and self.client.status == "running" else None

    @abstractmethod
    def dtype(self, name: str) -> pl.DataType: ...

    @abstractmethod
    def parts(self, request: Request) -> Iterable[Part]:
        """All rows, in order. The split depends on the data alone, so that runs repeat exactly."""

    @abstractmethod
    def verify(self) -> None:
        """Raise `DataError` if anything read so far has changed since."""

    def expect(self, kinds: Mapping[str, Kind], levels: Mapping[str, pl.Series]) -> None:  # noqa: B027
        """Before `prepare`: how a model has these columns, so that a file's are read alike."""

    def prepare(self, names: Collection[str]) -> list[Note]:
        """Get ready to serve these columns, and say what was assumed in reading them."""
        return []

    def on_cluster(self, client: Any) -> "Table":
        """The same rows, read by the client's workers."""
        raise DataError(
            "client= needs data that workers can read for themselves: files, or a Dask frame. "
            "This data is in this process, so leave the option out."
        )

    def kind(self, name: str) -> Kind:
        return kind_of(self.dtype(name))

    def find(self, name: str, notes: list[Note]) -> str:
        """The column that `name` means: an exact match, else one alike but for case and form."""
        if name in self.names:
            return name
        alike = [column for column in self.names if _folded(column) == _folded(name)]
        if len(alike) > 1:
            options = listed(map(repr, alike), last="or")
            raise DataError(f"{name!r} could be column {options}. Write the name exactly.")
        if not alike:
            raise DataError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        note = Note("name_matched", f"{name!r} was taken to mean the column {alike[0]!r}.")
        if note not in notes:
            notes.append(note)
        return alike[0]


def is_unnamed(name: str) -> bool:
    return _UNNAMED.fullmatch(name) is not None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()
