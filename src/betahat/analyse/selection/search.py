"""A search as a recipe, so that validation repeats it in every fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from betahat import progress
from betahat.analyse.selection import stepwise
from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import Criterion, Judge, Step, smallest_best
from betahat.analyse.selection.exhaustive import exhaustive
from betahat.analyse.selection.hierarchy import Hierarchy
from betahat.analyse.selection.linear import LinearCandidates
from betahat.analyse.selection.significance import Significance, with_errors_of
from betahat.analyse.selection.validation import PathErrors, path_errors
from betahat.design.bind import bind
from betahat.design.design import Design
from betahat.design.folds import Plan
from betahat.design.rows import Rows
from betahat.errors import DataError, FitError
from betahat.estimate.fit import Fit
from betahat.estimate.least_squares import least_squares
from betahat.estimate.regression import Regression, estimate_bound, refit
from betahat.estimate.spec import Spec

METHODS = ("forward", "backward", "mixed", "exhaustive")
CRITERIA = ("aic", "bic", "cp", "adj_r2", "cv", "p")


@dataclass(frozen=True)
class Found:
    candidates: Candidates
    path: Sequence[Step]
    chosen: int
    validation: PathErrors | None = None

    def fit(self) -> Fit:
        subset = self.path[self.chosen].subset
        if not subset and not self.candidates.design.formula.intercept:
            raise FitError(
                "No term is worth keeping, and without an intercept that leaves no model. Add the "
                "intercept, or name a term in keep=."
            )
        return replace(self.candidates.fit(subset), selected=True)


@dataclass(frozen=True)
class Search:
    spec: Spec
    """The model with every candidate."""
    method: str
    criterion: str
    keep: tuple[int, ...] = ()
    """Places in the formula."""
    enter: float = 0.05
    leave: float = 0.10
    plan: Plan | None = None
    """The folds of the criterion "cv"."""

    def fit(self, rows: Rows) -> Fit:
        return self._found(self._candidates_in(rows), is_shown=False).fit()

    def following(self, outer: Plan) -> "Search":
        """The search inside the folds of an evaluation, whose design it must follow."""
        if self.plan is None:
            return self
        seed = outer.seed + self.plan.seed
        return replace(self, plan=replace(outer, folds=self.plan.folds, seed=seed))

    def run(self, whole: Fit) -> Found:
        """The search among the terms of a fit, and its whole path."""
        return self._found(self._candidates_of(whole), is_shown=True)

    def restored(self, chosen: Spec, rows: Rows) -> Fit:
        """The model that was chosen, on the sample that all the candidates share."""
        whole = Regression(replace(chosen, formula=self.spec.formula)).fit(rows)
        return replace(with_errors_of(chosen, refit(whole, chosen.formula.terms)), selected=True)

    def _found(self, candidates: Candidates, is_shown: bool) -> Found:
        judge = self._judge(candidates)
        steps = self._steps(candidates, judge)
        if self.criterion == "p" and not is_shown:
            steps = takewhile(lambda step: step.is_welcome, steps)
        path = _followed(steps)
        if self.plan is None:
            return Found(candidates, path, judge.choose(path))

        def walk(rows: Rows) -> tuple[Candidates, list[Step]]:
            inner = self._candidates_in(rows)
            own = _followed(self._steps(inner, self._judge(inner)))
            if self.method == "mixed":  # Once it has stopped, it stays where it is.
                own += own[-1:] * (len(path) - len(own))
            return inner, own

        validation = path_errors(candidates.source, self.plan, walk, len(path))
        errors = np.where(np.isnan(validation.errors), np.inf, validation.errors)
        return Found(candidates, path, smallest_best(path, errors.tolist()), validation)

    def _judge(self, candidates: Candidates) -> Judge:
        if self.criterion == "p":
            return Significance(candidates, self.spec, self.enter, self.leave)
        return Criterion.named("aic" if self.criterion == "cv" else self.criterion, candidates)

    def _steps(self, candidates: Candidates, judge: Judge) -> Iterable[Step]:
        if self.method == "exhaustive":
            assert isinstance(judge, Criterion)
            return exhaustive(judge)
        return getattr(stepwise, self.method)(candidates.hierarchy, judge)

    def _candidates_of(self, whole: Fit) -> Candidates:
        hierarchy = Hierarchy(self.spec.formula.terms, self.keep)
        kind = LinearCandidates if self._has_one_factor(hierarchy, whole.design) else Candidates
        return kind(whole, whole.design, whole.solution, hierarchy)

    def _has_one_factor(self, hierarchy: Hierarchy, design: Design) -> bool:
        """Whether every model is least squares on some of the whole model's terms' columns."""
        return self.spec.is_least_squares and hierarchy.fixes_coding(design)

    def _candidates_in(self, rows: Rows) -> Candidates:
        try:
            return self._candidates_of(Regression(self.spec).fit(rows))
        except (DataError, FitError):
            starts_small = self.method in ("forward", "mixed") and self.criterion != "cp"
            if not starts_small or self.spec.formula.absorbed or self.spec.cre:
                raise
        # A fold may be too small for the whole model, which these searches can do without.
        spec, formula = replace(self.spec, se="classical", lags=None), self.spec.formula
        design, sample = bind(formula, spec.roles, rows, [], spec.is_binary, spec.event)
        hierarchy = Hierarchy(formula.terms, self.keep)
        first = sorted(hierarchy.smallest) or ([] if formula.intercept else [0])
        small = replace(formula, terms=tuple(formula.terms[place] for place in first))
        source = estimate_bound(
            replace(spec, formula=small), replace(design, formula=small), sample, []
        )
        if self._has_one_factor(hierarchy, design):
            return LinearCandidates(source, design, least_squares(design, sample)[1], hierarchy)
        return Candidates(source, design, None, hierarchy)


def _followed(steps: Iterable[Step]) -> list[Step]:
    path = []
    with progress.task("Selecting", None, "steps") as advance:
        for step in steps:
            path.append(step)
            advance()
    return path
