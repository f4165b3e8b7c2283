"""Removes the rows whose group can say nothing about the slopes."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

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
from betahat.linalg.block import product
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
    groupings = Groupings.of(spec.formula.absorbed, sample)
    tally = partial(_tallied, spec, design, groupings, sample.rows)
    every = [np.ones(size, bool) for size in groupings.sizes]
    left, tallies = _surveyed(spec, groupings, sample) or tally(every)
    while True:
        useful = [_is_useful(spec, *each) for each in tallies]
        if not any(each[0][~flags].any() for each, flags in zip(tallies, useful, strict=True)):
            break
        left, tallies = tally(useful)
    if left == sample.counts.used:
        return sample.rows
    if not left:
        labels = listed(term.label for term in spec.formula.absorbed)
        raise DataError(
            f"No row is left: every row is {_why_idle(spec)}. After |, name groups that are "
            f"observed several times; check {labels}."
        )
    notes.append(_note(spec, groupings, useful, sample.counts.used - left))
    return sample.rows.where(partial(_all_useful, groupings, useful))


class _Tallies(NamedTuple):
    rows: int
    by_effect: list[Floats]
    """For each group: its observations, and where it matters those with an outcome above zero."""


def _surveyed(spec: Spec, groupings: Groupings, sample: Sample) -> _Tallies | None:
    """For least squares, the survey has already counted the levels of single columns."""
    counts = [each.levels[0].counts for each in groupings.each if len(each.names) == 1]
    known = [each[None] for each in counts if each is not None]
    is_enough = spec.is_least_squares and len(known) == len(groupings.each)
    return _Tallies(sample.counts.used, known) if is_enough else None


def _tallied(
    spec: Spec, design: Design, groupings: Groupings, rows: Rows, useful: list[Mask]
) -> _Tallies:
    """Of the rows whose groups are all `useful`."""

    def measure(batch: Batch) -> tuple[int, tuple[GroupSums, ...]]:
        is_left = _all_useful(groupings, useful, batch)
        values = product(is_left.astype(float), spec.roles.copies(batch))[None]
        if not spec.is_least_squares:
            values = np.vstack([values, values * (design.outcome(batch) != 0)])
        return int(is_left.sum()), tuple(each.sums(batch, values) for each in groupings.each)

    count, sums = rows.sweep(measure)
    return _Tallies(count, [each.dense() for each in sums])


def _is_useful(spec: Spec, size: Floats, events: Floats | None = None) -> Mask:
    if events is None:
        return size > 1
    return (events > 0) & (size > (events if spec.kind == "clogit" else 1))


def _all_useful(groupings: Groupings, useful: list[Mask], batch: Batch) -> Mask:
    pairs = zip(useful, groupings.codes(batch), strict=True)
    return reduce(np.logical_and, (flags.take(codes) for flags, codes in pairs))


def _why_idle(spec: Spec) -> str:
    if spec.kind == "clogit":
        return "in a group whose outcome never varies"
    if spec.kind == "poisson":
        return "alone in a group, or in one with only zeros"
    return "alone in a group"


def _note(spec: Spec, groupings: Groupings, useful: list[Mask], lost: int) -> Note:
    groups = listed(
        f"{np.count_nonzero(~flags):,} of {counted(len(flags), 'group')} of {grouping.label}"
        for grouping, flags in zip(groupings.each, useful, strict=True)
        if not flags.all()
    )
    return Note(
        "singletons" if spec.is_least_squares else "uninformative_groups",
        f"{counted(lost, 'row')} left out for being {_why_idle(spec)}: {groups} carried no "
        "information.",
    )
