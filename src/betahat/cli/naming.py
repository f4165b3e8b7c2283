"""The options that give variables readable names and units."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from betahat.errors import BetahatError


@dataclass(kw_only=True)
class Naming:
    label: Annotated[
        list[str] | None,
        Option(
            "--label",
            "--labels",
            help='A readable name: "educ=schooling". Repeat for more.',
            metavar="NAME=TEXT",
        ),
    ] = None
    unit: Annotated[
        list[str] | None,
        Option(
            "--unit",
            "--units",
            help='A variable\'s unit: "educ=years". Repeat for more.',
            metavar="NAME=TEXT",
        ),
    ] = None

    @property
    def labels(self) -> dict[str, str]:
        return _by_name("--label", self.label)

    @property
    def units(self) -> dict[str, str]:
        return _by_name("--unit", self.unit)


def _by_name(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for pair in given or []:
        name, _, text = (piece.strip() for piece in pair.partition("="))
        if not text:
            raise BetahatError(f"{option} takes NAME=TEXT, not {pair!r}.")
        pairs[name] = text
    return pairs
