"""Questions put to a fit: a `Fit` in, numbers and tables out."""
