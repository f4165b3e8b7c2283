"""Puts the sections together and fills the template."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import escape

from betahat.analyse.selection.search import Search
from betahat.present.explain.framing import cautions, heading, held_equal
from betahat.present.report import (
    appendix,
    linearity,
    opening,
    prediction,
    relation,
    reproduce,
    sizes,
    synergy,
    variables,
)
from betahat.present.report.blocks import Answer, Missing, attempt
from betahat.present.report.study import Study
from betahat.present.summary import errors_phrase, model_name, rows_phrase
from betahat.version import __version__

_FOLDER = Path(__file__).parent


class Section(NamedTuple):
    id: str
    title: str
    answer: Answer


def _section(study: Study, id: str, title: str, work: Callable[[Study], Answer]) -> Section:
    found = attempt(partial(work, study))
    if isinstance(found, Missing):
        found = Answer("This could not be computed.", paragraphs=[found.reason], tone="quiet")
    return Section(id, title, found)


def page(study: Study, search: Search | None, title: str | None) -> str:
    words, fit, section = study.words, study.fit, partial(_section, study)
    names = fit.spec.formula.variables
    subject = words.event if fit.design.event else words.outcome
    pair = (
        f"between {subject} and {words.names(names, last='or')}"
        if 0 < len(names) <= 3
        else f"with {subject}"
    )
    questions = [
        section("relationship", f"Is there a relationship {pair}?", relation.existence),
        section("strength", "How strong is it?", relation.strength),
        section("variables", "Which variables matter?", variables.which),
        section("size", "How large is each association?", sizes.size),
        section("prediction", f"How well can we predict {words.outcome}?", prediction.accuracy),
        section("linearity", "Is the relationship linear?", linearity.linearity),
        section("synergy", "Is there synergy among the variables?", synergy.synergy),
    ]
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "unbroken": _unbroken}
    html = environment.get_template("page.html").render(
        title=title or heading(words),
        model=model_name(fit),
        formula=fit.spec.formula.text,
        facts=[rows_phrase(fit), errors_phrase(fit)],
        source=reproduce.source_name(fit),
        lead=opening.lead(study),
        pictures=opening.pictures(study),
        cautions=cautions(words, None),
        held=held_equal(words),
        data=section("data", "The data", appendix.data),
        questions=questions,
        checks=section("checks", "What may be wrong with the model?", appendix.checks),
        coefficients=section("coefficients", "Coefficients", appendix.coefficients),
        script=reproduce.script(words, search, title),
        version=__version__,
    )
    return _without_folder(html, fit.sample.rows.table.origin)


def _unbroken(text: str) -> str:
    """Keeps a line from breaking inside "p = 0.02", or between a sign and a currency symbol."""
    text = re.sub(r" ([=<]) ", "\u00a0\\1\u00a0", text)
    return re.sub(r"(?<=[−+])(?=[$£€¥]\d)", "\u2060", text)


def _without_folder(html: str, origin: str | None) -> str:
    """Notes and errors may name the data's path, which a reader of the page has no call to see."""
    if origin is None:
        return html
    given = Path(origin).expanduser()
    for folder in (given.resolve().parent, given.absolute().parent, given.parent):
        if folder.is_absolute() and folder != folder.parent:
            html = html.replace(escape(f"{folder}{os.sep}"), "")
    return html
