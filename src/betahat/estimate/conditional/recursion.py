"""The conditional likelihood of each group, by a recursion over its rows. Importing loads Numba.

Let e_j be the sum, over all sets of j rows, of the product of their odds. The recursion carries
the ratios e_j / e_(j−1), and the mean and covariance of the set's summed columns. Each update is a
mixture of positive terms, so nothing overflows or cancels however large the group.
"""

import numpy as np
from numba import njit

from betahat.arrays import Floats, Ints, Mask

# A row this far from its group's boundary is certain, and its odds stay within range.
_FARTHEST = 300.0


@njit(cache=True, nogil=True, error_model="numpy")
def add_groups(
    x: Floats, index: Floats, event: Mask, starts: Ints, scores: Floats, information: Floats
) -> float:
    """Fill each group's row of `scores`, add to the packed lower triangle `information`, and
    return the log-likelihood. Every group needs an event and a non-event."""
    width, cells = x.shape[1], len(information)
    longest = 0
    for group in range(len(starts) - 1):
        longest = max(longest, starts[group + 1] - starts[group])
    ratio, gap = np.zeros(longest // 2 + 1), np.zeros(width)
    mean, spread = np.zeros((len(ratio), width)), np.zeros((len(ratio), cells))
    loglik = 0.0
    for group in range(len(starts) - 1):
        first, size = starts[group], starts[group + 1] - starts[group]
        count, weakest, strongest = 0, np.inf, -np.inf
        for row in range(first, first + size):
            if event[row]:
                count, weakest = count + 1, min(weakest, index[row])
            else:
                strongest = max(strongest, index[row])
        # Choose the rarer outcome's rows: the likelihood is the same, and the work less.
        chosen, boundary = 2 * count <= size, (weakest + strongest) / 2
        sign, count = (1.0, count) if chosen else (-1.0, size - count)
        for j in range(count + 1):
            ratio[j] = 0.0
        for a in range(width):
            scores[group, a] = 0.0

        for seen in range(size):
            row = first + seen
            log_odds = min(max(sign * (index[row] - boundary), -_FARTHEST), _FARTHEST)
            odds = np.exp(log_odds)
            if event[row] == chosen:
                loglik += log_odds
                for a in range(width):
                    scores[group, a] += sign * x[row, a]
            for j in range(min(seen + 1, count), 0, -1):
                before = ratio[j]
                ratio[j] = (before + odds) / (1 + odds / ratio[j - 1] if j > 1 else 1.0)
                if j < count - (size - seen - 1):  # Too few rows are left to complete this set.
                    continue
                taken, left = odds / (before + odds), before / (before + odds)
                for a in range(width):
                    other = mean[j - 1, a] + x[row, a]
                    gap[a] = other - mean[j, a]
                    mean[j, a] = left * mean[j, a] + taken * other
                cell = 0
                for a in range(width):
                    scaled = left * gap[a]
                    for b in range(a + 1):
                        mixed = spread[j - 1, cell] + scaled * gap[b]
                        spread[j, cell] = left * spread[j, cell] + taken * mixed
                        cell += 1

        for j in range(1, count + 1):
            loglik -= np.log(ratio[j])
        for a in range(width):
            scores[group, a] -= sign * mean[count, a]
        for cell in range(cells):
            information[cell] += spread[count, cell]
    return loglik
