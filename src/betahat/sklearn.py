"""Formula models as scikit-learn estimators, for `Pipeline`, `cross_val_score` and the like."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from betahat.api.fitting import fit_model
from betahat.arrays import Floats
from betahat.data.frames import is_instance
from betahat.design.outcome import scale_of
from betahat.errors import DataError, FormulaError, check_choice, counted, need_extra
from betahat.formula.parser import parse_formula
from betahat.formula.syntax import Name, without_i

base = need_extra("sklearn.base", "sklearn")
validation = need_extra("sklearn.utils.validation", "sklearn")

_EVERYTHING = "y ~ ."
_WEIGHT = "sample weight"


class _FormulaEstimator(base.BaseEstimator):  # type: ignore[misc, name-defined]
    _KINDS: ClassVar[tuple[str, ...]]

    def __init__(
        self, formula: str, model: str, select: str | None, criterion: str, options: Any
    ) -> None:
        self.formula, self.model = formula, model
        self.select, self.criterion, self.options = select, criterion, options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _columns(self, X: Any, is_fit: bool) -> dict[str, Any]:
        """A frame's columns keep their names; an array's are x0, x1 and so on."""
        is_frame = isinstance(X, pl.DataFrame) or is_instance(X, "pandas", "DataFrame")
        X = validation.validate_data(
            self, X, reset=is_fit, skip_check_array=is_frame, ensure_all_finite="allow-nan"
        )
        columns = [X[name] for name in X.columns] if is_frame else X.T
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(columns))])
        return dict(zip(names, columns, strict=True))

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        check_choice("model", self.model, self._KINDS)
        validation.check_consistent_length(X, y, sample_weight)
        data = self._columns(X, is_fit=True)
        if self.formula == _EVERYTHING and "y" in data:
            raise DataError(
                "X has a column named y, which the default formula would take for the outcome. "
                'Drop it, or give the outcome another name, as in "target ~ .".'
            )
        data[self._outcome()] = y
        options = dict(self.options or {})
        if sample_weight is not None:
            if "weights" in options:
                raise DataError("Give sample_weight or the option weights, not both.")
            data[_WEIGHT], options["weights"] = np.asarray(sample_weight, float), _WEIGHT
        model = fit_model(self.model, self.formula, data, options)
        self.model_ = (
            model.select(self.select, criterion=self.criterion).model if self.select else model
        )
        return self

    def _outcome(self) -> str:
        """The name that the formula gives to y. Predictions must come back in y's own units."""
        outcome = without_i(parse_formula(self.formula).outcome)
        scale = scale_of(outcome) if self.model == "ols" else None
        natural = scale.natural if scale else outcome
        if not isinstance(natural, Name):
            raise FormulaError(
                f"Predictions of {outcome.text} would not be in the units of y. Put one name on "
                "the left of ~ (in ols, perhaps inside a log or sqrt), and transform y before "
                "fitting."
            )
        return natural.name

    def _expected(self, X: Any) -> Floats:
        validation.check_is_fitted(self)
        found = self.model_.predict(self._columns(X, is_fit=False))
        if len(lost := found.filter(pl.col("estimate").is_null())):
            raise DataError(
                f"{counted(len(lost), 'row')} cannot be predicted: {lost['note'][0]}. Impute or "
                "recode earlier in the pipeline, or use model_.predict, which gives null."
            )
        return found["estimate"].to_numpy(writable=True)


class FormulaRegressor(base.RegressorMixin, _FormulaEstimator):  # type: ignore[misc, name-defined]
    """Least squares or Poisson regression from a formula. The fitted `bh.Model` is `model_`.

    `select` names a search to run after each fit, by `criterion`. `options` go to the model.
    """

    _KINDS = ("ols", "poisson")

    def __init__(
        self,
        formula: str = _EVERYTHING,
        *,
        model: str = "ols",
        select: str | None = None,
        criterion: str = "bic",
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(formula, model, select, criterion, options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, validation.column_or_1d(y, warn=True), sample_weight)

    def predict(self, X: Any) -> Floats:
        return self._expected(X)


class FormulaClassifier(base.ClassifierMixin, _FormulaEstimator):  # type: ignore[misc, name-defined]
    """Logit, probit or a linear probability model of two classes; the event is `classes_[1]`."""

    _KINDS = ("logit", "probit", "lpm")

    def __init__(
        self,
        formula: str = _EVERYTHING,
        *,
        model: str = "logit",
        select: str | None = None,
        criterion: str = "bic",
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(formula, model, select, criterion, options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(y, input_name="y")
        self.classes_, events = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(
                f"Only binary classification is supported, and y has {len(self.classes_):,} "
                "classes. For more than two, wrap the model in OneVsRestClassifier."
            )
        if "event" in (self.options or {}):
            raise DataError("In scikit-learn the event is always classes_[1]. Remove the option.")
        return self._fit(X, events, sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        probability = self._expected(X).clip(0, 1)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> Any:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]
