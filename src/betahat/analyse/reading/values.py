"""Values of a variable that are worth speaking of: a round step, quantiles, levels."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.quantiles import Wanted, quantiles
from betahat.design.sample import Roles
from betahat.design.summaries import Extent
from betahat.estimate.fit import Fit
from betahat.formula.syntax import is_call

YEAR = 365.25


def round_step(fit: Fit, name: str) -> float:
    """One unit, unless that is lost in the variable's range or larger than most of it."""
    extent = fit.design.extents[name]
    span = extent.high - extent.low
    if fit.design.kinds[name] == "date":
        return YEAR if span > 2 * YEAR else 1.0
    return 1.0 if 2 <= span < 1000 or not span else 10.0 ** math.floor(math.log10(span / 2) - 0.5)


def levels_of(fit: Fit, name: str) -> list[Any] | None:
    """The values of a factor or a two-valued number; `None` for any other number."""
    design = fit.design
    for part in design.factors:
        if is_call(part, "lower") and part.names == (name,):
            return design.levels[part.text].values.to_list()
    if name in design.reading().labels:
        return fit.sample.levels[name].values.to_list()
    extent = design.extents[name]
    return [extent.low, extent.high] if extent.two_valued and extent.low < extent.high else None


def _counted_values(name: str, roles: Roles, batch: Batch) -> tuple[Floats, Floats | None]:
    return batch.numbers[name], roles.copies(batch)


def sample_quantiles(
    fit: Fit, names: Sequence[str], shares: Sequence[float]
) -> dict[str, list[float]]:
    sample = fit.sample
    wanted = [
        Wanted(
            partial(_counted_values, name, sample.roles),
            sample.extents[name],
            sample.counts.size,
            shares,
        )
        for name in names
    ]
    return dict(zip(names, quantiles(sample.rows, wanted), strict=True))


def round_values(values: Sequence[float], extent: Extent) -> list[float]:
    """Distinct round numbers near these, within the data; or its ends, if these are all alike."""
    if values[0] == values[-1]:
        return sorted({extent.low, extent.high})
    gap = min(high - low for low, high in pairwise(values) if high > low)

    def rounded(value: float) -> float:
        # A small amount keeps two digits of its own: on a log scale, zero is far away.
        scale = min(2 * gap, value) if extent.low >= 0 and value > 0 else 2 * gap
        near = round(value, 1 - math.floor(math.log10(scale)))
        return min(max(near, extent.low), extent.high) + 0.0

    return sorted(set(map(rounded, values)))
