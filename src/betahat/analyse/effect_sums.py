"""One batch's part in an average effect and in its gradient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from betahat.analyse.changes import Change, Variable
from betahat.analyse.contrasts import Contrast
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.estimate.families import Link
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Name
from betahat.linalg.block import Block, product


@dataclass(frozen=True)
class EffectSums:
    """A batch, and weighted sums over it laid out as: value, its gradient, the change in X."""

    fit: Fit
    link: Link | float
    batch: Batch
    weight: Floats | None

    @cached_property
    def block(self) -> Block:
        return self.fit.block(self.batch)

    @cached_property
    def index(self) -> Floats:
        return self.fit.index(self.batch, self.block)

    @cached_property
    def slopes(self) -> tuple[Any, Any]:
        assert isinstance(self.link, Link)
        first, second = self.link.slopes(self.index)
        return product(first, self.weight), product(second, self.weight)

    def sums(self, contrasts: Sequence[Contrast], is_elasticity: bool) -> list[Floats]:
        found: list[Floats] = []
        for _, group in groupby(contrasts, lambda contrast: contrast.variable.name):
            level = None
            for variable, _, before, after in group:
                if before is None or after is None:
                    found.append(self._slope(variable, is_elasticity))
                else:
                    level = level or cache(self._levels(variable))  # Levels share their base.
                    found.append(level(after) - level(before))
        return found

    def _slope(self, variable: Variable, is_elasticity: bool) -> Floats:
        terms = variable.terms
        design, name, batch = self.fit.design, variable.name, self.batch
        is_plain = len(variable.parts) == len(terms) == 1 and terms[0].term.parts == (Name(name),)
        if is_plain and not is_elasticity:
            return self._constant_slope(terms[0].columns[0], design.extents[name].width)
        moves = design.block(batch, terms, slope_in=name)
        rate = moves.times(self.fit.solution.beta)
        for offset in design.formula.offsets:
            rate += design.evaluator.slope(offset, name, batch)
        times = batch.numbers[name] if is_elasticity else None
        if isinstance(self.link, float):
            weight = product(self.weight, times)
            value = self.link * total(rate, weight)
            gradient = self.link * moves.transposed_times(weight)
        else:
            first, second = (product(each, times) for each in self.slopes)
            value = total(rate, first)
            gradient = moves.transposed_times(first) + self.block.transposed_times(rate * second)
        movement = self._if_aliased(moves) * design.extents[name].width
        return np.concatenate([[value], gradient, movement])

    def _constant_slope(self, column: int, width: float) -> Floats:
        """A plain variable moves the index alike in every row, so all such share their sums."""
        weight, first, second = self._shared_sums
        rate, size = self.fit.solution.beta[column], self.fit.design.width
        sums = np.concatenate([[rate * first], rate * second, np.zeros(size)])
        sums[1 + column] += first
        sums[1 + size + column] = weight * width
        return sums

    @cached_property
    def _shared_sums(self) -> tuple[float, float, Floats]:
        weight = len(self.batch) if self.weight is None else float(self.weight.sum())
        if isinstance(self.link, float):
            return weight, self.link * weight, np.zeros(self.fit.design.width)
        first, second = self.slopes
        return weight, first.sum(), self.block.transposed_times(second)

    def _levels(self, variable: Variable) -> Callable[[Change], Floats]:
        """The sums after each change to a variable. Only its own terms are built again."""
        fit, design, link, weight = self.fit, self.fit.design, self.link, self.weight

        def own_part(batch: Batch) -> tuple[Block, Floats]:
            block = design.block(batch, variable.terms)
            return block, block.times(fit.solution.beta) + design.offset(batch)

        rest = 0.0 if isinstance(link, float) else self.index - own_part(self.batch)[1]

        def after(change: Change) -> Floats:
            changed = change(self.batch)
            new, index = own_part(changed)
            gradient: Floats
            if isinstance(link, float):
                value, gradient = link * total(index, weight), link * new.transposed_times(weight)
            else:
                is_finite = fit.solution.separation is None
                index = rest + index if is_finite else fit.index(changed, fit.block(changed))
                value = total(link.mean(index), weight)
                slope = product(link.slopes(index)[0], weight)
                gradient = self.block.transposed_times(slope)
                gradient[variable.columns] = new.transposed_times(slope)[variable.columns]
            for part in variable.parts:
                if part.text in design.levels and design.codes(part, changed).min() < 0:
                    value = np.nan
            return np.concatenate([[value], gradient, self._if_aliased(new)])

        return after

    def _if_aliased(self, block: Block) -> Floats:
        """The sums of the columns, which matter only if some columns have no estimate."""
        if not self.fit.solution.span.aliases.size:
            return np.zeros(block.width)
        return block.transposed_times(self.weight)
