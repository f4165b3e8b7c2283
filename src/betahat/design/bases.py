"""Polynomials, splines and intervals, given the numbers that they learned from the sample."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Floats
from betahat.data.columns import Coded


def powers(x: Floats, degree: int, slope: bool = False) -> Floats:
    """x, x², …, or their derivatives."""
    if slope:
        return np.array([k * x ** (k - 1) for k in range(1, degree + 1)])
    return np.array([power(x, k) for k in range(1, degree + 1)])


def power(x: Any, exponent: Any) -> Any:
    # The general routine is slow for negative x, and cubes are common.
    return x * x * x if np.ndim(exponent) == 0 and exponent == 3 else np.power(x, exponent)


def recurrence(upper: Floats) -> list[float]:
    """Centres, then norms, of the orthogonal polynomials whose Vandermonde matrix has this R."""
    ratios = upper.diagonal(1) / upper.diagonal()[:-1]
    return [*np.diff(ratios, prepend=0).tolist(), *np.abs(upper.diagonal()).tolist()]


def orthogonal(x: Floats, learned: Sequence[float], slope: bool = False) -> Floats:
    """R's `poly` by the three-term recurrence. `learned` is mean, sd, then the `recurrence`."""
    mean, sd, *rest = learned
    degree = len(rest) // 2
    centres, norms = rest[:degree], rest[degree:]
    z = (x - mean) / sd
    values: list[Any] = [0.0, 1.0]
    slopes: list[Any] = [0.0, 0.0]
    result = np.empty((degree, len(x)))
    for k in range(degree):
        pull = (norms[k] / norms[k - 1]) ** 2
        if slope:
            slopes = [slopes[1], values[1] + (z - centres[k]) * slopes[1] - pull * slopes[0]]
        values = [values[1], (z - centres[k]) * values[1] - pull * values[0]]
        result[k] = (slopes[1] / sd if slope else values[1]) / norms[k + 1]
    return result


def natural_spline(x: Floats, knots: tuple[float, ...], slope: bool = False) -> Floats:
    """R's `ns`: cubic between the first and last knot, straight beyond."""
    starts, cubics = _spline_pieces(knots)
    piece = np.searchsorted(knots, x, side="right")
    step = x - starts.take(piece)
    result = np.empty((len(cubics), len(x)))
    for column, cubic in zip(result, cubics, strict=True):
        highest, *lower = cubic[:3] * [[3], [2], [1]] if slope else cubic
        highest.take(piece, out=column)
        for coefficient in lower:
            column *= step
            column += coefficient.take(piece)
    return result


@lru_cache(maxsize=64)
def _spline_pieces(knots: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Where each piece starts, and its Taylor coefficients: column × power (3 to 0) × piece."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots, 3, mode="edge")
    splines = BSpline(padded, np.eye(len(knots) + 2)[:, 1:], 3)
    # Keep the combinations of B-splines that have no curvature at either end.
    natural = np.linalg.qr(splines([knots[0], knots[-1]], nu=2).T, mode="complete")[0][:, 2:]
    starts = np.array([knots[0], *knots])
    cubics = np.array(
        [splines(starts, nu=k) @ natural / f for k, f in ((3, 6), (2, 2), (1, 1), (0, 1))]
    )
    cubics[:2, [0, -1]] = 0
    return starts, np.ascontiguousarray(cubics.transpose(2, 0, 1))


def intervals(x: Floats, breaks: tuple[float, ...], right: bool) -> Coded:
    """R's `cut`; values outside the breaks get the code for missing."""
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    codes[codes == len(breaks) - 1] = -1
    return Coded(codes, _interval_labels(breaks, right), declared=True)


@lru_cache(maxsize=64)
def _interval_labels(breaks: tuple[float, ...], right: bool) -> pl.Series:
    for digits in range(4, 18):
        ends = [
            np.format_float_positional(end, digits, fractional=False, trim="-") for end in breaks
        ]
        if len(set(ends)) == len(ends):
            break
    return pl.Series([f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)])
