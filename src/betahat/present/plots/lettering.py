"""Users' names in a figure: wrapped to fit, never read as markup, in a font that has them."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from matplotlib import font_manager, rcParams
from matplotlib.text import Text

from betahat.present.numbers import number


def signed(value: float, digits: int) -> str:
    """With a true minus, as on the axes."""
    return number(value, digits).replace("-", "−")


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _pieces(word: str, width: int) -> Iterator[str]:
    piece = ""
    for letter in word:
        if _width(piece + letter) > width:
            yield piece
            piece = ""
        piece += letter
    yield piece


def wrapped(text: str, width: int, most_lines: int = 2) -> str:
    """At most `width` Latin letters to a line, where a Chinese or Japanese one counts as two."""
    printable = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)
    lines: list[str] = []
    for word in (piece for whole in printable.split() for piece in _pieces(whole, width)):
        if lines and _width(lines[-1] + word) < width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    if len(lines) > most_lines:  # Long names mostly differ at the end, so that part stays.
        rest = " ".join(lines[most_lines - 1 :])
        kept = int((width - 1) * len(rest) / _width(rest))
        lines[most_lines - 1 :] = [f"{rest[: kept // 2].rstrip()}…{rest[-(kept // 2) :].lstrip()}"]
    return "\n".join(lines)


def set_plainly(texts: Iterable[Text]) -> None:
    for text in texts:
        text.set_parse_math(False)
        text.set_usetex(False)
        if not text.get_text().isascii():
            own = font_manager.findfont(text.get_fontproperties())
            lacking = [letter for letter in text.get_text() if not _has(own, letter)]
            others = dict.fromkeys(filter(None, map(_family_with, lacking)))
            text.set_fontfamily([*rcParams["font.family"], *others])


def _has(font: str, letter: str) -> bool:
    return letter.isspace() or bool(font_manager.get_font(font).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    return next((name for name, font in _families() if _has(font, letter)), None)


@cache
def _families() -> list[tuple[str, str]]:
    """Each installed family of upright type and its file, the plain sans-serifs first."""
    files = {
        font.name: font_manager.FontPath(font.fname, font.index)
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and os.access(font.fname, os.R_OK)
    }
    files.pop("Last Resort High-Efficiency", None)  # It draws a box for every letter.
    return sorted(files.items(), key=lambda item: ("Sans" not in item[0], len(item[0]), item[0]))
