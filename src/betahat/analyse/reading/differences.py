"""Differences in the outcome, from `effects`, on the scale that people would quote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from betahat.analyse.effects import effects
from betahat.analyse.influence import is_perfect
from betahat.analyse.reading.values import levels_of
from betahat.data.columns import level_text
from betahat.estimate.fit import Fit

Measure = Literal["units", "index", "percent", "odds", "points"]
"""The outcome's units or the model's, percent of it or of its odds, or points of probability."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


class Step(NamedTuple):
    size: float
    kind: Literal["slope", "finite", "percent"] = "slope"


class Pair(NamedTuple):
    level: str
    base: str


class Difference(NamedTuple):
    variable: str
    of: Step | Pair
    estimate: Estimate | None


Request = Step | tuple[Any, Any] | None
"""A step, values (from, to), or `None` for each level against the base."""


def measure_of(fit: Fit) -> Measure:
    if fit.spec.kind == "clogit":
        return "odds"
    if fit.design.event:
        return "points"
    scale = fit.design.scale
    if fit.spec.kind == "poisson" or (scale and scale.log_unit):
        return "percent"
    return "index" if scale and fit.spec.formula.absorbed else "units"


@dataclass(frozen=True)
class Differences:
    fit: Fit
    level: float

    def __call__(
        self, requests: Mapping[str, Request], at: Mapping[str, Sequence[Any]] | None = None
    ) -> list[Difference]:
        """In one pass. With `at`, the whole list repeats for each of its values."""
        if not requests:
            return []
        changes = {name: _change(request) for name, request in requests.items()}
        table = effects(
            self.fit,
            list(requests),
            at=at,
            change={name: change for name, change in changes.items() if change is not None},
            kind="slope",
            scale="response" if measure_of(self.fit) in ("units", "points") else "model",
            level=self.level,
        )
        rows = table.select("variable", "contrast", "estimate", "conf_low", "conf_high").rows()
        return [self._difference(requests[row[0]], *row) for row in rows]

    def _difference(self, request: Request, name: str, contrast: str, *found: Any) -> Difference:
        of: Step | Pair
        if " vs " in contrast:
            of = self._pair(name, contrast)
        elif isinstance(request, Step) and (request.kind != "slope" or contrast == "slope"):
            of = request
        else:
            of = Step(1, "finite")
        if None in found:
            return Difference(name, of, None)
        value, low, high = found
        if is_perfect(self.fit) and abs(value) <= 100 * (high - low):  # It is only rounding error.
            return Difference(name, of, Estimate(0.0, 0.0, 0.0))
        times = of.size if isinstance(of, Step) and of.kind == "slope" else 1
        return Difference(name, of, Estimate(*self._quoted(np.array(found) * times)))

    def _quoted(self, values: Any) -> list[float]:
        measure, smearing = measure_of(self.fit), self.fit.smearing
        if measure in ("percent", "odds"):
            with np.errstate(over="ignore"):
                values = np.expm1(values * ((smearing and smearing.scale.log_unit) or 1))
        return (values * (1 if measure in ("units", "index") else 100)).tolist()

    def _pair(self, name: str, contrast: str) -> Pair:
        level, _, base = contrast.rpartition(" vs ")
        if " vs " in level:  # The words are in a level itself.
            texts = set(map(level_text, levels_of(self.fit, name) or ()))
            splits = (Pair(contrast.removesuffix(f" vs {text}"), text) for text in texts)
            return next((pair for pair in splits if pair.level in texts), Pair(level, base))
        return Pair(level, base)


def _change(request: Request) -> Any:
    if not isinstance(request, Step):
        return request
    return {"slope": None, "finite": request.size, "percent": f"{request.size:g}%"}[request.kind]
