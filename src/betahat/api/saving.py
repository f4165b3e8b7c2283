"""Saving a model and loading it again, as JSON or through pickle."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.api.model import Model
from betahat.data.sources import open_table
from betahat.design.rows import Rows
from betahat.errors import DataError
from betahat.estimate.fit import Fit
from betahat.estimate.regression import Regression
from betahat.output import whole_file
from betahat.store import document
from betahat.store.record import Record
from betahat.store.regressions import decode_fit, encode_fit


def save(model: Model, path: str | os.PathLike[str]) -> None:
    sample = model._fit.data
    write(_content(model), path, sample.rows.table.origin if sample else None)


def write(content: dict[str, Any], path: str | os.PathLike[str], data_path: str | None) -> None:
    with whole_file(path, inputs=(data_path,)) as draft:
        draft.write_text(document.dumps(content), encoding="utf-8")


def load(path: str | os.PathLike[str], data: Any = None) -> Any:
    """A saved model. With the `data` that it was fitted on, everything works again."""
    model = document.read(path, _decode)
    return model if data is None else model._with_data(data)


def to_text(model: Model) -> str:
    return document.dumps(_content(model))


def from_text(text: str) -> Any:
    """Pickles name this function, so it must stay where it is."""
    return document.loads(text, "The pickled model", _decode)


def _content(model: Model) -> dict[str, Any]:
    if not model._fit.selected:
        return encode_fit(model._fit)
    from betahat.store.selection import encode_search

    return encode_fit(model._fit) | {"selection": encode_search(model._recipe)}


def _decode(saved: Record) -> Any:
    if saved.values.get("model") == "knn":
        from betahat.api.learners import KnnModel
        from betahat.store.neighbours import decode_knn

        return KnnModel(*decode_knn(saved))
    fit = decode_fit(saved)
    if "selection" not in saved.values:
        return Model(fit)
    from betahat.store.selection import decode_search

    return Model(replace(fit, selected=True), decode_search(saved.record("selection"), fit.spec))


def with_data(model: Model, data: Any) -> Model:
    """Fit again, which also proves that these are the model's own rows."""
    saved, table = model._fit, open_table(data)
    roles = saved.spec.roles
    needed = [*saved.design.kinds, *roles.numbers, *roles.cluster]
    if absent := [name for name in needed if name not in table.names]:
        raise DataError(
            f"The data has no column {absent[0]!r}, so it is not what the model was fitted on."
        )
    if saved.selected:
        fit = replace(model._recipe.restored(saved.spec, Rows(table)), notes=saved.notes)
    else:
        fit = Regression(saved.spec).fit_with_errors(Rows(table))
    table.verify()
    if not _is_same(fit, saved):
        raise DataError(
            "This is not the data that the model was fitted on. To score new rows, load the model "
            "alone and call predict(data)."
        )
    return Model(fit, model._recipe)


def _is_same(fit: Fit, saved: Fit) -> bool:
    if fit.design.names != saved.design.names or fit.counts.size != saved.counts.size:
        return False
    beta, errors = saved.solution.beta, np.linalg.norm(saved.errors.root, axis=1)
    new_errors = np.linalg.norm(fit.errors.root, axis=1)
    same_estimates = np.allclose(fit.solution.beta, beta, rtol=1e-9, atol=1e-6 * errors)
    return same_estimates and np.allclose(new_errors, errors, rtol=1e-5, atol=1e-12 * np.abs(beta))
