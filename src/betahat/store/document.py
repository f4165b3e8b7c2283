"""The envelope of a saved model: its format version and a checksum of its content."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from polars.exceptions import PolarsError
from xxhash import xxh3_64_hexdigest

from betahat.errors import DataError
from betahat.store.record import Damaged, Record
from betahat.version import __version__

T = TypeVar("T")

FORMAT = "betahat model"
VERSION = 1
# Pieces that are each well formed can still fail to fit together, in any of these ways.
_MISFITS = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, PolarsError)


def checksum(content: dict[str, Any]) -> str:
    """The same however a JSON tool orders keys, indents, or writes whole numbers."""
    plain = json.loads(
        json.dumps(content), parse_int=float, parse_float=lambda text: float(text) + 0.0
    )
    return xxh3_64_hexdigest(json.dumps(plain, sort_keys=True).encode())


def dumps(content: dict[str, Any]) -> str:
    whole = {
        "format": FORMAT,
        "version": VERSION,
        "betahat": __version__,
        "checksum": checksum(content),
        **content,
    }
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False)}"
        for key, value in whole.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(path: str | os.PathLike[str], decode: Callable[[Record], T]) -> T:
    try:
        return loads(Path(path).expanduser().read_bytes(), str(path), decode)
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def loads(text: str | bytes, name: str, decode: Callable[[Record], T]) -> T:
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{name} is not a saved model, or is damaged: it is not whole JSON ({error})."
        ) from None
    if not isinstance(whole, dict) or whole.pop("format", None) != FORMAT:
        raise DataError(f"{name} is not a betahat model. Make one with save() or fit --save.")
    version, release, expected = (
        whole.pop(key, None) for key in ("version", "betahat", "checksum")
    )
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{name} is in format {version}, from a newer betahat ({release}); this one reads up "
            f"to format {VERSION}. Upgrade betahat."
        )
    try:
        if version != VERSION:
            raise Damaged("its format version is unknown")
        model = decode(Record(whole))
        if checksum(whole) != expected:
            raise Damaged("its content does not match its checksum")
    except _MISFITS as error:
        cause = str(error)
        if not isinstance(error, Damaged):
            cause = f"its parts do not fit together ({cause:.200})"
        raise DataError(f"{name} is damaged: {cause}. Save the model again.") from error
    return model
