"""The sentences around the variables' own: what is compared, the fit, and the caveats."""

from betahat.analyse.coefficients import stats
from betahat.errors import listed
from betahat.present.explain.rounding import share, short
from betahat.present.explain.vocabulary import Vocabulary


def heading(words: Vocabulary) -> str:
    return f"What goes with {words.event if words.fit.design.event else words.outcome}"


def held_equal(words: Vocabulary) -> str:
    formula = words.fit.spec.formula
    if not formula.variables:
        return "The model has no variables to compare."
    held = ["the model's other variables"] * (len(formula.variables) > 1)
    held += [words.expression(node) for node in formula.offsets]
    if group := words.fit.spec.cre:
        held.append(f"each {words.name(group)}'s own means")
    groups = [" × ".join(map(words.name, term.names)) for term in formula.absorbed]
    within = f"is made within the same {listed(groups)}" * bool(groups)
    holding = f"holds {listed(held)} equal" * bool(held)
    how = listed(filter(None, [within, holding]))
    first = f"Each comparison {how}." if how else "Nothing else is held equal."
    return (
        f"{first} These are associations: changing a variable need not bring the same difference."
    )


def scale_note(words: Vocabulary, base_rate: float) -> str | None:
    """What the amounts are amounts of."""
    if words.measure == "points":
        return (
            f"{words.event} in {share(base_rate)} of the rows used; differences are percentage "
            "points of that probability, averaged over the rows."
        )
    if words.measure == "odds":
        return (
            f"Differences are in the odds of {words.event}: a conditional logit cannot give "
            "probabilities."
        )
    if words.measure == "percent" and words.fit.smearing:
        return (
            f"T{words.subject[1:]} is its geometric mean, which is what a model of its log "
            "describes."
        )
    return None


def strength(words: Vocabulary) -> str:
    fit, found, rows = words.fit, stats(words.fit), words.rows
    if fit.spec.is_least_squares and found["r2"] is not None:
        about = "" if fit.spec.formula.intercept else " about zero"
        text = (
            f"In the {rows} used, the model accounts for {share(found['r2'])} of the variation in "
            f"{words.modelled}{about}"
        )
        if found.get("within_r2") is not None:
            text += (
                f"; its variables account for {share(found['within_r2'])} of what the groups leave"
            )
        return f"{text}."
    if found.get("pseudo_r2") is None:
        return f"The model was fitted to {rows}."
    return (
        f"In the {rows} used, McFadden's pseudo R² is {short(found['pseudo_r2'], 2)}, where 0 is "
        "no better than a model with no variables."
    )


def cautions(words: Vocabulary, from_checks: str | None) -> list[str]:
    """Whatever changes how the sentences should be read, the most serious first."""
    found = [note.text for note in words.fit.all_notes if note.warns]
    if words.fit.selected:
        found.insert(
            0,
            "A search on these same rows chose the variables, so the estimates tend to be too "
            "large and their intervals too narrow. Confirm them on new data.",
        )
    return [*found, *filter(None, [from_checks])]
