"""All that validation knows of a model, so whatever was learned is learned again in each fold."""

from typing import Protocol

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows


class Predictor(Protocol):
    @property
    def design(self) -> Design: ...

    def expected(self, batch: Batch) -> Floats:
        """The mean outcome in its own units, for any rows; NaN where it cannot be predicted."""
        ...


class Recipe(Protocol):
    def fit(self, rows: Rows) -> Predictor: ...
