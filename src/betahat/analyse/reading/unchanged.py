"""A guard for code that carries on after an error."""

from betahat.estimate.fit import Fit


def confirm_unchanged(fit: Fit) -> None:
    """Raises if the data has changed since the fit. A streamed source finds out only when read."""
    fit.sample.rows.table.verify()
    fit.sample.rows.sweep(len)
