"""The models to compare, once they are known to predict one outcome in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.table import Request, Table
from betahat.design.design import Design
from betahat.design.folds import Plan
from betahat.design.learn import learns
from betahat.design.rows import Rows, row_uniform
from betahat.design.sample import Roles, Sample
from betahat.errors import BetahatError, DataError, Note, listed
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor, Recipe
from betahat.formula.syntax import Expression, label

MEAN = "mean"


@dataclass(frozen=True)
class Contender:
    name: str
    recipe: Recipe
    predictor: Predictor
    sample: Sample

    @property
    def outcome(self) -> Expression:
        """What `predictor.expected` is the mean of."""
        design = self.predictor.design
        stays_scaled = isinstance(self.predictor, Fit) and self.predictor.smearing is None
        return design.scale.natural if design.scale and not stays_scaled else design.formula.outcome

    @property
    def groups(self) -> list[str]:
        """Columns within which the model was told that rows go together."""
        cre = self.predictor.spec.cre if isinstance(self.predictor, Fit) else None
        return [name for name in (*self.sample.roles.cluster, cre, self._plan.group) if name]

    @property
    def times(self) -> list[str]:
        return [name for name in (self.sample.roles.time, self._plan.time) if name]

    @property
    def _plan(self) -> Plan:
        """The folds that the model tunes or selects by."""
        return getattr(self.recipe, "plan", None) or Plan()

    def within(self, rows: Rows) -> Rows:
        """Those of `rows` that the model uses, with its columns."""
        own = self.sample.rows
        sizes = [size for size in (rows.batch_rows, own.batch_rows) if size]
        rows = replace(rows, batch_rows=min(sizes, default=None))
        return replace(rows.reading_as(*own.request), filters=(*rows.filters, *own.filters))


@dataclass(frozen=True)
class Outcome:
    """What every model is scored against. A pass may capture it."""

    design: Design
    expression: Expression

    @property
    def is_binary(self) -> bool:
        return self.design.event is not None

    @property
    def name(self) -> str:
        return label(self.expression)

    def __call__(self, batch: Batch) -> Floats:
        if self.is_binary:
            return self.design.outcome(afresh(batch))
        return self.design.evaluator.numbers(self.expression, afresh(batch))


def afresh(batch: Batch) -> Batch:
    """The batch without what another design worked out, whose levels and transforms may differ."""
    return Batch(batch.numbers, batch.labels, batch.places)


@dataclass(frozen=True)
class Contest:
    contenders: Sequence[Contender]
    table: Table
    outcome: Outcome
    roles: Roles
    """The weights that count in the scores."""

    @classmethod
    def of(cls, contenders: Sequence[Contender], notes: list[Note]) -> "Contest":
        for each in contenders:
            _check_predicts(each)
        outcome, table = _shared_outcome(contenders), _shared_table(contenders)
        return cls(contenders, table, outcome, _shared_weights(contenders, notes))

    @property
    def names(self) -> list[str]:
        return [*(each.name for each in self.contenders), MEAN]

    def shared(self, rows: Rows) -> Rows:
        """Those of `rows` that every model uses, with all their columns."""
        for each in self.contenders:
            rows = each.within(rows)
        return rows

    def outcomes(self, rows: Rows) -> Rows:
        """The same rows for a pass that needs no predictors, unless to tell which rows are used."""
        if (shared := self.shared(rows)).filters:
            return shared
        names = {*self.outcome.design.formula.outcome.names, *self.roles.weighting}
        return rows.reading_as(*({n: n for n in names if n in own} for own in shared.request))


def _check_predicts(contender: Contender) -> None:
    predictor = contender.predictor
    if isinstance(predictor, Fit) and predictor.spec.kind == "clogit":
        raise BetahatError(
            f"{contender.name!r} is a conditional logit. It has no estimate of each group's "
            "level, so it gives no probabilities to score. Evaluate a logit or an lpm instead."
        )
    if any(map(learns, predictor.design.formula.outcome.walk())):
        raise DataError(
            f"The outcome {predictor.design.formula.outcome.text} would mean something else in "
            "each fold. Make it a column of the data, or use the outcome as it is."
        )


def _shared_outcome(contenders: Sequence[Contender]) -> Outcome:
    first = next((each for each in contenders if each.predictor.design.event), contenders[0])
    for other in contenders:
        if other.outcome.text != first.outcome.text:
            raise DataError(
                f"{first.name!r} predicts {label(first.outcome)} and {other.name!r} predicts "
                f"{label(other.outcome)}. Scores compare only models of one outcome; y, log(y) "
                "and sqrt(y) count as one."
            )
        if (theirs := _event(other)) != (ours := _event(first)):
            raise DataError(
                f"{first.name!r} predicts {ours} and {other.name!r} predicts {theirs}. Give both "
                "the same event=."
            )
    return Outcome(first.predictor.design, first.outcome)


def _event(contender: Contender) -> str:
    design, name = contender.predictor.design, label(contender.outcome)
    if design.event is None:
        is_share = not design.scale and design.extents[design.formula.outcome.text].is_dummy
    else:
        is_share = (design.event.name, design.event.other) in (("1", "0"), ("True", "False"))
    if design.event and not is_share:
        return f"whether {name} is {design.event.name}"
    return f"whether {name} is 1" if is_share else f"the amount of {name}"


def _shared_weights(contenders: Sequence[Contender], notes: list[Note]) -> Roles:
    roles = [each.sample.roles for each in contenders]
    if len({each.freq for each in roles}) > 1:
        raise DataError(
            "The models count the rows differently, so they describe different data. Give them "
            "all the same freq=."
        )
    if len({each.weights for each in roles}) > 1:
        text = "The models' weights differ, so the scores are not weighted."
        notes.append(Note("weights_differ", text))
        return Roles(freq=roles[0].freq)
    return Roles(roles[0].weights, roles[0].freq)


def _shared_table(contenders: Sequence[Contender]) -> Table:
    """A model's table that has every model's columns, with the same values."""
    owned = [each.sample.rows for each in contenders]
    needed = {name for rows in owned for name in rows.request.columns}
    host = next((rows.table for rows in owned if needed <= set(rows.table.names)), None)
    if host is not None:
        host.prepare(needed)
    for rows in owned:
        if host is None or not (rows.table is host or _are_alike(rows.table, host, rows.request)):
            raise DataError(
                f"{listed(repr(each.name) for each in contenders)} were not all fitted on the same "
                "data. Fit them on one table, with its rows in one order; to score other rows, "
                "pass test=."
            )
    assert host is not None
    return host


def _are_alike(first: Table, second: Table, request: Request) -> bool:
    try:
        ours, theirs = (Rows(table, request).sweep(_fingerprint) for table in (first, second))
    except DataError:  # Text in one, where the other has numbers.
        return False
    # The allowance is for rounding: in the sums, and between two readers of one file.
    return bool((np.abs(ours[0] - theirs[0]) <= 1e-13 * ours[1]).all())


def _fingerprint(batch: Batch) -> tuple[Floats, Floats]:
    """Sums of each column under random weights, and of their sizes."""
    draws = row_uniform(batch.row, -3)
    columns = [np.ones(len(batch)), *batch.numbers.values()]
    for codes, labels, _ in batch.labels.values():
        keys = labels.hash() % 2**32 if labels.dtype == pl.String else labels
        columns.append(np.append(keys.cast(pl.Float64).to_numpy(), np.nan).take(codes))
    finite = [np.where(np.isfinite(values), values, 0.5) for values in columns]
    return np.dot(finite, draws), np.abs(finite).sum(axis=1)
