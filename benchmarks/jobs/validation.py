"""Cross-validation and tuned KNN. Contestants draw their own folds, so scores agree roughly."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.job import Job
from benchmarks.tables import formula, simulated, xs

# Fewer than betahat tries, as a grid search pays for each.
KS = [1, 3, 5, 10, 20, 30, 50, 100]


def our_scores(kind, outcome, terms, scores, **design):
    def prepare(data):
        fit, table = getattr(bh, kind), data.polars

        def call():
            found = bh.evaluate(fit(formula(outcome, *terms), table), **design).table
            return found.filter(model=kind, design="cross-validated").select(scores).row(0)

        return call

    return prepare


def matrix(table, terms):
    import pandas as pd

    return pd.get_dummies(table[terms], drop_first=True).to_numpy(float)


def sklearn_ols(terms, group=None):
    def prepare(data):
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

        table = data.pandas
        folds = (GroupKFold if group else KFold)(10, shuffle=True, random_state=0)

        def call():
            y, groups = table["y"].to_numpy(), group and table[group].factorize()[0]
            x = matrix(table, terms)
            held = cross_val_predict(LinearRegression(), x, y, groups=groups, cv=folds, n_jobs=-1)
            return np.sqrt(np.mean((y - held) ** 2))

        return call

    return prepare


def sklearn_logit(terms):
    def prepare(data):
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import StratifiedKFold, cross_validate

        table, folds = data.pandas, StratifiedKFold(10, shuffle=True, random_state=0)
        model, scoring = LogisticRegression(C=np.inf), ["neg_log_loss", "roc_auc"]

        def call():
            x = matrix(table, terms)
            found = cross_validate(model, x, table["b"], cv=folds, scoring=scoring, n_jobs=-1)
            return [abs(found[f"test_{name}"].mean()) for name in scoring]

        return call

    return prepare


def our_knn(terms):
    def prepare(data):
        table = data.polars
        return lambda: (
            bh.knn(formula("y", *terms), table).curve.filter(pl.col("k") <= 100)["rmse"].min()
        )

    return prepare


def sklearn_knn(terms):
    def prepare(data):
        from sklearn.model_selection import GridSearchCV, KFold
        from sklearn.neighbors import KNeighborsRegressor
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        table = data.pandas
        search = GridSearchCV(
            make_pipeline(StandardScaler(), KNeighborsRegressor()),
            {"kneighborsregressor__n_neighbors": KS},
            scoring="neg_root_mean_squared_error",
            cv=KFold(10, shuffle=True, random_state=0),
            n_jobs=-1,
        )
        return lambda: -search.fit(matrix(table, terms), table["y"]).best_score_

    return prepare


def ols_job(name, title, rows, columns, factors=(), group=None, **settings):
    terms = xs(columns) + [f"g{levels}" for levels in factors if not group]
    return Job(
        name,
        title,
        f"{size(rows)} × {columns}",
        rows,
        partial(simulated, columns=columns, factors=factors),
        our_scores("ols", "y", terms, ["rmse"], group=group),
        {"scikit-learn": sklearn_ols(terms, group)},
        tolerance=1e-2,
        **settings,
    )


def knn_job(name, title, rows, columns, **settings):
    return Job(
        name,
        title,
        f"{size(rows)} × {columns}",
        rows,
        partial(simulated, columns=columns),
        our_knn(xs(columns)),
        {"scikit-learn": sklearn_knn(xs(columns))},
        tolerance=2e-2,
        **settings,
    )


def size(rows):
    return f"{rows // 10**6}M" if rows >= 10**6 else f"{rows // 1000}k"


JOBS = [
    ols_job("validation", "10-fold validation of OLS, fit included", 10**6, 20, target=10),
    Job(
        "logit-validation",
        "10-fold validation of logit, with AUC",
        "1M × 20",
        1_000_000,
        partial(simulated, columns=20),
        our_scores("logit", "b", xs(20), ["log_loss", "auc"]),
        {"scikit-learn": sklearn_logit(xs(20))},
        tolerance=1e-3,
    ),
    knn_job("knn", "KNN, k chosen by validation", 50_000, 4, target=5),
]
SHAPES = [
    ols_job("validation-small", "Validation of a small OLS", 1_000, 5, calls=10),
    ols_job("validation-wide", "Validation of a wide OLS", 50_000, 300),
    ols_job("validation-factors", "Validation with 10 and 50 levels", 300_000, 10, (10, 50)),
    ols_job("validation-groups", "Validation by 20,000 groups", 10**6, 20, (20_000,), "g20000"),
    knn_job("knn-wide", "KNN in many dimensions", 20_000, 30),
]
JOBS += [replace(job, group="shapes") for job in SHAPES]
