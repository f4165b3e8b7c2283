"""The files that a path, folder or glob stands for, and whether they have changed."""

import glob
import os
import re
from itertools import islice
from pathlib import Path

from betahat.errors import DataError, suggestion

Stamp = tuple[int, int]
"""A file's size, and when it was last written."""


def files_of(given: str | os.PathLike[str]) -> list[Path]:
    """In natural order, so that part2 comes before part10 and rows keep their order."""
    path = Path(given).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  # Unlike Path's, it accepts a name that is too long.
        found = [
            each for each in path.rglob("*") if _is_data(each.relative_to(path)) and each.is_file()
        ]
    elif os.path.exists(path):  # noqa: PTH110
        return [path]
    elif re.search(r"[*?\[]", str(path)):
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = [each for each in matches if _is_data(Path(each.name)) and each.is_file()]
    else:
        raise DataError(f"There is no file {str(given)[:200]}. {_similar(path)}".strip())
    if not found:
        raise DataError(f"There is no data file in or matching {given}.")
    return sorted(found, key=_natural)


def _is_data(relative: Path) -> bool:
    """Spark and its kin leave markers such as _SUCCESS and .crc files beside the parts."""
    return not any(part.startswith((".", "_")) and "=" not in part for part in relative.parts)


def _natural(path: Path) -> list[str | int]:
    return [
        int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", str(path)))
    ]


def _similar(path: Path) -> str:
    can_list = os.access(path.parent, os.R_OK) and path.parent.is_dir()
    beside = [each.name for each in islice(path.parent.iterdir(), 1000)] if can_list else []
    hint = suggestion(path.name, beside)
    return hint if hint.startswith("Did") else ""


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def check_unchanged(path: Path, stamp: Stamp, name: str) -> None:
    if not path.exists() or stamp_of(path) != stamp:
        raise DataError(f"{name} has changed or gone since it was first read. Fit the model again.")
