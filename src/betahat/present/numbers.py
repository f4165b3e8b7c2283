"""Numbers as people read them."""

import math

ABSENT = "–"


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for the very large or small."""
    if value is None or math.isnan(value):
        return ABSENT
    if value == 0 or math.isinf(value):
        return f"{abs(value) if value == 0 else value:g}"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if not -5 < exponent < 12:
        return scientific
    decimals = max(digits - 1 - exponent, 0)
    return f"{value:,.{decimals}f}" if exponent > 3 else f"{value:.{decimals}f}"


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"


def p_phrase(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.4f}"
