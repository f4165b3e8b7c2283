"""Findings and remedies about single rows. They show both fits, and never advise deleting one."""

from collections.abc import Sequence

from betahat.analyse.checks.leverage import Leverage
from betahat.analyse.checks.outliers import Outliers
from betahat.analyse.checks.shifts import Shift
from betahat.errors import counted, listed
from betahat.present.checks.phrases import About, Words, pasteable
from betahat.present.checks.shape import GROSS_MISFIT, shape_remedy
from betahat.present.numbers import number

_ROWS_NAMED = 5


def outliers(about: About, found: Outliers, verdict: str) -> Words:
    kind = "studentised" if found.is_exact else "standardised"
    finding = (
        f"{counted(found.rows, 'row')} with a {kind} residual beyond ±3, where chance gives "
        f"{found.expected:,.1f}."
    )
    if not found.rows:
        return finding, None
    size = found.farthest.studentized
    how_far = f"at {size:,.1f}" if abs(size) < 1e4 else "and the others fit exactly"
    finding += f" The farthest is row {found.farthest.row + 1}, {how_far}."
    changes = []
    if about.fit.spec.is_least_squares:
        changes.append(f"the residual standard error is {found.narrowing:.0%} smaller")
    if found.shift:
        changes.append(_both_fits(about, found.shift))
    if changes:
        finding += f" Without {'it' if found.rows == 1 else 'them'} {', and '.join(changes)}."
    if found.is_tail:
        finding += " They look like a long tail of the errors, which does little harm."
    return finding, _outlier_remedy(about, found)


def _outlier_remedy(about: About, found: Outliers) -> str:
    if found.formula:
        return f"Fit {pasteable(found.formula)}."
    if cure := shape_remedy(about, GROSS_MISFIT):
        return f"The wrong shape may be what makes them stand out. {cure}"
    if found.is_tail:
        return 'Keep them. To see the tail: m.plot("qq").'
    listing = 'm.plot("residuals")'
    if found.is_exact:
        listing = 'm.influence().filter(pl.col("studentized").abs() > 3)'
    return (
        f"Look for recording errors, starting with row {found.farthest.row + 1}: "
        f"{listing}. If the values are right, keep them, and "
        "report both fits."
    )


def leverage(about: About, found: Leverage, verdict: str) -> Words:
    sentences = []
    if found.alone:
        sentences.append(
            f"Leverage is 1 in {_rows(found.alone, found.alone_count)}: such a row decides a "
            "coefficient by itself, so its influence cannot be measured."
        )
    if found.shift is None:
        return " ".join(sentences) or "The model has no slope for a row to move.", None
    rows = _rows(found.rows, len(found.rows))
    sentences.append(f"Without {rows} {_both_fits(about, found.shift)}.")
    if not found.alone:
        times = found.highest / found.mean
        sentences.append(f"The highest leverage is {times:,.1f} times the mean.")
    remedy = f"Look for recording errors in {rows}. If there are none, report both estimates"
    spec = about.fit.spec
    if found.formula:
        remedy += f", or fit {pasteable(found.formula)}"
    elif spec.se in ("classical", "HC0", "HC1") and len(found.rows) == 1 and not found.alone:
        remedy += ', or use se="HC3", which widens the errors by what each row moves'
    else:
        remedy += '. To see the rows: m.plot("leverage")'
    return " ".join(sentences), f"{remedy}."


def _both_fits(about: About, shift: Shift) -> str:
    design = about.fit.design
    is_slope = any(shift.column in term.columns and term.numerics for term in design.terms)
    before, after = _apart(shift.before, shift.after)
    return (
        f"the {about.name(design.names[shift.column])} {'slope' if is_slope else 'estimate'} "
        f"goes from {before} to {after}, a move of {shift.errors:,.1f} standard errors"
    )


def _rows(rows: Sequence[int], count: float) -> str:
    """Counted from 1, as in every message."""
    shown = [str(row + 1) for row in rows[:_ROWS_NAMED]]
    if count > len(shown):
        shown.append(f"{count - len(shown):,.0f} more")
    return f"{'row' if count == 1 else 'rows'} {listed(shown)}"


def _apart(before: float, after: float) -> tuple[str, str]:
    """Two numbers, with the fewest digits that tell them apart."""
    digits = next((d for d in range(2, 8) if number(before, d) != number(after, d)), 4)
    return number(before, digits), number(after, digits)
