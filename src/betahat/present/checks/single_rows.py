"""Findings and remedies about single rows. None advises deleting a row."""

from collections.abc import Sequence

from betahat.analyse.checks.leverage import Leverage
from betahat.analyse.checks.outliers import Outliers
from betahat.errors import counted, listed
from betahat.present.checks.phrases import About, Words, pasteable
from betahat.present.checks.shape import GROSS_MISFIT, shape_remedy
from betahat.present.numbers import number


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
    if about.fit.spec.is_least_squares:
        whom = "it" if found.rows == 1 else "them"
        finding += f" Without {whom} the residual standard error is {found.narrowing:.0%} smaller."
    if found.formula:
        return finding, f"Fit {pasteable(found.formula)}."
    if cure := shape_remedy(about, GROSS_MISFIT):
        return finding, f"The wrong shape may be what makes them stand out. {cure}"
    remedy = f"Look for recording errors, starting with row {found.farthest.row + 1}"
    listing = ': m.influence().filter(pl.col("studentized").abs() > 3)' * found.is_exact
    return finding, f"{remedy}{listing}. If the values are right, keep them."


def leverage(about: About, found: Leverage, verdict: str) -> Words:
    sentences, shift = [], found.shift
    if found.alone:
        rows = _rows(found.alone, found.alone_count)
        sentences.append(
            f"Leverage is 1 in {rows}: such a row decides a coefficient by itself, so its "
            "influence cannot be measured."
        )
    if shift is None:
        return " ".join(sentences) or "The model has no slope for a row to move.", None
    rows = _rows(shift.rows, len(shift.rows))
    before, after = _apart(shift.before, shift.after)
    is_slope = any(shift.column in t.columns and t.numerics for t in about.fit.design.terms)
    term = about.name(about.fit.design.names[shift.column])
    sentences.append(
        f"Without {rows} the {term} {'slope' if is_slope else 'estimate'} goes from "
        f"{before} to {after}, a move of {shift.errors:,.1f} standard errors."
    )
    if not found.alone:
        sentences.append(
            f"The highest leverage is {found.highest / found.mean:,.1f} times the mean."
        )
    remedy = f"Look for recording errors in {rows}. If there are none, report both estimates"
    if found.formula:
        remedy += f", or fit {pasteable(found.formula)}"
    return " ".join(sentences), f"{remedy}."


def _rows(rows: Sequence[int], count: float) -> str:
    """Counted from 1, as in every message."""
    shown = [str(row + 1) for row in rows[:5]]
    shown += [f"{count - len(shown):,.0f} more"] * (count > len(shown))
    return f"row{'s' * (count > 1)} {listed(shown)}"


def _apart(before: float, after: float) -> tuple[str, str]:
    """Two numbers, with the fewest digits that tell them apart."""
    digits = next((d for d in range(2, 8) if number(before, d) != number(after, d)), 4)
    return number(before, digits), number(after, digits)
