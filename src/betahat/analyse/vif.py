"""Variance inflation, read off the fit's own factorisation: no regression for each column."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.linalg import bandwidth

from betahat.arrays import Floats, Ints
from betahat.engine.threads import single_threaded_blas
from betahat.estimate.fit import Fit
from betahat.linalg.triangular import inverse, qr


@dataclass(frozen=True)
class Geometry:
    """The model's columns as short vectors that keep their lengths and angles."""

    vectors: Floats
    """Upper triangular, with a column for each column of the model that is left."""
    owners: Ints
    """Each column's place among the terms; -1 for group means, which belong to none."""

    @classmethod
    def of(cls, fit: Fit) -> "Geometry":
        """The columns that have an estimate, about their means if there is an intercept."""
        span, design = fit.expected_span(), fit.design
        owners = np.full(design.width, -1)
        for place, term in enumerate(design.terms):
            owners[term.columns] = place
        root = span.root[span.kept]
        vectors = qr(np.linalg.inv(root)) if _is_lopsided(root) else inverse(root)
        first = int(design.has_intercept and span.kept[0])
        return cls(vectors[first:, first:], owners[span.kept][first:])

    def holding(self, vectors: Floats) -> "Geometry":
        return replace(self, vectors=qr(vectors) if _is_lopsided(vectors) else vectors)

    def without(self, columns: Ints) -> "Geometry":
        rest = np.delete(self.vectors, columns, axis=1)
        return Geometry(qr(rest), np.delete(self.owners, columns))

    def columns(self, place: int) -> Ints:
        return np.flatnonzero(self.owners == place)

    def log_inflation(self) -> dict[int, float]:
        """The log of each term's generalised VIF (Fox and Monette, 1992)."""
        vectors, duals = self.vectors.T, inverse(self.vectors)
        singly = np.log(np.square(vectors).sum(axis=1) * np.square(duals).sum(axis=1))
        found = {}
        for place in np.unique(self.owners[self.owners >= 0]).tolist():
            own = self.owners == place
            # A term and the rest inflate each other equally, so the smaller set will do.
            at = np.flatnonzero(own if 2 * own.sum() <= len(own) else ~own)
            value = singly[at].sum() if len(at) < 2 else _volume(vectors[at]) + _volume(duals[at])
            found[place] = max(float(value), 0.0)
        return found


def _is_lopsided(matrix: Floats) -> bool:
    return matrix.size > 1 and bandwidth(matrix)[0] > 0


def _volume(rows: Floats) -> float:
    """The log determinant of the rows' cross-products."""
    return 2 * float(np.log(np.abs(qr(rows.T).diagonal())).sum())


@single_threaded_blas()
def vif(fit: Fit) -> pl.DataFrame:
    """A row for each term. One that has no column left has a null `vif`."""
    geometry = Geometry.of(fit)
    found = geometry.log_inflation()
    with np.errstate(over="ignore"):
        rows = [
            (term.term.label, np.exp(found[i]) if i in found else None, len(geometry.columns(i)))
            for i, term in enumerate(fit.design.terms)
        ]
    return pl.DataFrame(rows, {"term": pl.String, "vif": pl.Float64, "df": pl.Int64}, orient="row")
