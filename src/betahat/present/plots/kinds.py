"""Each kind of plot: which models it suits, its options, and the panels it makes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyse.influence import Hat, is_perfect
from betahat.analyse.pictures.along import Along, along_column
from betahat.analyse.pictures.diagnostics import diagnostics
from betahat.analyse.pictures.views import as_list
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.errors import BetahatError, DataError, check_choice, listed, suggestion
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor
from betahat.present.plots.canvas import Panel
from betahat.present.plots.diagnostics import Diagnostics
from betahat.present.plots.estimates import coefficients_plot, effects_plot
from betahat.present.plots.lines import fit_plot, own_profile_plot, profile_plot
from betahat.present.plots.marks import Names

_FOR_EVENTS = ("roc", "calibration", "lift")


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
    return _called(
        partial(profile_plot, predictor, sample), predictor.design, sample, kind, options
    )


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
    fit: Fit, names: Names, kinds: Sequence[str], x: Any = None, leverage: Hat | None = None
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
    return [_diagnosed(fit, names, ["column"], name)[0] for name in as_list(x) or [x]]


def _time(fit: Fit, names: Names, *, x: Any = None) -> list[Panel]:
    return _diagnosed(fit, names, ["time"], fit.spec.roles.time if x is None else x)


def _checks(fit: Fit, names: Names) -> list[Panel]:
    shape = ["calibration", "roc"] if fit.spec.is_binary else ["qq", "spread"]
    try:
        leverage, last = fit.leverage(), "leverage"
    except BetahatError:  # It is not exact with these absorbed effects.
        leverage, last = None, "observed"
    kinds = ["residuals", *shape, last]
    if fit.spec.roles.time:
        kinds.append("time")
    kinds = [kind for kind in kinds if not _objection(fit, kind)]
    return _diagnosed(fit, names, kinds, fit.spec.roles.time, leverage)


_KINDS: dict[str, Callable[..., list[Panel]]] = {
    "checks": _checks,
    "fit": fit_plot,
    "profile": own_profile_plot,
    "residuals": _residuals,
    "time": _time,
    "effects": effects_plot,
    "coefficients": coefficients_plot,
    **{
        kind: partial(_only, kind)
        for kind in ("leverage", "qq", "spread", "observed", *_FOR_EVENTS)
    },
}
