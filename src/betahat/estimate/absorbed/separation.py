"""Poisson with absorbed effects when some zeros are separated: the other rows are fitted alone."""

from dataclasses import replace

import numpy as np

from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Sample
from betahat.errors import Note, counted, listed
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.absorbed.poisson import Index, SeparationFound, absorbed_poisson
from betahat.estimate.absorbed.pruning import informative, narrowed
from betahat.estimate.absorbed.within import triangularise_design
from betahat.estimate.fit import Solution
from betahat.estimate.span import Triangle
from betahat.estimate.spec import Spec


def finite_poisson(
    spec: Spec, design: Design, sample: Sample, notes: list[Note]
) -> tuple[Triangle, Solution, Absorption, Sample]:
    """The fit and its sample. The triangle is that of all rows, where collinearity is judged."""
    whole, directions, separated = sample, [], []
    while True:
        try:
            triangle, solution, absorption = absorbed_poisson(design, sample)
            break
        except SeparationFound as found:
            directions.append(found.direction)
            separated.append(_falling_rows(sample.rows, found.direction))
            sample = _without(spec, design, sample, found.direction, notes)
    if not directions:
        return triangle, solution, absorption, sample

    before, _ = triangularise_design(design, whole, Groupings.of(spec.formula.absorbed, whole))
    span, dropped = triangle.span, ~triangle.span.kept
    is_new = before.span.kept[dropped]
    infinite = triangle.involved()[:, is_new].sum(axis=1) > 0
    # Only the aliases are exactly zero on the rows left, so each direction is rebuilt from them.
    unit_aliases = span.aliases / span.aliases[dropped].diagonal()
    slopes = [unit_aliases @ each.beta[dropped] for each in directions if len(each.beta)]
    solution = replace(
        solution,
        estimated=span.kept & ~infinite,
        separation=np.column_stack(slopes) if slopes and infinite.any() else None,
    )
    notes.append(_note([design.names[column] for column in np.flatnonzero(infinite)], separated))
    return before, solution, absorption, sample


def _falling_rows(rows: Rows, direction: Index) -> tuple[int, list[int]]:
    def tally(batch: Batch) -> tuple[int, list[int]]:
        falling = batch.row[direction.falls(batch)]
        return len(falling), (falling[:5] + 1).tolist()

    return rows.sweep(tally)


def _without(
    spec: Spec, design: Design, sample: Sample, direction: Index, notes: list[Note]
) -> Sample:
    sample = narrowed(sample, sample.rows.where(lambda batch: ~direction.falls(batch)))
    return narrowed(sample, informative(spec, design, sample, notes))


def _note(infinite: list[str], separated: list[tuple[int, list[int]]]) -> Note:
    count = sum(size for size, _ in separated)
    first = sorted(row for _, rows in separated for row in rows)[:5]
    numbers = ", ".join(map(str, first if count <= 5 else [*first, "…"]))
    text = (
        f"Separation: {listed([*infinite, 'the absorbed effects'])} predict a zero exactly in "
        f"{counted(count, 'row')} ({numbers}), left out for that."
    )
    if infinite:
        text += f" There is no finite estimate for {listed(infinite)}."
    return Note("separation", text, warns=True)
