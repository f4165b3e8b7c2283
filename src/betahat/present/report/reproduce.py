"""Python that writes the page again, when it is run beside the data."""

from pathlib import Path
from typing import Any

from betahat.analyse.selection.search import Search
from betahat.estimate.fit import Fit
from betahat.estimate.spec import KINDS, Spec
from betahat.present.explain.vocabulary import Vocabulary, file_labels

_LINE = 80


def source_name(fit: Fit) -> str | None:
    origin = fit.sample.rows.table.origin
    return None if origin is None else Path(origin).name


def script(words: Vocabulary, search: Search | None, title: str | None) -> str:
    fit, source = words.fit, source_name(words.fit)
    data = _literal(source) if source else "data"
    if reading := dict(fit.sample.rows.table.read_options):
        data = _call("bh.read", [data], reading)
    formula = (search or fit).spec.formula.text
    described = file_labels(fit)
    labels = {name: text for name, text in words.labels.items() if described.get(name) != text}
    wording = {"labels": labels or None, "units": dict(words.units) or None, "title": title}
    lines = ["import betahat as bh\n"]
    if source is None:
        lines.append("# data is the table that the model was fitted to.")
    lines.append(
        _call(f"model = bh.{fit.spec.kind}", [_literal(formula), data], _options(fit.spec))
    )
    if search:
        lines.append(_selection(search))
    lines.append(_call("model.report", ['"report.html"'], wording))
    return "\n".join(lines)


def _options(spec: Spec) -> dict[str, Any]:
    roles = spec.roles
    is_implied = spec.se == "clustered" or (spec.se == KINDS[spec.kind].default_se and not spec.cre)
    return {
        "weights": roles.weights,
        "freq": roles.freq,
        "se": None if is_implied else spec.se,
        "cluster": roles.cluster[0] if len(roles.cluster) == 1 else list(roles.cluster) or None,
        "time": roles.time,
        "lags": spec.lags,
        "event": spec.event,
        "firth": spec.firth or None,
        "cre": spec.cre,
    }


def _selection(search: Search) -> str:
    terms = search.spec.formula.terms
    options: dict[str, Any] = {
        "criterion": search.criterion,
        "keep": [terms[place].text for place in search.keep] or None,
    }
    if search.criterion == "p":
        options["enter"] = None if search.method == "backward" else search.enter
        options["leave"] = None if search.method == "forward" else search.leave
    if plan := search.plan:
        options |= {
            "folds": plan.folds,
            "group": plan.group,
            "time": plan.time,
            "seed": plan.seed or None,
        }
    return _call("model = model.select", [_literal(search.method)], options) + ".model"


def _literal(value: Any) -> str:
    text = repr(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


def _call(start: str, arguments: list[str], options: dict[str, Any]) -> str:
    given = [*arguments, *(f"{k}={_literal(v)}" for k, v in options.items() if v is not None)]
    if len(line := f"{start}({', '.join(given)})") <= _LINE:
        return line
    return "".join([f"{start}(\n", *(f"    {each},\n" for each in given), ")"])
