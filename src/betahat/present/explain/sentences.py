"""The sentences for one variable."""

import math
from collections.abc import Sequence

from betahat.analyse.reading.differences import Difference, Estimate, Pair, Step
from betahat.analyse.reading.findings import Finding, Partner, Slice
from betahat.errors import listed
from betahat.present.explain.rounding import share, short
from betahat.present.explain.vocabulary import Vocabulary

_MOST_LISTED = 5


def line(words: Vocabulary, finding: Finding) -> str:
    """The average difference, then how it varies."""
    sentences = [headline(words, finding)]
    if _is_stepped(finding) and finding.has_estimate:
        sentences += [_jump(words, each) for each in finding.differences[1:]]
    if finding.along:
        sentences.append(_along(words, finding))
        sentences += _turns(words, finding)
    sentences += [
        _by_partner(words, finding, partner) for partner in finding.partners if partner.slices
    ]
    others = [partner.name for partner in finding.partners if not partner.slices]
    if others and finding.has_estimate:
        sentences.append(
            f"The model lets this vary with {words.names(others)}; effects(at=…) gives the figures."
        )
    return " ".join(sentences)


def headline(words: Vocabulary, finding: Finding) -> str:
    """One sentence that can stand alone."""
    differences = finding.differences
    if not finding.has_estimate:
        return _no_estimate(words, finding)
    if _is_stepped(finding) or (len(differences) == 1 and (finding.levels or 0) <= 2):
        return _single(words, finding, differences[0])
    return _several(words, finding)


def _is_stepped(finding: Finding) -> bool:
    return any(isinstance(each.of, Step) for each in finding.differences[:1])


def _no_estimate(words: Vocabulary, finding: Finding) -> str:
    if finding.levels == 1:
        reason = "it has one value in the rows used"
    elif not finding.differences:
        reason = "a term has no value at the points that would be compared"
    elif words.fit.solution.separation is not None:
        reason = "it predicts some rows perfectly, or cannot be told apart from the other terms"
    elif partners := [each.name for each in finding.partners if each.slices]:
        reason = f"an average needs combinations with {words.names(partners)} that the rows lack"
    else:
        reason = "in these rows it cannot be told apart from the rest of the model"
    return f"There is no estimate for {words.name(finding.variable)}: {reason}."


def _comparison(words: Vocabulary, difference: Difference) -> str:
    """The subject of a sentence."""
    of, name = difference.of, words.name(difference.variable)
    if isinstance(of, Step):
        return words.step(difference.variable, of)
    condition, is_condition, truth = of.level.rpartition(": ")
    if is_condition and {truth, of.base} == {"True", "False"}:
        condition = condition[2:-1] if condition.startswith("I(") else condition
        return f"{condition} being {truth.lower()}, against {of.base.lower()},"
    return f"{name} = {of.level}, against {of.base},"


def _single(words: Vocabulary, finding: Finding, difference: Difference) -> str:
    estimate, comparison = difference.estimate, _comparison(words, difference)
    if estimate is None:
        return _no_estimate(words, finding)
    opening = comparison  # A user's name keeps its case.
    if finding.is_average:
        opening = f"On average, {comparison}"
    elif isinstance(difference.of, Step):
        opening = comparison[0].upper() + comparison[1:]
    if not any(estimate):
        return f"{opening} goes with no difference in the fitted {words.outcome}."
    if estimate.is_clear or words.fit.selected:
        elasticity = _elasticity(words, finding, difference)
        return f"{opening} goes with {moved(words, estimate)}{elasticity}."
    return _undecided(words, finding, comparison, estimate)


def _undecided(words: Vocabulary, finding: Finding, comparison: str, estimate: Estimate) -> str:
    opening = "The data cannot tell whether"
    if finding.is_average:
        opening += ", on average,"
    if finding.is_average and words.is_clear(finding.test):  # Rises and falls cancel.
        opening = (
            f"{words.name(finding.variable)} is related to the outcome, but the data cannot tell "
            "whether, on average,"
        )
    subject = (
        "a higher or lower probability"
        if words.measure == "points"
        else f"higher or lower {words.subject}"
    )
    return (
        f"{opening} {comparison} goes with {subject}: the estimate is "
        f"{words.signed(estimate, True)}, which rules out only differences beyond that range."
    )


def moved(words: Vocabulary, estimate: Estimate) -> str:
    """As 'wage lower by 3 (95% interval 2 to 4)'."""
    falls = estimate.value < 0
    size = Estimate(-estimate.value, -estimate.high, -estimate.low) if falls else estimate
    value, low, high = words.digits(size)
    return (
        f"{words.subject} {'lower' if falls else 'higher'} by {words.amount(value)} "
        f"({words.interval} {words.brief(low)} to {words.brief(high)})"
    )


def _elasticity(words: Vocabulary, finding: Finding, difference: Difference) -> str:
    if words.measure != "percent" or difference.of != Step(1, "percent") or not difference.estimate:
        return ""
    value = math.log1p(difference.estimate.value / 100) / math.log(1.01)
    return f", an {'average ' if finding.is_average else ''}elasticity of {short(value)}"


def _jump(words: Vocabulary, difference: Difference) -> str:
    size = f"is {words.signed(difference.estimate)}" if difference.estimate else "has no estimate"
    return f"The model also allows a jump: for {_comparison(words, difference)} it {size}."


def _several(words: Vocabulary, finding: Finding) -> str:
    """The verdict comes from the joint test, so the choice of base cannot change it."""
    name = words.name(finding.variable)
    subject = {"points": "the probability", "odds": "the odds"}.get(words.measure, words.subject)
    differs = "differ" if words.measure == "odds" else "differs"
    count = finding.levels or len(finding.differences) + 1
    groups = f"the {count:,} {'levels' if finding.levels else 'bands'} of {name}"
    opening = {
        True: f"Across {groups}, {subject} {differs}",
        False: f"The data cannot tell whether {subject} {differs} across {groups}",
        None: f"The model compares {subject} across {groups}",
    }[words.is_clear(finding.test)]
    pairs = [(each.of, each.estimate) for each in finding.differences if isinstance(each.of, Pair)]
    known = [(of.level, estimate) for of, estimate in pairs if estimate]
    if len(pairs) < count - 1:
        start = f"of two common ones, against {pairs[0][0].base}, the difference is"
    else:
        verb = "differences run from" if len(known) > _MOST_LISTED else "difference is"
        start = f"against {pairs[0][0].base}, the {'average ' if finding.is_average else ''}{verb}"
    unknown = [of.level for of, estimate in pairs if not estimate]
    missing = f"; there is no estimate for {listed(unknown)}" if unknown else ""
    return (
        f"{opening}: {start} "
        f"{_figures(words, [(f'for {level}', each) for level, each in known], True)}{missing}."
    )


def _figures(
    words: Vocabulary, figures: Sequence[tuple[str, Estimate]], in_full: bool = False
) -> str:
    """Each estimate and where it holds; of many, the least and the greatest."""
    is_range = len(figures) > _MOST_LISTED
    if is_range:
        figures = [pick(figures, key=lambda each: each[1].value) for pick in (min, max)]
    beside = [each for _, each in figures]
    texts = [
        f"{words.signed(each, in_full and not i, beside)} {where}"
        for i, (where, each) in enumerate(figures)
    ]
    return listed(texts, last="to" if is_range else "and")


def _by_slice(words: Vocabulary, held: str, slices: Sequence[Slice], place: int = 0) -> str:
    figures: list[tuple[str, Estimate]] = []
    for value, differences in slices:
        if estimate := differences[place].estimate:
            text = words.with_unit(held, words.value(held, value))
            in_full = not figures or len(slices) > _MOST_LISTED
            later = (
                f"at {text}"
                if len(slices) > 2 and held not in words.fit.sample.levels
                else f"where it is {text}"
            )
            where = f"where {words.name(held)} is {text}" if in_full else later
            figures.append((where, estimate))
    if not figures:
        return "has no estimate"
    return f"{'runs from' if len(figures) > _MOST_LISTED else 'is'} {_figures(words, figures)}"


def _along(words: Vocabulary, finding: Finding) -> str:
    return (
        "The model lets this vary along a curve: it "
        f"{_by_slice(words, finding.variable, finding.along)}."
    )


def _turns(words: Vocabulary, finding: Finding) -> list[str]:
    name, turns = finding.variable, finding.turns
    if not turns or words.is_clear(finding.test) is False:
        return []
    curve = (
        "With the other variables at their means, the fitted curve"
        if finding.partners
        else "The fitted curve"
    )
    extent = words.fit.design.extents[name]
    span = extent.high - extent.low
    if len(turns) > 1:
        places = words.aligned(name, [turn.value for turn in turns], span)
        return [f"{curve} turns near {listed(places)}; a slight turn may be chance."]
    (turn,) = turns
    is_placed = turn.low > extent.low or turn.high < extent.high
    value, *ends = words.aligned(name, turn[:3] if is_placed else turn[:1], span)
    interval = " to ".join(ends) or "though the data cannot place it"
    return [
        f"{curve} {'peaks' if turn.is_peak else 'is lowest'} near {words.with_unit(name, value)} "
        f"({interval}), with {share(turn.share_above, 0)} of the rows above that."
    ]


def _by_partner(words: Vocabulary, finding: Finding, partner: Partner) -> str:
    other, differences = words.name(partner.name), finding.differences
    # A probability's slopes vary with every variable; the test is of the product alone.
    is_curved = words.measure == "points" and not words.fit.spec.is_least_squares
    doubt = f"the interaction with {other} is needed" if is_curved else f"this depends on {other}"
    opening = {
        True: f"This depends on {other}",
        False: f"The data cannot tell whether {doubt}",
        None: f"The model lets this vary with {other}",
    }[words.is_clear(partner.test)]

    def figures(place: int, of: Step | Pair) -> str:
        which = f"for {of.level} " if isinstance(of, Pair) and differences[1:] else ""
        return f"{which}it {_by_slice(words, partner.name, partner.slices, place)}"

    return f"{opening}: {'; '.join(figures(i, each.of) for i, each in enumerate(differences))}."
