"""The data argument, and the options for reading it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from betahat.data.table import Table


def _option(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Reading", show_default=False)


@dataclass(kw_only=True)
class DataOptions:
    data: Annotated[
        str,
        Argument(help="A data file, folder or glob; - for standard input.", show_default=False),
    ]
    sheet: Annotated[str | None, _option("A workbook's sheet, by name or number.", "NAME")] = None
    header_row: Annotated[int | None, _option("The row of names, counted from 1.", "ROW")] = None
    separator: Annotated[str | None, _option("What parts the cells; or tab.", "MARK")] = None
    decimal: Annotated[str | None, _option("The decimal mark, if 1,234 is in doubt.", "MARK")] = (
        None
    )
    encoding: Annotated[str | None, _option("Such as cp1252 or cp932.", "NAME")] = None
    missing: Annotated[
        list[str] | None, _option("Another marker of missing values. Repeat for more.", "TEXT")
    ] = None
    dates: Annotated[str | None, _option("dmy, mdy or ymd, if 01/02/24 is in doubt.", "ORDER")] = (
        None
    )

    def open(self) -> "Table":
        from betahat.data.files.options import Options
        from betahat.data.sources import open_files

        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        options = Options(
            self.sheet,
            self.header_row,
            separator,
            self.decimal,
            self.encoding,
            self.missing,
            self.dates,
        )
        return open_files(self.data, options)
