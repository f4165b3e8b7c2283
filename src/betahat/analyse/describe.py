"""A first look at a table: each column's summary, and the correlations."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.groups import table_with
from betahat.analyse.inference import numbers
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.columns import LABEL_KINDS, level_text
from betahat.data.table import Table, is_unnamed
from betahat.design.levels import Tally
from betahat.design.quantiles import LONG_BATCH, Wanted, quantiles
from betahat.design.rows import Rows
from betahat.design.summaries import Extent, Moments
from betahat.errors import DataError
from betahat.formula.functions import MAX_COLUMNS

_NUMBERS = ("mean", "sd", "min", "q1", "median", "q3", "max")
_SCHEMA: dict[str, Any] = {
    "column": pl.String, "kind": pl.String, "n": pl.Int64, "missing": pl.Int64,
    **dict.fromkeys(_NUMBERS, pl.Float64), "levels": pl.Int64, "detail": pl.String,
}  # fmt: skip


def _finite(name: str, batch: Batch) -> tuple[Floats, None]:
    values = batch.numbers[name]
    finite = np.isfinite(values)
    return values if finite.all() else values[finite], None


def describe(table: Table) -> pl.DataFrame:
    kinds = {name: table.kind(name) for name in table.names}
    numeric = [name for name, kind in kinds.items() if kind in ("number", "date")]
    labelled = [name for name, kind in kinds.items() if kind in LABEL_KINDS]

    def summarise(batch: Batch) -> tuple[int, dict[str, Any]]:
        found: dict[str, Any] = {}
        for name in numeric:
            values, _ = _finite(name, batch)
            infinite = int(np.isinf(batch.numbers[name]).sum()) if len(values) < len(batch) else 0
            found[name] = (Moments.of(values), Extent.of(values) if len(values) else None, infinite)
        for name in labelled:
            coded = batch.labels[name]
            found[name] = Tally.of(coded.take(np.flatnonzero(coded.codes >= 0)))
        return len(batch), found

    rows = Rows(table, batch_rows=LONG_BATCH).reading(numeric, labelled)
    if (seen := rows.sweep(summarise)) is None:
        raise DataError("The data has no rows.")
    height, found = seen
    spread = [name for name in numeric if found[name][1] and kinds[name] == "number"]
    wanted = [
        Wanted(partial(_finite, name), found[name][1], found[name][0].weight, (0.25, 0.5, 0.75))
        for name in spread
    ]
    quartiles = dict(zip(spread, quantiles(Rows(table).reading(spread), wanted), strict=True))

    def line(name: str) -> dict[str, Any]:
        if name in labelled:
            facts = _label_facts(found[name])
        else:
            facts = _number_facts(quartiles.get(name), *found[name]) if name in numeric else {}
        return {
            "column": name,
            "kind": kinds[name],
            "missing": height - facts["n"] if facts else None,
            **facts,
        }

    return pl.DataFrame([line(name) for name in table.names], schema=_SCHEMA).fill_nan(None)


def _number_facts(
    quartiles: list[float] | None, moments: Moments, extent: Extent | None, infinite: int
) -> dict[str, Any]:
    facts: dict[str, Any] = {"n": round(moments.weight) + infinite}
    if extent and quartiles is None:
        return facts | {
            "detail": " to ".join(
                str(np.datetime64(int(end), "D")) for end in (extent.low, extent.high)
            )
        }
    if extent and quartiles:
        facts |= dict(
            zip(
                _NUMBERS,
                (moments.mean, moments.sd, extent.low, *quartiles, extent.high),
                strict=True,
            )
        )
    return facts | {
        "detail": f"{infinite:,} infinite, left out of the figures" if infinite else None
    }


def _label_facts(tally: Tally) -> dict[str, Any]:
    levels = tally.levels()
    assert levels.counts is not None
    commonest = np.argsort(-levels.counts, kind="stable")[:3].tolist()
    detail = ", ".join(
        f"{level_text(levels.values[i])} ({levels.counts[i]:,.0f})" for i in commonest
    )
    return {
        "n": round(levels.counts.sum()),
        "levels": len(levels),
        "detail": detail + ", …" * (len(levels) > 3),
    }


def correlations(table: Table) -> pl.DataFrame:
    """Pearson's, each pair on the rows where both are present."""
    names = [
        name
        for name in table.names
        if table.kind(name) in ("number", "boolean") and not is_unnamed(name)
    ]
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise DataError(
            f"Correlations need 1 to {MAX_COLUMNS:,} numeric columns, not {len(names):,}."
        )
    matrix = correlation_matrix(Rows(table).reading(names), names)
    return table_with(
        [pl.Series("variable", names)], numbers(dict(zip(names, matrix, strict=True)))
    )


def correlation_matrix(rows: Rows, names: list[str]) -> Floats:
    rows = rows.sized_for(len(names))

    def glimpse(batch: Batch) -> tuple[Moments, ...]:
        """Any centre near the values keeps the sums exact enough."""
        few = batch.take(slice(0, None, max(len(batch) // 256, 1)))
        return tuple(Moments.of(_finite(name, few)[0]) for name in names)

    means = replace(rows, batch_rows=LONG_BATCH).sweep(glimpse)
    if means is None:
        raise DataError("The data has no rows.")
    centres = [each.mean for each in means]

    def measure(batch: Batch) -> Floats:
        x = np.empty((len(names), len(batch)))
        for row, name, centre in zip(x, names, centres, strict=True):
            np.subtract(batch.numbers[name], centre, out=row)
        if np.isfinite(sums := x.sum(axis=1)).all():
            products = np.dot(x, x.T)
            by_pair = (products, sums[:, None], products.diagonal()[:, None], len(batch))
            return np.array(np.broadcast_arrays(*by_pair))
        present = np.isfinite(x)
        x, seen = np.where(present, x, 0), present.astype(float)
        return np.array(
            [np.dot(a, b.T) for a, b in ((x, x), (x, seen), (x * x, seen), (seen, seen))]
        )

    products, sums, squares, counts = rows.sweep(measure)
    with np.errstate(all="ignore"):
        spread = squares - sums**2 / counts
        spread[spread <= 1e-12 * squares] = np.nan
        matrix: Floats = np.clip(
            (products - sums * sums.T / counts) / np.sqrt(spread * spread.T), -1, 1
        )
    return matrix
