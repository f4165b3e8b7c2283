"""The outcome before any model: the baseline that every claim is set against."""

from betahat.design.summaries import Moments
from betahat.estimate.fit import Fit


def outcome_moments(fit: Fit) -> Moments:
    """On the model's scale; the mean of a binary outcome is its base rate."""
    design, roles = fit.design, fit.spec.roles
    return fit.sample.rows.sweep(
        lambda batch: Moments.of(design.outcome(batch), roles.weight(batch))
    )
