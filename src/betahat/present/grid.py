"""A table of text cells, laid out for a terminal or a page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import polars as pl
from rich.cells import cell_len

from betahat.data.columns import level_text
from betahat.present.numbers import ABSENT, number, p_value

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_WHOLE_PART = re.compile(r"[^.e]*")


def printable(text: str) -> str:
    """Users' text can hold line breaks and escape codes; in a terminal it must stay text."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    numeric: bool = True

    def padded(self) -> list[str]:
        """The title and cells at one width: numbers on their decimal points, text to the left."""
        title, cells = printable(self.title), [printable(cell) for cell in self.cells]
        if self.numeric:
            cuts = [_WHOLE_PART.match(cell).end() for cell in cells]  # type: ignore[union-attr]
            longest = max(
                (len(cell) - cut for cell, cut in zip(cells, cuts, strict=True)), default=0
            )
            cells = [cell.ljust(cut + longest) for cell, cut in zip(cells, cuts, strict=True)]
        width = max(map(cell_len, [title, *cells]))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in [title, *cells]]
        return [gap + cell if self.numeric else cell + gap for cell, gap in gaps]


@dataclass(frozen=True)
class Grid:
    columns: Sequence[Column]

    @classmethod
    def of(cls, frame: pl.DataFrame, absent: str = ABSENT) -> "Grid":
        return cls([_column(series, absent) for series in frame])

    def text(self) -> str:
        title, *rows = (
            "  ".join(cells) for cells in zip(*(c.padded() for c in self.columns), strict=True)
        )
        return "\n".join(line.rstrip() for line in (title, "─" * cell_len(title), *rows))

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ("right" if column.numeric else "left" for column in self.columns)
            inner = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{''.join(inner)}</tr>"

        body = "".join(
            row("td", cells) for cells in zip(*(c.cells for c in self.columns), strict=True)
        )
        head = row("th", [column.title for column in self.columns])
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"


def _is_whole(series: pl.Series) -> bool:
    """Years and group codes held as floats need no decimals."""
    return not series.name.endswith("p_value") and series.equals(series.round().clip(-1e6, 1e6))


def _column(series: pl.Series, absent: str) -> Column:
    if series.dtype.is_float() and not _is_whole(series):
        write = p_value if series.name.endswith("p_value") else number
        return Column(series.name, [absent if value is None else write(value) for value in series])
    is_count = series.dtype.is_numeric()
    grouping = is_count and series.name in ("n", "missing", "levels")
    cells = [
        absent if value is None else f"{value:,}" if grouping else level_text(value)
        for value in series
    ]
    return Column(series.name, cells, numeric=is_count)
