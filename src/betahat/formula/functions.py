"""The fixed table of functions, and the options that each takes."""

import math
from collections.abc import Callable
from typing import NamedTuple

from betahat.errors import suggestion
from betahat.formula.syntax import Option

MAX_COLUMNS = 5_000
MAX_DEGREE = 30


class Parameter(NamedTuple):
    wanted: str
    accepts: Callable[[Option], bool]


def _whole(least: int, most: int) -> Parameter:
    return Parameter(
        f"a whole number from {least} to {most:,}",
        lambda value: isinstance(value, float) and least <= value <= most and value.is_integer(),
    )


def _rising(value: Option, least: int) -> bool:
    return isinstance(value, tuple) and len(value) >= least and list(value) == sorted(set(value))


_FLAG = Parameter("TRUE or FALSE", lambda value: isinstance(value, bool))
_BASE = Parameter(
    "a number above 1", lambda value: isinstance(value, float) and 1 < value < math.inf
)
_KNOTS = Parameter("rising numbers, like c(10, 20)", lambda value: _rising(value, 1))
_BREAKS = Parameter(
    "a number of intervals, or rising numbers like c(0, 18, 65, Inf)",
    lambda value: _rising(value, 3) or _whole(2, MAX_COLUMNS).accepts(value),
)

FUNCTIONS: dict[str, dict[str, Parameter]] = {
    **{name: {} for name in ("I", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: {} for name in ("mean", "center", "scale", "lower", "offset")},
    "log": {"base": _BASE},
    "poly": {"degree": _whole(1, MAX_DEGREE), "raw": _FLAG},
    "ns": {"df": _whole(1, 100), "knots": _KNOTS},
    "cut": {"breaks": _BREAKS, "right": _FLAG},
    "C": {
        "base": Parameter("one level", lambda value: not isinstance(value, tuple)),
        "coding": Parameter('"treatment" or "sum"', lambda value: value in ("treatment", "sum")),
    },
}

_ELSEWHERE = {"factor": "C", "as.factor": "C", "c": "C", "ln": "log", "bs": "ns", "cr": "ns"}


def unknown_function(name: str) -> str:
    ours = _ELSEWHERE.get(name, name.removeprefix("np."))
    hint = f"Write {ours}() instead." if ours in FUNCTIONS else suggestion(name, FUNCTIONS)
    return f"There is no function {name}() in formulas. {hint}"


def missing_option(function: str, given: set[str]) -> str | None:
    """What a call still needs, if anything."""
    if function == "poly" and "degree" not in given:
        return "poly() needs a degree: poly(x, 2)."
    if function == "ns" and len(given) != 1:
        return "ns() needs either df or knots: ns(x, df=4) or ns(x, knots=c(10, 20))."
    if function == "cut" and "breaks" not in given:
        return "cut() needs breaks: cut(x, 4) or cut(x, c(0, 18, 65, Inf))."
    return None
