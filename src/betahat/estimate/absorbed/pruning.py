"""Removes the rows whose group can say nothing about the slopes."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.bind import bind
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Sample, survey
from betahat.errors import DataError, Note, counted, listed
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.spec import Spec
from betahat.linalg.groups import GroupSums

# What `bind` says of levels and knots holds only for the rows that it saw.
_ABOUT_THE_SAMPLE = ("one_level", "levels_alike", "knots_merged")


def bind_informative(spec: Spec, rows: Rows, notes: list[Note]) -> tuple[Design, Sample]:
    """As `bind`, with levels and transforms learned from the rows that are left."""
    design, sample = bind(spec.formula, spec.roles, rows, notes, spec.is_binary, spec.event)
    left = informative(spec, design, sample, notes)
    if left is sample.rows:
        return design, sample
    again: list[Note] = []
    design, fewer = bind(spec.formula, spec.roles, left, again, spec.is_binary, spec.event)
    kept = [note for note in notes if note.code not in _ABOUT_THE_SAMPLE]
    notes[:] = dict.fromkeys([*kept, *again])
    return design, _as_part_of(sample, fewer)


def narrowed(sample: Sample, rows: Rows) -> Sample:
    """The sample counted again on some of its rows."""
    return _as_part_of(sample, survey(rows, sample.roles, sample.extents, sample.levels, []))


def _as_part_of(whole: Sample, part: Sample) -> Sample:
    return replace(part, counts=part.counts._replace(read=whole.counts.read))


def informative(spec: Spec, design: Design, sample: Sample, notes: list[Note]) -> Rows:
    """The rows left once idle groups have gone, again and again, as each may leave others idle."""
    groupings, rows = Groupings.of(spec.formula.absorbed, sample), sample.rows
    if spec.is_least_squares and all(_has_no_singleton(g.names, sample) for g in groupings.each):
        return rows
    alive = [np.ones(size, bool) for size in groupings.sizes]
    while True:
        sums = rows.sweep(partial(_tally, spec, design, groupings))
        if sums is None:
            raise DataError(f"No row is left: {_why(spec, 'every row is')}. {_way_out(spec)}")
        tallies = [each.dense() for each in sums]
        useful = [_is_useful(spec, *tally) for tally in tallies]
        if not any(tally[0][~flags].any() for tally, flags in zip(tallies, useful, strict=True)):
            break
        alive = useful
        rows = sample.rows.where(partial(_all_alive, groupings, alive))
    if rows is not sample.rows:
        lost = sample.counts.used - rows.sweep(len)
        groups = listed(
            f"{np.count_nonzero(~flags):,} of {counted(len(flags), 'group')} of {grouping.label}"
            for grouping, flags in zip(groupings.each, useful, strict=True)
            if not flags.all()
        )
        text = (
            f"{counted(lost, 'row')} left out {_why(spec, 'for being')}: {groups} carried no "
            "information."
        )
        notes.append(Note("singletons" if spec.is_least_squares else "uninformative_groups", text))
    return rows


def _has_no_singleton(names: tuple[str, ...], sample: Sample) -> bool:
    """Known without a pass for a single column."""
    counts = sample.levels[names[0]].counts
    return len(names) == 1 and counts is not None and counts.min() > 1


def _tally(spec: Spec, design: Design, groupings: Groupings, batch: Batch) -> tuple[GroupSums, ...]:
    """By group: observations, and where it matters those with an outcome above zero."""
    copies = spec.roles.copies(batch)
    values = np.ones((1, len(batch))) if copies is None else copies[None]
    if not spec.is_least_squares:
        values = np.vstack([values, values * (design.outcome(batch) != 0)])
    return tuple(grouping.sums(batch, values) for grouping in groupings.each)


def _is_useful(spec: Spec, size: Floats, events: Floats | None = None) -> Mask:
    if events is None:
        return size > 1
    return (events > 0) & (size > (events if spec.kind == "clogit" else 1))


def _all_alive(groupings: Groupings, alive: list[Mask], batch: Batch) -> Mask:
    pairs = zip(alive, groupings.codes(batch), strict=True)
    return reduce(np.logical_and, (flags.take(codes) for flags, codes in pairs))


def _why(spec: Spec, subject: str) -> str:
    if spec.kind == "clogit":
        return f"{subject} in a group whose outcome never varies"
    return f"{subject} alone in a group" + ", or in one with only zeros" * (spec.kind == "poisson")


def _way_out(spec: Spec) -> str:
    labels = listed(term.label for term in spec.formula.absorbed)
    return f"After |, name groups that are observed several times; check {labels}."
