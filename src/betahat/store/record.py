"""Reads values out of a JSON object, refusing any of the wrong type or shape."""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from betahat.arrays import Floats, Mask

T = TypeVar("T")
_LARGEST = 1e154  # Anything larger cannot be squared, so no fit gives it.


class Damaged(ValueError):
    """What is wrong with a saved model, as a phrase."""


class Record:
    def __init__(self, values: Any, name: str = "") -> None:
        if not isinstance(values, dict):
            raise Damaged(f"{name or 'it'} is not an object")
        self.values: dict[str, Any] = values
        self._prefix = f"{name}." if name else ""

    def _get(self, key: str, wanted: str, accepts: Callable[[Any], bool]) -> Any:
        if key not in self.values:
            raise Damaged(f"{self._prefix}{key} is missing")
        if not accepts(self.values[key]):
            raise Damaged(f"{self._prefix}{key} is not {wanted}")
        return self.values[key]

    def optional(self, key: str, read: Callable[[str], T]) -> T | None:
        return None if self.values.get(key) is None else read(key)

    def record(self, key: str) -> "Record":
        values = self._get(key, "an object", lambda value: isinstance(value, dict))
        return Record(values, self._prefix + key)

    def records(self, key: str) -> list["Record"]:
        return [Record(item, self._prefix + key) for item in self.items(key, dict)]

    def items(self, key: str, *types: type) -> list[Any]:
        """A list whose items are all of these types."""

        def accepts(value: Any) -> bool:
            return isinstance(value, list) and set(map(type, value)) <= set(types)

        return self._get(key, f"a list of {types[0].__name__}", accepts)

    def text(self, key: str) -> str:
        return self._get(key, "text", lambda value: isinstance(value, str))

    def choice(self, key: str, choices: Collection[str]) -> Any:
        return self._get(key, "one of its known values", lambda value: value in list(choices))

    def flag(self, key: str) -> bool:
        return self._get(key, "true or false", lambda value: isinstance(value, bool))

    def number(self, key: str, least: float = -math.inf) -> float:
        def accepts(value: Any) -> bool:
            return type(value) in (int, float) and least <= value < math.inf

        return float(self._get(key, "a number in range", accepts))

    def count(self, key: str) -> int:
        return int(self.number(key, 0))

    def flags(self, key: str, length: int) -> Mask:
        return self._shaped(key, np.array(self.items(key, bool), bool), (length,))

    def array(self, key: str, *shape: int | None) -> Floats:
        """Finite numbers in nested lists; `None` allows any length."""
        given = np.array(self.items(key, *((list,) if shape[1:] else (float, int))))
        if given.dtype.kind not in "fi" or not (np.abs(given) < _LARGEST).all():
            raise Damaged(f"{self._prefix}{key} holds something other than numbers in range")
        if not len(given):  # An empty list does not show its other dimensions.
            given = given.reshape([0, *(size or 0 for size in shape[1:])])
        return self._shaped(key, given.astype(float), shape)

    def _shaped(self, key: str, given: Floats, shape: tuple[int | None, ...]) -> Floats:
        sizes = zip(shape, given.shape, strict=False)
        if given.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
            raise Damaged(f"{self._prefix}{key} does not fit the model's columns")
        return given
