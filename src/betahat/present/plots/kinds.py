"""Each kind of plot: which models it suits, its options, and the panels it makes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyse.coefficients import coefficients
from betahat.analyse.influence import is_perfect
from betahat.analyse.pictures.along import Along, along_column
from betahat.analyse.pictures.curves import (
    BACKGROUND_ROWS,
    averaged_curves,
    fitted_curves,
    rival_of,
)
from betahat.analyse.pictures.diagnostics import Leverage, diagnostics
from betahat.analyse.pictures.points import drawn
from betahat.analyse.pictures.views import MOST_VIEWS, as_list, views
from betahat.design.design import Design
from betahat.design.levels import level_text
from betahat.design.sample import Sample
from betahat.errors import BetahatError, DataError, check_choice, listed, suggestion
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor
from betahat.present.plots.canvas import Panel
from betahat.present.plots.diagnostics import Diagnostics
from betahat.present.plots.estimates import coefficients_plot, effects_plot
from betahat.present.plots.fitted import Fitted
from betahat.present.plots.marks import Names

_FOR_EVENTS = ("roc", "calibration", "lift")
_SHORT_NAMES = {"lpm": "Linear", "logit": "Logit", "probit": "Probit"}


def panels(fit: Fit, kind: str, /, **options: Any) -> list[Panel]:
    check_choice("kind", kind, _KINDS)
    if reason := _objection(fit, kind):
        raise BetahatError(f'plot("{kind}") does not suit this model: {reason}')
    return _called(partial(_KINDS[kind], fit), fit.design, fit.sample, kind, options)


def predictor_panels(
    predictor: Predictor, sample: Sample, kind: str, /, **options: Any
) -> list[Panel]:
    """For a model that can only predict."""
    check_choice("kind", kind, ("fit", "profile"))
    return _called(partial(_profile, predictor, sample), predictor.design, sample, kind, options)


def _called(
    make: Callable[..., list[Panel]],
    design: Design,
    sample: Sample,
    kind: str,
    options: dict[str, Any],
) -> list[Panel]:
    parameters = inspect.signature(make).parameters
    known = [*list(parameters)[1:], "labels", "title"]
    for name, value in options.items():
        if name not in known:
            raise BetahatError(
                f'plot("{kind}") has no option {name!r}. It takes {listed(known, 20)}.'
            )
        is_switch = name in parameters and isinstance(parameters[name].default, bool)
        if is_switch and not isinstance(value, bool):
            raise BetahatError(f"{name} must be True or False, not {value!r}.")
    names, title = _names(design, sample, options.pop("labels", None)), options.pop("title", None)
    with np.errstate(all="ignore"):  # What is undefined is left out of the picture.
        first, *rest = make(names, **options)
    return [first if title is None else replace(first, title=str(title)), *rest]


def _names(design: Design, sample: Sample, labels: Any) -> Names:
    if not isinstance(labels, Mapping | None):
        raise BetahatError(
            f'labels gives a name by column, like {{"educ": "Schooling"}}, not {labels!r}.'
        )
    parts = (design.formula.outcome, *design.formula.parts)
    known = dict.fromkeys([*sample.rows.table.names, *design.names, *(part.text for part in parts)])
    for name in labels or ():
        if name not in known:
            raise BetahatError(
                f"labels names {name!r}, which is no column or term. {suggestion(str(name), known)}"
            )
    return Names(design, {name: str(label) for name, label in (labels or {}).items()})


def _objection(fit: Fit, kind: str) -> str | None:
    spec = fit.spec
    if spec.kind == "clogit" and kind not in ("coefficients", "effects"):
        return 'a conditional logit has no probability for a row. Use "coefficients" or "effects".'
    if kind in _FOR_EVENTS and not spec.is_binary:
        return 'it needs a binary outcome, fitted by logit, probit or lpm. Use "observed".'
    if kind == "spread" and spec.is_binary:
        return 'the spread of a binary outcome follows from its mean. Use "residuals".'
    if kind in ("qq", "spread", "leverage") and is_perfect(fit):
        return "the fit is perfect, so its residuals are only rounding."
    if kind == "leverage" and spec.is_least_squares and fit.df_resid < 2:
        return "there are too few rows to leave one out."
    return None


def _diagnosed(
    fit: Fit, names: Names, kinds: Sequence[str], x: Any = None, leverage: Leverage | None = None
) -> list[Panel]:
    along: Along | None
    rows, along = (fit.sample.rows, None) if x is None else along_column(fit.sample, x)
    needed = {"observed" if kind in _FOR_EVENTS else kind for kind in kinds}
    if "leverage" in needed:
        needed, leverage = needed | {"remote"}, leverage or fit.leverage()
    clouds = diagnostics(fit, needed, rows, along, leverage)
    if along and not any(clouds[kind].bins.size.any() for kind in needed & {"time", "column"}):
        raise DataError(f"x={along.name!r} has no values in the rows used.")
    return [getattr(Diagnostics(fit, names, clouds, along), kind)() for kind in kinds]


def _only(kind: str, fit: Fit, names: Names) -> list[Panel]:
    return _diagnosed(fit, names, [kind])


def _residuals(fit: Fit, names: Names, *, x: Any = None) -> list[Panel]:
    if x is None:
        return _diagnosed(fit, names, ["residuals"])
    return [
        panel for name in as_list(x) or [x] for panel in _diagnosed(fit, names, ["column"], name)
    ]


def _time(fit: Fit, names: Names, *, x: Any = None) -> list[Panel]:
    return _diagnosed(fit, names, ["time"], fit.spec.roles.time if x is None else x)


def _checks(fit: Fit, names: Names) -> list[Panel]:
    shape = ["calibration", "roc"] if fit.spec.is_binary else ["qq", "spread"]
    try:
        leverage, last = fit.leverage(), "leverage"
    except BetahatError:  # It is not exact with these absorbed effects.
        leverage, last = None, "observed"
    kinds = ["residuals", *shape, last, *["time"] * bool(fit.spec.roles.time)]
    kinds = [kind for kind in kinds if not _objection(fit, kind)]
    return _diagnosed(fit, names, kinds, fit.spec.roles.time, leverage)


def _fit(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None, adjust: bool = True,
    interval: str | None = "auto", level: float = 0.95, compare: bool = True,
) -> list[Panel]:  # fmt: skip
    absorbs = bool(fit.design.formula.absorbed)
    can_predict = fit.spec.kind == "ols" and not fit.spec.roles.weights and not absorbs
    if interval is not None:
        check_choice("interval", interval, ["auto", "confidence", *["prediction"] * can_predict])
    shown = drawn(fit.sample.rows, fit.counts.used)
    chosen = views(fit.design, fit.sample, shown, _clearest_variables(fit), x, by, at)
    rival = rival_of(fit) if compare and any(view.is_one_line for view in chosen) else None
    rivals = rival and (_SHORT_NAMES[fit.spec.kind], _SHORT_NAMES[rival.spec.kind])
    found = []
    for view, curves in zip(
        chosen, fitted_curves(fit, shown, chosen, level, adjust, rival), strict=True
    ):
        if all(np.isnan(curve.estimate).all() for curve in curves):
            continue
        holds = view.holds_others or absorbs
        # The band for a new row is drawn only where the points can be held against it.
        suits = can_predict and view.is_one_line and (adjust or not holds)
        if not (interval == "prediction" or (interval == "auto" and suits)):
            curves = [curve._replace(prediction=None) for curve in curves]
        if interval is None:
            curves = [curve._replace(confidence=None) for curve in curves]
        note = _held_note(names, at, "at their means") if holds else ""
        note += " The band leaves out the absorbed effects' error." * (absorbs and bool(interval))
        beside = rivals if view.is_one_line else None
        drawing = Fitted(names, view, curves, bool(fit.smearing), level, holds and adjust, beside)
        found.append(drawing.panel(note, fit.counts.used))
    if not found:
        raise DataError(
            f"The model has no estimate for moving {listed(view.x.name for view in chosen)} with "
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
    return f"{given}{'other' if given else 'Other'} variables {how}."


def _profile(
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


def _own_profile(
    fit: Fit, names: Names, *, x: Any = None, by: Any = None, at: Any = None
) -> list[Panel]:
    return _profile(fit, fit.sample, names, x=x, by=by, at=at)


_KINDS: dict[str, Callable[..., list[Panel]]] = {
    "checks": _checks,
    "fit": _fit,
    "profile": _own_profile,
    "residuals": _residuals,
    "time": _time,
    "effects": effects_plot,
    "coefficients": coefficients_plot,
    **{
        kind: partial(_only, kind)
        for kind in ("leverage", "qq", "spread", "observed", *_FOR_EVENTS)
    },
}
