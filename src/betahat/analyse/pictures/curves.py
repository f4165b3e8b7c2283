"""The data with a model's lines through it: for each view, a curve for each line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from betahat.analyse.influence import residuals
from betahat.analyse.pictures.along import Along
from betahat.analyse.pictures.clouds import Cloud, Pairs, clouds
from betahat.analyse.pictures.diagnostics import residual_scale
from betahat.analyse.pictures.held import AtMeans, Centre, Limits, swept
from betahat.analyse.pictures.points import in_draw
from betahat.analyse.pictures.views import View
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.errors import FitError
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor
from betahat.estimate.regression import estimate_bound
from betahat.formula.syntax import is_call

BACKGROUND_ROWS = 200
_OUTLYING = 3


class Curve(NamedTuple):
    cloud: Cloud
    x: Floats
    estimate: Floats
    confidence: Limits | None = None
    prediction: Limits | None = None
    rival: Floats | None = None


def is_log_axis(design: Design, name: str) -> bool:
    """Whether the model takes the column's log, and it spans enough for that to show."""
    nodes = (
        node for part in (design.formula.outcome, *design.formula.parts) for node in part.walk()
    )
    logged = any(is_call(node, "log", "log2", "log10") and node.names == (name,) for node in nodes)
    extent = design.extents.get(name)
    return logged and extent is not None and 0 < 20 * extent.low < extent.high


def rival_of(fit: Fit) -> Fit | None:
    """The linear probability model beside a logit or probit, and the logit beside that."""
    if not fit.spec.is_binary or fit.design.formula.absorbed:
        return None
    kind = "logit" if fit.spec.kind == "lpm" else "lpm"
    spec = replace(fit.spec, kind=kind, se="classical", lags=None, firth=False)
    try:
        return estimate_bound(spec, fit.design, fit.sample, [])
    except FitError:
        return None


def fitted_curves(
    fit: Fit, shown: Batch, views: Sequence[View], level: float, adjust: bool, rival: Fit | None
) -> list[list[Curve]]:
    """Other variables are at their means. `adjust` moves the points to those means as well."""
    design, is_binary = fit.design, fit.spec.is_binary
    moved = [adjust and view.holds_others for view in views]
    limit = _OUTLYING * (residual_scale(fit) if fit.spec.is_least_squares else 1)

    def measure(batch: Batch) -> dict[tuple[int, int], Pairs]:
        found = residuals(fit, batch)
        y = design.natural_outcome(batch) if fit.smearing else design.outcome(batch)
        departure = y / found.fitted if fit.spec.kind == "poisson" else found.residual
        score = np.abs(found.pearson) - limit
        return {
            (i, line): _shares(view.x, x, y, departure if moved[i] else y)
            if is_binary
            else Pairs(x, departure if moved[i] else y, score)
            for i, view in enumerate(views)
            for line, x in enumerate(view.places(batch))
        }

    seen, centre = clouds(fit.sample.rows, fit.spec.roles, shown, measure, partial(Centre.of, fit))
    curves: list[list[Curve]] = [[] for _ in views]
    for (i, line), cloud in seen.items():
        held = AtMeans(fit, centre, views[i].x, views[i].changes[line])
        x = _grid(design, held.along, cloud, 120)
        other = None if rival is None else replace(held, fit=rival).mean(x)
        cloud = _adjusted(held, cloud) if moved[i] else cloud
        curves[i].append(Curve(cloud, x, held.mean(x), *held.limits(x, level), other))
    return curves


def _shares(along: Along, x: Floats, y: Floats, binned: Floats) -> Pairs:
    return Pairs(x, y, bins=along.edges if along.values else 60, binned=binned)


def _adjusted(held: AtMeans, cloud: Cloud) -> Cloud:
    if held.fit.spec.is_binary:  # Zeros and ones stay as they are; their shares move.
        bins = cloud.bins.filled()
        x, departure = bins.means
        curve = held.mean(x.round() if held.along.values else x)
        return cloud._replace(bins=bins._replace(y=(curve + departure) * bins.weight))
    notable = replace(cloud.notable, y=held.adjusted(cloud.notable.x, cloud.notable.y))
    return cloud._replace(y=held.adjusted(cloud.x, cloud.y), notable=notable)


def _grid(design: Design, along: Along, cloud: Cloud, count: int) -> Floats:
    """A line runs as far as its own points do."""
    if along.values:
        return np.arange(len(along.values), dtype=float)
    x, extent = np.append(cloud.x, cloud.notable.x), design.extents[along.name]
    low, high = (x.min(), x.max()) if len(np.unique(x)) > 1 else (extent.low, extent.high)
    return (np.geomspace if is_log_axis(design, along.name) else np.linspace)(low, high, count)


def averaged_curves(
    predictor: Predictor, sample: Sample, shown: Batch, views: Sequence[View]
) -> list[list[Curve]]:
    """Predictions averaged over a draw of rows, which asks nothing of a model but to predict."""
    design = predictor.design

    def measure(batch: Batch) -> dict[tuple[int, int], Pairs]:
        y = design.natural_outcome(batch)
        return {
            (i, line): _shares(view.x, x, y, y) if design.event else Pairs(x, y)
            for i, view in enumerate(views)
            for line, x in enumerate(view.places(batch))
        }

    background = shown.where(in_draw(shown.row, sample.counts.used, BACKGROUND_ROWS))
    curves: list[list[Curve]] = [[] for _ in views]
    for (i, line), cloud in clouds(sample.rows, sample.roles, shown, measure)[0].items():
        view = views[i]
        varies = view.holds_others
        base = view.changes[line](background.take(slice(None if varies else 1)))
        x = _grid(design, view.x, cloud, 40 if varies else 400)
        each = swept(design, base, view.x, x, predictor.expected)
        curves[i].append(Curve(cloud, x, np.average(each, 1, sample.roles.weight(base))))
    return curves
