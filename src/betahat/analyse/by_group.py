"""The tables of one model fitted to each group."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from betahat import progress
from betahat.analyse.coefficients import coefficients, stats
from betahat.analyse.groups import as_given, table_with
from betahat.analyse.inference import numbers
from betahat.arrays import Floats, Ints, Mask
from betahat.design.bind import bind
from betahat.design.design import Design
from betahat.errors import DataError, Note, check_share, counted, listed
from betahat.estimate.by_group.apart import Split, fit_apart
from betahat.estimate.by_group.together import Together, fit_together, is_shared, suits
from betahat.estimate.fit import Fit
from betahat.estimate.spec import Spec

_TERMS = {
    "group": pl.Int64,
    "term": pl.String,
    "estimate": pl.Float64,
    "std_error": pl.Float64,
    "df": pl.Float64,
}


class GroupTables(NamedTuple):
    """`group` is a group's place in level order."""

    terms: pl.DataFrame
    fits: pl.DataFrame


def fit_groups(spec: Spec, split: Split, notes: list[Note]) -> GroupTables:
    pieces, rest = [], np.arange(len(split.grouping))
    if suits(spec) and (shared := _at_once(spec, split, notes)):
        design, together = shared
        pieces.append(_from_together(design, together, split.heights))
        rest = np.flatnonzero(~together.solved)
    if len(rest):
        pieces.append(_one_by_one(spec, split, rest))
    terms, fits = (pl.concat(each, how="diagonal_relaxed") for each in zip(*pieces, strict=True))
    failed = fits.filter(pl.col("n").is_null()) if "n" in fits else fits
    if len(failed) == len(fits):
        raise DataError(f"No group can be fitted. In the first: {fits.sort('group')['note'][0]}")
    notes += _notes(len(fits), len(failed), fits["note"].count() - len(failed))
    # A group without a fit still has its rows, with no estimates.
    blank = failed.select("group").join(
        terms.select("term").unique(maintain_order=True), how="cross", maintain_order="left_right"
    )
    return GroupTables(
        pl.concat([terms, blank], how="diagonal").sort("group", maintain_order=True),
        fits.sort("group").select(pl.exclude("note"), "note"),
    )


def _at_once(spec: Spec, split: Split, notes: list[Note]) -> tuple[Design, Together] | None:
    try:
        design, sample = bind(
            spec.formula, spec.roles, split.rows, notes, spec.is_binary, spec.event
        )
    except DataError:  # The fault may lie in a few groups only.
        return None
    if not is_shared(design, len(split.grouping)):
        return None
    return design, fit_together(spec, design, sample, split.grouping)


def _from_together(design: Design, found: Together, heights: Ints) -> GroupTables:
    group, column = np.nonzero((found.present & found.solved).T)
    width = np.isfinite(found.estimate).sum(axis=0)
    terms = {
        "group": group,
        "term": pl.Series(design.names, dtype=pl.String).gather(column),
        "estimate": found.estimate[column, group],
        "std_error": found.error[column, group],
        "df": (found.size - width)[group],
    }
    at = np.flatnonzero(found.solved)
    size, width, rss, tss = found.size[at], width[at], found.rss[at], found.tss[at]
    df_resid, df_model = size - width, width - design.has_intercept
    loglik = (found.log_precision[at] - size * (np.log(2 * np.pi * rss / size) + 1)) / 2
    f = found.wald[at].clip(0) / np.where(df_model > 0, df_model, np.nan)
    counts = {
        "group": at,
        "n": size,
        "n_dropped": heights[at] - found.used[at],
        "df_resid": df_resid,
        "df_model": df_model,
    }
    measures = {
        "loglik": loglik,
        "aic": 2 * (width + 1) - 2 * loglik,
        "bic": np.log(size) * (width + 1) - 2 * loglik,
        "r2": 1 - rss / tss,
        "adj_r2": 1 - rss / tss * (size - design.has_intercept) / df_resid,
        "rse": np.sqrt(rss / df_resid),
        "f": f,
        "f_p_value": special.fdtrc(df_model, df_resid, f),
    }
    fits = pl.DataFrame(counts).cast(pl.Int64).hstack(numbers(measures))
    lost = (found.present & np.isnan(found.estimate))[:, at]
    return GroupTables(pl.DataFrame(terms, _TERMS), fits.with_columns(_lost_notes(design, lost)))


def _lost_notes(design: Design, lost: Mask) -> pl.Series:
    """For each group, from the columns (× groups) that are constant in it."""
    names, some = np.array(design.names), np.flatnonzero(lost.any(axis=0))
    texts = [f"No estimate for {listed(names[flags])}: constant here." for flags in lost.T[some]]
    notes = pl.Series("note", [None] * lost.shape[1], pl.String)
    return notes.scatter(some, texts) if texts else notes


def _one_by_one(spec: Spec, split: Split, groups: Ints) -> GroupTables:
    terms: list[tuple[Any, ...]] = []
    fits: list[dict[str, Any]] = []
    with progress.task("Fitting", len(groups), "groups") as advance:
        for group, fit in fit_apart(spec, split, groups):
            if isinstance(fit, Fit):
                found = (row[:3] for row in coefficients(fit).rows())
                terms += [(group, *row, float(fit.errors.df)) for row in found]
                warned = " ".join(note.text for note in fit.all_notes if note.warns)
                fits.append({"group": group, **stats(fit), "note": warned or None})
            else:
                fits.append({"group": group, "note": str(fit)})
            advance(1)
    table = pl.from_dicts(fits, schema_overrides={"note": pl.String}, infer_schema_length=None)
    return GroupTables(pl.DataFrame(terms, _TERMS, orient="row"), table.cast({pl.Null: pl.Float64}))


def _notes(groups: int, failed: int, warned: int) -> list[Note]:
    found = [
        ("groups_not_fitted", failed, "could not be fitted"),
        ("groups_with_warnings", warned, "came with a warning"),
    ]
    return [
        Note(code, f"{count:,} of {counted(groups, 'group')} {what}; see note in stats().", True)
        for code, count, what in found
        if count
    ]


def coefficient_table(tables: GroupTables, keys: pl.DataFrame, level: float) -> pl.DataFrame:
    check_share("level", level)
    terms = tables.terms
    estimate, error, df = (terms[name].to_numpy() for name in ("estimate", "std_error", "df"))
    statistic = estimate / np.where(error > 0, error, np.nan)
    distinct, which = np.unique(df, return_inverse=True)
    margin: Floats = special.stdtrit(distinct, (1 + level) / 2)[which] * error
    columns = {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": 2 * special.stdtr(df, -np.abs(statistic)),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }
    note = tables.fits["note"].gather(terms["group"])
    return table_with(keys[terms["group"]].get_columns(), [terms["term"], *numbers(columns), note])


def stats_table(tables: GroupTables, keys: pl.DataFrame) -> pl.DataFrame:
    return table_with(keys.get_columns(), tables.fits.drop("group").get_columns())


def group_keys(split: Split) -> pl.DataFrame:
    """The values that name each group."""
    table = split.rows.table
    return pl.DataFrame(
        [as_given(each, table.dtype(each.name)) for each in split.grouping.columns()]
    )


def spread_of_estimates(tables: GroupTables) -> pl.DataFrame:
    """For each term: in how many groups it has an estimate, and how the estimates range."""
    estimate = pl.col("estimate").fill_nan(None)
    shares = {
        "lowest": 0,
        "lower quartile": 0.25,
        "median": 0.5,
        "upper quartile": 0.75,
        "highest": 1,
    }
    return tables.terms.group_by("term", maintain_order=True).agg(
        estimate.count().alias("groups"),
        *(estimate.quantile(share, "linear").alias(name) for name, share in shares.items()),
    )
