"""Numbers as people write them: 1.299,50 €, (15.2), 12 %."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

# Python and Polars both read these patterns.
UNITS = r"%|％|R\$|US\$|[$€£¥￥₩₹円원\\]|EUR|USD|GBP|BRL|JPY|KRW|CHF|kg|km|cm|mm|mg|ml|m²|°C|°F|℃"
_SPACES = " \u00a0\u202f\u2009"
_LOOKALIKES = {
    **dict(zip("０１２３４５６７８９．，＋－−–’", "0123456789.,+---'", strict=True)),
    **dict.fromkeys(_SPACES[1:], " "),
}
_LEADING_UNIT = rf"^([-+(]?) ?(?:{UNITS}) ?"
_TRAILING_UNIT = rf" ?(?:{UNITS})([-)]?)$"
_ROUGHLY = re.compile(
    rf"[-+−–－＋(]? ?(?:{UNITS})?[{_SPACES}]?[-+−(]?[.,]?\d[\d.,．，'’{_SPACES}]*([eE][-+]?\d+)?"
    rf"[-)]?[{_SPACES}]?(?:{UNITS})?[-)]?|[-+]?(?i:inf|infinity)"
)
_EITHER_WAY = r"[1-9]\d{0,2}[.,]\d{3}"
_WHOLE = re.compile(r"[-+]?(0?[0-9]|[1-9][0-9]{0,17})")


def is_like_one(cell: str) -> bool:
    return _ROUGHLY.fullmatch(cell) is not None and not re.fullmatch(r"\d+\.\d\d?\.\d+\.?", cell)


@dataclass(frozen=True)
class Numbers:
    """Numbers with this decimal mark."""

    mark: str

    def parse(self, text: pl.Series) -> pl.Series:
        """Null where a cell is no such number."""
        bare = _bare(text)
        group = "," if self.mark == "." else "."
        # Groups of three, or of two and then three as in India.
        whole = rf"\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
        fits = bare.str.contains(
            rf"^[-+]?(({whole})([{self.mark}]\d*)?([eE][-+]?\d+)?|(?i:inf|infinity))$"
        )
        for sign, plain in ((group, ""), (" ", ""), ("'", ""), (self.mark, ".")):
            if sign != plain and bare.str.contains(sign, literal=True).any():
                bare = bare.str.replace_all(sign, plain, literal=True)
        return bare.cast(pl.Float64, strict=False).set(~fits.fill_null(True), None)


POINT, COMMA = Numbers("."), Numbers(",")


def _bare(text: pl.Series) -> pl.Series:
    """Without units, and with the sign in front."""
    if not text.str.contains(r"[^0-9.,-]|-$").any():
        return text
    return (
        text.str.replace_many(_LOOKALIKES)
        .str.replace(_LEADING_UNIT, "${1}")
        .str.replace(_TRAILING_UNIT, "${1}")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )


def marks_shown(rows: Iterable[list[str]]) -> set[str]:
    """The decimal marks of those cells that can be read in one way only."""
    cells = "\n".join(cell for row in rows for cell in row)
    marks = set()
    for mark, group in (".,", ",."):
        whole = rf"\d+|\d{{1,3}}([{group}{_SPACES}']\d{{3}})+"
        number = rf"({whole})[{mark}]\d+|\d{{1,3}}([{group}]\d{{3}}){{2,}}"
        around = rf"(?:{UNITS}|[-−(){_SPACES}]){{0,4}}"
        if re.search(rf"(?m)^{around}(?!{_EITHER_WAY}(?![\d.,]))({number}){around}$", cells):
            marks.add(mark)
    return marks


def plain_type(cells: Collection[str], points_are_decimal: bool) -> pl.DataType:
    """The type of cells that are numbers beyond doubt, with no grouping or unit; else text."""
    joined = "".join(cells)
    mark = "," if "," in joined else "."
    plain = re.compile(rf"[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?")
    if not cells or not all(map(plain.fullmatch, cells)):
        return pl.String()
    reads_either_way = all(re.fullmatch(rf"[-+]?({_EITHER_WAY}|\d+)", cell) for cell in cells)
    if not reads_either_way or ("." in joined and points_are_decimal):
        return pl.Float64()
    # Digits all of one length may be codes, with a 007 yet to come.
    is_code = len(lengths := set(map(len, cells))) == 1 and min(lengths) > 2
    return pl.Int64() if all(map(_WHOLE.fullmatch, cells)) and not is_code else pl.String()
