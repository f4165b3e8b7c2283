"""Findings as rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from betahat.analyse.reading.differences import Difference, Measure, Pair
from betahat.analyse.reading.findings import Finding
from betahat.data.columns import level_text

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("variable", "contrast", "at"), pl.String),
    **dict.fromkeys(("estimate", "conf_low", "conf_high"), pl.Float64),
    "measure": pl.String,
}


def findings_table(findings: Sequence[Finding], measure: Measure) -> pl.DataFrame:
    def row(difference: Difference, at: str | None) -> tuple[Any, ...]:
        of = difference.of
        if isinstance(of, Pair):
            contrast = f"{of.level} vs {of.base}"
        else:
            contrast = f"+{of.size:g}%" if of.kind == "percent" else f"+{of.size:g}"
        return difference.variable, contrast, at, *(difference.estimate or [None] * 3), measure

    def rows(finding: Finding) -> Iterator[tuple[Any, ...]]:
        yield from (row(each, None) for each in finding.differences)
        varied = [
            (finding.variable, finding.along),
            *((p.name, p.slices) for p in finding.partners),
        ]
        for name, slices in varied:
            for value, differences in slices:
                yield from (row(each, f"{name} = {level_text(value)}") for each in differences)
        for turn in finding.turns:
            kind = "peak" if turn.is_peak else "lowest"
            yield finding.variable, kind, None, turn.value, turn.low, turn.high, "position"

    return pl.DataFrame(
        [each for finding in findings for each in rows(finding)], _SCHEMA, orient="row"
    )
