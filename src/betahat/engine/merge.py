"""How partial results combine.

A pass returns numbers, arrays, lists, objects with `+`, or tuples and dicts of those. Numbers and
arrays add, lists join in row order, and `None` means that a block had nothing to say.
"""

from collections.abc import Iterable
from typing import Any


def merge(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        merged = map(merge, left, right)
        return left._make(merged) if hasattr(left, "_make") else tuple(merged)
    if isinstance(left, dict):
        return {key: merge(left.get(key), right.get(key)) for key in left | right}
    return left + right


def merge_all(partials: Iterable[Any]) -> Any:
    total = None
    for partial in partials:
        total = merge(total, partial)
    return total
