"""What the public calls share: warnings and printing."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from types import FrameType

from betahat.errors import BetahatWarning, Note
from betahat.present.page import Page

_OUR_FRAMES = ("betahat.", "contextlib")


def warn(notes: Iterable[Note]) -> None:
    """Raise the notes that change what a result means, pointing at the user's own line."""
    for note in notes:
        if note.warns:
            frame: FrameType | None = sys._getframe()
            level = 1
            while frame and frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
                frame, level = frame.f_back, level + 1
            warnings.warn(note.text, BetahatWarning, stacklevel=level)


class Printable(ABC):
    """Shows as text in a terminal and as HTML in a notebook."""

    @abstractmethod
    def _page(self) -> Page: ...

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()
