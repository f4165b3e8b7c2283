"""Sandwich covariances: robust, clustered and Newey–West, the same way for every family."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import eigh, svd

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.errors import DataError, Note, counted, listed
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.absorbed.level_errors import level_covariance
from betahat.estimate.fit import Errors, Fit, classical
from betahat.estimate.scores import CLUSTER_SIGNS, Clusters, cluster_adjustment, squared_scores
from betahat.linalg.block import Gram, product
from betahat.linalg.outer_products import ClusterScores, LaggedScores
from betahat.linalg.triangular import cholesky

FEW_CLUSTERS = 30
_NO_VARIANCE = 1e-16


def with_errors(fit: Fit) -> Fit:
    """The fit with the errors that its spec asks for."""
    errors = classical(fit.spec, fit.counts, fit.solution)
    if fit.spec.se == "clustered":
        errors = _clustered(fit, errors)
    elif fit.spec.se == "HAC":
        errors = _newey_west(fit, errors)
    elif fit.spec.se != "classical":
        errors = _robust(fit, errors)
    if isinstance(fit, AbsorbedFit):
        errors = replace(errors, levels=level_covariance(fit))
    return replace(fit, errors=errors)


def _sandwich(fit: Fit, meat: Floats, errors: Errors) -> Errors:
    span = fit.solution.span
    whitened = span.whitener.T @ meat @ span.whitener
    if errors.clusters and _is_only_rounding(fit, whitened):
        raise DataError(
            "The residuals cancel within every cluster, as when the terms only tell clusters "
            'apart, so clustered errors would be zero. Cluster by a finer column, or use se="HC1".'
        )
    if (upper := cholesky(whitened)) is not None:
        return replace(errors, root=span.root @ upper.T)
    values, vectors = np.linalg.eigh(whitened)
    if len(errors.clusters) == 2 and values[0] < -1e-8 * values[-1]:
        return _repaired(fit, whitened, errors)
    return replace(errors, root=span.root @ (vectors * np.sqrt(np.maximum(values, 0))))


def _is_only_rounding(fit: Fit, whitened: Floats) -> bool:
    """Classical errors would give the dispersion on the diagonal."""
    if not whitened.size or any(note.code == "perfect_fit" for note in fit.notes):
        return False
    return bool(np.abs(whitened).max() < _NO_VARIANCE * fit.dispersion)


def _repaired(fit: Fit, whitened: Floats, errors: Errors) -> Errors:
    """Cameron, Gelbach and Miller's repair, which is defined on the user's own coefficients."""
    span = fit.solution.span
    bread = fit.design.unshifted(span.root)[span.kept]
    # Along the bread's own axes, longest first, these drivers stay accurate in any units.
    order = np.argsort(-np.linalg.norm(bread, axis=1))
    _, lengths, axes = svd(bread[order], lapack_driver="gesvd")
    stretch = lengths[:, None] * axes
    values, vectors = eigh(stretch @ whitened @ stretch.T, driver="ev")
    root = span.root @ (axes.T / lengths) @ (vectors * np.sqrt(np.maximum(values, 0)))
    text = (
        "The two-way clustered covariance had negative directions, which were set to zero. The "
        "errors then depend on the variables' units; compare them with those of one-way clusters."
    )
    note = Note("covariance_repaired", text, warns=True)
    return replace(errors, root=root, notes=(*errors.notes, note))


def _robust(fit: Fit, errors: Errors) -> Errors:
    basis, (rows, squared) = fit.solution.span.basis, squared_scores(fit)

    def measure(batch: Batch) -> Gram:
        block, weight = squared(batch)
        return block.rebased(basis).gram(weight)

    return _sandwich(fit, rows.sweep(measure).matrix(), errors)


def _clustered(fit: Fit, errors: Errors) -> Errors:
    clusters, basis = Clusters.of(fit), fit.solution.span.basis
    names, sizes = clusters.names, clusters.sizes
    if min(sizes) < 2:
        raise DataError(
            f"{names[sizes.index(1)]} has a single cluster in the rows used; clustered errors need "
            'many. Cluster by a finer column, or use se="HC1".'
        )
    rows, scores = fit.scoring()

    def measure(batch: Batch) -> tuple[ClusterScores, ...]:
        block, _, score, copies = scores(batch)
        return ClusterScores.of(block.rebased(basis), product(score, copies), clusters.ways(batch))

    adjust = cluster_adjustment(fit, min(sizes))
    signed = zip(CLUSTER_SIGNS, (way.meat() for way in rows.sweep(measure)), strict=False)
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
    _, scores = fit.scoring()

    def measure(batch: Batch) -> LaggedScores:
        block, _, score, _ = scores(batch)
        return LaggedScores.of(block.rebased(basis).to_dense() * score, lags)

    text = "With no time= given, the rows were taken to be in time order."
    notes = () if time else (Note("row_order", text),)
    meat = rows.sized_for(fit.design.width).sweep(measure).meat * size / fit.df_resid
    return _sandwich(fit, meat, replace(errors, lags=lags, notes=notes))
