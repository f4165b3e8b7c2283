"""The model's variables in the rows used, and a prediction for a middling row."""

from typing import Any, NamedTuple

from betahat.analyse.predict import predictions, scorer
from betahat.analyse.reading.values import round_step, round_values, sample_quantiles
from betahat.data.batch import Batch
from betahat.data.sources import open_table
from betahat.design.levels import Levels
from betahat.design.summaries import Extent, Moments
from betahat.estimate.fit import Fit
from betahat.formula.terms import names_in


class Spread(NamedTuple):
    moments: Moments
    extent: Extent
    quartiles: list[float]


def overview(fit: Fit) -> dict[str, Spread | Levels]:
    """The outcome first. Precision weights play no part: this describes the data."""
    formula, sample, roles = fit.spec.formula, fit.sample, fit.spec.roles
    groups = (part for term in formula.absorbed for part in term.parts)
    names = names_in([formula.outcome, *formula.parts, *formula.offsets, *groups])
    numbers = [name for name in names if name in fit.design.reading(outcome=True).numbers]

    def measure(batch: Batch) -> dict[str, Moments]:
        return {name: Moments.of(batch.numbers[name], roles.copies(batch)) for name in numbers}

    moments, quartiles = (
        sample.rows.sweep(measure),
        sample_quantiles(fit, numbers, (0.25, 0.5, 0.75)),
    )
    return {
        name: Spread(moments[name], sample.extents[name], quartiles[name])
        if name in numbers
        else sample.levels[name]
        for name in names
    }


def quartile_step(fit: Fit, name: str, spread: Spread) -> tuple[float, float]:
    """Round values near the lower and upper quartile; one step apart if those are equal."""
    low, _, high = spread.quartiles
    if low < high:
        ends = round_values([low, high], spread.extent)
        return ends[0], ends[-1]
    step = round_step(fit, name)
    return (low, low + step) if low + step <= spread.extent.high else (low - step, low)


def _commonest(levels: Levels) -> Any:
    assert levels.counts is not None
    return levels.values[int(levels.counts.argmax())]


def middling_prediction(fit: Fit, variables: dict[str, Spread | Levels]) -> tuple[Any, Any, Any]:
    """Estimate, low and high at the medians and commonest levels; `None` where there is none.

    The interval is for one new row in least squares, and else for the mean.
    """
    row = {
        name: [_commonest(each) if isinstance(each, Levels) else _middle(each)]
        for name, each in variables.items()
    }
    is_linear = fit.spec.kind == "ols"
    weight = fit.counts.weight / fit.counts.size if is_linear and fit.spec.roles.weights else None
    interval = "prediction" if is_linear else "confidence"
    rows, score = scorer(fit, open_table(row), [], interval, 0.95, "response", weight)
    *_, found = predictions(rows, score, True)
    return found["estimate"][0], found["low"][0], found["high"][0]


def _middle(spread: Spread) -> float:
    extent, median = spread.extent, spread.quartiles[1]
    return extent.low if extent.two_valued and median < extent.high else median
