"""Finds the rows whose outcome some combination of columns decides exactly.

Only rows that a diverging fit already predicts almost surely can be separated, and a separating
direction must be zero on all the others. That leaves a small space to search, by a linear program
that adds violated rows pass by pass. What it finds is a proof, not a guess from large estimates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Roles
from betahat.errors import FitError, Note, counted, listed
from betahat.estimate.families import Binary, Family
from betahat.estimate.span import Triangle, unestimable, weighted_triangle

_NEARLY_SURE = 0.01
_ZERO = 1e-9
_ROWS_PER_BATCH = 200

Signed = Callable[[Batch], Floats]


@dataclass(frozen=True)
class Separation:
    direction: Floats
    count: int
    first_rows: list[int]
    rest: Rows


def find_separation(
    design: Design, family: Family, roles: Roles, rows: Rows, whole: Triangle, beta: Floats
) -> Separation | None:
    def is_sure(batch: Batch) -> Mask:
        y = design.outcome(batch)
        miss = np.abs(y - family.mean(design.block(batch).times(beta) + design.offset(batch)))
        is_near: Mask = miss < _NEARLY_SURE
        return is_near if isinstance(family, Binary) else is_near & (y == 0)

    space = _free_directions(design, roles, rows.where(lambda batch: ~is_sure(batch)), whole)
    if not space.size:
        return None

    def signed(batch: Batch) -> Floats:
        """The rows in that space, turned so that a separating direction makes none negative."""
        along = design.block(batch).times(space) * (2 * design.outcome(batch) - 1)
        return along[:, np.abs(along).max(axis=0) > _ZERO]

    weights = _widest_direction(
        rows.where(is_sure).sized_for(space.shape[1]), signed, space.shape[1]
    )
    if weights is None:
        return None
    # Scaled so that what counts as zero here is what counts as zero in predictions.
    direction = space @ weights * 100

    def is_separated(batch: Batch) -> Mask:
        return unestimable(design.block(batch).times(direction)[None])

    def tally(batch: Batch) -> tuple[int, int, list[int]]:
        separated = batch.row[is_separated(batch)]
        return len(batch), len(separated), (separated[:6] + 1).tolist()

    seen, count, first_rows = rows.sweep(tally)
    if count == seen:
        raise _complete(design, np.abs(direction) * np.linalg.norm(whole.factor, axis=0))
    rest = rows.where(lambda batch: ~is_separated(batch))
    return Separation(direction, count, first_rows, rest) if count else None


def _free_directions(design: Design, roles: Roles, unsure: Rows, whole: Triangle) -> Floats:
    """Combinations of kept columns that are zero on the unsure rows, scaled to unit length in X."""
    kept = whole.span.kept
    if unsure.sweep(len) is None:
        space = whole.span.root
    else:
        span = weighted_triangle(design, roles, unsure).span
        space = span.aliases[:, kept[~span.kept]]
    scaled: Floats = space / np.linalg.norm(whole.factor @ space, axis=0) * np.sqrt(whole.weight)
    return scaled


def _widest_direction(rows: Rows, signed: Signed, size: int) -> Floats | None:
    """A direction that is positive on every row that any can be, and negative on none."""
    from scipy.optimize import linprog

    found, constraints = np.zeros(size), np.zeros((0, size))

    def not_yet_positive(batch: Batch) -> Floats:
        along = signed(batch)
        along = along[:, found @ along <= 10 * _ZERO]
        pull: Floats = (along / np.linalg.norm(along, axis=0)).sum(axis=1)
        return pull

    while (objective := rows.sweep(not_yet_positive)) is not None and objective.any():
        while True:
            tolerances: Any = {"primal_feasibility_tolerance": _ZERO / 10}
            best = linprog(
                -objective,
                -constraints,
                np.zeros(len(constraints)),
                bounds=(-1, 1),
                options=tolerances,
            )
            if not best.success or -best.fun < 100 * _ZERO:
                return found if found.any() else None
            violated = rows.sweep(partial(_worst, signed, best.x))
            more = np.unique(np.vstack([constraints, *violated]), axis=0)
            if len(more) == len(constraints):
                break
            constraints = more
        found = found + best.x
    return found if found.any() else None


def _worst(signed: Signed, direction: Floats, batch: Batch) -> list[Floats]:
    along = signed(batch)
    margin = direction @ along
    worst = np.argsort(margin)[:_ROWS_PER_BATCH]
    return [along[:, worst[margin[worst] < -_ZERO]].T]


def _terms(design: Design, columns: Mask) -> list[str]:
    return [term.term.label for term in design.terms if columns[term.columns].any()]


def _complete(design: Design, shares: Floats) -> FitError:
    terms = listed(_terms(design, shares > 0.01 * shares.max()))
    return FitError(
        f"The outcome is completely separated by {terms}: every row is predicted exactly, so no "
        "estimate is finite. Check that no predictor restates the outcome, or use logit with "
        "firth=True."
    )


def separation_note(
    design: Design, infinite: Mask, found: Sequence[Separation], can_firth: bool
) -> Note:
    count = sum(each.count for each in found)
    rows = sorted(row for each in found for row in each.first_rows)[:5]
    shown = ", ".join(map(str, rows)) + (", …" if count > 5 else "")
    text = (
        f"Separation: the outcome is decided exactly by {listed(_terms(design, infinite))} in "
        f"{counted(count, 'row')} ({shown}). There is no "
        f"finite estimate for {listed(compress(design.names, infinite))}; the others come from the "
        "remaining rows."
    )
    if can_firth:
        text += " firth=True gives finite estimates."
    return Note("separation", text, warns=True)
