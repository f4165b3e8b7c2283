"""How betahat reports trouble: errors stop the work, notes travel with a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from numbers import Real
from typing import Any


class BetahatError(ValueError):
    """Something in the request or its data prevents an answer."""


class FormulaError(BetahatError):
    """The formula cannot be understood."""


class DataError(BetahatError):
    """The data cannot be read, or does not suit the request."""


class FitError(BetahatError):
    """The model has no estimate on this data."""


class BetahatWarning(UserWarning):
    """A note that changes what a result means."""


@dataclass(frozen=True)
class Note:
    """Something that was assumed, removed or noticed. `code` is stable; `text` is for people."""

    code: str
    text: str
    warns: bool = False

    def __str__(self) -> str:
        return self.text


def listed(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Items as a phrase: 'a, b and c', or 'a, b and 4 more'."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence to add when `name` is not among `known`."""
    from difflib import get_close_matches

    by_folded = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold()[:200], by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"The choices are {listed(map(repr, by_folded.values()), 12)}." if by_folded else ""


def check_choice(option: str, given: object, allowed: Iterable[str]) -> None:
    choices = list(allowed)
    if not isinstance(given, str) or given not in choices:
        wanted = listed(map(repr, choices), 20, "or")
        raise BetahatError(f"{option} must be {wanted}, not {given!r}.")


def check_count(option: str, given: object, least: int) -> None:
    if isinstance(given, bool) or not hasattr(given, "__index__") or given.__index__() < least:
        raise BetahatError(f"{option} must be a whole number, {least} or more, not {given!r}.")


def check_share(option: str, given: object) -> None:
    if not isinstance(given, Real) or not 0 < float(given) < 1:
        raise BetahatError(f"{option} must be a number between 0 and 1, not {given!r}.")


def need_extra(module: str, extra: str) -> Any:
    """Import an optional library, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise BetahatError(
            f"This needs {error.name}, which comes with the extra betahat[{extra}]. "
            f'In the betahat folder, run: pip install ".[{extra}]"'
        ) from None
