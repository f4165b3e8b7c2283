"""The pieces of the page. The template escapes all their text; only a chart holds markup."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from betahat.errors import BetahatError, BetahatWarning
from betahat.present.grid import Grid

T = TypeVar("T")
Tone = Literal["plain", "good", "warn", "quiet"]


class Chart(NamedTuple):
    svg: str
    title: str
    caption: str


class Bar(NamedTuple):
    value: float
    text: str
    series: int = 0
    """0 for the model's own colour; 1 for what it is compared with."""


@dataclass(frozen=True)
class Bars:
    """Set in HTML, so that long names wrap and text keeps its size on a phone."""

    title: str
    rows: Sequence[tuple[str, Sequence[Bar]]]
    caption: str = ""
    legend: Sequence[tuple[str, int]] = ()
    full: float | None = None

    def percent(self, bar: Bar) -> str:
        full = self.full or max(each.value for _, bars in self.rows for each in bars)
        return f"{100 * max(bar.value, 0) / full if full > 0 else 0:.1f}%"


class Missing(NamedTuple):
    reason: str


Figure = Chart | Bars | Missing


class Table(NamedTuple):
    title: str
    grid: Grid
    caption: str = ""


class Item(NamedTuple):
    """A named paragraph with a verdict: a variable, or a check."""

    name: str
    verdict: str
    tone: Tone
    text: str
    remedy: str | None = None


@dataclass(frozen=True)
class Answer:
    verdict: str
    number: str = ""
    number_name: str = ""
    paragraphs: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    items: Sequence[Item] = ()
    tables: Sequence[Table] = ()
    tone: Tone = "plain"


def attempt(work: Callable[[], T]) -> T | Missing:
    """One part's failure leaves the rest of the page standing."""
    try:
        return work()
    except BetahatError as error:
        return Missing(str(error))
    except BetahatWarning:  # raised only where the user has made warnings errors
        raise
    except Exception as error:
        text = f"A fault in betahat left a part out of the report: {error!r}"
        warnings.warn(text, BetahatWarning, stacklevel=2)
        return Missing(f"A fault in betahat ({type(error).__name__}) prevented it.")
