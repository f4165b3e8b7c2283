"""A fitted regression: frozen numbers, and how they apply to a batch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Counts, Sample
from betahat.errors import DataError, Note
from betahat.estimate.families import CERTAIN, Family, Link
from betahat.estimate.group_means import GroupMeansDesign
from betahat.estimate.smearing import Smearing
from betahat.estimate.span import Span, unestimable
from betahat.estimate.spec import Spec
from betahat.linalg.block import Block, Gram, QuadraticForm, product


@dataclass(frozen=True)
class Solution:
    beta: Floats
    """Coefficients of the design's shifted columns; zero for columns not kept."""
    span: Span
    estimated: Mask
    """Which coefficients have a finite estimate to report."""
    parameters: int
    """How many were fitted, for degrees of freedom."""
    deviance: float
    """The residual sum of squares, or minus twice the log-likelihood."""
    null_deviance: float
    """The same for the model with no terms."""
    separation: Floats | None = None
    """Directions (columns) along which the likelihood rises for ever, the fastest first."""
    factor: Floats | None = None
    """For least squares on data at hand: F with F'F the cross-products of X and y."""


@dataclass(frozen=True)
class Errors:
    root: Floats
    """The covariance of `beta` is root · root'."""
    df: float
    """For t and F; infinite for z and chi-squared."""
    clusters: tuple[int, ...] = ()
    lags: int | None = None
    notes: tuple[Note, ...] = ()
    levels: Floats | None = None
    """With one absorbed effect: each level's covariance with `beta`, then its own variance."""


class Scored(NamedTuple):
    block: Block
    linear_index: Floats
    score: Floats
    """The multiple of each row that is one observation's score."""
    copies: Floats | None


@dataclass(frozen=True)
class Fit:
    spec: Spec
    design: Design
    counts: Counts
    solution: Solution
    errors: Errors
    notes: tuple[Note, ...] = ()
    smearing: Smearing | None = None
    selected: bool = False
    """Whether a search chose the terms, which voids p-values."""
    data: Sample | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Rows stay behind, whether the fit goes to a file or to a worker."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"data": None}

    @property
    def sample(self) -> Sample:
        if self.data is None:
            raise DataError(
                "This needs the rows that the model was fitted on, and a saved model holds none. "
                "Load it with them: bh.load(path, data)."
            )
        return self.data

    @property
    def all_notes(self) -> list[Note]:
        return [*self.notes, *self.errors.notes]

    @property
    def family(self) -> Family:
        return self.spec.family

    @property
    def response(self) -> Link:
        """From the index to the mean outcome in its own units."""
        return self.smearing or self.family

    @property
    def df_resid(self) -> float:
        return self.counts.size - self.solution.parameters

    @property
    def dispersion(self) -> float:
        return self.solution.deviance / self.df_resid if self.spec.is_least_squares else 1.0

    @property
    def loglik(self) -> float:
        deviance, size = self.solution.deviance, self.counts.size
        if not self.spec.is_least_squares:
            return -deviance / 2
        if deviance == 0:
            return math.inf
        return (
            self.counts.log_precision - size * (math.log(2 * math.pi * deviance / size) + 1)
        ) / 2

    def null_parameters(self) -> int:
        """The parameters of the model with no terms."""
        return int(self.design.has_intercept)

    def total_deviance(self) -> float:
        """What R² is measured against."""
        return self.solution.null_deviance

    def clustered_parameters(self) -> int:
        """The parameters that count against clustered errors."""
        return self.solution.parameters

    def noting(self, *notes: Note) -> "Fit":
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def block(self, batch: Batch) -> Block:
        """The columns that `beta` and its covariance refer to."""
        return self.design.block(batch)

    def index(self, batch: Batch, block: Block) -> Floats:
        """The linear index, offsets included; ±`CERTAIN` for rows that separation decides."""
        index = block.times(self.solution.beta)
        if self.design.formula.offsets:
            index += self.design.offset(batch)
        if self.solution.separation is not None:
            side = self.separated(block)
            index = np.where(side == 0, index, side * CERTAIN)
        return index

    def separated(self, block: Block) -> Floats:
        """1 or -1 for rows whose index is infinite, else 0."""
        side = np.zeros(len(block))
        if self.solution.separation is not None:
            for along in block.times(self.solution.separation):
                side = np.where((side == 0) & unestimable(along[None]), np.sign(along), side)
        return side

    def unestimable(self, block: Block) -> Mask:
        """Rows that break a dependency which held throughout the sample."""
        if not self._alias_probes.size:
            return np.zeros(len(block), bool)
        return unestimable(block.times(self._alias_probes)) & (self.separated(block) == 0)

    @cached_property
    def _alias_probes(self) -> Floats:
        """A few mixtures of the aliases show a breach as surely as all of them."""
        aliases = self.solution.span.aliases
        count = aliases.shape[1]
        return aliases if count <= 3 else aliases @ np.random.default_rng(0).normal(size=(count, 3))

    def unknown(self, batch: Batch) -> Mask:
        """Rows with a level that is missing, or that the model has not seen."""
        return self.design.unknown(batch)

    def why_unknown(self, batch: Batch) -> list[tuple[Mask, str]]:
        """The rows that are `unknown` for their groups, with a reason for each kind."""
        design = self.design
        return [design.grouping.unseen(batch)] if isinstance(design, GroupMeansDesign) else []

    def expected(self, batch: Batch) -> Floats:
        block = self.block(batch)
        index = self.index(batch, block)
        usable = np.isfinite(index) & ~self.unknown(batch) & ~self.unestimable(block)
        return np.where(usable, self.response.mean(index), np.nan)

    def index_variance(self) -> Callable[[Batch, Block], Floats]:
        """The sampling variance of each row's index, under the chosen errors."""
        form = QuadraticForm(self.errors.root, self.design.dense_at)
        return lambda _, block: form(block)

    def scoring(self) -> tuple[Rows, Callable[[Batch], Scored]]:
        """The independent units behind robust errors, and their scores."""
        roles = self.spec.roles

        def scored(batch: Batch) -> Scored:
            block = self.block(batch)
            index = self.index(batch, block)
            score = self.family.score(self.design.outcome(batch), index)
            return Scored(block, index, product(score, roles.precision(batch)), roles.copies(batch))

        return self.sample.rows, scored

    def partialled(self, extra: Callable[[Batch], Floats]) -> Callable[[Batch], Floats]:
        """Further columns (k × n), less what absorbed effects explain of them."""
        return extra

    def expected_span(self) -> Span:
        """The span under expected information. Only probit's errors use another, the observed."""
        span = self.solution.span
        if self.spec.kind != "probit":
            return span

        def information(batch: Batch) -> Gram:
            block = self.block(batch)
            expected = self.family.expected_information(self.index(batch, block))
            return block.rebased(span.basis).gram(product(expected, self.spec.roles.weight(batch)))

        return span.reweighted(self.sample.rows.sweep(information).matrix()) or span

    def leverage(self) -> Callable[[Batch, Block, Floats], Floats]:
        """The hat value of one observation in each row, given its batch, block and index."""
        roles, family = self.spec.roles, self.family
        form = QuadraticForm(self.expected_span().root, self.design.dense_at)
        is_linear = self.spec.is_least_squares

        def hat(batch: Batch, block: Block, index: Floats) -> Floats:
            weight = product(
                None if is_linear else family.expected_information(index), roles.precision(batch)
            )
            return form(block) if weight is None else form(block) * weight

        return hat


def classical(spec: Spec, counts: Counts, solution: Solution) -> Errors:
    if not spec.is_least_squares:
        return Errors(solution.span.root, math.inf)
    df = counts.size - solution.parameters
    return Errors(solution.span.root * math.sqrt(solution.deviance / df), df)
