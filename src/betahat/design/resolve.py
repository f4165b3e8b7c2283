"""Matches the names in a formula and its options to the columns of a table."""

from collections.abc import Sequence
from functools import lru_cache

from betahat.data.table import Table, is_unnamed
from betahat.design.sample import Roles
from betahat.errors import BetahatError, FormulaError, Note, listed
from betahat.formula.parser import parse_formula
from betahat.formula.syntax import Dot
from betahat.formula.terms import Formula, expand, names_in, renamed


def resolve_roles(
    table: Table,
    notes: list[Note],
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
) -> Roles:
    def optional(option: str, name: str | None) -> str | None:
        return None if name is None else column(table, option, name, notes)

    clusters = () if cluster is None else columns(table, "cluster", cluster, notes)
    if cluster is not None and not 1 <= len(clusters) <= 2:
        raise BetahatError(f"cluster takes one or two columns, not {len(clusters)}.")
    return Roles(
        optional("weights", weights), optional("freq", freq), clusters, optional("time", time)
    )


def column(table: Table, option: str, name: object, notes: list[Note]) -> str:
    if not isinstance(name, str):
        raise BetahatError(f"{option} takes the name of a column, not a {type(name).__name__}.")
    return table.find(name, notes)


def columns(table: Table, option: str, names: object, notes: list[Note]) -> tuple[str, ...]:
    """One name or a list of them."""
    given = names if isinstance(names, list | tuple) else [names]
    return tuple(dict.fromkeys(column(table, option, name, notes) for name in given))


def check_is_text(text: object) -> None:
    if not isinstance(text, str):
        raise FormulaError(
            f'The formula comes first, as text like "y ~ x", not a {type(text).__name__}.'
        )


def resolve_formula(text: str, table: Table, taken: Sequence[str], notes: list[Note]) -> Formula:
    """The formula in the table's own names. `.` leaves out the columns `taken` by options."""
    check_is_text(text)
    names, outside, has_dot = _mentions(text)
    present = set(table.names)
    found = {name: table.find(name, notes) for name in names if name not in present}
    dot: list[str] = []
    if has_dot:
        used = {*taken, *table.index_names, *(found.get(name, name) for name in outside)}
        dot = [name for name in table.names if name not in used and not is_unnamed(name)]
        if unnamed := [repr(name) for name in table.names if is_unnamed(name)]:
            remark = f"The dot leaves out {listed(unnamed)}, saved without a name."
            notes.append(Note("unnamed_column", remark))
    return _expanded(text, tuple(found.items()), tuple(dot))


@lru_cache(maxsize=256)
def _mentions(text: str) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """All names, the names outside the predictors, and whether there is a dot."""
    sides = parse_formula(text)
    outside = names_in(side for side in (sides.outcome, sides.absorbed) if side)
    has_dot = any(isinstance(node, Dot) for node in sides.predictors.walk())
    return (*outside, *sides.predictors.names), outside, has_dot


@lru_cache(maxsize=256)
def _expanded(text: str, found: tuple[tuple[str, str], ...], dot: tuple[str, ...]) -> Formula:
    actual = dict(found)
    return expand(renamed(parse_formula(text), lambda name: actual.get(name, name)), dot)
