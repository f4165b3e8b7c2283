"""Leverage and influence: whether an estimate rests on one row, or on a few."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from betahat.analyse.checks import formulas
from betahat.analyse.checks.bends import working
from betahat.analyse.checks.pilot import Pilot, few_of
from betahat.analyse.checks.result import (
    MINOR,
    NOT_CHECKED,
    NOT_DETECTED,
    PROBLEM,
    Probe,
    Result,
    Seen,
)
from betahat.analyse.checks.shifts import LARGE_MOVE, Shift, largest_shift, refitted_shift
from betahat.analyse.checks.skew import skewed
from betahat.analyse.influence import influence_measure, residuals
from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch, joined
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.formula.terms import Formula

_KEPT = 12
_NOTABLE = 1.0
_OFF_THE_LINE, _FAR_OFF = 2.5, 4.0
_REMOTE = 5


class Leverage(NamedTuple):
    highest: float
    mean: float
    rows: list[int]
    shift: Shift | None
    """Without `rows`."""
    alone: list[int]
    """The first rows of leverage 1."""
    alone_count: float
    formula: Formula | None = None


@dataclass(frozen=True)
class _Leaders:
    """The few rows that pull hardest on the slopes, and the highest leverage of any row."""

    batch: Batch
    pull: Floats
    hat: Floats
    studentized: Floats
    highest: float
    alone: list[int]

    def take(self, at: Ints) -> "_Leaders":
        kept = self.pull[at], self.hat[at], self.studentized[at]
        return _Leaders(few_of(self.batch, at), *kept, self.highest, self.alone)

    def __add__(self, other: "_Leaders") -> "_Leaders":
        highest, alone = max(self.highest, other.highest), (self.alone + other.alone)[:_KEPT]
        pull = np.append(self.pull, other.pull)
        both = _Leaders(
            joined([self.batch, other.batch]),
            pull,
            np.append(self.hat, other.hat),
            np.append(self.studentized, other.studentized),
            highest,
            alone,
        )
        return both.take(_largest(pull))


def _largest(values: Floats) -> Ints:
    at = np.argpartition(values, -_KEPT)[-_KEPT:] if len(values) > _KEPT else np.arange(len(values))
    return at[np.argsort(-values[at], kind="stable")]


def probe(pilot: Pilot) -> Probe:
    fit, root = pilot.fit, pilot.fit.solution.span.root
    # Rows in a rare level have a large Cook's distance, but it says nothing about the slopes.
    is_part = 0 < len(pilot.slopes) < fit.solution.parameters - fit.design.has_intercept
    mix = root @ np.linalg.qr(root[pilot.slopes].T)[0] if is_part else None

    def measure(seen: Seen) -> tuple[_Leaders, float]:
        hat, pull = seen.influence.leverage, seen.influence.cooks_distance
        if mix is not None:
            mixed, score = seen.found.block.times(mix), working(fit, seen.batch, seen.found)[0]
            pull = np.einsum("ij,ij->j", mixed, mixed) * (score / (1 - hat)) ** 2
        alone = hat == 1
        pull, rows = np.where(alone, -1, pull), seen.batch.row[alone][:_KEPT].tolist()
        every = _Leaders(seen.batch, pull, hat, seen.influence.studentized, hat.max(), rows)
        return every.take(_largest(pull)), total(alone, None)

    return Probe(measure, lambda sums, dispersion: [_judge(pilot, sums[0], sums[1], dispersion)])


def _judge(pilot: Pilot, leaders: _Leaders, alone: float, dispersion: float) -> Result:
    fit = pilot.fit
    mean = fit.solution.parameters / fit.counts.size
    leaders = leaders.take(np.flatnonzero(leaders.hat < 1))
    suspects = leaders.take(np.arange(min(len(leaders.hat), 1)))
    shift, matters = _shift(pilot, suspects, dispersion)
    # Remote rows that are wrong together hide each other.
    is_remote = (leaders.hat > _REMOTE * mean) & (abs(leaders.studentized) > _OFF_THE_LINE)
    if is_remote.sum() > 1 and not matters:
        remote = leaders.take(np.flatnonzero(is_remote))
        together, matters = _shift(pilot, remote, dispersion)
        if matters:
            suspects, shift = remote, together
    rows = sorted(suspects.batch.row.tolist())
    facts = Leverage(float(leaders.highest), mean, rows, shift, leaders.alone, alone)
    if shift and matters:
        unseen = leaders.batch.where(_apart(pilot.batch.row, leaders.batch))
        formula = _tamed(Pilot(fit, joined([pilot.batch, unseen])), shift)
        return Result("leverage", PROBLEM, facts._replace(formula=formula), facts.highest)
    if alone:
        return Result("leverage", NOT_CHECKED, facts, facts.highest)
    is_notable = shift is not None and shift.errors >= _NOTABLE
    return Result("leverage", MINOR if is_notable else NOT_DETECTED, facts, facts.highest)


def _shift(pilot: Pilot, leaders: _Leaders, dispersion: float) -> tuple[Shift | None, bool]:
    """The largest move without these rows, and whether it matters."""
    fit = pilot.fit
    move = _move(fit, leaders)
    shift = None if move is None else largest_shift(pilot, fit.design.unshifted(move), dispersion)
    if shift is None:
        return None, False
    # For a likelihood the closed form is only the first step towards the new estimates.
    is_rough = not fit.spec.is_least_squares and shift.errors > _NOTABLE / 2
    if is_rough and not fit.spec.roles.freq:  # A refit would drop all of a row's copies.
        shift = refitted_shift(pilot, partial(_apart, leaders.batch.row), dispersion) or shift
    return shift, shift.is_large and _stands_out(fit, leaders)


def _stands_out(fit: Fit, leaders: _Leaders) -> bool:
    """With few rows for each coefficient, any ordinary row moves some estimate."""
    is_remote = leaders.hat[0] > 2 * fit.solution.parameters / fit.counts.size
    return bool(abs(leaders.studentized[0]) > (_OFF_THE_LINE if is_remote else _FAR_OFF))


def _move(fit: Fit, leaders: _Leaders) -> Floats | None:
    """The change in the estimates without these rows, by Woodbury's identity."""
    if not len(leaders.batch):
        return None
    root, found = fit.solution.span.root, residuals(fit, leaders.batch)
    score, weight = working(fit, leaders.batch, found)
    whitened = found.block.times(root)
    rest = -(whitened.T @ whitened) * (1 if weight is None else weight[:, None])
    np.fill_diagonal(rest, 1 - leaders.hat)
    if np.linalg.cond(rest) > 1e9:
        return None
    return -root @ (whitened @ np.linalg.solve(rest, score))


def _apart(rows: Ints, batch: Batch) -> Mask:
    return ~np.isin(batch.row, rows)


def _tamed(pilot: Pilot, shift: Shift) -> Formula | None:
    """The formula with the term's skewed variables logged, if that takes the rows' pull away."""
    term = next((t.term for t in pilot.fit.design.terms if shift.column in t.columns), None)
    nodes = [node for node in skewed(pilot) if term and node in term.parts]
    formula = formulas.with_logs(pilot.fit.spec.formula, nodes)
    if not nodes or (trial := pilot.refit(formula)) is None:
        return None
    measure = influence_measure(trial, trial.leverage())
    distance = trial.sample.rows.sweep(lambda batch: [np.nanmax(measure(batch).cooks_distance)])
    return formula if max(distance) * trial.solution.parameters < LARGE_MOVE**2 else None
