"""Numbers as they stand in a sentence."""

import math
import re
from collections.abc import Sequence

from betahat.present.numbers import number


def short(value: float, digits: int = 3) -> str:
    """A number for prose: few digits, no trailing zeros, a true minus sign."""
    text = number(value, digits)
    if "." in text:
        text = re.sub(r"\.?0*(?=e|$)", "", text, count=1)
    return _true_minus(re.sub(r"^(-?\d)(?=\d{3}\b)", r"\1,", text))


def _true_minus(text: str) -> str:
    return re.sub(r"^-", "−", text)


def alike(values: Sequence[float], scale: float, resolution: float = math.inf) -> list[str]:
    """Numbers to one decimal place: three digits of `scale`, and enough to show `resolution`."""
    if not 1e-5 < abs(scale) < 1e12 or not all(abs(value) < 1e12 for value in values):
        return [short(value) for value in values]
    decimals = 2 - math.floor(math.log10(abs(scale)))
    if 0 < resolution < math.inf:
        decimals = min(max(decimals, -math.floor(math.log10(resolution))), decimals + 3)
    texts = (f"{value:,.{max(decimals, 0)}f}" for value in values)
    return [
        _true_minus(text) if text.strip("-0.") else short(value, 1)  # Only zero may look like zero.
        for value, text in zip(values, texts, strict=True)
    ]


def share(value: float, decimals: int = 1) -> str:
    """A percentage that is never rounded to all or nothing."""
    least = 10.0**-decimals
    if 0 < 100 * value < least / 2:
        return f"under {least:g}%"
    if 0 < 100 * (1 - value) < least / 2:
        return f"over {100 - least:g}%"
    return _true_minus(f"{value:.{decimals}%}")


def probability(value: float) -> str:
    """As `share`, but a rare event keeps two digits."""
    return f"{short(100 * value, 2)}%" if 0 < value < 0.01 else share(value)
