"""Triangular factors that skip dependent columns in order, so the later column always gives way."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from betahat.arrays import Floats, Mask


def cholesky(gram: Floats) -> Floats | None:
    """Upper R with R'R = gram, or `None` if gram is not positive definite."""
    factor, failed = lapack.dpotrf(gram)
    return None if failed else factor


def inverse(upper: Floats) -> Floats:
    return np.ascontiguousarray(lapack.dtrtri(upper)[0]) if len(upper) else upper


def qr(matrix: Floats) -> Floats:
    """The square R of a QR factorisation."""
    upper = np.asarray(np.linalg.qr(matrix, mode="r"))
    missing = matrix.shape[1] - len(upper)
    return np.pad(upper, ((0, missing), (0, 0))) if missing else upper


def cholesky_skipping(gram: Floats, floor: Floats) -> Floats:
    """R'R = gram, with a zero row for each column whose squared pivot is not above its floor."""
    whole = cholesky(gram)
    if whole is not None and (whole.diagonal() ** 2 > floor).all():
        return whole
    factor = np.zeros_like(gram)
    if half := len(gram) // 2:
        factor[:half, :half] = cholesky_skipping(gram[:half, :half], floor[:half])
        kept = np.flatnonzero(factor.diagonal()[:half])
        across = solve_triangular(factor[np.ix_(kept, kept)], gram[kept, half:], trans="T")
        factor[kept, half:] = across
        factor[half:, half:] = cholesky_skipping(
            gram[half:, half:] - across.T @ across, floor[half:]
        )
    return factor


def independent(matrix: Floats, floor: Floats) -> Mask:
    """Which columns lie further than their floor from the span of the kept columns before them."""
    upper = qr(matrix)
    kept: Mask = np.abs(upper.diagonal()) > floor
    if kept[:-1].all():
        return kept
    # A dependent column spoils the pivots after it, so settle each half in turn.
    half = len(kept) // 2
    first = independent(upper[:half, :half], floor[:half])
    rank = int(first.sum())
    rest = qr(upper[:, np.append(first, np.ones(len(kept) - half, bool))])[rank:, rank:]
    return np.append(first, independent(rest, floor[half:]))


class Stack:
    """The R factor of rows seen so far; adding two stacks their rows."""

    def __init__(self, rows: Floats) -> None:
        self.upper = qr(rows)

    def __add__(self, other: "Stack") -> "Stack":
        return Stack(np.concatenate([self.upper, other.upper]))
