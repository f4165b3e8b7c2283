import contextlib
import json
import pickle
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import polars as pl
import pytest
from helpers import near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.store.document import checksum

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")

FIXTURES = Path(__file__).parent / "fixtures"
DATA = simulated().with_columns(
    twin=2 * pl.col("x"),
    secret=pl.format("private-{}", "firm"),
    sure=pl.col("b") * (pl.col("t") < 20),
)
MODELS = [
    (
        bh.ols,
        "log(pos) ~ poly(x, 2) * g + ns(z, df=3) + cut(t, c(-Inf, 99, Inf))",
        {"cluster": "secret"},
    ),
    (bh.ols, "y ~ x + twin + many * scale(z) + C(f, base=2)", {"se": "HAC", "time": "t"}),
    (bh.ols, "y ~ 0 + many + many:z", {"weights": "w"}),
    (bh.ols, "y ~ h + z:g + g:h - h", {}),
    (bh.logit, "h ~ x + I(z > 0)", {"event": "u", "freq": "f"}),
    (bh.logit, "b ~ x + sure", {}),
    (bh.logit, "b ~ x + sure", {"firth": True}),
    (bh.probit, "b ~ x + lower(g)", {"se": "HC3"}),
    (bh.poisson, "n ~ x + offset(log(pos))", {}),
    (bh.lpm, "b ~ x", {}),
]


@pytest.mark.parametrize(("fit", "formula", "options"), MODELS, ids=[m[1] for m in MODELS])
def test_a_saved_model_is_the_same_model(tmp_path, fit, formula, options):
    model, path = fit(formula, DATA, **options), tmp_path / "m.json"
    model.save(path)
    assert b"private" not in path.read_bytes() + pickle.dumps(model)
    new = DATA.with_columns(pl.col("x") + 0.5 * (pl.col("t") % 2))
    for copy in (bh.load(path), pickle.loads(pickle.dumps(model))):
        assert str(copy) == str(model)
        assert copy.stats() == model.stats()
        assert copy.coefficients().equals(model.coefficients())
        assert copy.predict(new, interval="confidence").equals(
            model.predict(new, interval="confidence")
        )
        with pytest.raises(bh.DataError, match=r"bh.load\(path, data\)"):
            copy.effects()
    assert bh.load(path, DATA).effects().equals(model.effects())
    with pytest.raises(bh.DataError, match="not the data"):
        bh.load(path, DATA.with_columns(pl.col("x", "z").reverse()))


def test_a_selected_model_stays_selected(tmp_path):
    data = DATA.with_columns(pos=pl.when(pl.col("t") > 9).then("pos"))
    chosen = bh.ols("y ~ x + z + pos", data).select().model
    chosen.save(tmp_path / "m.json")
    assert bh.load(tmp_path / "m.json").coefficients()["p_value"].null_count() == 3
    assert bh.load(tmp_path / "m.json", data).effects().equals(chosen.effects())


def test_a_new_process_predicts_the_same_bits(tmp_path):
    model = bh.ols("log(mpg) ~ poly(horsepower, 3) + C(year)", bh.example("Auto"), se="HC1")
    model.save(tmp_path / "m.json")
    code = (
        "import betahat as bh; print(bh.load('m.json').predict(bh.example('Auto'), "
        "interval='prediction').rows())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == str(model.predict(interval="prediction").rows())


def test_format_1_still_opens():
    """This file is never regenerated: every release must open it."""
    model = bh.load(FIXTURES / "format_1.json")
    assert model.formula == "log(mpg) ~ poly(horsepower, 2) + ns(weight, df=3) + C(origin)"
    found = model.predict(
        {"horsepower": [100], "weight": [3000], "origin": [2]}, interval="confidence", scale="model"
    )
    # R: lm, with sandwich::vcovHC(type = "HC1") for the limits
    assert found.row(0)[:3] == near((3.0780909921, 3.0336806539, 3.1225013304))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "m.json"
    bh.ols(MODELS[0][1], DATA, cluster="firm").save(path)
    return path.read_text("utf-8"), path


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "not whole JSON"),
        (lambda text: "[1]", "not a betahat model"),
        (lambda text: "[" * 100_000, "not whole JSON"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer betahat"),
        (lambda text: text.replace('"beta": [', '"beta": [1, '), "beta does not fit"),
        (lambda text: text.replace('"deviance": ', '"deviance": 1'), "checksum"),
        (lambda text: text.replace("log(pos) ~", "exec('1') ~"), "damaged"),
    ],
)
def test_a_bad_file_says_what_is_wrong(saved, damage, message):
    text, path = saved
    path.write_text(damage(text), "utf-8")
    with pytest.raises(bh.DataError, match=message):
        bh.load(path)


def test_reformatting_the_json_is_not_damage(saved):
    text, path = saved
    path.write_text(json.dumps(json.loads(text), indent=4, sort_keys=True).replace(".0,", ","))
    assert bh.load(path).stats()["n"] == 300


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Forged numbers near 1e308 overflow.
@settings(max_examples=300)
@given(st.data())
def test_any_edit_with_a_valid_checksum_gives_a_model_or_an_error(saved, data):
    text, path = saved
    whole = json.loads(text)
    content = {key: whole.pop(key) for key in list(whole)[4:]}
    holder, key = {"": content}, ""
    while (
        isinstance(inner := holder[key], dict | list)
        and inner
        and (key == "" or data.draw(st.integers(0, 4)))
    ):
        holder, key = (
            inner,
            data.draw(
                st.sampled_from(list(inner if isinstance(inner, dict) else range(len(inner))))
            ),
        )
    holder[key] = data.draw(
        st.sampled_from([None, True, -1, 0, 10**400, 1e308, "x", [], [[]], {}, [1.0]])
    )
    path.write_text(json.dumps(whole | content | {"checksum": checksum(content)}))
    model = None
    with contextlib.suppress(bh.BetahatError):
        model = bh.load(path)
    assert model is None or (str(model) and model.predict(DATA[:3]).height == 3)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "m.json"
    path.write_text("old")
    monkeypatch.setattr("betahat.store.document.dumps", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bh.ols("y ~ x", DATA).save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_model_is_never_saved_over_its_data(tmp_path):
    DATA.write_parquet(path := tmp_path / "data.parquet")
    with pytest.raises(bh.DataError, match="also the input"):
        bh.ols("y ~ x", path).save(path)


def test_a_column_named_true_is_still_a_column_when_loaded():
    data = DATA.rename({"x": "TRUE"})
    model = bh.ols("y ~ exp(`TRUE`)", data)
    assert pickle.loads(pickle.dumps(model)).predict(data).equals(model.predict())


def test_a_copy_keeps_its_rows():
    model = bh.ols("y ~ x", DATA)
    assert deepcopy(model).effects().equals(model.effects())
