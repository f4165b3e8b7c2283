"""Plots as objects that users hold: axes, names, options, files and notebooks."""

import io
import pickle
import re
from xml.etree import ElementTree

import matplotlib
import nbclient
import nbformat
import polars as pl
import pytest
from helpers import simulated
from matplotlib import font_manager
from matplotlib import pyplot as plt
from matplotlib.text import Text

import betahat as bh
from betahat.present.plots.kinds import panels
from betahat.present.plots.svg import svg

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")

DATA = simulated(120).with_columns(
    twice=2 * pl.col("x"),
    alone=(pl.int_range(120) == 7).cast(int),
    sure=((pl.col("b") == 1) & (pl.col("z") > 0.8)).cast(int),
    day=pl.date(2020, 1, 1) + pl.duration(days="t"),
    empty=pl.lit(None, pl.Float64),
)
OLS, LOGIT = bh.ols("y ~ x + z + g", DATA), bh.logit("b ~ x + z", DATA)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def words(figure):
    figure.draw_without_rendering()
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


@pytest.mark.parametrize(
    "kind",
    ["checks", "fit", "profile", "residuals", "time", "leverage", "qq", "observed", "effects",
     "coefficients", "roc", "calibration", "lift"],
)  # fmt: skip
def test_each_kind_draws_within_the_given_axes_and_leaves_settings_alone(kind):
    figure, (left, right) = plt.subplots(1, 2, figsize=(14, 7))
    settings = dict(matplotlib.rcParams)
    assert LOGIT.plot(kind, ax=right) is figure
    assert right.has_data() and right.get_xlabel() and not left.has_data()
    assert all(ax.get_position().x0 > 0.5 for ax in figure.axes[1:])
    assert plt.get_fignums() == [figure.number] and dict(matplotlib.rcParams) == settings


def test_nothing_is_cut_off_in_plain_axes():
    for kind in ("effects", "fit"):
        figure, ax = plt.subplots()
        LOGIT.plot(kind, ax=ax, labels={"x": "Income of the rest of the household"})
        figure.draw_without_rendering()
        for each in figure.axes:
            assert figure.bbox.count_contains(each.get_tightbbox().corners()) == 4


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    ("fit", "formula", "options", "count"),
    [
        (bh.ols, "twice ~ x", {}, 1),
        (bh.ols, "y ~ x + twice + z + alone", {"weights": "w"}, 4),
        (bh.ols, "sqrt(pos) ~ day + cut(x, 3)", {"time": "day"}, 5),
        (bh.ols, "y ~ x * h | firm + many", {}, 4),
        (bh.logit, "b ~ x + sure", {}, 4),
        (bh.logit, "b ~ x", {"cre": "many"}, 4),
        (bh.poisson, "n ~ x + offset(log(pos)) | g", {}, 4),
    ],
)
def test_awkward_models_are_drawn(fit, formula, options, count):
    model = fit(formula, DATA, **options)
    checks, lines = model.plot(), model.plot("fit")
    assert len(checks.axes) == count
    for figure in (checks, lines):
        assert not re.search(r"\b(nan|inf)\b", words(figure))
        assert all(ax.dataLim.width > 0 for ax in figure.axes)


def test_a_conditional_logit_draws_its_estimates_and_explains_the_rest():
    model = bh.clogit("b ~ x + z | many", DATA)
    assert "log-odds" in words(model.plot("effects"))
    with pytest.raises(bh.BetahatError, match="no probability for a row"):
        model.plot("roc")


def test_names_stay_text():
    levels = {"a": "_low", "b": r"$\oops$", "c": "<b>&"}
    data = DATA.with_columns(pl.col("g").replace(levels)).rename({"x": "$x_1$ or $^$"})
    model = bh.ols("y ~ `$x_1$ or $^$` * g", data)
    for kind, options in (("fit", {}), ("fit", {"x": "g"}), ("effects", {})):
        shown = words(model.plot(kind, labels={"y": r"$\bad{$"}, **options))
        assert all(name in shown for name in (*levels.values(), "$x_1$ or $^$", r"$\bad{$"))
        (panel,) = panels(model._fit, kind, **options)
        assert "<b>&" in "".join(ElementTree.fromstring(svg(panel)).itertext())


def test_labels_reach_into_terms():
    model = bh.ols("y ~ log(pos) + x * g", DATA)
    shown = words(model.plot("coefficients", labels={"pos": "Price", "g": "Shop", "b": "No"}))
    assert "log(Price)" in shown and "x:Shop[b]" in shown


@pytest.mark.skipif(
    not any("CJK" in font.name for font in font_manager.fontManager.ttflist), reason="no CJK font"
)
def test_other_scripts_find_an_installed_font():
    figure = OLS.plot("fit", x="x", by="g", labels={"x": "価格", "y": "판매", "g": "Город 店"})
    figure.savefig(io.BytesIO())  # A missing glyph would warn.
    assert figure.axes[0].get_xlabel() == "価格"


def test_svg_is_small_repeatable_and_keeps_to_itself():
    model = bh.ols("y ~ x", simulated(50_000))
    (panel,) = panels(model._fit, "fit", labels={"x": "मूल्य"})
    text = svg(panel)
    assert text.startswith("<svg viewBox=") and len(text) < 120_000 and "मूल्य" in text
    assert "<style" not in text and "http" not in text and not plt.get_fignums()
    with plt.style.context("dark_background"):
        assert svg(panel) == text


@pytest.mark.parametrize(
    ("model", "kind", "options", "message"),
    [
        (OLS, "pie", {}, "kind must be"),
        (OLS, "roc", {}, "needs a binary outcome"),
        (LOGIT, "spread", {}, "follows from its mean"),
        (OLS, "qq", {"x": "x"}, "has no option 'x'"),
        (OLS, "fit", {"x": "pos"}, "not a variable of the model"),
        (OLS, "fit", {"x": "x", "by": "x"}, "different variables"),
        (OLS, "fit", {"by": {"g": ["a", "q"]}}, "not a level of g"),
        (OLS, "fit", {"at": "mean"}, "a value by variable"),
        (OLS, "fit", {"level": 95}, "between 0 and 1"),
        (OLS, "fit", {"adjust": "no"}, "True or False"),
        (OLS, "fit", {"compare": True}, "binary"),
        (LOGIT, "fit", {"interval": "prediction"}, "interval must be"),
        (OLS, "residuals", {"x": "empty"}, "has no values"),
        (OLS, "coefficients", {"terms": ["zz"]}, "Did you mean 'z'"),
        (OLS, "effects", {"most": 0}, "whole number"),
        (OLS, "checks", {"labels": {"poss": "Price"}}, "Did you mean 'pos'"),
        (OLS, "checks", {"ax": "left"}, "Matplotlib Axes"),
    ],
)
def test_what_does_not_apply_is_refused_before_a_figure_opens(model, kind, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        model.plot(kind, **options)
    assert not plt.get_fignums()


def test_a_figure_can_be_pickled():
    assert "Calibration" in words(pickle.loads(pickle.dumps(LOGIT.plot("calibration"))))


def test_a_notebook_shows_each_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    cells = [
        "import betahat as bh\nm = bh.ols('mpg ~ weight', bh.example('Auto'))\nm.plot('fit')",
        "figure = m.plot('qq')",
        "import matplotlib.pyplot as plt\nm.plot('qq', ax=plt.subplots()[1])",
        "m.plot('qq')\nplt.show()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in cells])
    nbclient.execute(notebook)
    for cell in notebook.cells:
        assert ["image/png" in output.get("data", ()) for output in cell.outputs] == [True]
