"""Which variables a plot of the fit runs along, and which split it into several lines."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from betahat.analyse.changes import Change, Variable, in_turn
from betahat.analyse.pictures.along import Along, along_variable
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.levels import Levels
from betahat.design.sample import Sample
from betahat.errors import BetahatError
from betahat.formula.terms import names_in

MOST_VIEWS = 6
MOST_LINES = 6


class View(NamedTuple):
    x: Along
    by: Along | None
    changes: list[Change]
    """For each line: what it sets."""
    holds_others: bool

    @property
    def is_one_line(self) -> bool:
        return self.by is None and not self.x.values

    def places(self, batch: Batch) -> list[Floats]:
        """For each line, the x of the rows that belong to it, and NaN for the rest."""
        x = self.x.places(batch)
        if self.by is None:
            return [x]
        line = self.by.places(batch)
        return [np.where(line == i, x, np.nan) for i in range(len(self.changes))]


def views(
    design: Design, sample: Sample, shown: Batch, candidates: list[str], x: Any, by: Any, at: Any
) -> list[View]:
    """`candidates` are the variables to choose from if `x` names none, the first choice first."""
    held = _held(design, at)
    given = None if by is None or by is False else _lines(design, sample, shown, by)
    taken = [*held, *([given.name] if given else [])]
    if x is None:
        names = [name for name in candidates if name not in taken]
    else:
        names = [Variable.named(design, name, "x").name for name in as_list(x)]
    if not names:
        raise BetahatError('No variable is left for the x axis. Try plot("residuals").')
    if len({*names, *taken}) < len(set(names)) + len(taken):
        raise BetahatError("x, by and at must name different variables.")
    everything = names_in([*design.formula.parts, *design.formula.offsets])
    count = len(everything) + len(design.formula.absorbed)
    found: list[View] = []
    axes = [along_variable(design, sample, name) for name in names]
    for axis in axes if x is not None else _unrepeated(design, axes, by is None):
        lines = given
        if by is None and (partner := _partner(design, axis.name, taken)):
            lines = _lines(design, sample, shown, partner)
        settings = (
            [[Variable(design, lines.name).set_to(v)] for v in lines.values] if lines else [[]]
        )
        changes = [in_turn([*held.values(), *setting]) for setting in settings]
        found.append(View(axis, lines, changes, count > 1 + bool(lines)))
    return found


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]


def _held(design: Design, at: Any) -> dict[str, Change]:
    if not isinstance(at, Mapping | None):
        raise BetahatError(f'at gives a value by variable, like {{"age": 40}}, not {at!r}.')
    variables = [(Variable.named(design, name, "at"), value) for name, value in (at or {}).items()]
    return {variable.name: variable.set_to(value) for variable, value in variables}


def _partner(design: Design, name: str, taken: list[str]) -> str | None:
    """The first variable that this one interacts with."""
    together = (other for t in design.formula.terms if name in t.names for other in t.names)
    return next((other for other in together if other not in (name, *taken)), None)


def _unrepeated(design: Design, axes: list[Along], splits: bool) -> list[Along]:
    """A constant needs no plot, nor does a factor that already splits another variable's."""
    kept = [axis for axis in axes if len(axis.values) != 1] or axes
    for axis in kept[::-1]:
        if splits and axis.values and axis.name in (_partner(design, k.name, []) for k in kept):
            kept.remove(axis)
    return kept[:MOST_VIEWS]


def _lines(design: Design, sample: Sample, shown: Batch, by: Any) -> Along:
    name, values = (
        next(iter(by.items())) if isinstance(by, Mapping) and len(by) == 1 else (by, None)
    )
    variable = Variable.named(design, name, "by")
    axis = along_variable(design, sample, variable.name, MOST_LINES)
    if values is None:
        return axis if axis.values else replace(axis, values=_typical(shown.numbers[axis.name]))
    values = as_list(values)
    if not 0 < len(values) <= MOST_LINES:
        raise BetahatError(f"by takes from 1 to {MOST_LINES} values, one for each line.")
    changed = [variable.set_to(value)(shown) for value in values]
    if axis.levels is None:
        numbers = {batch.numbers[axis.name].item(0) for batch in changed}
        return replace(axis, values=tuple(sorted(numbers)))
    levels = sample.levels[axis.name]
    codes = np.unique([levels.codes(batch.labels[axis.name])[0] for batch in changed])
    kept = levels.values.gather(codes[codes >= 0])
    return Along(axis.name, values=tuple(kept), levels=Levels(kept))


def _typical(values: Floats) -> tuple[Real, ...]:
    """All the values if they are few, else a low, a middle and a high one, rounded."""
    if len(distinct := np.unique(values)) <= 4:
        return tuple(distinct.tolist())
    three = np.quantile(values, [1 / 6, 1 / 2, 5 / 6], method="nearest")
    if three[0] == three[2]:
        three = np.quantile(distinct, [0, 1 / 2, 5 / 6], method="nearest")
    digits = 1 - int(np.floor(np.log10(three[2] - three[0])))
    return tuple(np.unique(three.round(digits) + 0.0).tolist())
