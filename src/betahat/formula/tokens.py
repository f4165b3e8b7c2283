"""Formula text as tokens that remember where they stood."""

import re
from typing import Literal, NamedTuple

from betahat.errors import FormulaError
from betahat.formula.syntax import is_name_character

Kind = Literal["name", "quoted", "number", "text", "symbol", "end"]

_PATTERN = re.compile(
    r"""(?P<space>\s+)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<quoted>`(?:[^`]|``)*+`)
      | (?P<text>"(?:[^"]|"")*+"|'(?:[^']|'')*+')
      | (?P<symbol>\*\*|[=!<>]=|[-+*/:^~|&!<>=(),])""",
    re.VERBOSE,
)
# What word processors and CJK keyboards put in place of the operators.
_LOOKALIKES = str.maketrans("−–∼～˜＋＊（）：，“”‘’", "--~~~+*():,\"\"''")
_CONTEXT = 40
BACKTICK_HINT = "A column name with spaces or symbols goes in backticks: `unit price`."


class Token(NamedTuple):
    kind: Kind
    value: str
    position: int


def pointing(text: str, position: int, problem: str) -> FormulaError:
    """An error that shows the formula with a caret under the place."""
    from rich.cells import cell_len

    line = re.sub(r"\s", " ", text)
    before = ("…" if position > _CONTEXT else "") + line[max(position - _CONTEXT, 0) : position]
    after = line[position : position + _CONTEXT] + ("…" if len(line) > position + _CONTEXT else "")
    return FormulaError(f"{problem}\n  {before}{after}\n  {' ' * cell_len(before)}^")


def tokenize(text: str) -> list[Token]:
    plain = text.translate(_LOOKALIKES)
    tokens, position = [], 0
    while position < len(text):
        # Inside backticks every character is part of the name.
        match = _PATTERN.match(text if text[position] in "`\"'" else plain, position)
        end = match.end() if match else _name_end(text, position)
        if match is None:
            word = text[position:end]
            tokens.append(Token("symbol" if word == "." else "name", word, position))
        elif match.lastgroup in ("quoted", "text"):
            mark = match[0][0]
            inner = text[position + 1 : end - 1].replace(mark * 2, mark)
            tokens.append(Token("quoted" if mark == "`" else "text", inner, position))
        elif match.lastgroup == "number":
            tokens.append(Token("number", match[0], position))
        elif match.lastgroup == "symbol":
            tokens.append(Token("symbol", match[0].replace("**", "^"), position))
        position = end
    return [*tokens, Token("end", "", len(text))]


def _name_end(text: str, start: int) -> int:
    end = start
    while end < len(text) and is_name_character(text[end]):
        end += 1
    if end > start:
        return end
    if text[start] in "`\"'":
        raise pointing(text, start, f"This {text[start]} is never closed.")
    raise pointing(text, start, f"{text[start]!r} has no meaning in a formula. {BACKTICK_HINT}")
