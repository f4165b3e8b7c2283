"""Flexible models of a regression's own variables, to show what its form costs."""

from collections.abc import Sequence
from typing import Any

from betahat.api.evaluation import contender
from betahat.api.learners import Flexible, KnnModel, LearnerModel
from betahat.api.model import Model
from betahat.design.features import Task
from betahat.design.rows import row_uniform
from betahat.design.types import column_behind
from betahat.errors import BetahatError, Note, check_choice, check_count, counted, need_extra
from betahat.estimate.learner import Learner
from betahat.estimate.neighbours import Knn
from betahat.formula.syntax import Name
from betahat.formula.terms import Formula, Term, names_in

# About the rows that each can be validated on in a minute.
MOST_ROWS = {"knn": 100_000, "forest": 20_000, "svm": 10_000}


def rivals(model: Model, names: Sequence[str], rows: int | None = None) -> dict[str, Flexible]:
    """On large data they all learn from one random sample, of about `rows`, and say so."""
    for name in names:
        check_choice("A rival", name, MOST_ROWS)
    if rows is not None:
        check_count("rows", rows, 100)
    if not names:
        return {}
    task, sample = _task(model), model._on_data().sample
    share = (rows or min(MOST_ROWS[name] for name in names)) / sample.counts.used
    chosen = sample.rows.where(lambda batch: row_uniform(batch.row, -4) < share)
    found: dict[str, Flexible] = {}
    for name in dict.fromkeys(names):
        if name == "knn":
            found[name] = KnnModel._fitted(Knn(task), chosen, [])
        else:
            recipe = Learner(task, _estimator(name, task.binary))
            found[name] = LearnerModel._fitted(recipe, chosen, [])
        if share < 1:
            text = (
                f"To save time, {name} learns from a random sample of "
                f"{counted(found[name]._counts.used, 'row')}, and all models are scored on those."
            )
            found[name].notes.append(Note("sampled", text))
    return found


def _task(model: Model) -> Task:
    """Every variable that the model had to choose from, as it stands in the data."""
    own = contender("model", model)
    design = model._fit.design
    formula = getattr(own.recipe, "spec", model._fit.spec).formula
    as_factors = {column_behind(part): part for part in formula.parts if column_behind(part)}
    names = names_in([*formula.parts, *formula.offsets])
    if not names:
        raise BetahatError("The model has no predictors, so there is nothing for a rival to use.")
    terms = tuple(Term((as_factors.get(name, Name(name)),)) for name in names)
    event = design.event.name if design.event else None
    return Task(Formula(own.outcome, terms), own.sample.roles, bool(design.event), event)


def _estimator(name: str, binary: bool) -> Any:
    need_extra("sklearn", "sklearn")
    from sklearn import calibration, compose, ensemble, pipeline, preprocessing, svm

    if name == "forest":
        forest = ensemble.RandomForestClassifier if binary else ensemble.RandomForestRegressor
        return forest(min_samples_leaf=5, n_jobs=-1, random_state=0)
    scaler = preprocessing.StandardScaler
    if binary:
        machine = calibration.CalibratedClassifierCV(svm.SVC(), cv=3, ensemble=False)
    else:
        machine = compose.TransformedTargetRegressor(svm.SVR(), transformer=scaler())
    return pipeline.make_pipeline(scaler(), machine)
