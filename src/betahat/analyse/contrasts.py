"""Which comparison stands for each variable: a slope, a step, or a difference between levels."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from betahat.analyse.changes import Change, Variable, at_level, unchanged
from betahat.data.columns import level_text
from betahat.design.coding import base_level
from betahat.design.levels import Levels
from betahat.design.types import column_behind, is_logical
from betahat.errors import BetahatError
from betahat.formula.syntax import Call, Expression, Name, is_call, label


class Contrast(NamedTuple):
    """From `before` to `after`; with neither, the slope."""

    variable: Variable
    label: str
    before: Change | None = None
    after: Change | None = None

    @property
    def is_between_levels(self) -> bool:
        """Whether it moves the index by the same amount in every row."""
        name, parts, terms = self.variable.name, self.variable.parts, self.variable.terms
        is_set = self.before not in (None, unchanged)
        is_unmixed = [part.names for part in parts] == [(name,)]
        return is_set and is_unmixed and all(term.term.parts == tuple(parts) for term in terms)


def default_contrasts(variable: Variable, sample_levels: Mapping[str, Levels]) -> list[Contrast]:
    design, name = variable.design, variable.name
    factors = [part for part in variable.parts if part.text in design.levels]
    for part in factors:
        if column_behind(part) == name or part == Call("lower", Name(name)):
            levels = design.levels[part.text]
            return _from_base(variable, levels, base_level(part, levels))
    if not variable.is_number:
        return _from_base(variable, sample_levels[name], 0)
    if design.extents[name].is_dummy:
        return [between(variable, 0, 1)]
    is_smooth = any(_is_smooth(part, name) for part in variable.parts if part not in factors)
    found = [Contrast(variable, "slope")] if is_smooth else []
    found += [contrast for part in factors for contrast in _jumps(variable, part)]
    return found or [requested_contrast(variable, 1)]


def requested_contrast(variable: Variable, change: Any) -> Contrast:
    if isinstance(change, list | tuple) and len(change) == 2:
        return between(variable, *change)
    if isinstance(change, Real) and not isinstance(change, bool) and math.isfinite(change):
        return Contrast(variable, f"{float(change):+g}", unchanged, variable.moved(float(change)))
    if isinstance(change, str) and (moved := variable.moved_by(change)):
        return Contrast(variable, change if change[0] in "+-" else f"+{change}", unchanged, moved)
    raise BetahatError(
        f'A change in {variable.name} is a step (4 or "10%") or a pair (from, to), not {change!r}.'
    )


def between(variable: Variable, start: Any, end: Any) -> Contrast:
    text = f"{level_text(end)} vs {level_text(start)}"
    return Contrast(variable, text, variable.set_to(start), variable.set_to(end))


def _from_base(variable: Variable, levels: Levels, base: int) -> list[Contrast]:
    values = levels.values.to_list()
    before = variable.set_to(values[base])  # shared, so that it is worked out once
    return [
        Contrast(
            variable, f"{levels.texts[i]} vs {levels.texts[base]}", before, variable.set_to(value)
        )
        for i, value in enumerate(values)
        if i != base
    ]


def _jumps(variable: Variable, part: Expression) -> Iterator[Contrast]:
    levels = variable.design.levels[part.text]
    base = base_level(part, levels)
    before, prefix = at_level(part, base), f"{label(part)}: " if is_logical(part) else ""
    for i, text in enumerate(levels.texts):
        if i != base:
            yield Contrast(
                variable, f"{prefix}{text} vs {levels.texts[base]}", before, at_level(part, i)
            )


def _is_smooth(node: Expression, name: str) -> bool:
    """Whether the variable reaches the value other than through a comparison or a frozen mean."""
    if is_logical(node) or is_call(node, "mean"):
        return False
    return node == Name(name) or any(_is_smooth(child, name) for child in node.children)
