"""How the prediction moves with each variable, with delta-method errors from exact derivatives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from betahat.analyse.changes import Variable, as_list
from betahat.analyse.contrasts import Contrast, default_contrasts, requested_contrast
from betahat.analyse.effect_sums import EffectSums
from betahat.analyse.groups import Groups, grouped, table_with
from betahat.analyse.inference import exponentiated, inference, lengths, numbers
from betahat.analyse.predict import SCALES
from betahat.analyse.profiles import Means, Profile, profile_columns, profiles
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.rows import Rows
from betahat.design.sample import total
from betahat.errors import BetahatError, DataError, check_choice, counted
from betahat.estimate.families import NORMAL, POISSON, Link
from betahat.estimate.fit import Fit
from betahat.estimate.span import unestimable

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
    seen = _averages(fit, rows, groups, link, contrasts, fixed, at == "mean", kind == "elasticity")
    cells = [
        _Cell(code, size, profile, one)
        for code, size, _ in seen
        for profile in fixed
        for one in contrasts
    ]
    averages = np.reshape([each for *_, each in seen], (len(cells), 2 * fit.design.width + 1))
    found = _estimates(fit, link, averages, [cell.contrast for cell in cells], level)
    return _table(cells, groups, found, kind, "at the means of" if at == "mean" else "average over")


class _Cell(NamedTuple):
    """What one row of the table is about."""

    group: int
    size: float
    profile: Profile
    contrast: Contrast


def _averages(
    fit: Fit,
    rows: Rows,
    groups: Groups,
    link: Link | float,
    contrasts: Sequence[Contrast],
    fixed: Sequence[Profile],
    at_means: bool,
    is_elasticity: bool,
) -> list[tuple[int, float, Floats]]:
    """For each group: its number, its size, and its `EffectSums` by profile and contrast."""
    roles = fit.spec.roles
    # What is the same in every row is worked out on the average row alone.
    once = np.array(
        [at_means or (isinstance(link, float) and one.is_between_levels) for one in contrasts], bool
    )
    on_one_row, on_each_row = (list(compress(contrasts, flags)) for flags in (once, ~once))

    def sums(wanted: list[Contrast], batch: Batch, weight: Floats | None) -> Floats:
        views = (EffectSums(fit, link, profile.change(batch), weight) for profile in fixed)
        return np.array([view.sums(wanted, is_elasticity) for view in views])

    def measure(batch: Batch) -> tuple[float, float, Any, Any]:
        weight, ones = roles.weight(batch), np.ones(len(batch))
        means = Means.of(fit.design, batch, weight) if on_one_row else None
        each = sums(on_each_row, batch, weight) if on_each_row else None
        return total(ones, roles.copies(batch)), total(ones, weight), means, each

    def averaged(weight: float, means: Means, each: Floats) -> Floats:
        found = np.empty((len(fixed), len(contrasts), 2 * fit.design.width + 1))
        if on_one_row:
            with np.errstate(all="ignore"):
                found[:, once] = sums(on_one_row, means.row(), None)
        if on_each_row:
            found[:, ~once] = each / weight
        return found

    seen = sorted(rows.sweep(lambda batch: groups.each(batch, measure)).items())
    return [(code, found[0], averaged(*found[1:])) for code, found in seen]


def _table(
    cells: Sequence[_Cell], groups: Groups, found: dict[str, Floats], kind: str, where: str
) -> pl.DataFrame:
    def text(name: str, values: Iterable[str]) -> pl.Series:
        return pl.Series(name, list(values), pl.String)

    for_steps = "difference" if kind == "slope" else "percent"
    kinds = text("kind", (kind if cell.contrast.after is None else for_steps for cell in cells))
    rows = (f"{where} {counted(cell.size, 'row')}{cell.profile.text}" for cell in cells)
    return table_with(
        [
            *groups.columns([cell.group for cell in cells]),
            *profile_columns([cell.profile for cell in cells]),
        ],
        [
            text("variable", (cell.contrast.variable.name for cell in cells)),
            text("contrast", (cell.contrast.label for cell in cells)),
            *numbers(exponentiated(found, (kinds == "percent").to_numpy(), percent=True)),
            kinds,
            text("profile", rows),
        ],
    )


def _log_unit(fit: Fit) -> float | None:
    """Natural logs of the outcome per unit of the index, if the index is a log."""
    if fit.family is POISSON:
        return 1.0
    return fit.smearing.scale.log_unit if fit.smearing else None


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
        way_out = 'kind="slope"' if fit.response is NORMAL else 'scale="model"'
        if _log_unit(fit):
            way_out = 'kind="percent"'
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
    names = list(steps or design.formula.variables) if variables is None else as_list(variables)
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


def _estimates(
    fit: Fit, link: Link | float, averages: Floats, contrasts: Sequence[Contrast], level: float
) -> dict[str, Floats]:
    estimate, gradient, movement = averages[:, 0], *np.split(averages[:, 1:], 2, axis=1)
    if not (finite := np.isfinite(averages).all(axis=1)).all():
        cause = "a prediction is not above zero, or " if isinstance(link, _LogOf) else ""
        raise DataError(
            f"The effect of {contrasts[int(finite.argmin())].variable.name} is undefined in some "
            f"rows: {cause}a term has no value or no slope there. Choose other values with at= or "
            "change=, or another kind."
        )
    # An effect that moves a column with no estimate has none either.
    unknown = unestimable((movement @ fit.solution.span.aliases).T)
    error = lengths(gradient @ fit.errors.root)
    if fit.solution.separation is not None:
        unknown |= error == 0  # Every row is stuck at a limit, which says nothing about slopes.
    estimate, error = np.where(unknown, np.nan, [estimate, error])
    return inference(fit, estimate, error, level)
