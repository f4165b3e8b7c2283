"""The sentences around the variables' own: what is compared, the fit, and the caveats."""

from betahat.analyse.coefficients import stats
from betahat.errors import listed
from betahat.present.explain.rounding import probability, share, short
from betahat.present.explain.vocabulary import Vocabulary


def heading(words: Vocabulary) -> str:
    return f"What goes with {words.event if words.fit.design.event else words.outcome}"


def held_equal(words: Vocabulary) -> str:
    formula = words.fit.spec.formula
    if not formula.variables:
        return "The model has no variables to compare."
    held = ["the model's other variables"] if len(formula.variables) > 1 else []
    fixed = (node for node in formula.offsets if set(node.names).isdisjoint(formula.variables))
    held += map(words.expression, fixed)
    if group := words.fit.spec.cre:
        held.append(f"each {words.name(group)}'s own means")
    how = []
    if groups := [" × ".join(map(words.name, term.names)) for term in formula.absorbed]:
        how.append(f"is made within the same {listed(groups)}")
    if held:
        how.append(f"holds {listed(held)} equal")
    first = f"Each comparison {listed(how)}." if how else "Nothing else is held equal."
    return (
        f"{first} These are associations: changing a variable need not bring the same difference."
    )


def scale_note(words: Vocabulary, base_rate: float | None) -> str | None:
    """What the amounts are amounts of."""
    if base_rate is not None:
        return (
            f"{words.event} in {probability(base_rate)} of the rows used; differences are "
            "percentage points of that probability, averaged over the rows."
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


def accounted_for(words: Vocabulary) -> str:
    """R² in words, with what it is a share of."""
    formula, found = words.fit.spec.formula, stats(words.fit)
    text = f"accounts for {share(found['r2'])} of the variation in {words.modelled}"
    if found.get("within_r2") is not None:
        within = share(found["within_r2"])
        return f"{text}; its variables account for {within} of what the groups leave"
    if not formula.intercept:
        return f"{text} about zero, which with no intercept is not the usual R²"
    return text


def strength(words: Vocabulary) -> str:
    spec, found, rows = words.fit.spec, stats(words.fit), words.rows
    if spec.is_least_squares and found["r2"] is not None:
        return f"In the {rows} used, the model {accounted_for(words)}."
    if found.get("pseudo_r2") is None:
        return f"The model was fitted to {rows}."
    baseline = "a model with no variables"
    if spec.formula.absorbed and spec.kind != "clogit":
        baseline += " and no groups"
    elif not spec.formula.intercept and not spec.formula.absorbed:
        baseline += " and no intercept"
    return (
        f"In the {rows} used, McFadden's pseudo R² is {short(found['pseudo_r2'], 2)}, where 0 is "
        f"no better than {baseline}."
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
