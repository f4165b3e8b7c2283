"""A printed result: a title, then paragraphs and tables, for a terminal or a notebook."""

import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from betahat.present.grid import Grid, printable

Lines = Sequence[str]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: Lines
    sections: Sequence[Grid | Lines]

    def text(self) -> str:
        width = min(max(shutil.get_terminal_size().columns, 40), 100)

        def wrapped(lines: Lines) -> str:
            return "\n".join(
                textwrap.fill(
                    printable(line),
                    width,
                    subsequent_indent="  ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                for line in lines
            )

        shown = (
            each.text() if isinstance(each, Grid) else wrapped(each)
            for each in self.sections
            if each
        )
        return "\n\n".join([wrapped([self.title, *self.subtitle]), *shown])

    def html(self) -> str:
        def paragraph(lines: Lines) -> str:
            return f"<p>{'<br>'.join(map(escape, lines))}</p>"

        shown = (
            each.html() if isinstance(each, Grid) else paragraph(each)
            for each in (self.subtitle, *self.sections)
            if each
        )
        # The classes stop notebooks from reading two dollar signs as mathematics.
        title = f"<p><strong>{escape(self.title)}</strong></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{"".join(shown)}</div>'
