"""Progress of long work, on standard error, and only when that is a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

# Quick work shows nothing, and never pays for importing the display.
QUIET_SECONDS = 1.0


@dataclass(eq=False)
class _Line:
    title: str
    total: float | None
    unit: str
    done: float = 0
    started: float = field(default_factory=time.monotonic)

    def text(self) -> str:
        out_of = f" of {self.total:,.0f}" if self.total else ""
        count = f"{self.done:,.0f}{out_of} {self.unit}".rstrip()
        if not self.total or not self.done:
            return f"{self.title}: {count}"
        left = (time.monotonic() - self.started) * max(self.total / self.done - 1, 0)
        return f"{self.title}: {count}, {left // 60:.0f}:{int(left % 60):02} left"


class _Display:
    def __init__(self) -> None:
        self.lines: list[_Line] = []
        self._live: Any = None

    def update(self) -> None:
        if self._live is None and time.monotonic() - self.lines[0].started > QUIET_SECONDS:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                self, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._live.start(refresh=True)

    def __rich__(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 1))
        for line in list(self.lines):
            grid.add_row(ProgressBar(line.total, line.done, width=20), Text(line.text()))
        return grid

    def close(self, line: _Line) -> None:
        self.lines.remove(line)
        if self._live is not None and not self.lines:
            self._live.stop()
            self._live = None


_display = _Display()


@contextmanager
def task(title: str, total: float | None = None, unit: str = "") -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1)`. Tasks may nest, and each gets a line."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not on_terminal or threading.current_thread() is not threading.main_thread():
        yield lambda amount=1: None
        return
    line = _Line(title, total, unit)

    def advance(amount: float = 1) -> None:
        line.done += amount
        _display.update()

    _display.lines.append(line)
    try:
        yield advance
    finally:
        _display.close(line)
