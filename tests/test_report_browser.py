"""The page in Chromium: nothing spills over, and every figure shows."""

import chromium
import polars as pl
import pytest
from helpers import simulated

import betahat as bh

pytestmark = pytest.mark.browser

# Whatever reaches past the window, other than inside a table that scrolls by itself.
SPILLS = """[...document.querySelectorAll("main *:not(svg *, .scroll *)")]
  .filter(e => e.getBoundingClientRect().right > innerWidth + 1)
  .map(e => e.outerHTML.slice(0, 80))
  .concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])"""
CLIPPED_TEXT = """[...document.querySelectorAll(".chart text")].filter(text => {
  const own = text.getBoundingClientRect(), room = text.closest("figure").getBoundingClientRect();
  return own.left < room.left - 8 || own.right > room.right + 8;
}).map(text => text.textContent)"""
FIGURES = """[...document.querySelectorAll("section:has(h2 .place)")].map(section =>
  [...section.querySelectorAll("figure")].filter(figure =>
    [...figure.querySelectorAll("svg")].some(svg => svg.getBoundingClientRect().width > 0)
    && figure.offsetWidth > 200 && figure.offsetHeight > 40).length)"""
SCROLLING = """[...document.querySelectorAll(".scroll")]
  .filter(e => e.scrollWidth > e.clientWidth).length"""


def awkward():
    long = "household_income_before_taxes_and_transfers_in_constant_prices"
    data = simulated().with_columns(pl.col("g").replace({"b": "b" * 70}))
    data = data.rename({"x": long, "z": "一人当たりの広告宣伝費", "y": "المبيعات"})
    return bh.ols(f"المبيعات ~ {long} * g + 一人当たりの広告宣伝費", data)


MODELS = {
    "credit": lambda: bh.ols("Balance ~ . - ID", bh.example("Credit")),
    "mroz": lambda: bh.logit("inlf ~ educ + exper + exper^2 + age + kidslt6", bh.example("mroz")),
    "awkward": awkward,
}


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium.tab(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.mark.parametrize("name", MODELS)
def test_on_a_phone_a_desk_and_paper(tab, tmp_path, name):
    path = tmp_path / "report.html"
    MODELS[name]().report(path)
    for width, media in (
        (320, "screen"),
        (390, "screen"),
        (760, "screen"),
        (1280, "screen"),
        (680, "print"),
    ):
        tab.open(path, width, media)
        assert tab.value(SPILLS) == [], width
        assert tab.value(CLIPPED_TEXT) == [], width
        figures = tab.value(FIGURES)
        assert len(figures) == 7 and all(figures), width
        assert width < 680 or tab.value(SCROLLING) == 0, width
    assert tab.value('performance.getEntriesByType("resource").length') == 0
    assert tab.pdf().startswith(b"%PDF")
