"""Sandwich covariances: robust, clustered and Newey–West, the same way for every family."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.errors import DataError, Note, counted, listed
from betahat.estimate.fit import Errors, Fit, classical
from betahat.linalg.block import Block, Gram, product
from betahat.linalg.outer_products import ClusterScores, LaggedScores
from betahat.linalg.triangular import cholesky

FEW_CLUSTERS = 30


def with_errors(fit: Fit) -> Fit:
    """The fit with the errors that its spec asks for."""
    errors = classical(fit.spec, fit.counts, fit.solution)
    if fit.spec.se == "clustered":
        errors = _clustered(fit, errors)
    elif fit.spec.se == "HAC":
        errors = _newey_west(fit, errors)
    elif fit.spec.se != "classical":
        errors = _robust(fit, errors)
    return replace(fit, errors=errors)


def _scores(fit: Fit, batch: Batch) -> tuple[Block, Floats, Floats]:
    """The block, the index, and the multiple of each row that is one observation's score."""
    block = fit.block(batch)
    index = fit.index(batch, block)
    score = fit.family.score(fit.design.outcome(batch), index)
    precision = fit.spec.roles.precision(batch)
    return block, index, score if precision is None else score * precision


def _sandwich(fit: Fit, meat: Floats, errors: Errors) -> Errors:
    span = fit.solution.span
    whitened = span.whitener.T @ meat @ span.whitener
    if (upper := cholesky(whitened)) is not None:
        return replace(errors, root=span.root @ upper.T)
    values, vectors = np.linalg.eigh(whitened)
    if len(errors.clusters) == 2 and values[0] < -1e-8 * values[-1]:
        text = "The two-way clustered covariance had negative directions, which were set to zero."
        errors = replace(
            errors, notes=(*errors.notes, Note("covariance_repaired", text, warns=True))
        )
    return replace(errors, root=span.root @ (vectors * np.sqrt(np.maximum(values, 0))))


def _robust(fit: Fit, errors: Errors) -> Errors:
    kind, basis = fit.spec.se, fit.solution.span.basis
    leverage = fit.leverage() if kind in ("HC2", "HC3") else None

    def measure(batch: Batch) -> Gram:
        block, index, score = _scores(fit, batch)
        squared = score * score
        if leverage:
            rest = 1 - leverage(batch, block, index)
            if rest.min() < 1e-9:
                raise DataError(
                    f"Row {batch.row[rest.argmin()] + 1} has leverage 1 (it alone decides a "
                    f'coefficient), so {kind} is undefined. Use se="HC1", or merge rare levels.'
                )
            squared /= rest if kind == "HC2" else rest * rest
        return block.rebased(basis).gram(product(squared, fit.spec.roles.copies(batch)))

    adjustment = fit.counts.size / fit.df_resid if kind == "HC1" else 1.0
    return _sandwich(fit, adjustment * fit.sample.rows.sweep(measure).matrix(), errors)


def _clustered(fit: Fit, errors: Errors) -> Errors:
    names, basis = fit.spec.roles.cluster, fit.solution.span.basis
    levels = [fit.sample.levels[name] for name in names]
    sizes = tuple(len(each) for each in levels)
    if min(sizes) < 2:
        raise DataError(
            f"{names[sizes.index(1)]} has a single cluster in the rows used; clustered errors need "
            'many. Cluster by a finer column, or use se="HC1".'
        )

    def measure(batch: Batch) -> tuple[ClusterScores, ...]:
        block, _, score = _scores(fit, batch)
        weight: Any = product(score, fit.spec.roles.copies(batch))
        groupings: list[tuple[Ints, int]] = [
            (each.codes(batch.labels[name]), len(each))
            for name, each in zip(names, levels, strict=True)
        ]
        if len(groupings) == 2:
            groupings.append((groupings[0][0] * sizes[1] + groupings[1][0], sizes[0] * sizes[1]))
        return ClusterScores.of(block.rebased(basis), weight, groupings)

    adjust = _cluster_adjustment(fit, min(sizes))
    signed = zip(
        (1, 1, -1), (scores.meat() for scores in fit.sample.rows.sweep(measure)), strict=False
    )
    meat: Any = sum(sign * adjust(groups) * matrix for sign, (matrix, groups) in signed)
    notes: tuple[Note, ...] = ()
    if min(sizes) < FEW_CLUSTERS:
        few = listed(
            f"{counted(size, 'cluster')} of {name}"
            for name, size in zip(names, sizes, strict=True)
            if size < FEW_CLUSTERS
        )
        notes = (Note("few_clusters", f"With only {few}, clustered errors tend to be too small."),)
    df = min(sizes) - 1 if fit.spec.is_least_squares else math.inf
    return _sandwich(fit, meat, replace(errors, df=df, clusters=sizes, notes=notes))


def _cluster_adjustment(fit: Fit, fewest: int) -> Callable[[int], float]:
    """As fixest for least squares and absorbed effects; else as R's sandwich."""
    if not fit.spec.is_least_squares and not fit.spec.formula.absorbed:
        return lambda groups: groups / (groups - 1)
    size = fit.counts.size
    return lambda _: fewest / (fewest - 1) * (size - 1) / (size - fit.clustered_parameters())


def _newey_west(fit: Fit, errors: Errors) -> Errors:
    size, time, basis = fit.counts.size, fit.spec.roles.time, fit.solution.span.basis
    lags = math.floor(4 * (size / 100) ** (2 / 9)) if fit.spec.lags is None else fit.spec.lags
    if lags >= size:
        raise DataError(
            f"lags={lags} needs more than the {counted(size, 'row')} used. Use fewer lags."
        )
    rows = fit.sample.in_time_order()
    if rows is None:
        raise DataError(
            f"HAC errors need one row for each time, but {time or 'freq'} repeats times. "
            "For a panel, use cluster= with the column that names the unit."
        )

    def measure(batch: Batch) -> LaggedScores:
        block, _, score = _scores(fit, batch)
        return LaggedScores.of(block.rebased(basis).to_dense() * score, lags)

    notes = (
        ()
        if time
        else (Note("row_order", "With no time= given, the rows were taken to be in time order."),)
    )
    meat = rows.sized_for(fit.design.width).sweep(measure).meat * size / fit.df_resid
    return _sandwich(fit, meat, replace(errors, lags=lags, notes=notes))
