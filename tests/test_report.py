"""The report's claims against outside fits, and the page as a file."""

import html
import re
from functools import cache
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import cli, example_file, simulated

import betahat as bh
from betahat.analyse.questions import variants
from betahat.api import report
from betahat.present.report import study, synergy

QUESTIONS = ["relationship", "strength", "variables", "size", "prediction", "linearity", "synergy"]
DATA = simulated()


def budgets(rows=200, seed=1):
    """Like ISLR's advertising data: paper follows radio, and tv works with radio."""
    rng = np.random.default_rng(seed)
    tv, radio = rng.uniform(0, 300, rows), rng.uniform(0, 50, rows)
    sales = 7 + 0.02 * tv + 0.03 * radio + 0.001 * tv * radio + rng.normal(size=rows)
    paper = 20 + 0.6 * radio + rng.normal(0, 12, rows)
    return pl.DataFrame({"sales": sales, "tv": tv, "radio": radio, "paper": paper})


def markup(page, name):
    return re.search(rf'(?s)<section id="{name}".*?</section>', page)[0]


def prose(page, name=None):
    text = re.sub(
        r"(?s)<svg.*?</svg>|<style.*?</style>|<[^>]+>", " ", markup(page, name) if name else page
    )
    return " ".join(html.unescape(text).split())


def lead(page):
    return re.findall(r"<p>(.*?)</p>", markup(page, "answer"))


@pytest.fixture
def written(tmp_path):
    def write(model, **options):
        model.report(tmp_path / "r.html", **options)
        return (tmp_path / "r.html").read_text("utf-8")

    return write


@pytest.fixture
def without_drawing(monkeypatch):
    """Each chart is still worked out. Drawing takes most of a small report's time."""
    monkeypatch.setattr(study, "svg", lambda panel, titled: "<svg></svg>")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    budgets().write_csv(folder / "budgets.csv")
    done = cli(
        "report", folder / "budgets.csv", "sales ~ tv + radio + paper", "-o", folder / "r.html"
    )
    assert (done.status, done.out) == (0, f"Wrote {folder / 'r.html'}\n")
    return (folder / "r.html").read_text("utf-8")


@cache
def outside(right):
    return smf.ols(f"sales ~ {right}", budgets().to_pandas()).fit()


def test_the_order_of_the_page(page):
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["answer", "data", *QUESTIONS, "checks", "coefficients", "reproduce"]
    assert 3 <= len(lead(page)) <= 5
    for name in QUESTIONS:
        assert "<svg" in markup(page, name) and 'class="number"' in markup(page, name)


def test_it_is_one_offline_file_with_no_path_in_it(page):
    assert not re.search(r"<script|<link|<img|https?:|@import|url\((?!#)", page)
    assert "budgets.csv" in page and "private" not in page


def test_the_wording(page):
    causal = r"effect of|causes|drives|impact|no relationship|assumption met|\bnan\b"
    assert not re.search(causal, prose(page).lower())


def test_relationship_and_strength(page):
    fit = outside("tv + radio + paper")
    assert f"F = {fit.fvalue:.0f} on 3 and 196" in prose(page, "relationship")
    text = prose(page, "strength")
    assert (
        f"accounts for {fit.rsquared:.1%}" in text
        and f"{fit.rsquared_adj:.1%} when adjusted" in text
    )
    assert f"lies {budgets()['sales'].std():.2f} from the mean" in text
    assert f"{np.sqrt(fit.scale):.2f} from its fitted value" in text


def test_a_variable_that_stands_in_for_another(page):
    text, whole, alone = prose(page, "variables"), outside("tv + radio + paper"), outside("paper")
    assert "tv and radio do. For paper, the data cannot tell." in text
    assert f"paper looks important alone (R² {alone.rsquared:.1%}" in text
    assert f"not beside the others (p = {whole.pvalues['paper']:.4f})" in text
    assert (
        f"correlation with radio, {budgets().select(pl.corr('paper', 'radio')).item():.2f}, "
        "explains" in text
    )
    assert (
        f"falls by {100 * (whole.rsquared - outside('radio + paper').rsquared):.1f} points" in text
    )


def test_sizes_are_the_sentences_of_explain(page):
    text = prose(page, "size")
    assert all(
        line in text
        for line in bh.ols("sales ~ tv + radio + paper", budgets()).explain().lines.values()
    )
    low, high, size = re.search(
        r"tv, from (\d+) to (\d+), goes with sales higher by ([\d.]+)", text
    ).groups()
    assert size == f"{(int(high) - int(low)) * outside('tv + radio + paper').params['tv']:.2f}"


def test_prediction_is_held_out_and_has_its_baselines(page):
    text, data, formula = prose(page, "prediction"), budgets(), "sales ~ tv + radio + paper"
    scores = bh.evaluate([bh.ols(formula, data), bh.knn(formula, data)]).table
    ours, knn, mean = scores.filter(design="cross-validated")["rmse"]
    assert f"error in sales is {ours:.2f}, against {mean:.2f} for guessing the mean" in text
    assert f"gives {knn:.2f}" in text
    new = outside("tv + radio + paper").get_prediction(data.median().to_pandas())
    assert "prediction interval is {:.1f} to {:.1f}".format(*new.conf_int(obs=True)[0]) in text


def test_the_missing_product_shows_as_a_curve_and_as_synergy(page):
    assert "No. The residuals follow a curved pattern" in prose(page, "linearity")
    text = prose(page, "synergy")
    before, after = outside("tv + radio + paper").rsquared, outside("tv * radio + paper").rsquared
    assert "3 interactions were screened" in text
    assert "Clear only until it is added: tv × paper" in text
    assert f"Adding tv × radio lifts R² from {before:.1%} to {after:.1%}" in text


def test_checks_and_coefficients_are_the_models_own(page):
    model = bh.ols("sales ~ tv + radio + paper", budgets())
    assert all(finding in prose(page, "checks") for finding in model.check().table["finding"])
    for estimate in outside("tv + radio + paper").params:
        assert f"{estimate:#.4g}" in prose(page, "coefficients")


@pytest.mark.usefixtures("without_drawing")
class TestWording:
    def test_a_binary_outcome(self, written):
        formula = "inlf ~ nwifeinc + educ + exper + I(exper**2) + age + kidslt6 + kidsge6"
        page = written(bh.logit(formula, bh.example("mroz")))
        # Wooldridge, table 17.1: 73.6% are predicted correctly.
        assert "73.6% of the rows correctly; guessing the commoner outcome gets 56.8%" in prose(
            page
        )
        for part in ("One half", "The base rate", "Matched share", "ROC curve", "Calibration"):
            assert part in prose(page)

    def test_base_level_centring_and_row_order_change_no_verdict(self, written):
        def verdicts(formula, data):
            page = written(bh.ols(formula, data))
            found = (
                re.search(r'class="verdict">(.*?)<', markup(page, name))[1] for name in QUESTIONS
            )
            return [text for text in found if "held-out" not in text]  # Folds go by row number.

        plain = verdicts("y ~ x * g + z + pos", DATA)
        assert verdicts('y ~ center(x) * C(g, base="c") + I(z - 9) + pos', DATA.reverse()) == plain

    def test_noise_gives_no_finding(self, written):
        page = written(bh.ols("pos ~ x + z + h", DATA))
        assert "The data cannot tell." in prose(page, "relationship")
        assert "has not shown that it predicts any better" in prose(page, "prediction")
        assert "None was detected." in prose(page, "synergy")

    def test_a_curve_is_not_taken_for_synergy(self, written):
        data = DATA.with_columns(
            near=pl.col("x") + pl.col("z") / 2, y=pl.col("x") ** 2 + pl.col("w")
        )
        assert "beyond what a curve could explain" in prose(
            written(bh.ols("y ~ x + near", data)), "synergy"
        )

    def test_a_sign_that_changes(self, written):
        page = written(bh.ols("Balance ~ Income + Rating + Student", bh.example("Credit")))
        assert "other way beside the others. Its correlation with Rating, 0.79," in prose(page)

    def test_a_variable_that_stays_clear_but_adds_little(self, written):
        page = written(bh.ols("Balance ~ Income + Limit + Rating + Student", bh.example("Credit")))
        assert "Rating looks important alone (R² 74.6%" in prose(page, "variables")
        assert "adds far less beside the others" in prose(page, "variables")

    def test_a_mean_for_every_level_is_judged_against_the_overall_mean(self, written):
        usual, by_level = (written(bh.ols(f, DATA)) for f in ("pos ~ h + z", "pos ~ 0 + h + z"))
        for name in ("relationship", "variables"):
            assert prose(by_level, name) == prose(usual, name)

    def test_a_rare_event_is_scored_on_every_row(self, written, monkeypatch):
        monkeypatch.setattr(report, "KNN_ROWS", 500)
        data = simulated(20_000).with_columns(rare=pl.col("y").rank(descending=True) <= 15)
        page = written(bh.logit("rare ~ x", data))
        assert "0.075% have rare" in prose(page, "answer") and "(AUC)" in prose(page, "answer")
        assert "KNN is left out" in prose(page) and "random sample" not in prose(page, "prediction")

    def test_an_interrupt_leaves_no_page(self, written, monkeypatch, tmp_path):
        monkeypatch.setattr(synergy, "screen", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            written(bh.ols("y ~ x + z", DATA))
        assert not list(tmp_path.iterdir())

    def test_data_that_changes_is_an_error_not_a_gap(self, written, monkeypatch, tmp_path):
        monkeypatch.setattr("betahat.data.streamed.KEPT_BYTES", 0)
        DATA.write_parquet(path := tmp_path / "d.parquet")
        model = bh.ols("y ~ x + z", path)
        DATA.head(50).write_parquet(path)
        for call in (model.explain, lambda: written(model)):
            with pytest.raises(bh.DataError, match="has changed"):
                call()
        assert list(tmp_path.iterdir()) == [path]

    def test_a_selected_model_has_no_p_value(self, written):
        text = prose(written(bh.ols("y ~ x + z + pos + g", DATA).select().model))
        assert not re.search(r"\bp [=<] 0|<0\.0001|cannot tell", text)
        assert "No test is valid after a search" in text

    def test_dropped_rows_are_counted(self, written):
        text = prose(written(bh.ols("log(Salary) ~ Hits + League", bh.example("Hitters"))), "data")
        assert "263 rows used of 322; 59 dropped" in text and "Salary (59)" in text

    @pytest.mark.parametrize(
        ("kind", "formula", "options"),
        [
            ("ols", "y ~ 1", {}),
            ("ols", "sqrt(pos) ~ 0 + x + g", {"se": "HAC", "time": "t"}),
            ("lpm", "b ~ x + z", {"weights": "w", "freq": "f"}),
            ("poisson", "n ~ x + z | firm + many", {"cluster": "firm"}),
            ("probit", "h ~ x + z", {"cre": "firm", "event": "u"}),
        ],
    )
    def test_every_kind_of_model_and_its_script(
        self, written, kind, formula, options, tmp_path, monkeypatch
    ):
        page = written(getattr(bh, kind)(formula, DATA, **options), labels={"x": 'it\'s "x"'})
        assert "could not be computed" not in page and 3 <= len(lead(page)) <= 5
        monkeypatch.chdir(tmp_path)
        exec(html.unescape(re.search(r"(?s)<pre><code>(.*?)</code>", page)[1]), {"data": DATA})
        assert (tmp_path / "report.html").read_text("utf-8") == page

    def test_the_script_repeats_a_search_and_the_reading_options(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        DATA.write_csv("d.csv", separator="!")
        assert cli("report", "d.csv", "y ~ x", "--separator", "!", "-o", "a.html").status == 0
        bh.ols("y ~ x + z + pos", DATA).select(
            "forward", criterion="p", enter=0.2, keep="pos"
        ).model.report("b.html")
        for name in ("a.html", "b.html"):
            page, found = (tmp_path / name).read_text("utf-8"), {"data": DATA}
            exec(html.unescape(re.search(r"(?s)<pre><code>(.*?)</code>", page)[1]), found)
            assert prose((tmp_path / "report.html").read_text("utf-8"), "size") == prose(
                page, "size"
            )

    def test_a_section_that_cannot_be_computed_says_why(self, written):
        page = written(bh.clogit("b ~ x + z | firm", DATA))
        assert "This could not be computed" in prose(page, "prediction")
        assert "gives no probabilities" in prose(page, "prediction")
        assert "odds higher by" in prose(page, "size")

    def test_a_fault_in_one_section_leaves_the_rest(self, written, monkeypatch):
        monkeypatch.setattr(synergy, "screen", lambda *_: 1 / 0)
        with pytest.warns(bh.BetahatWarning, match="ZeroDivisionError"):
            page = written(bh.ols("y ~ x + z", DATA))
        assert page.count("This could not be computed") == 2  # in its place, and in the list
        assert "A fault in betahat" in prose(page, "synergy")

    def test_samples_are_stated_and_keep_groups_whole(self, written, monkeypatch):
        monkeypatch.setattr(variants, "WORKING_ROWS", 1_000)
        monkeypatch.setattr(report, "KNN_ROWS", 500)
        data = simulated(6_000).with_columns(id=pl.col("t") // 4)
        model = bh.ols("y ~ x + z | id", data)
        working = variants.working_fit(model._fit)
        assert 800 < working.counts.used == 4 * len(working.sample.levels["id"]) < 1_200
        page = written(model)
        assert f"random sample of {working.counts.used:,} rows" in prose(page, "synergy")
        assert "random sample" in prose(page, "prediction") and "6,000 rows" in lead(page)[0]


def test_users_text_stays_text(written):
    odd = "<b id=q>R&D_1% {{ 7*7 }} $x^$ 広告"
    data = DATA.with_columns(pl.col("h").replace({"v": odd}), **{"</text><b id=q>": pl.col("x")})
    model = bh.ols("y ~ `</text><b id=q>` + h", data)
    page = written(model, title=f"</title>{odd}", labels={"y": odd}, units={"y": "<b id=q>"})
    assert "<b id=q>" not in page and page.count("</title>") == 1
    assert "R&amp;D_1% {{ 7*7 }} $x^$ 広告" in page and re.search(r"<text[^>]*>[^<]*広告", page)


def test_it_is_never_written_over_its_input_or_as_another_kind_of_file(tmp_path):
    source = tmp_path / "d.csv"
    source.write_bytes(before := example_file("wage1").read_bytes())
    for output, message in (
        (source, "also the input"),
        (tmp_path / "r.pdf", "End the name in .html"),
        (tmp_path / "no" / "r.html", "cannot be written"),
    ):
        done = cli("report", source, "wage ~ educ", "-o", output)
        assert done.status == 2 and message in done.err
    assert list(tmp_path.iterdir()) == [source] and source.read_bytes() == before
