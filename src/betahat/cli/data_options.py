"""The data argument, and the options for reading it."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument


@dataclass(kw_only=True)
class DataOptions:
    data: Annotated[str, Argument(help="A data file.", show_default=False)]

    def open(self) -> Any:
        from betahat.data.sources import open_table

        return open_table(self.data)
