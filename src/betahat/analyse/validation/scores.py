"""Scores pooled over a trial's rows, and each model's gap to the best with its standard error."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from betahat.analyse.groups import Groups, grouped, table_with
from betahat.analyse.inference import critical_value, numbers
from betahat.analyse.validation import auc
from betahat.analyse.validation.trial import IN_SAMPLE, Judge, Predicted, Trial
from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.folds import EachRow
from betahat.engine.merge import merge
from betahat.errors import BetahatError
from betahat.linalg.block import product
from betahat.linalg.groups import GroupSums

BEST, UNCLEAR, WORSE = "best", "no clear difference", "worse"
LEAST_PROBABILITY = 1e-15
_GAP_COLUMNS = ("gap", "gap_std_error", "gap_low", "gap_high")


class _Sums(NamedTuple):
    size: float
    weight: float
    losses: Floats
    """Kinds of loss × models. The first kind ranks the models."""
    spread: Floats | GroupSums
    """Of the weight and the ranking losses: cross-products over rows, or sums by unit."""


class Tallies(NamedTuple):
    """Counts of rows, by model where they are arrays."""

    scored: int
    unpredicted: Ints
    impossible: Ints
    """Rows in which a model gave no chance to what happened."""


class Scores(NamedTuple):
    table: pl.DataFrame | None
    """`None` if no row could be scored."""
    tallies: Tallies
    one_class_folds: int = 0


def scores(trial: Trial, names: Sequence[str], by: Any = None) -> Scores:
    rows, groups = grouped(trial.rows, by)
    judge, folds = trial.judge, trial.judge.rounds[0].folds
    shape = None
    if judge.outcome.is_binary and not isinstance(folds, EachRow):
        subgroups = math.prod(len(levels) + 1 for levels in groups.levels)
        shape = (subgroups, len(names) - 1, len(judge.rounds) * folds.count)
        if math.prod(shape) > auc.MAX_CELLS:
            raise BetahatError("There are too many folds and subgroups. Use fewer of either.")
    seen: Any = None
    with SpooledTemporaryFile(auc.IN_MEMORY_BYTES) as file:
        ranking = auc.Ranking(file)
        for *found, runs in rows.stream(partial(_measure, judge, groups, shape)):
            seen = merge(seen, tuple(found))
            for run in runs:
                ranking.add(run)
        sums, tallies = seen
        if not sums:
            return Scores(None, tallies)
        areas, one_class = _areas(ranking.pairs(), shape) if shape else ({}, 0)
    codes = sorted(sums)
    columns: dict[str, list[Any]] = defaultdict(list)
    for code in codes:
        own = _columns(sums[code], judge, areas.get(code), trial.design != IN_SAMPLE)
        for name, values in own.items():
            columns[name] += list(values)
    ours = [
        pl.Series("model", list(names) * len(codes)),
        pl.Series("design", [trial.design] * len(names) * len(codes)),
        pl.Series("n", np.repeat([round(sums[code].size) for code in codes], len(names))),
    ]
    verdicts = pl.Series("verdict", columns.pop("verdict"), pl.String)
    ours += [*numbers({name: np.array(values) for name, values in columns.items()}), verdicts]
    leading = groups.columns(np.repeat(codes, len(names)).tolist())
    return Scores(table_with(leading, ours), tallies, one_class)


def _measure(
    judge: Judge, groups: Groups, shape: tuple[int, ...] | None, batch: Batch
) -> tuple[dict[int, _Sums], Tallies, list[Floats]]:
    found, unpredicted = judge.predicted(batch)
    batch, y, impossible = found.batch, found.observed, np.zeros_like(unpredicted)
    if not len(batch):
        return {}, Tallies(0, unpredicted, impossible), []
    if judge.outcome.is_binary:
        chances = found.values.clip(0, 1)
        given = np.where(y == 1, chances, 1 - chances)
        impossible = (given < LEAST_PROBABILITY).any(axis=0).sum(axis=1)
        log_loss = -np.log(np.maximum(given, LEAST_PROBABILITY))
        kinds = [log_loss, (1 - given) ** 2, (chances > 0.5) == y]
    else:
        misses = found.values - y
        kinds = [misses**2, np.abs(misses)]
    losses = np.array([each[0] if len(each) == 1 else each.mean(axis=0) for each in kinds], float)

    def sums(part: Batch) -> _Sums:
        at = slice(None) if part is batch else np.searchsorted(batch.row, part.row)
        return _sums(judge, part, losses[..., at])

    runs = [_run(judge, found, groups.codes(batch), shape)] if shape else []
    return groups.each(batch, sums), Tallies(len(batch), unpredicted, impossible), runs


def _sums(judge: Judge, batch: Batch, losses: Floats) -> _Sums:
    roles, ones = judge.roles, np.ones(len(batch))
    copies, weight = product(ones, roles.copies(batch)), product(ones, roles.weight(batch))
    each = product(np.vstack([ones, losses[0]]), roles.precision(batch))
    spread: Floats | GroupSums
    if judge.units:
        spread = GroupSums.of(judge.units.of(batch), each * copies, judge.units.size)
    else:
        spread = np.dot(each * copies, each.T)
    totals = np.dot(losses.reshape(-1, len(batch)), weight).reshape(len(losses), -1)
    return _Sums(copies.sum(), weight.sum(), totals, spread)


def _run(judge: Judge, found: Predicted, subgroups: Ints, shape: tuple[int, ...]) -> Floats:
    """The mean is left out: it is constant within a fold."""
    repeats, (_, models, all_folds) = len(found.folds), shape
    folds = found.folds + np.arange(repeats)[:, None] * (all_folds // repeats)
    cells = (subgroups * models + np.arange(models)[:, None]) * all_folds + folds[:, None]
    chances = found.values[:, :-1].clip(0, 1)
    return auc.sorted_run(cells, chances, found.observed, judge.roles.weight(found.batch))


def _areas(pairs: auc.Pairs, shape: tuple[int, ...]) -> tuple[dict[int, Floats], int]:
    """Each subgroup's AUC by model, and the number of folds that have one class."""
    starts = np.flatnonzero(np.diff(pairs.keys // shape[2], prepend=-1))
    every = pairs.events * pairs.others
    right, total = (np.add.reduceat(v, starts).reshape(-1, shape[1]) for v in (pairs.right, every))
    subgroups = pairs.keys[starts[:: shape[1]]] // (shape[1] * shape[2])
    areas = {
        code: np.append(hits / count, 0.5)
        for code, hits, count in zip(subgroups.tolist(), right, total, strict=True)
        if count[0]
    }
    return areas, int(np.sum(every == 0)) // shape[1]


def _columns(sums: _Sums, judge: Judge, area: Floats | None, ranks: bool) -> dict[str, Any]:
    means = sums.losses / sums.weight
    absent = np.full(means.shape[1], np.nan)
    if judge.outcome.is_binary:
        score, slope = means[0], np.ones_like(absent)
        area = absent if area is None else area
        columns = {"log_loss": score, "brier": means[1], "auc": area, "correct": means[2]}
    else:
        score = np.sqrt(means[0])
        slope = 0.5 / np.where(score > 0, score, np.inf)
        r2 = 1 - means[0] / means[0, -1] if means[0, -1] else absent
        columns = {"rmse": score, "mae": means[1], "r2": r2}
    if not ranks:
        return columns | dict.fromkeys(_GAP_COLUMNS, absent) | {"verdict": [None] * len(score)}
    return columns | _gaps(sums, score, slope)


def _gaps(sums: _Sums, score: Floats, slope: Floats) -> dict[str, Any]:
    """Paired differences by the delta method; `slope` is each score's in its mean loss."""
    if isinstance(sums.spread, GroupSums):
        by_unit = sums.spread.seen()[1]
        products, units = by_unit @ by_unit.T, float(np.count_nonzero(by_unit[0]))
    else:
        products, units = sums.spread, sums.size
    best = int(score.argmin())
    gap = score - score[best]
    error = margin = np.full(len(score), np.nan)
    if units > 1:
        influence = np.column_stack([-sums.losses[0] / sums.weight * slope, np.diag(slope)])
        paired = (influence - influence[best]) / sums.weight
        variance = np.einsum("ij,jk,ik->i", paired, products, paired) * units / (units - 1)
        error = np.sqrt(variance.clip(0))
        margin = critical_value(units - 1, 0.95) * error
    rounding = 1e-7 * score[-1]
    verdict = np.where(gap > margin + rounding, WORSE, UNCLEAR).tolist()
    verdict[best] = BEST
    gaps = gap, error, gap - margin, gap + margin
    return dict(zip(_GAP_COLUMNS, gaps, strict=True)) | {"verdict": verdict}
