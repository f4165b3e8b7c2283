"""Output files are written whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from betahat.errors import DataError


@contextmanager
def whole_file(
    path: str | os.PathLike[str], *, inputs: tuple[str | os.PathLike[str] | None, ...] = ()
) -> Iterator[Path]:
    """A temporary path with the same ending, which becomes `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    for source in filter(None, inputs):
        if target.exists() and Path(source).exists() and target.samefile(source):
            raise DataError(f"{path} is also the input. Choose another name for the output.")
    if target.exists() and not target.is_file():
        raise DataError(f"{path} is not a regular file. Give the name of a file to write.")
    draft = target.with_name(f".{os.urandom(6).hex()}.{target.name[-100:]}")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()
