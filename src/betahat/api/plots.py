"""A model's plots, as a Matplotlib figure or in a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from betahat.errors import BetahatError
from betahat.estimate.fit import Fit
from betahat.output import whole_file
from betahat.present.plots.canvas import figure, laid_out
from betahat.present.plots.kinds import panels

_ENDINGS = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def plot(fit: Fit, kind: str, ax: Any, options: Mapping[str, Any]) -> Figure:
    return figure(panels(fit, kind, **options), ax)


def save(fit: Fit, path: str | os.PathLike[str], inputs: tuple[Any, ...] = ()) -> None:
    """Write the diagnostic plots, in the format that the file's ending names."""
    if Path(path).suffix.lower() not in _ENDINGS:
        raise BetahatError(f"A plot is written as .png, .pdf, .svg or .jpg, so {path} will not do.")
    with whole_file(path, inputs=inputs) as draft:
        laid_out(panels(fit, "checks"), Figure).savefig(draft, dpi=150)
