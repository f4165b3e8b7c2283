"""How often a binary model is right, by threshold rule and by class."""

from numbers import Real

import numpy as np
import polars as pl

from betahat.analyse.inference import numbers
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.quantiles import Wanted, quantiles
from betahat.design.sample import Sample, total
from betahat.design.summaries import Extent
from betahat.errors import BetahatError
from betahat.estimate.protocols import Predictor

# Fitted probabilities closer than this are ties that rounding has pulled apart.
_TIE = 1e-12


def classify(predictor: Predictor, sample: Sample, threshold: float | None = None) -> pl.DataFrame:
    design, roles, weight = predictor.design, sample.roles, sample.counts.weight
    if design.event is None:
        raise BetahatError("classify needs a model of a binary outcome.")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise BetahatError(f"threshold must be a probability from 0 to 1, not {threshold!r}.")

    def overview(batch: Batch) -> tuple[float, Extent]:
        events = total(design.outcome(batch), roles.weight(batch))
        return events, Extent.of(predictor.expected(batch))

    events, extent = sample.rows.sweep(overview)
    share = events / weight
    if threshold is None:
        matched = _matched(predictor, sample, share, extent)
        # Ties at the matched threshold go to whichever side brings the shares closer.
        rules = ["half", "mean", "matched", "matched"]
        cuts = [0.5, share, matched, matched - 2 * _TIE]
    else:
        rules, cuts = ["given"], [float(threshold)]

    def hits(batch: Batch) -> Floats:
        above = predictor.expected(batch) > np.array(cuts)[:, None] + _TIE
        y, each = design.outcome(batch), roles.weight(batch)
        return np.array([[total(~row * (1 - y), each), total(row * y, each)] for row in above])

    right_0, right_1 = sample.rows.sweep(hits).T
    table = pl.DataFrame([
        pl.Series("rule", rules),
        *numbers({
            "threshold": np.array(cuts),
            "correct": (right_0 + right_1) / weight,
            "correct_0": right_0 / (weight - events),
            "correct_1": right_1 / events,
            "baseline": np.full(len(cuts), max(share, 1 - share)),
        }),
    ])  # fmt: skip
    if threshold is not None:
        return table
    mismatch = np.abs(right_1 + (weight - events - right_0) - events)
    return table[[0, 1, 3 if mismatch[3] < mismatch[2] else 2]]


def _matched(predictor: Predictor, sample: Sample, share: float, extent: Extent) -> float:
    """Midway between the last row to be called a non-event and the first to be called an event."""
    size, roles = sample.counts.size, sample.roles
    per_weight = size / sample.counts.weight

    def series(batch: Batch) -> tuple[Floats, Floats | None]:
        weight = roles.weight(batch)
        return predictor.expected(batch), None if weight is None else weight * per_weight

    place = min(max(size * (1 - share) - 0.5, 0), size - 1)
    return quantiles(sample.rows, [Wanted(series, extent, size, [place / (size - 1)])])[0][0]
