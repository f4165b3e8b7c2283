"""Wald tests of linear hypotheses written in the model's own names."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress, pairwise

import numpy as np

from betahat.analyse.inference import Test, judged, testable, wald
from betahat.arrays import Floats
from betahat.data.columns import looks_numeric
from betahat.design.design import Design
from betahat.errors import BetahatError, FitError, FormulaError, counted, listed, suggestion
from betahat.estimate.fit import Fit
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Chain, Expression, Name, Unary, constant_number
from betahat.linalg.triangular import independent


def test_hypotheses(fit: Fit, hypotheses: str | Sequence[str]) -> Test:
    texts = [hypotheses] if isinstance(hypotheses, str) else hypotheses
    is_list = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
    if not is_list or not texts:
        raise BetahatError(
            'test takes a hypothesis such as "Radio = 4*TV", a term\'s name, or a list of them.'
        )
    design, solution = fit.design, fit.solution
    # Each row holds the multiples of the coefficients, then a constant; the whole is zero if true.
    rows = np.array([row for text in texts for row in _restrictions(fit, text)])
    if not len(rows):
        raise _no_estimate(texts)
    multiples, constants = rows[:, :-1], rows[:, -1]
    if (absent := multiples.any(axis=0) & ~solution.estimated).any():
        raise _no_estimate(compress(design.names, absent))
    gap = multiples @ design.unshifted(solution.beta) + constants
    plain = multiples @ design.unshifted(solution.span.root)
    chosen = multiples @ design.unshifted(fit.errors.root)
    distinct = _rank_revealed(plain)
    with_gap = _rank_revealed(np.column_stack([plain, gap / np.sqrt(fit.dispersion or 1)]))
    if with_gap.sum() > distinct.sum():
        raise BetahatError("The hypotheses contradict each other.")
    if not distinct.any():
        raise BetahatError("The hypothesis says nothing about any coefficient.")
    return checked_wald(fit, gap[distinct], plain[distinct], chosen[distinct])


def _no_estimate(names: Iterable[str]) -> FitError:
    return FitError(f"There is no estimate of {listed(names)} to test. See the model's notes.")


def checked_wald(fit: Fit, gap: Floats, plain: Floats, chosen: Floats) -> Test:
    statistic = wald(gap, plain, chosen)
    if statistic is None:
        raise FitError(
            f"The errors cannot support a test of {counted(len(gap), 'restriction')}: the "
            "covariance is singular, as happens with fewer clusters than restrictions. Test fewer, "
            "or use other errors."
        )
    return judged(fit, statistic, len(gap))


def _rank_revealed(rows: Floats) -> np.ndarray:
    return independent(rows.T, 1e-11 * np.linalg.norm(rows, axis=1))


def _restrictions(fit: Fit, text: str) -> list[Floats]:
    design = fit.design
    if (columns := _named_columns(design, text.strip())) is not None:
        return [np.eye(1, design.width + 1, column)[0] for column in testable(fit, columns)]
    rows: list[Floats] = []
    for equation in _with_places(design, text).split(","):
        sides = [
            _linear(_parsed(side, text, design), design, text) for side in re.split("==?", equation)
        ]
        rows += [left - right for left, right in pairwise(sides)] or sides
    return rows


def _named_columns(design: Design, text: str) -> list[int] | None:
    """The columns of the term with this name, else of every term in this variable."""
    spellings = {text, text.strip("`")}
    try:
        spellings.add(parse_expression(text).text)
    except FormulaError:
        spellings.add(_turned(text))
    terms = [term for term in design.terms if spellings & {term.term.label, term.term.text}]
    terms = terms or [term for term in design.terms if spellings.intersection(term.term.names)]
    return [column for term in terms for column in term.columns] if terms else None


def _with_places(design: Design, text: str) -> str:
    """The text with each coefficient's name, which may hold anything, replaced by its place."""
    places = {
        spelling: place for place, name in enumerate(design.names) for spelling in _spellings(name)
    }
    # A name that reads as a number needs its backticks.
    places |= {name: place for place, name in enumerate(design.names) if not looks_numeric(name)}
    bare = _unspaced(text)
    present = {name: place for name, place in places.items() if _unspaced(name) in bare}
    if not present:
        return text
    by_bare = {_unspaced(name): place for name, place in present.items()}
    longest_first = sorted(present, key=lambda name: -len(_unspaced(name)))
    names = "|".join(map(_pattern, longest_first))

    def place(found: re.Match[str]) -> str:
        return f"`#{present.get(found[0], by_bare[_unspaced(found[0])])}`"

    return re.sub(rf"(?<![\w.])(?:{names})(?![\w.\[])", place, text)


def _spellings(name: str) -> list[str]:
    """Other ways to type a coefficient's name."""
    others = [f"I({name})", f"`{name}`", name.replace("^", "**"), _turned(name)]
    return [other for other in others if other != name]


def _turned(interaction: str) -> str:
    return ":".join(reversed(interaction.split(":")))


def _unspaced(text: str) -> str:
    return re.sub(r"\s", "", text)


def _pattern(name: str) -> str:
    """In a call or a power, spaces do not matter."""
    if "(" not in name and "^" not in name:
        return re.escape(name)
    return r"\s*".join(map(re.escape, re.findall(r"\w+|\S", name)))


def _parsed(side: str, text: str, design: Design) -> Expression:
    try:
        return parse_expression(side)
    except FormulaError:
        raise FormulaError(
            f"{text!r} is not a linear equation in the coefficients, which are "
            f"{listed(design.names, 12)}."
        ) from None


def _linear(node: Expression, design: Design, text: str) -> Floats:
    row: Floats = np.zeros(design.width + 1)
    if (constant := constant_number(node)) is not None:
        row[-1] = constant
        return row
    if isinstance(node, Name):
        if not re.fullmatch(r"#\d+", node.name) or int(node.name[1:]) >= design.width:
            raise FormulaError(
                f"The model has no coefficient {node.name!r}. {suggestion(node.name, design.names)}"
            )
        row[int(node.name[1:])] = 1
        return row
    if isinstance(node, Unary) and node.operator == "-":
        return -_linear(node.operand, design, text)
    nonlinear = FormulaError(
        f"{text!r} is not a linear equation: add coefficients, and multiply them only by numbers."
    )
    if not isinstance(node, Chain):
        raise nonlinear
    row = _linear(node.operands[0], design, text)
    for operator, operand in node.steps():
        other = _linear(operand, design, text)
        if operator in "+-":
            row = row + other if operator == "+" else row - other
        elif operator == "*" and not (row[:-1].any() and other[:-1].any()):
            row = row * other[-1] if row[:-1].any() else other * row[-1]
        elif operator == "/" and other[-1] and not other[:-1].any():
            row = row / other[-1]
        else:
            raise nonlinear
    return row
