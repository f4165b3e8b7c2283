"""The estimate for each level of each absorbed effect."""

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints
from betahat.design.levels import Levels
from betahat.errors import BetahatError
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.fit import Fit


def level_estimates(fit: Fit) -> pl.DataFrame:
    """The first effect holds the intercept; the others are zero at a base level in each set."""
    if fit.spec.kind == "clogit":
        raise BetahatError(
            "clogit conditions the group effects away and never estimates them. lpm with | does."
        )
    if not isinstance(fit, AbsorbedFit):
        raise BetahatError("The model absorbs no effects. Name them after |: y ~ x | firm + year.")
    absorption, beta = fit.absorption, fit.solution.beta
    each = absorption.groupings.each
    places = {grouping.names: place for place, grouping in enumerate(each)}
    first, *others = order = [places[term.names] for term in fit.spec.formula.absorbed]
    estimates = absorption.groupings.split(absorption.centres - absorption.means @ beta)
    estimates[first] -= fit.design.shift @ beta
    sets = {first: np.zeros(len(each[first]), int)}
    for other in reversed(others):
        sets[first], sets[other] = _sets(absorption, first, other)
        base = estimates[other][np.unique(sets[other], return_index=True)[1]]
        estimates[first] += base[sets[first]]
        estimates[other] -= base[sets[other]]
    return pl.concat(_table(each[place], estimates[place], sets[place]) for place in order)


def _sets(absorption: Absorption, first: int, other: int) -> tuple[Ints, Ints]:
    for left, right, of_left, of_right in absorption.parts:
        if {left, right} == {first, other}:
            return (of_left, of_right) if left == first else (of_right, of_left)
    sizes = absorption.groupings.sizes
    return np.zeros(sizes[first], int), np.zeros(sizes[other], int)


def _table(grouping: Grouping, estimates: Floats, sets: Ints) -> pl.DataFrame:
    texts = [pl.Series(Levels(column).texts, dtype=pl.String) for column in grouping.columns()]
    return pl.select(
        effect=pl.lit(grouping.label),
        level=pl.concat_str([pl.lit(each) for each in texts], separator=":"),
        estimate=pl.Series(estimates),
        set=pl.Series(sets + 1, dtype=pl.Int64),
    )
