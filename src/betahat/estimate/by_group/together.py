"""Least squares for all groups at once: sums by group, then algebra across groups.

Arrays hold the groups on their last axis. A group for which this is not plainly accurate, or whose
columns would differ, is not `solved`: the ordinary fit decides those.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.spec import Spec
from betahat.linalg.block import product
from betahat.linalg.groups import GroupSums

_TRUSTED_INFLATION = 2e4
_LEAST_UNEXPLAINED = 1e-5
_NEGLIGIBLE = 1e-6
_MOST_COLUMNS = 40
_MOST_CELLS = 1e7


@dataclass(frozen=True)
class Together:
    solved: Mask
    present: Mask
    """Columns × groups: false for the dummy of a level that the group lacks."""
    estimate: Floats
    """NaN for a column that is constant in the group."""
    error: Floats
    used: Floats
    size: Floats
    log_precision: Floats
    rss: Floats
    tss: Floats
    wald: Floats
    """The statistic that all slopes are zero, on the chi-squared scale."""


def suits(spec: Spec) -> bool:
    plain = not spec.formula.absorbed and spec.se not in ("clustered", "HAC")
    return spec.is_least_squares and plain


def is_shared(design: Design, groups: int) -> bool:
    """Whether every group would have these columns, and they are few enough to be quicker so."""
    is_small = design.width <= _MOST_COLUMNS and groups * design.width**2 <= _MOST_CELLS
    return is_small and not design.learned


@dataclass(frozen=True)
class _Columns:
    """The model's columns and then its outcome, less each group's centre."""

    design: Design
    grouping: Grouping
    centres: Floats | None = None

    def __call__(self, batch: Batch) -> tuple[Ints, Floats]:
        design, codes = self.design, self.grouping.codes(batch)
        outcome = design.outcome(batch) - design.offset(batch)
        values = np.vstack([design.block(batch).to_dense(), outcome])
        if self.centres is not None:
            values -= self.centres.take(codes, axis=1)
        return codes, values


def fit_together(spec: Spec, design: Design, sample: Sample, grouping: Grouping) -> Together:
    sample = sample.sized_for(design.width * (design.width + 3) // 4)
    sums, (weight, used, size, log_precision) = _totals(_Columns(design, grouping), sample)
    with np.errstate(all="ignore"):  # Groups that cannot be solved give NaN, and are flagged.
        centres = np.nan_to_num(sums / weight) if design.has_intercept else np.zeros_like(sums)
        centres[0] = 0
        columns, origins = _Columns(design, grouping, centres), centres.copy()
        origins[:-1] += design.shift[:, None]
        gram = _cross_products(columns, sample)
        rounding = (np.append(design.precision, 2.0**-50)[:, None] * origins) ** 2 * weight
        present = _present(design, sums[:-1])
        kept = present & ~_constant(design, gram, rounding)
        bread, beta, rss, solved = _solve(gram, kept, rounding)
        df, tss, first = size - kept.sum(axis=0), gram[-1, -1], int(design.has_intercept)
        covariance, wald = bread * (rss / df), (tss - rss) / (rss / df)
        if spec.se != "classical":
            meat = _meat(spec, columns, sample, beta, bread)
            if spec.se == "HC1":
                meat *= size / df
            robust = np.einsum("abg,bcg,cdg->adg", bread, meat, bread, optimize=True)
            # With leverage 1, a robust variance is nothing but rounding.
            solved &= (robust.diagonal() >= 1e-6 * covariance.diagonal()).all(axis=1)
            covariance, wald = robust, _wald(beta[first:], robust[first:, first:], kept[first:])
        estimate, error = _uncentred(beta, covariance, origins if first else None)
    solved &= (
        (df > 0)
        & (size >= present.sum(axis=0))
        & np.isfinite(wald)
        & np.isfinite(error).all(axis=0)
    )
    estimate[~kept] = error[~kept] = np.nan
    return Together(solved, present, estimate, error, used, size, log_precision, rss, tss, wald)


def _constant(design: Design, gram: Floats, rounding: Floats) -> Mask:
    """Numeric columns that only repeat the intercept."""
    is_numeric = np.zeros((design.width, 1), bool)
    for term in design.terms:
        is_numeric[term.columns] = design.has_intercept and not term.factors
    squares = gram.diagonal().T
    return is_numeric & (squares - gram[0] ** 2 / gram[0, 0] <= rounding + 1e-12 * squares)[:-1]


def _solve(gram: Floats, kept: Mask, rounding: Floats) -> tuple[Floats, Floats, Floats, Mask]:
    """The inverse cross-products, beta, the residual squares, and where these are accurate."""
    width, flags = len(kept), np.vstack([kept, np.ones(kept.shape[1], bool)])
    gram = gram * (flags & flags[:, None])
    squares = gram.diagonal().T.copy()
    gram[np.arange(width), np.arange(width)] += ~kept
    swept = _swept(gram, width)
    bread, beta, rss = -swept[:-1, :-1] * kept, swept[:-1, -1], swept[-1, -1]
    inflation = np.abs(bread.diagonal().T)
    holds = (
        (inflation * squares[:-1] <= _TRUSTED_INFLATION).all(axis=0)
        & (inflation * rounding[:-1] < _NEGLIGIBLE).all(axis=0)
        & (rss > np.maximum(_LEAST_UNEXPLAINED * squares[-1], rounding[-1] / _NEGLIGIBLE))
    )
    return bread, beta, rss, holds


def _uncentred(beta: Floats, covariance: Floats, origins: Floats | None) -> tuple[Floats, Floats]:
    """Estimates and errors, with the intercept moved back to where all columns are zero."""
    estimate, variance = beta.copy(), covariance.diagonal().T.copy()
    if origins is not None:
        along = np.vstack([np.ones(beta.shape[1]), -origins[1:-1]])
        estimate[0] = origins[-1] + (along * beta).sum(axis=0)
        variance[0] = np.einsum("ag,abg,bg->g", along, covariance, along)
    return estimate, np.sqrt(variance)


def _totals(columns: _Columns, sample: Sample) -> tuple[Floats, Floats]:
    """The columns' weighted sums; then weight, rows, observations and log precision."""
    roles, groups = sample.roles, len(columns.grouping)

    def measure(batch: Batch) -> tuple[GroupSums, GroupSums]:
        (codes, values), ones = columns(batch), np.ones(len(batch))
        weight, copies = product(ones, roles.weight(batch)), product(ones, roles.copies(batch))
        counts = [weight, ones, copies, np.log(product(ones, roles.precision(batch))) * copies]
        return (
            GroupSums.of(codes, product(values, roles.weight(batch)), groups),
            GroupSums.of(codes, np.array(counts), groups),
        )

    sums, counts = sample.rows.sweep(measure)
    return sums.dense(), counts.dense()


def _cross_products(columns: _Columns, sample: Sample) -> Floats:
    roles, groups = sample.roles, len(columns.grouping)
    return _symmetric(
        sample.rows.sweep(lambda batch: _products(*columns(batch), roles.weight(batch), groups))
    )


def _products(
    codes: Ints, values: Floats, weight: Floats | None, groups: int
) -> tuple[GroupSums, ...]:
    """The lower triangle of each group's cross-products, row by row."""
    weighted = product(values, weight)
    return tuple(
        GroupSums.of(codes, values[: j + 1] * row, groups) for j, row in enumerate(weighted)
    )


def _symmetric(rows: tuple[GroupSums, ...]) -> Floats:
    whole = np.empty((len(rows), len(rows), rows[0].size))
    for j, row in enumerate(rows):
        whole[j, : j + 1] = whole[: j + 1, j] = row.dense()
    return whole


def _present(design: Design, sums: Floats) -> Mask:
    """A factor by itself loses the dummies of absent levels, as long as two levels are left."""
    present = np.ones(sums.shape, bool)
    for term in design.terms:
        if len(term.pieces) == 1 and term.factors and not term.factors[0].sum_coded:
            occurs = sums[term.columns] > 0
            levels = occurs.sum(axis=0) + (term.factors[0].omitted is not None)
            present[term.columns] = occurs | (levels < 2)
    return present


def _swept(matrices: Floats, count: int) -> Floats:
    """The sweep operator on the first columns: minus their inverse, coefficients and residuals."""
    swept = matrices.copy()
    for j in range(count):
        pivot, row = swept[j, j].copy(), swept[j].copy()
        swept -= row[:, None] * (row / pivot)
        swept[j] = swept[:, j] = row / pivot
        swept[j, j] = -1 / pivot
    return swept


def _meat(spec: Spec, columns: _Columns, sample: Sample, beta: Floats, bread: Floats) -> Floats:
    roles, power = sample.roles, {"HC2": 1, "HC3": 2}.get(spec.se)

    def measure(batch: Batch) -> tuple[GroupSums, ...]:
        codes, values = columns(batch)
        x, precision = values[:-1], roles.precision(batch)
        residual = values[-1] - np.einsum("ij,ij->j", x, beta.take(codes, axis=1))
        weight = product(product(residual, precision) ** 2, roles.copies(batch))
        if power:
            form: Any = sum(
                own * np.einsum("ij,ij->j", x, row.take(codes, axis=1))
                for own, row in zip(x, bread, strict=True)
            )
            rest = 1 - product(form, precision)
            weight /= np.where(rest > 1e-6, rest, np.nan) ** power
        return _products(codes, x, weight, len(columns.grouping))

    return _symmetric(sample.rows.sweep(measure))


def _wald(beta: Floats, covariance: Floats, kept: Mask) -> Floats:
    """NaN where the covariance is close to singular."""
    count = len(beta)
    bordered = np.zeros((count + 1, count + 1, beta.shape[1]))
    bordered[:-1, :-1], bordered[-1, :-1], bordered[:-1, -1] = covariance, beta, beta
    bordered[np.arange(count), np.arange(count)] += ~kept
    swept = _swept(bordered, count)
    inflation = np.abs(swept.diagonal() * bordered.diagonal())[:, :-1].max(axis=1, initial=1)
    return np.where(inflation < 1e6, -swept[-1, -1], np.nan)
