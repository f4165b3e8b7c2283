"""What the left side of a formula means: a number on some scale, or an event."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.data.columns import Coded, level_text
from betahat.design.levels import Levels
from betahat.design.summaries import Extent
from betahat.errors import DataError, listed
from betahat.formula.syntax import Call, Chain, Expression, constant_number, without_i

_NO_YES = (("0", "1"), ("no", "yes"), ("false", "true"))
_LOG_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class Scale:
    """An outcome that is the log or square root of `natural + added`."""

    natural: Expression
    log_unit: float | None
    """Natural logs per unit of the outcome; `None` for a square root."""
    added: float = 0.0

    def invert(self, values: Floats) -> Floats:
        inner = (
            np.maximum(values, 0) ** 2 if self.log_unit is None else np.exp(values * self.log_unit)
        )
        return inner - self.added


def scale_of(outcome: Expression) -> Scale | None:
    if not isinstance(outcome, Call) or outcome.function not in (*_LOG_BASES, "sqrt"):
        return None
    base = outcome.option("base") or _LOG_BASES.get(outcome.function)
    natural, added = without_i(outcome.argument), float(outcome.function == "log1p")
    if isinstance(natural, Chain) and natural.operators == ("+",):
        for variable, other in (natural.operands, natural.operands[::-1]):
            if (constant := constant_number(other)) is not None:
                natural, added = variable, added + constant
    return Scale(natural, math.log(base) if isinstance(base, float) else None, added)


class Event(NamedTuple):
    """The two values of a binary outcome, as text, and which of its levels count as the event."""

    name: str
    other: str
    flags: tuple[bool, ...] = ()
    """Empty for an outcome held as numbers."""

    def in_any_case(self, coded: Coded) -> Floats:
        """1, 0 or NaN for labels from other data, which may write YES for yes."""
        values = {self.name.strip().casefold(): 1.0, self.other.strip().casefold(): 0.0}
        words = (level_text(label).strip().casefold() for label in coded.labels)
        return np.array([*(values.get(word, np.nan) for word in words), np.nan]).take(coded.codes)


def find_event(outcome: str, seen: Levels | Extent, chosen: Any) -> Event:
    if isinstance(seen, Extent):
        if not seen.two_valued:
            raise DataError(
                f"The outcome {outcome} has more than two values, from {seen.low:g} to "
                f"{seen.high:g}. Use ols or poisson, or define an event: I({outcome} > "
                f"{seen.low:g})."
            )
        texts = [level_text(seen.low), level_text(seen.high)]
    else:
        texts = seen.texts
    words = [text.strip().casefold() for text in texts]
    no_yes = next((pair for pair in _NO_YES if set(words) <= set(pair)), None)
    keys = words if no_yes else texts
    if len(set(keys)) != 2:
        way_out = f'Define an event: I({outcome} == "{texts[-1]}").' if len(set(keys)) > 2 else ""
        raise DataError(
            f"A binary outcome needs two values, but {outcome} has {len(set(keys))}: "
            f"{listed(map(repr, texts))}. {way_out}".strip()
        )
    usual = no_yes[1] if no_yes else keys[-1]
    event = usual if chosen is None else _chosen_key(chosen, no_yes)
    if event not in keys:
        raise DataError(
            f"event={chosen!r} is not a value of {outcome}, which has {listed(map(repr, texts))}."
        )
    flags = tuple(key == event for key in keys)
    return Event(
        texts[flags.index(True)],
        texts[flags.index(False)],
        flags if isinstance(seen, Levels) else (),
    )


def _chosen_key(chosen: Any, no_yes: tuple[str, str] | None) -> str:
    """Any way to say yes or no stands for the outcome's own way."""
    text = level_text(chosen)
    word = text.strip().casefold()
    for pair in _NO_YES:
        if no_yes and word in pair:
            return no_yes[pair.index(word)]
    return text
