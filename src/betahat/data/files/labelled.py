"""Stata, SPSS and SAS files, whose variables and values carry labels."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from betahat.data.files.options import Options
from betahat.data.files.source import File, Source, Want
from betahat.errors import DataError, Note, listed

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# A SAS transport file holds no count of rows, only records of this many bytes.
_XPORT_RECORD = 80


class Labelled(Source):
    def __init__(self, file: File, ending: str, options: Options) -> None:
        import pyreadstat

        super().__init__(file)
        options.refuse(["sheet", "header_row", "separator"], "Stata, SPSS and SAS files")
        settings: dict[str, Any] = {"encoding": options.encoding} if options.encoding else {}
        if ending == ".xpt" and file.start.startswith(b"HEADER") and file.size % _XPORT_RECORD:
            raise DataError(f"{file.name} is cut short. Copy or export it again.")
        catalog = file.path.with_suffix(".sas7bcat")
        if ending == ".sas7bdat" and catalog.exists():
            settings["catalog_file"] = str(catalog)
        with file.open() as stream, file.naming_errors():
            read = getattr(pyreadstat, READERS[ending])
            self._cells, about = read(stream, output_format="polars", **settings)
        self.names = self._cells.columns
        self.descriptions = {
            name: text for name, text in about.column_names_to_labels.items() if text
        }
        self._labels: dict[str, dict[Any, str]] = about.variable_value_labels
        self._stored: dict[str, str] = about.readstat_variable_types
        self._partly: dict[str, Note] = {}

    def _pieces(self, wants: Mapping[str, Want]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([self._column(name, want) for name, want in wants.items()])

    def note_on(self, name: str) -> Note | None:
        return self._partly.get(name)

    def _column(self, name: str, want: Want) -> pl.Series:
        column = self._cells[name]
        if name in self._labels and want != "number":
            labels, codes = self._labels[name], column.unique().drop_nulls().sort()
            known = [code for code in codes if code in labels]
            if known and (len(known) == len(codes) or want == "text"):
                texts = _distinct({code: labels.get(code) or f"{code}" for code in codes})
                return column.replace_strict(codes, texts, default=None).cast(pl.Enum(texts))
            if known and column.dtype.is_numeric():
                shown = listed((f"{code:g} is {labels[code]!r}" for code in known), 4)
                self._partly[name] = Note(
                    "partly_labelled",
                    f"{name} is used as a number, though {shown}. missing= leaves out such codes.",
                )
        is_single = self._stored.get(name) == "float" and column.dtype == pl.Float64
        return column.cast(pl.Float32) if is_single else column


def _distinct(labels: Mapping[Any, str]) -> list[str]:
    """Codes that share a label stay apart."""
    counts = Counter(label.strip() for label in labels.values())
    return [
        label.strip()
        if counts[label.strip()] == 1
        else f"{label.strip()} ({str(code).removesuffix('.0')})"
        for code, label in labels.items()
    ]
