"""The plots of a model's lines: what their options ask for, and which bands they get."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.analyse.coefficients import coefficients
from betahat.analyse.pictures.curves import (
    BACKGROUND_ROWS,
    averaged_curves,
    fitted_curves,
    rival_of,
)
from betahat.analyse.pictures.points import drawn
from betahat.analyse.pictures.views import MOST_VIEWS, views
from betahat.design.levels import level_text
from betahat.design.sample import Sample
from betahat.errors import BetahatError, DataError, check_choice, listed
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor
from betahat.present.plots.canvas import Panel
from betahat.present.plots.fitted import Fitted
from betahat.present.plots.marks import Names

_SHORT_NAMES = {"lpm": "Linear", "logit": "Logit", "probit": "Probit"}


def fit_plot(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None, adjust: bool = True,
    interval: str | None = "auto", level: float = 0.95, compare: bool | None = None,
) -> list[Panel]:  # fmt: skip
    absorbs = bool(fit.design.formula.absorbed)
    can_predict = fit.spec.kind == "ols" and not fit.spec.roles.weights and not absorbs
    if interval is not None:
        check_choice("interval", interval, ["auto", "confidence", *["prediction"] * can_predict])
    if compare is not None and not (fit.spec.is_binary and isinstance(compare, bool)):
        raise BetahatError("compare takes True or False, and only for a binary outcome.")
    shown = drawn(fit.sample.rows, fit.counts.used)
    chosen = views(fit.design, fit.sample, shown, _clearest_variables(fit), x, by, at)
    rival = (
        rival_of(fit) if compare is not False and any(view.is_one_line for view in chosen) else None
    )
    rivals = (_SHORT_NAMES[fit.spec.kind], _SHORT_NAMES[rival.spec.kind]) if rival else None
    found: list[Panel] = []
    unknown: list[str] = []
    for view, curves in zip(
        chosen, fitted_curves(fit, shown, chosen, level, adjust, rival), strict=True
    ):
        if all(np.isnan(curve.estimate).all() for curve in curves):
            unknown.append(view.x.name)
            continue
        holds = view.holds_others or absorbs
        # The band for a new row is drawn only where the points can be held against it.
        suits = can_predict and view.is_one_line and (adjust or not holds)
        if not (interval == "prediction" or (interval == "auto" and suits)):
            curves = [curve._replace(prediction=None) for curve in curves]
        if interval is None:
            curves = [curve._replace(confidence=None) for curve in curves]
        note = _held_note(names, at, "at their means") if holds else ""
        beside = rivals if view.is_one_line else None
        drawing = Fitted(names, view, curves, bool(fit.smearing), level, holds and adjust, beside)
        found.append(drawing.panel(note, fit.counts.used))
    if not found or (unknown and x is not None):
        raise DataError(
            f"The model has no estimate for moving {listed(unknown)} with "
            "the other variables held. Drop the collinear terms, or hold other values with at=."
        )
    return found


def _clearest_variables(fit: Fit) -> list[str]:
    """All of them in the formula's order, or if they are many, by their largest t or z."""
    variables = list(fit.design.formula.variables)
    if len(variables) <= MOST_VIEWS:
        return variables
    sizes = coefficients(fit)["statistic"].abs().fill_null(0).to_numpy()
    terms = sorted(fit.design.terms, key=lambda term: -sizes[term.columns].max(initial=0))
    return list(dict.fromkeys(name for term in terms for name in term.term.names))


def _held_note(names: Names, at: Mapping[str, Any] | None, how: str) -> str:
    given = "".join(f"{names(name)} = {level_text(value)}; " for name, value in (at or {}).items())
    return f"{given}{'other' if given else 'Other'} variables {how}"


def profile_plot(
    predictor: Predictor,
    sample: Sample,
    names: Names,
    *,
    x: Any = None,
    by: Any = None,
    at: Any = None,
) -> list[Panel]:
    design, rows = predictor.design, sample.counts.used
    shown = drawn(sample.rows, rows)
    chosen = views(design, sample, shown, list(design.formula.variables), x, by, at)
    over = "all rows" if rows <= BACKGROUND_ROWS else f"about {BACKGROUND_ROWS} rows"
    note = _held_note(names, at, f"as observed, averaged over {over}")
    undoes_scale = not isinstance(predictor, Fit) or bool(predictor.smearing)
    return [
        Fitted(names, view, curves, undoes_scale).panel(note * view.holds_others, rows)
        for view, curves in zip(
            chosen, averaged_curves(predictor, sample, shown, chosen), strict=True
        )
    ]


def own_profile_plot(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None
) -> list[Panel]:
    return profile_plot(fit, fit.sample, names, x=x, by=by, at=at)
