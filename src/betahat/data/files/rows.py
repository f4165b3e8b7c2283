"""Delimited text row by row, and the separator that suits it."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from betahat.data.files.layout import HEAD_ROWS, Row, cell_kind, trimmed
from betahat.data.files.options import Options

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_CELLS = 20_000


def row_reader(lines: Iterable[str], separator: str, skips_spaces: bool, strict: bool) -> Any:
    if separator == " ":
        lines, skips_spaces = (line.strip(" \r\n") + "\n" for line in lines), True
    return csv.reader(lines, delimiter=separator, skipinitialspace=skips_spaces, strict=strict)


def first_rows(content: bytes, separator: str, count: int) -> tuple[list[Row], list[int]]:
    """The rows, fewer if they are very wide, and the line on which each ends."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="replace", newline="\n")
    reader = row_reader(lines, separator, skips_spaces=True, strict=False)
    rows, ends, cells = [], [], 0
    try:
        for row in islice(reader, count):
            rows.append(trimmed(row))
            ends.append(reader.line_num)
            cells += len(row) - row.count("")
            if cells > _HEAD_CELLS and len(rows) > count - HEAD_ROWS + 40:
                break
    except csv.Error:
        pass  # The line is named when the data is parsed.
    return rows, ends


def likely_separator(head: bytes, options: Options) -> str:
    """The one that gives rows of one length, with the most numbers and dates."""

    def first(separator: str) -> list[Row]:
        return [row for row in first_rows(head, separator, 60)[0] if len(row) > 1 or any(row)]

    def merit(separator: str) -> float:
        rows = first(separator)
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (1, 0)
        return count / len(rows) + share_of_values(rows, width) if width > 1 else 0

    def share_of_values(rows: list[Row], width: int) -> float:
        cells = [cell for row in rows if len(row) == width for cell in row[:30]][-300:]
        return sum(cell_kind(cell, options) != "words" for cell in cells) / len(cells)

    start = head[:65_536]
    if found := [each for each in SEPARATORS if each != " " and each.encode() in start]:
        return max(found, key=merit) if len(found) > 1 else found[0]
    # One column may have a space in every cell, as in "5 kg", so it takes three to be a table.
    rows = first(" ")
    width, *others = set(map(len, rows)) or {1}
    return " " if width > 2 and not others and share_of_values(rows, width) > 0.3 else ","
