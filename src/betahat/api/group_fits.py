"""One model for each group, as users hold it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NoReturn

import polars as pl

from betahat.analyse.by_group import coefficient_table, fit_groups, group_keys, stats_table
from betahat.api.common import Printable, warn
from betahat.api.fitting import specify
from betahat.api.model import Model, Names
from betahat.data.sources import open_table
from betahat.design.resolve import columns
from betahat.design.rows import Rows
from betahat.design.sample import Roles, survey
from betahat.engine.threads import single_threaded_blas
from betahat.errors import BetahatError, Note
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.by_group.apart import Split
from betahat.estimate.regression import Regression, check_groups
from betahat.estimate.spec import Spec
from betahat.present.by_group import groups_summary
from betahat.present.page import Page


class GroupFits(Printable, Mapping[Any, Model]):
    """One model fitted to each group. `fits[value]` is that group's whole `Model`."""

    def __init__(self, spec: Spec, split: Split, notes: list[Note]) -> None:
        self._spec, self._split = spec, split
        self._tables, self._keys = fit_groups(spec, split, notes), group_keys(split)
        self.formula, self.notes = spec.formula.text, list(dict.fromkeys(notes))

    def _page(self, level: float = 0.95) -> Page:
        return groups_summary(self._spec, self._tables, self._keys, self.notes, level)

    def coefficients(self, level: float = 0.95) -> pl.DataFrame:
        """The group, then each term's estimate, error, test and interval, then the group's note."""
        return coefficient_table(self._tables, self._keys, level)

    def stats(self) -> pl.DataFrame:
        """A row for each group. `note` says why it has no fit, or what its fit warned of."""
        return stats_table(self._tables, self._keys)

    @cached_property
    def _places(self) -> dict[Any, int]:
        keys = self._keys.rows() if self._keys.width > 1 else self._keys.to_series().to_list()
        return {key: place for place, key in enumerate(keys)}

    def __getitem__(self, key: Any) -> Model:
        rows = self._split.only(self._places[key])
        rows.table.verify()
        fit = Regression(self._spec).fit_with_errors(rows)
        warn(fit.all_notes)
        return Model(fit)

    def __contains__(self, key: Any) -> bool:
        return key in self._places and self._tables.fits["n"][self._places[key]] is not None

    def __iter__(self) -> Iterator[Any]:
        """The groups that have a fit."""
        fitted = zip(self._places, self._tables.fits["n"], strict=True)
        return (key for key, size in fitted if size is not None)

    def __len__(self) -> int:
        return self._tables.fits["n"].count()

    def _needs_one_model(self, *_: Any, **__: Any) -> NoReturn:
        raise BetahatError(
            f"This holds {len(self):,} separate models, and that call is about one. Take a group's "
            f"model first, as in fits[{next(iter(self))!r}]."
        )

    anova = check = classify = covariance = effects = explain = fixed_effects = _needs_one_model
    influence = plot = predict = report = save = select = test = vif = _needs_one_model
    what_if = with_se = write_predictions = _needs_one_model


@single_threaded_blas()
def fit_by_group(
    kind: str, formula: str, data: Any, by: Names, options: dict[str, Any]
) -> GroupFits:
    notes: list[Note] = []
    table = open_table(data, options.get("client"))
    if not (names := columns(table, "by", by, notes)):
        raise BetahatError("by needs the name of a column.")
    table, spec = specify(kind, formula, table, options | {"client": None}, notes, names)
    check_groups(spec)
    notes += table.prepare(names)
    sample = survey(Rows(table), Roles(), [], names, notes)
    fits = GroupFits(spec, Split(sample.rows, Grouping.of(names, sample)), notes)
    table.verify()
    warn(fits.notes)
    return fits
