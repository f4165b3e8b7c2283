"""How the prediction moves with each variable, with delta-method errors from exact derivatives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.changes import Change, Variable, unchanged
from betahat.analyse.contrasts import Contrast, default_contrasts, requested_contrast
from betahat.analyse.groups import grouped, table_with
from betahat.analyse.inference import exponentiated, inference, lengths, numbers
from betahat.analyse.predict import SCALES
from betahat.analyse.profiles import Means, profile_columns, profiles
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.coding import CodedTerm
from betahat.design.sample import total
from betahat.errors import BetahatError, DataError, check_choice, counted
from betahat.estimate.families import NORMAL, POISSON, Link
from betahat.estimate.fit import Fit
from betahat.estimate.span import unestimable
from betahat.formula.syntax import Name
from betahat.linalg.block import Block, product

KINDS = ("slope", "elasticity", "percent")


@dataclass(frozen=True)
class _LogOf(Link):
    """The log of another link's mean: its changes are relative ones."""

    link: Link

    def mean(self, index: Floats) -> Floats:
        return np.log(self.link.mean(index))

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        mean, (slope, curvature) = self.link.mean(index), self.link.slopes(index)
        relative = slope / np.where(mean > 0, mean, np.nan)
        return relative, curvature / mean - relative**2


def effects(
    fit: Fit,
    variables: str | Sequence[str] | None = None,
    at: str | Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    change: Mapping[str, Any] | None = None,
    kind: str | None = None,
    scale: str = "response",
    level: float = 0.95,
) -> pl.DataFrame:
    kind = _chosen_kind(fit, kind, scale)
    link = _link(fit, kind, scale)
    contrasts = _contrasts(fit, variables, change, kind)
    if not (at is None or isinstance(at, Mapping) or (isinstance(at, str) and at == "mean")):
        raise BetahatError(
            f'at must be "mean" or values by variable, like {{"age": [25, 50]}}, not {at!r}.'
        )
    fixed = profiles(fit.design, at if isinstance(at, Mapping) else {})
    rows, groups = grouped(fit.sample.rows, by)
    roles, is_elasticity = fit.spec.roles, kind == "elasticity"

    def measure(batch: Batch, weight: Floats | None) -> Floats:
        views = (_Rows(fit, link, profile.change(batch), weight) for profile in fixed)
        return np.array([view.sums(contrasts, is_elasticity) for view in views])

    def averaging(batch: Batch) -> tuple[float, float, Any]:
        weight, ones = roles.weight(batch), np.ones(len(batch))
        partial = Means.of(fit.design, batch, weight) if at == "mean" else measure(batch, weight)
        return total(ones, roles.copies(batch)), total(ones, weight), partial

    seen = sorted(rows.sweep(lambda batch: groups.each(batch, averaging)).items())
    with np.errstate(all="ignore"):
        averages = [
            measure(sums.row(), None) if at == "mean" else sums / weight
            for _, (_, weight, sums) in seen
        ]
    cells = [
        (code, size, profile, one)
        for code, (size, _, _) in seen
        for profile in fixed
        for one in contrasts
    ]
    found = _estimates(
        fit,
        link,
        np.reshape(averages, (len(cells), 2 * fit.design.width + 1)),
        [c for *_, c in cells],
        level,
    )
    kinds = [
        kind if one.after is None else {"slope": "difference"}.get(kind, "percent")
        for *_, one in cells
    ]
    where = "at the means of" if at == "mean" else "average over"
    return table_with(
        [
            *groups.columns([code for code, *_ in cells]),
            *profile_columns([profile for _, _, profile, _ in cells]),
        ],
        [
            pl.Series("variable", [one.variable.name for *_, one in cells], pl.String),
            pl.Series("contrast", [one.label for *_, one in cells], pl.String),
            *numbers(exponentiated(found, np.array(kinds) == "percent", percent=True)),
            pl.Series("kind", kinds, pl.String),
            pl.Series(
                "profile",
                [
                    f"{where} {counted(size, 'row')}{p.text and ' with ' + p.text}"
                    for _, size, p, _ in cells
                ],
                pl.String,
            ),
        ],
    )


def _log_unit(fit: Fit) -> float | None:
    """Natural logs of the outcome per unit of the index, if the index is a log."""
    return 1.0 if fit.family is POISSON else fit.smearing.scale.log_unit if fit.smearing else None


def _chosen_kind(fit: Fit, kind: str | None, scale: str) -> str:
    check_choice("scale", scale, SCALES)
    if kind is None:
        in_logs = _log_unit(fit) and (fit.smearing or fit.spec.formula.absorbed)
        return "percent" if in_logs and scale == "response" else "slope"
    check_choice("kind", kind, KINDS)
    if scale == "model" and kind != "slope":
        raise BetahatError(
            f'kind="{kind}" describes the outcome itself, so it needs scale="response".'
        )
    return kind


def _link(fit: Fit, kind: str, scale: str) -> Link | float:
    """What is compared: a function of the index, or just a multiple of it."""
    if scale == "model" or (kind == "slope" and fit.response is NORMAL):
        return 1.0
    if kind != "slope" and (unit := _log_unit(fit)):
        return unit
    if fit.spec.formula.absorbed:
        way_out = (
            'kind="percent"'
            if _log_unit(fit)
            else 'kind="slope"'
            if fit.response is NORMAL
            else 'scale="model"'
        )
        raise BetahatError(
            "This effect depends on each group's own level, whose uncertainty is not estimated. "
            f"Use {way_out}."
        )
    return fit.response if kind == "slope" else _LogOf(fit.response)


def _contrasts(
    fit: Fit, variables: Any, change: Mapping[str, Any] | None, kind: str
) -> list[Contrast]:
    if change is not None and not isinstance(change, Mapping):
        raise BetahatError(f'change gives a step by variable, like {{"educ": 4}}, not {change!r}.')
    if change and kind == "elasticity":
        raise BetahatError('An elasticity is a slope, so it takes no change. Use kind="percent".')
    design = fit.design
    steps = {
        Variable.named(design, name, "change").name: step for name, step in (change or {}).items()
    }
    named = variables if isinstance(variables, list | tuple) else [variables]
    names = named if variables is not None else list(steps) or design.formula.variables
    chosen = [Variable.named(design, name, "variables") for name in names]
    if unused := set(steps) - {variable.name for variable in chosen}:
        raise BetahatError(
            f"change names {unused.pop()!r}, which is not among the variables asked for."
        )
    found: list[Contrast] = []
    for variable in chosen:
        if variable.name in steps:
            found.append(requested_contrast(variable, steps[variable.name]))
        else:
            found += default_contrasts(variable, fit.sample.levels)
    return found


@dataclass(frozen=True)
class _Rows:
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
        start: tuple[Any, Floats] | None = None
        for variable, _, before, after in contrasts:
            terms = variable.terms
            if before is None or after is None:
                found.append(self._slope(variable, terms, is_elasticity))
                continue
            if start is None or start[0] != (variable.name, before):
                start = (variable.name, before), self._level(before, terms)
            found.append(self._level(after, terms) - start[1])
        return found

    def _slope(self, variable: Variable, terms: Sequence[CodedTerm], is_elasticity: bool) -> Floats:
        design, name, batch = self.fit.design, variable.name, self.batch
        if (
            not is_elasticity
            and len(variable.parts) == len(terms) == 1
            and terms[0].term.parts == (Name(name),)
        ):
            return self._constant_slope(terms[0].columns[0], design.extents[name].width)
        moves = design.block(batch, terms, slope_in=name)
        rate = moves.times(self.fit.solution.beta)
        for offset in design.formula.offsets:
            rate += design.evaluator.slope(offset, name, batch)
        times = batch.numbers[name] if is_elasticity else None
        if isinstance(self.link, float):
            weight = product(self.weight, times)
            value, gradient = (
                self.link * total(rate, weight),
                self.link * moves.transposed_times(weight),
            )
        else:
            first, second = (product(each, times) for each in self.slopes)
            value = total(rate, first)
            gradient = moves.transposed_times(first) + self.block.transposed_times(
                product(rate, second)
            )
        return np.concatenate(
            [[value], gradient, self._if_aliased(moves) * design.extents[name].width]
        )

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

    def _level(self, change: Change, terms: Sequence[CodedTerm]) -> Floats:
        """The sums after a change. Only the variable's own terms are built again."""
        fit, design, beta = self.fit, self.fit.design, self.fit.solution.beta
        changed = change(self.batch)
        new = design.block(changed, terms)
        own = new.times(beta) + design.offset(changed)
        gradient: Floats
        if isinstance(self.link, float):
            value, gradient = (
                self.link * total(own, self.weight),
                self.link * new.transposed_times(self.weight),
            )
        else:
            old = new if change is unchanged else design.block(self.batch, terms)
            if fit.solution.separation is None:
                index = self.index + (own - old.times(beta) - design.offset(self.batch))
            else:
                index = fit.index(changed, fit.block(changed))
            value, slope = (
                total(self.link.mean(index), self.weight),
                product(self.link.slopes(index)[0], self.weight),
            )
            gradient = self.block.transposed_times(slope) + (
                new.transposed_times(slope) - old.transposed_times(slope)
            )
        for part in design.factors:
            if (codes := design.codes(part, changed)).ndim == 1 and codes.min() < 0:
                value = np.nan
        return np.concatenate([[value], gradient, self._if_aliased(new)])

    def _if_aliased(self, block: Block) -> Floats:
        return (
            block.transposed_times(self.weight)
            if self.fit.solution.span.aliases.size
            else np.zeros(block.width)
        )


def _estimates(
    fit: Fit, link: Link | float, averages: Floats, contrasts: Sequence[Contrast], level: float
) -> dict[str, Floats]:
    estimate, gradient, movement = averages[:, 0], *np.split(averages[:, 1:], 2, axis=1)
    if not (finite := np.isfinite(averages).all(axis=1)).all():
        cause = "a prediction is not above zero, or " * isinstance(link, _LogOf)
        raise DataError(
            f"The effect of {contrasts[int(finite.argmin())].variable.name} is undefined in some "
            f"rows: {cause}a term has no value or no slope there. Choose other values with at= or "
            "change=, or another kind."
        )
    # An effect that moves a column with no estimate has none either.
    known = np.where(unestimable((movement @ fit.solution.span.aliases).T), np.nan, 1)
    return inference(fit, estimate * known, lengths(gradient @ fit.errors.root) * known, level)
