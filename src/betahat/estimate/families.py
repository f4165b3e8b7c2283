"""How the linear index becomes a mean, and each row's part in the likelihood."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.arrays import Floats

# An index at which every family's mean is exactly its limit.
CERTAIN = 800.0
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


class Link(ABC):
    @abstractmethod
    def mean(self, index: Floats) -> Floats: ...

    @abstractmethod
    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of the mean."""


class Contribution(NamedTuple):
    """Per row: the log-likelihood, its slope in the index, and minus its curvature."""

    loglik: Floats
    score: Floats
    information: Floats


class Family(Link):
    @abstractmethod
    def index(self, mean: float) -> float: ...

    @abstractmethod
    def variance(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def contribution(self, y: Floats, index: Floats) -> Contribution:
        """Terms of the log-likelihood that do not depend on the index are left out."""

    def score(self, y: Floats, index: Floats) -> Floats:
        return y - self.mean(index)

    def expected_information(self, index: Floats) -> Floats:
        return self.slopes(index)[0]


class Normal(Family):
    def mean(self, index: Floats) -> Floats:
        return index

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        return np.ones_like(index), np.zeros_like(index)

    def index(self, mean: float) -> float:
        return mean

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def contribution(self, y: Floats, index: Floats) -> Contribution:
        residual = y - index
        return Contribution(-0.5 * residual**2, residual, np.ones_like(residual))


class Binary(Family):
    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)


class Logit(Binary):
    def mean(self, index: Floats) -> Floats:
        return 1 / (1 + np.exp(-index))

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(-np.abs(index))
        slope = odds / (1 + odds) ** 2
        return slope, slope * np.copysign((1 - odds) / (1 + odds), -index)

    def index(self, mean: float) -> float:
        return math.log(mean / (1 - mean))

    def contribution(self, y: Floats, index: Floats) -> Contribution:
        sign = 2 * y - 1
        right = sign * index
        wrong = np.minimum(right, 0)
        odds = np.exp(-np.abs(index))
        likelier = 1 / (1 + odds)
        miss = np.exp(wrong - right) * likelier
        return Contribution(wrong - np.log1p(odds), sign * miss, odds * likelier * likelier)


class Probit(Binary):
    def mean(self, index: Floats) -> Floats:
        probability: Floats = special.ndtr(index)
        return probability

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        density = np.exp(-0.5 * index * index - _LOG_ROOT_2PI)
        return density, -index * density

    def index(self, mean: float) -> float:
        return float(special.ndtri(mean))

    def contribution(self, y: Floats, index: Floats) -> Contribution:
        sign = 2 * y - 1
        right = sign * index
        loglik = np.log(special.ndtr(right))
        if (underflow := right < -30).any():
            loglik[underflow] = special.log_ndtr(right[underflow])
        mills = np.exp(-0.5 * right * right - _LOG_ROOT_2PI - loglik)
        return Contribution(loglik, sign * mills, np.clip(mills * (mills + right), 0, 1))

    def score(self, y: Floats, index: Floats) -> Floats:
        return self.contribution(y, index).score

    def expected_information(self, index: Floats) -> Floats:
        tails = special.log_ndtr(index) + special.log_ndtr(-index)
        information: Floats = np.exp(-index * index - 2 * _LOG_ROOT_2PI - tails)
        return information


class Poisson(Family):
    def mean(self, index: Floats) -> Floats:
        return np.exp(index)

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(index)
        return mean, mean

    def index(self, mean: float) -> float:
        return math.log(mean)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def contribution(self, y: Floats, index: Floats) -> Contribution:
        mean = np.exp(index)
        return Contribution(y * index - mean, y - mean, mean)


NORMAL, LOGIT, PROBIT, POISSON = Normal(), Logit(), Probit(), Poisson()
