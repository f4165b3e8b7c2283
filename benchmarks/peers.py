"""Contestants that fit a formula. Each answers with the estimate and error of x0."""

import polars as pl

import betahat as bh
from benchmarks.job import R


def answer(model):
    table = model.coefficients()
    row = table["term"].to_list().index("x0")
    return table["estimate"][row], table["std_error"][row]


def ours(kind, formula, form="polars", **options):
    def prepare(data):
        fit, table = getattr(bh, kind), getattr(data, form)
        return lambda: answer(fit(formula, table, **options))

    return prepare


def after_fit(kind, formula, question, form="polars"):
    """Times only the question that is put to the fitted model."""

    def prepare(data):
        model = getattr(bh, kind)(formula, getattr(data, form))
        return lambda: question(model)

    return prepare


def statsmodels(kind, formula, **options):
    def prepare(data):
        import statsmodels.formula.api as smf

        table = data.pandas

        def call():
            fit = getattr(smf, kind)(formula, table).fit(
                **({} if kind == "ols" else {"disp": 0}), **options
            )
            return fit.params["x0"], fit.bse["x0"]

        return call

    return prepare


def glum(family, formula, robust=False):
    def prepare(data):
        from glum import GeneralizedLinearRegressor

        table = data.polars.with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()

        def call():
            model = GeneralizedLinearRegressor(
                family=family, formula=formula, drop_first=True, gradient_tol=1e-7
            )
            model.fit(table, store_covariance_matrix=False)
            y = table[formula.split()[0]].to_numpy()
            found = model.coef_table(table, y, robust=robust).loc["x0"]
            return found["coef"], found["se"]

        return call

    return prepare


def polars_ols(outcome, columns):
    def prepare(data):
        import polars_ols  # noqa: F401

        table = data.polars
        fit = pl.col(outcome).least_squares.ols(
            *map(pl.col, columns), add_intercept=True, mode="statistics"
        )

        def call():
            found = table.select(fit).item()
            return found["coefficients"][0], found["standard_errors"][0]

        return call

    return prepare


def fixest(formula, options='vcov = "iid"', function="feols"):
    return R("fixest", f'coeftable({function}({formula}, d, {options}))["x0", 1:2]')


def base_r(formula, options="", function="lm"):
    return R(
        "", f'coef(summary({function}({formula}, data = d{options and ", "}{options})))["x0", 1:2]'
    )
