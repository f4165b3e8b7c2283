"""K nearest neighbours: the mean outcome of the closest rows, with k chosen by validation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from betahat import progress
from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.copies import ready_to_split
from betahat.design.design import Design
from betahat.design.features import Task, features, measured, where_known
from betahat.design.folds import Plan
from betahat.design.rows import Rows, row_uniform
from betahat.design.sample import Roles, Sample
from betahat.engine import threads
from betahat.errors import DataError, Note, counted
from betahat.linalg.groups import sum_by
from betahat.linalg.nearest import Finder, distinct

LARGEST_K = 500
TUNING_ROWS = 20_000


@dataclass(frozen=True)
class Cloud:
    """Distinct training points. Merging repeats keeps ties cheap, however many there are."""

    points: Floats
    sums: Floats
    """For each point: its observations, their weight, and their weighted total of the outcome."""
    measured: Mask

    @classmethod
    def of(cls, points: Floats, sums: Floats, measured: Mask) -> "Cloud":
        points, which = distinct(points)
        return cls(points, sum_by(which, sums, len(points)), measured)

    @cached_property
    def _units(self) -> tuple[Floats, Floats]:
        """The centre, and the factor that standardises; a constant column counts for nothing."""
        copies = self.sums[0]
        centre = np.dot(copies, self.points) / copies.sum()
        variance = np.dot(copies, (self.points - centre) ** 2) / max(copies.sum() - 1, 1)
        spread = np.where((self.points != self.points[0]).any(axis=0), np.sqrt(variance), np.inf)
        return centre, np.where(self.measured, 1 / spread, 1)

    def _standardised(self, points: Floats) -> Floats:
        centre, factor = self._units
        return ((points - centre) * factor).clip(-1e100, 1e100)  # Squares must stay finite.

    @cached_property
    def _finder(self) -> Finder:
        centre, factor = self._units
        rounding = np.finfo(float).eps * np.linalg.norm(centre * factor)
        return Finder(self._standardised(self.points), float(rounding))

    def means(self, queries: Floats, ks: Ints) -> Floats:
        """The prediction for each query (rows) and each k (columns, rising), from one search."""
        queries, which = distinct(self._standardised(queries))
        means, waiting = np.empty((len(queries), len(ks))), np.arange(len(queries))
        reach = int(ks[-1]) + 1
        while len(waiting):
            reach = min(reach, len(self.points))
            step = self._finder.chunk(reach)
            chunks = np.split(queries[waiting], range(step, len(waiting), step))
            found = threads.in_order(partial(self._means, each, ks, reach) for each in chunks)
            means[waiting] = np.concatenate(list(found))
            waiting, reach = waiting[np.isnan(means[waiting, -1])], 2 * reach + 8
        return means[which]

    def _means(self, queries: Floats, ks: Ints, reach: int) -> Floats:
        """NaN where the ties at the kth distance may go on beyond `reach` points."""
        found, last_tied = self._finder.nearest(queries, reach)
        copies, weight, total = (each.take(found).cumsum(axis=1) for each in self.sums)
        # Raising each query's counts above those before lets one binary search serve all.
        rows = np.arange(len(queries))[:, None]
        raised = rows * (copies[:, -1].max() + ks[-1])
        kth = np.searchsorted((copies + raised).ravel(), ks + raised) - rows * reach
        last = last_tied[rows, np.minimum(kth, reach - 1)]
        is_open = (last == reach - 1) & (reach < len(self.points))
        return np.where(is_open, np.nan, total[rows, last] / weight[rows, last])


class Tuning(NamedTuple):
    ks: Ints
    errors: Floats
    """The held-out mean squared error of each k."""
    plan: Plan
    folds: int
    rows: int
    """How many held-out rows the errors come from."""


@dataclass(frozen=True)
class Neighbours:
    design: Design
    cloud: Cloud
    k: int
    tuning: Tuning | None = None

    def expected(self, batch: Batch) -> Floats:
        ks = np.array([self.k])
        return where_known(self.design, batch, lambda points: self.cloud.means(points, ks)[:, 0])


@dataclass(frozen=True)
class Knn:
    """The recipe. Without a `k`, one is chosen by `plan`."""

    task: Task
    k: int | None = None
    plan: Plan | None = None

    def following(self, plan: Plan) -> "Knn":
        return replace(self, plan=plan)

    def fit(self, rows: Rows) -> Neighbours:
        return self.fit_noting(rows, [])[0]

    def fit_noting(self, rows: Rows, notes: list[Note]) -> tuple[Neighbours, Sample]:
        design, sample = self.task.bind(rows, notes)
        k, tuning = self.k, None
        if k is None:
            tuning = _tuned(design, sample, self.plan or Plan.suiting(design, sample.roles))
            k = int(tuning.ks[tuning.errors.argmin()])
        elif k > sample.counts.size:
            raise DataError(
                f"k is {k:,}, but there are only {counted(sample.counts.size, 'row')} to learn "
                "from. Use a smaller k, or leave it out to have one chosen."
            )
        batch = sample.rows.gather()
        sums = _sums(design, sample.roles, batch)
        cloud = Cloud.of(features(design, batch), sums, measured(design))
        return Neighbours(design, cloud, k, tuning), sample


def _sums(design: Design, roles: Roles, batch: Batch) -> Floats:
    copies, weight = (
        np.ones(len(batch)) if given is None else given
        for given in (roles.copies(batch), roles.weight(batch))
    )
    return np.array([copies, weight, weight * design.natural_outcome(batch)])


def _ks_to_try(size: float) -> Ints:
    """Every k to 20, then steps of about a seventh, for training on `size` observations."""
    largest = int(min(size, LARGEST_K, max(100, math.sqrt(size))))
    ks = [*range(1, 20), *np.round(20 * 1.15 ** np.arange(24)), largest]
    return np.unique(np.minimum(ks, largest)).astype(np.intp)


def _tuned(design: Design, sample: Sample, plan: Plan) -> Tuning:
    rows = ready_to_split(sample, plan)
    batch = rows.gather()
    folds = plan.split(rows.holding(batch), design)
    own, sums = folds.of(batch), _sums(design, sample.roles, batch)
    points, which = distinct(features(design, batch))
    is_scored = (own >= 0) & (row_uniform(batch.row, -2) * np.sum(own >= 0) < TUNING_ROWS)
    ks = _ks_to_try(max(np.dot(sums[0], folds.trains(own, f)) for f in range(folds.count)))

    def squared_errors(fold: int) -> Floats:
        if not len(held := np.flatnonzero(is_scored & (own == fold))):
            return np.zeros(len(ks))
        trained = sum_by(which, sums * folds.trains(own, fold), len(points))
        present = trained[0] > 0
        cloud = Cloud(points[present], trained[:, present], measured(design))
        _, weight, total = sums[:, held]
        misses = cloud.means(points[which[held]], ks) - (total / weight)[:, None]
        return np.dot(weight, misses**2)

    errors = np.zeros(len(ks))
    with progress.task("Choosing k", folds.count, "folds") as advance:
        for found in threads.in_order(partial(squared_errors, f) for f in range(folds.count)):
            errors += found
            advance()
    return Tuning(ks, errors / sums[1, is_scored].sum(), plan, folds.count, int(is_scored.sum()))
