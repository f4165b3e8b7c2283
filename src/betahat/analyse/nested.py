"""Tests between nested models: each term against the rest, or one fit against another."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.linalg import block_diag, null_space

from betahat.analyse.hypotheses import checked_wald
from betahat.analyse.inference import (
    Test,
    deviance_test,
    judged,
    testable,
    tests_table,
    uses_deviance,
    wald_for_zero,
)
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.coding import CodedTerm
from betahat.design.rows import Rows
from betahat.design.sample import total
from betahat.errors import BetahatError, DataError, counted
from betahat.estimate.fit import Fit
from betahat.estimate.regression import refit
from betahat.formula.syntax import label
from betahat.linalg.block import Gram

Dropping = Callable[[frozenset[int]], tuple[float | None, int]]
"""What it costs to drop the terms at these places, and the degrees of freedom freed."""


def anova(fit: Fit) -> pl.DataFrame:
    """Type II: each term is tested after all others, except those that contain it."""
    terms, solution = fit.design.terms, fit.solution
    # In a full-rank linear model the Wald statistic is the partial F, and needs no refit.
    refits = uses_deviance(fit) and not (fit.spec.is_least_squares and solution.estimated.all())
    dropping = cache(_by_refitting(fit) if refits else _by_wald(fit))

    def test(place: int, term: CodedTerm) -> Test:
        parts = set(term.term.parts)
        higher = frozenset(i for i, other in enumerate(terms) if parts < set(other.term.parts))
        (without, df_without), (base, df_base) = dropping(higher | {place}), dropping(higher)
        if without is None or base is None:
            return judged(fit, None, df_without - df_base)
        return (deviance_test if refits else judged)(fit, without - base, df_without - df_base)

    table = tests_table(test(place, term) for place, term in enumerate(terms))
    labels = pl.Series("term", [term.term.label for term in terms], pl.String)
    return table.drop("test").insert_column(0, labels)


def _by_wald(fit: Fit) -> Dropping:
    def dropping(places: frozenset[int]) -> tuple[float | None, int]:
        terms = (fit.design.terms[place] for place in sorted(places))
        columns = testable(fit, (column for term in terms for column in term.columns))
        return wald_for_zero(fit, columns), len(columns)

    return dropping


def _by_refitting(fit: Fit) -> Dropping:
    whole = replace(fit, design=replace(fit.design, coded_within=fit.design.formula))

    def dropping(places: frozenset[int]) -> tuple[float | None, int]:
        rest = [term for i, term in enumerate(fit.spec.formula.terms) if i not in places]
        if not rest:
            return fit.solution.null_deviance, fit.solution.parameters - fit.null_parameters()
        smaller = refit(whole, rest).solution if places else fit.solution
        return smaller.deviance, fit.solution.parameters - smaller.parameters

    return dropping


def compare(small: Fit, big: Fit) -> Test:
    _check_comparable(small, big)
    reading = small.design.reading(outcome=True)
    rows = big.sample.rows.reading(reading.numbers, reading.labels)
    if not {*reading.numbers, *reading.labels} <= set(rows.table.names):
        raise _not_nested()
    if not _is_same_data(small, rows):
        raise DataError(
            "The models were fitted on different rows or values. Fit both on the same data."
        )
    within, offset = _coordinates(small, big, rows)
    df = big.solution.parameters - small.solution.parameters
    if uses_deviance(big):
        return deviance_test(big, small.solution.deviance - big.solution.deviance, df)
    if big.solution.separation is not None:
        raise BetahatError(
            "With separation there is no Wald test. Compare the models with classical errors."
        )
    span = big.solution.span
    plain = null_space(within.T).T
    beta, chosen = (
        np.linalg.solve(span.root[span.kept], each[span.kept])
        for each in (big.solution.beta, big.errors.root)
    )
    return checked_wald(big, plain @ (beta - offset), plain, plain @ chosen)


def _check_comparable(small: Fit, big: Fit) -> None:
    one, other = small.spec, big.spec
    if one.family is not other.family or one.firth != other.firth:
        raise DataError(
            "The models are of different kinds, so neither is nested in the other. Use bh.evaluate."
        )
    if one.formula.outcome != other.formula.outcome:
        outcomes = f"{label(one.formula.outcome)} and {label(other.formula.outcome)}"
        raise DataError(
            f"The models have different outcomes, {outcomes}. Use bh.evaluate to rank them."
        )
    if small.design.event != big.design.event:
        raise DataError("The models do not have the same event. Fit both in the same way.")
    if small.counts.used != big.counts.used:
        raise DataError(
            f"The models use different rows ({small.counts.used:,} and {big.counts.used:,}). "
            "Drop the rows with missing values first, then fit both."
        )
    if (one.roles.weights, one.roles.freq) != (other.roles.weights, other.roles.freq):
        raise DataError("The models have different weights. Fit both with the same ones.")
    if set(one.formula.absorbed) != set(other.formula.absorbed):
        raise DataError("The models absorb different effects. Write the ones to test as C() terms.")
    if small.solution.parameters >= big.solution.parameters:
        raise DataError(
            "The first model must be nested in a larger second, but the first has "
            f"{counted(small.solution.parameters, 'parameter')} and the second "
            f"{big.solution.parameters:,}."
        )
    if one.se != "classical" and other.se == "classical":
        raise BetahatError(
            f"The test follows the larger model's errors. Give it the {one.se} errors too."
        )


def _not_nested() -> DataError:
    return DataError(
        "The first model is not nested in the second. Use bh.evaluate, AIC or BIC to rank them."
    )


def _is_same_data(small: Fit, rows: Rows) -> bool:
    """Whether the small model fits these rows exactly as it fits its own."""

    def loglik(batch: Batch) -> float:
        index = small.index(batch, small.block(batch))
        each = small.family.contribution(small.design.outcome(batch), index).loglik
        return total(np.where(small.unknown(batch), np.nan, each), small.spec.roles.weight(batch))

    tiny = 1e-20 * abs(small.solution.null_deviance)
    return math.isclose(
        rows.sweep(loglik), small.sample.rows.sweep(loglik), rel_tol=1e-9, abs_tol=tiny
    )


def _coordinates(small: Fit, big: Fit, rows: Rows) -> tuple[Floats, Floats]:
    """The small model's columns, and its extra offset, in the big model's whitened columns."""
    outer, inner = big.solution.span, small.solution.span

    def offset_gap(batch: Batch) -> Floats:
        gap = small.design.offset(batch) - big.design.offset(batch)
        return np.full((1, len(batch)), gap)

    same_offsets = set(small.spec.formula.offsets) == set(big.spec.formula.offsets)
    extra = None if same_offsets else big.partialled(offset_gap)
    # Absorbed Poisson fits each take the effects out under their own weights; use the big one's.
    reweighs = big.spec.formula.absorbed and big.spec.kind == "poisson"
    within_big = big.partialled(lambda batch: small.design.block(batch).dense) if reweighs else None

    def measure(batch: Batch) -> Gram:
        block = small.block(batch)
        if within_big:
            block = replace(block, dense=within_big(batch))
        both = big.block(batch).rebased(outer.basis).joined(block.rebased(inner.basis))
        both = both.beside(extra(batch) if extra else np.zeros((1, len(batch))))
        return both.gram(big.spec.roles.weight(batch))

    # Separated columns are in the model too, though their coefficients are infinite.
    separated = any(fit.solution.separation is not None for fit in (big, small))
    whiteners = [np.eye(len(span.kept)) if separated else span.whitener for span in (outer, inner)]
    whitener, split = block_diag(*whiteners, 1), whiteners[0].shape[1]
    gram = whitener.T @ rows.sweep(measure).matrix() @ whitener
    norms = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    gram /= np.outer(norms, norms)
    within = np.linalg.lstsq(gram[:split, :split], gram[:split, split:], rcond=1e-13)[0]
    left_over = (gram[split:, split:] - gram[split:, :split] @ within).diagonal()
    if (left_over > 1e-9).any():
        raise _not_nested()
    within /= norms[:split, None]
    return within[:, :-1], within[:, -1] * norms[-1]
