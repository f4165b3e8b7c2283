"""What every check returns, and the rule that turns evidence and size into a verdict."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from betahat.analyse.influence import Influence, Residuals
from betahat.arrays import Floats
from betahat.data.batch import Batch

PROBLEM, MINOR, NOT_DETECTED, NOT_CHECKED = "problem", "minor", "not detected", "not checked"

# Some ten tests run at once, and together they may raise a false alarm in under 5% of fits.
CONVINCING = 0.003
DETECTED = 0.01

Reason = Literal[
    "perfect_fit",
    "few_rows",
    "few_events",
    "conditional",
    "no_curve",
    "no_terms",
    "no_time",
    "repeated_time",
    "few_groups",
    "variance_follows_mean",
    "two_valued",
    "inexact_leverage",
]


class Result(NamedTuple):
    check: str
    verdict: str
    facts: Any
    """The check's own record of what it found, or the `Reason` that it was not made."""
    statistic: float | None = None
    p_value: float | None = None


def skipped(check: str, reason: Reason) -> Result:
    return Result(check, NOT_CHECKED, reason)


def verdict(chance: float, matters: bool) -> str:
    """Evidence only rules out chance. What makes a problem is the size of the consequence."""
    if chance < CONVINCING and matters:
        return PROBLEM
    return MINOR if chance < DETECTED else NOT_DETECTED


def fold(ratio: float) -> float:
    """How far a ratio is from 1, in either direction: 2 for both 2 and 1/2."""
    return max(ratio, 1 / ratio) if ratio > 0 else math.inf


class Seen(NamedTuple):
    """What the shared pass works out once for each batch."""

    batch: Batch
    found: Residuals
    copies: Floats | None
    influence: Influence


class Probe(NamedTuple):
    """A check's part in the shared pass. Only `measure` travels to the workers."""

    measure: Callable[[Seen], Any]
    conclude: Callable[[Any, float], list[Result]]
    """From the merged measures and the variance of the Pearson residuals."""
