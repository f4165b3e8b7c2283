"""A layout as text, Markdown, LaTeX or HTML. Every cell is escaped for its format."""

import re
import textwrap
from collections.abc import Callable, Sequence
from html import escape

from rich.cells import cell_len

from betahat.present.grid import printable
from betahat.present.tables.layout import Cell, Layout, Row

_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # A bracket or star that opens a row would be read as an option of the line break before it.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": "$<$", ">": "$>$", "|": "$|$", '"': "''", "-": "-{}",
        "²": "$^2$", "×": r"$\times$", "–": "--", "−": "$-$",
    }
)  # fmt: skip


def _padded(text: str, width: int, left: int | None = None) -> str:
    """To `width` terminal cells, with `left` spaces before; centred by default."""
    spare = width - cell_len(text)
    left = spare // 2 if left is None else left
    return " " * left + text + " " * (spare - left)


def _text_column(cells: Sequence[Cell]) -> list[str]:
    """Numbers on their decimal points, and words centred over them."""
    texts = [printable(cell.text) + "*" * cell.stars for cell in cells]
    points = {
        i: len(re.split(r"[.*]", text)[0])
        for i, text in enumerate(texts)
        if cells[i].is_number and text[0] != "["
    }
    before = max(points.values(), default=0)
    block = before + max((len(texts[i]) - point for i, point in points.items()), default=0)
    texts = [
        _padded(text, block, before - points[i]) if i in points else text
        for i, text in enumerate(texts)
    ]
    width = max(map(cell_len, texts))
    return [_padded(text, width) for text in texts]


def _note_lines(layout: Layout, width: int) -> list[str]:
    return [line for note in layout.notes for line in textwrap.wrap(printable(note), width)]


def text(layout: Layout) -> str:
    rows = [*layout.head, *layout.body, *layout.foot]
    names = [printable(row.name) for row in rows]
    widest = max(map(cell_len, names))
    columns = map(_text_column, zip(*(row.cells for row in rows), strict=True))
    lines = [
        "   ".join(cells)
        for cells in zip((_padded(name, widest, 0) for name in names), *columns, strict=True)
    ]
    rule, first, last = "─" * cell_len(lines[0]), len(layout.head), len(rows) - len(layout.foot)
    notes = _note_lines(layout, max(len(rule), 50))
    foot = [*lines[last:], rule] if layout.foot else []
    return "\n".join(
        line.rstrip() for line in (*lines[:first], rule, *lines[first:last], rule, *foot, *notes)
    )


def markdown(layout: Layout) -> str:
    def safe(text: str) -> str:
        return escape(_MARKDOWN.sub(r"\\\g<0>", printable(text)), quote=False)

    def line(row: Row) -> str:
        cells = [row.name, *(cell.text + "*" * cell.stars for cell in row.cells)]
        return f"| {' | '.join(map(safe, cells))} |"

    first, *rest = map(line, [*layout.head, *layout.body, *layout.foot])
    sides = "|:--|" + ":-:|" * len(layout.head[0].cells)
    return "\n".join([first, sides, *rest, "", safe(" ".join(layout.notes))])


def latex(layout: Layout) -> str:
    """A plain tabular, which needs no package."""

    def safe(text: str) -> str:
        return re.sub(r"-\{\}(?!-)", "-", printable(text).translate(_LATEX))

    def cell(one: Cell) -> str:
        text = safe(one.text).replace("-", "$-$") if one.is_number else safe(one.text)
        return text + f"\\rlap{{$^{{{'*' * one.stars}}}$}}" if one.stars else text

    def lines(rows: Sequence[Row]) -> list[str]:
        found = [" & ".join([safe(row.name), *map(cell, row.cells)]) + r" \\" for row in rows]
        return [*found, r"\hline"] if rows else []

    count = len(layout.head[0].cells)
    notes = map(safe, _note_lines(layout, 32 + 14 * count))
    return "\n".join([
        f"\\begin{{tabular}}{{l*{{{count}}}{{c@{{\\hspace{{2em}}}}}}}}",
        r"\hline",
        *lines(layout.head), *lines(layout.body), *lines(layout.foot),
        *(f"\\multicolumn{{{count + 1}}}{{l}}{{\\footnotesize {note}}} \\\\" for note in notes),
        r"\end{tabular}",
    ])  # fmt: skip


def html(layout: Layout) -> str:
    def cell(tag: str, one: Cell) -> str:
        text = escape(one.text.replace("-", "−") if one.is_number else one.text)
        if one.stars:
            text += f'<span style="display:inline-block;width:0">{"*" * one.stars}</span>'
        return f'<{tag} style="text-align:center;padding:.1em 1.5em">{text}</{tag}>'

    def group(name: str, tag: str, rows: Sequence[Row]) -> str:
        lines = (
            f'<tr><{tag} style="text-align:left">{escape(row.name)}</{tag}>'
            f"{''.join(cell(tag, one) for one in row.cells)}</tr>\n"
            for row in rows
        )
        return (
            f'<{name} style="border-block:1px solid">\n{"".join(lines)}</{name}>\n' if rows else ""
        )

    return "".join([
        # The classes stop notebooks from reading two dollar signs as mathematics.
        '<table class="tex2jax_ignore mathjax_ignore" style="border-collapse:collapse">\n',
        '<caption style="caption-side:bottom;text-align:left;font-size:smaller">',
        f"{escape(' '.join(layout.notes))}</caption>\n",
        group("thead", "th", layout.head),
        group("tbody", "td", layout.body),
        group("tbody", "td", layout.foot),
        "</table>",
    ])  # fmt: skip


FORMATS: dict[str, Callable[[Layout], str]] = {
    "text": text,
    "markdown": markdown,
    "latex": latex,
    "html": html,
}
