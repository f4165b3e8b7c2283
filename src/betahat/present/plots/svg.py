"""A panel as small SVG that can stand inside a web page, several to the page."""

import io
import re
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

from betahat.present.plots.canvas import WIDTH, Panel, render

_NAMESPACES = re.compile(r' xmlns(:xlink)?="[^"]*"|(?<=<use )xlink:')
_LONG_DECIMALS = re.compile(r"(\.\d)\d+")
_FAMILIES = re.compile(r"font-family: [^;]*;? ?")


def svg(panel: Panel, titled: bool = True) -> str:
    """Text stays text, so the browser sets it in its own fonts. The size is left to CSS."""
    drawing = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # A page looks the same whatever its writer's settings.
        # The salt keeps ids the same from run to run, and apart from those of other panels.
        salt = f"{panel.title}{panel.x_label}{panel.y_label}{panel.note}"
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": salt})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((WIDTH, panel.height(WIDTH)), layout="constrained", frameon=False)
        render(panel if titled else replace(panel, title=""), figure.add_subplot(facecolor="none"))
        figure.savefig(drawing, format="svg")
    root = ElementTree.fromstring(_NAMESPACES.sub("", _without_metadata(drawing.getvalue())))
    for element in root.iter():
        _shorten(element)
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": panel.title,
        "font-family": "system-ui, sans-serif",
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode").replace(" />", "/>")


def _without_metadata(text: str) -> str:
    """Nor the style sheet, which would apply to the whole page."""
    return re.sub(r"(?s)<(metadata|style)\b.*?</\1>", "", text)


def _shorten(element: ElementTree.Element) -> None:
    element.tail = None
    for name in {"x", "y", "d"} & set(element.attrib):
        element.set(name, " ".join(_LONG_DECIMALS.sub(r"\1", element.attrib[name]).split()))
    if element.tag == "text":
        element.set("style", _FAMILIES.sub("", element.attrib["style"]))
        return
    element.text = None
    if element.tag == "g":
        element.attrib.pop("id", None)
        if {child.tag for child in element} == {"use"}:  # Points: state their style once.
            for point in element:
                element.set("style", point.attrib.pop("style", ""))
