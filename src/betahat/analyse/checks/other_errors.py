"""How far standard errors would move if they were of another kind."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import fold
from betahat.analyse.inference import lengths
from betahat.estimate.fit import Errors, Fit
from betahat.estimate.regression import with_other_errors

_MATTERS = 1.2


class Gap(NamedTuple):
    column: int | None
    """Whose error moves most: a coefficient's, or with `None` that of the mean fitted value."""
    ratio: float
    compared: int = 1

    @property
    def matters(self) -> bool:
        return fold(self.ratio) >= _MATTERS


def errors_as(fit: Fit, se: str, cluster: str | None = None, lags: int | None = None) -> Errors:
    roles = replace(fit.spec.roles, cluster=(cluster,)) if cluster else fit.spec.roles
    return with_other_errors(fit, replace(fit.spec, se=se, roles=roles, lags=lags)).errors


def widest_gap(pilot: Pilot, base: Errors, other: Errors, only_larger: bool = False) -> Gap:
    columns: list[int | None] = pilot.slopes.tolist()
    before, after = (lengths(errors.root[pilot.slopes]) for errors in (base, other))
    if not pilot.fit.design.formula.absorbed:
        mean = pilot.found.block.transposed_times(None)
        columns.append(None)
        before = np.append(before, np.linalg.norm(mean @ base.root))
        after = np.append(after, np.linalg.norm(mean @ other.root))
    ratios = np.divide(after, before, out=np.ones(len(before)), where=before > 0).tolist()
    gaps = (Gap(column, ratio, len(ratios)) for column, ratio in zip(columns, ratios, strict=True))
    return max(
        gaps, key=lambda gap: gap.ratio if only_larger else fold(gap.ratio), default=Gap(None, 1.0)
    )
