"""Whether counts vary more, or less, than a Poisson model assumes."""

import math

import numpy as np
from scipy import special

from betahat.analyse.checks.result import Probe, Result, Seen, fold, verdict
from betahat.design.sample import total
from betahat.estimate.fit import Fit

_NOTABLE, _MATTERS = 1.1, 1.44


def probe(fit: Fit) -> Probe:
    def measure(seen: Seen) -> float:
        """Under the model each of these has variance 2 (Dean and Lawless, 1989), however small."""
        fitted, pearson = seen.found.fitted, seen.found.pearson
        return total(pearson * pearson - seen.found.residual / np.fmax(fitted, 1e-300), seen.copies)

    def conclude(squares: float, dispersion: float) -> list[Result]:
        z = (squares - fit.df_resid) / math.sqrt(2 * fit.df_resid)
        chance = 2 * float(special.ndtr(-abs(z)))
        matters = fold(dispersion) >= _MATTERS and fit.spec.se == "classical"
        overall = verdict(chance if fold(dispersion) >= _NOTABLE else 1, matters)
        return [Result("overdispersion", overall, dispersion, dispersion, chance)]

    return Probe(measure, conclude)
