"""Results on standard output, for people or as JSON."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from betahat.errors import Note

AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
Level = Annotated[float, Option(help="The confidence level of intervals.")]
SaveTo = Annotated[Path | None, Option(help="Save the model as JSON, for predict.", metavar="FILE")]


def print_json(result: Any) -> None:
    """Tables become lists of rows."""
    print(json.dumps(_plain(result), ensure_ascii=False, indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dicts"):
        return _plain(value.to_dicts())
    if isinstance(value, Note):
        return asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
