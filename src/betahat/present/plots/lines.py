"""The plots of a model's lines: what their options ask for, and which bands they get."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.analyse.coefficients import coefficients
from betahat.analyse.pictures.curves import (
    BACKGROUND_ROWS,
    Curve,
    averaged_curves,
    fitted_curves,
    rival_of,
)
from betahat.analyse.pictures.points import drawn
from betahat.analyse.pictures.views import MOST_VIEWS, View, views
from betahat.data.columns import level_text
from betahat.design.sample import Sample
from betahat.errors import BetahatError, DataError, check_choice, listed
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor
from betahat.present.plots.canvas import Panel
from betahat.present.plots.fitted import Fitted
from betahat.present.plots.marks import Names

_Lines = tuple[View, list[Curve]]
_SHORT_NAMES = {"lpm": "Linear", "logit": "Logit", "probit": "Probit"}


def fit_plot(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None, adjust: bool = True,
    interval: str | None = "auto", level: float = 0.95, compare: bool | None = None,
) -> list[Panel]:  # fmt: skip
    _check_options(fit, interval, compare)
    shown = drawn(fit.sample.rows, fit.counts.used)
    chosen = views(fit.design, fit.sample, shown, _clearest_variables(fit), x, by, at)
    wants_rival = compare is not False and any(view.is_one_line for view in chosen)
    rival = rival_of(fit) if wants_rival else None
    rivals = (_SHORT_NAMES[fit.spec.kind], _SHORT_NAMES[rival.spec.kind]) if rival else None
    every = fitted_curves(fit, shown, chosen, level, adjust, rival)
    found = []
    for view, curves in _estimable(list(zip(chosen, every, strict=True)), were_named=x is not None):
        holds = view.holds_others
        # The band for a new row is drawn only where the points can be held against it.
        suits = _can_predict(fit) and view.is_one_line and (adjust or not holds)
        bands = "prediction" if interval == "auto" and suits else interval
        drawing = Fitted(
            names, view, [_with_bands(curve, bands) for curve in curves], bool(fit.smearing), level,
            holds and adjust, rivals if view.is_one_line else None,
        )  # fmt: skip
        found.append(drawing.panel(_held_note(names, view, at, "at their means"), fit.counts.used))
    return found


def _can_predict(fit: Fit) -> bool:
    return fit.spec.kind == "ols" and not fit.spec.roles.weights and not fit.spec.formula.absorbed


def _check_options(fit: Fit, interval: str | None, compare: bool | None) -> None:
    if interval is not None:
        bands = ("confidence", "prediction") if _can_predict(fit) else ("confidence",)
        check_choice("interval", interval, ["auto", *bands])
    if compare is not None and not (fit.spec.is_binary and isinstance(compare, bool)):
        raise BetahatError("compare takes True or False, and only for a binary outcome.")


def _estimable(pairs: list[_Lines], were_named: bool) -> list[_Lines]:
    unknown = [
        view.x.name
        for view, curves in pairs
        if np.isnan(np.hstack([c.estimate for c in curves])).all()
    ]
    if len(unknown) == len(pairs) or (unknown and were_named):
        raise DataError(
            f"The model has no estimate for moving {listed(unknown)} with the other variables "
            "held. Drop the collinear terms, or hold other values with at=."
        )
    return [(view, curves) for view, curves in pairs if view.x.name not in unknown]


def _with_bands(curve: Curve, interval: str | None) -> Curve:
    return curve._replace(
        confidence=curve.confidence if interval else None,
        prediction=curve.prediction if interval == "prediction" else None,
    )


def _clearest_variables(fit: Fit) -> list[str]:
    """All of them in the formula's order, or if they are many, by their largest t or z."""
    variables = list(fit.design.formula.variables)
    if len(variables) <= MOST_VIEWS:
        return variables
    sizes = coefficients(fit)["statistic"].abs().fill_null(0).to_numpy()
    terms = sorted(fit.design.terms, key=lambda term: -sizes[term.columns].max(initial=0))
    return list(dict.fromkeys(name for term in terms for name in term.term.names))


def _held_note(names: Names, view: View, at: Mapping[str, Any] | None, how: str) -> str:
    if not view.holds_others:
        return ""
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
    how = f"as observed, averaged over {over}"
    every = averaged_curves(predictor, sample, shown, chosen)
    undoes_scale = not isinstance(predictor, Fit) or bool(predictor.smearing)
    return [
        Fitted(names, view, curves, undoes_scale).panel(_held_note(names, view, at, how), rows)
        for view, curves in zip(chosen, every, strict=True)
    ]


def own_profile_plot(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None
) -> list[Panel]:
    return profile_plot(fit, fit.sample, names, x=x, by=by, at=at)
