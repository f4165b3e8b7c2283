"""`betahat predict`: one row out for each row in, with kept columns as they were given."""

import openpyxl
import polars as pl
import pytest
from helpers import cli, column, near, simulated

import betahat as bh
from betahat.data import streamed
from betahat.data.files import text, writing

NEW = 'id,x,g,amount\n007,0.5,a,1.50\n"=1+1",,b, NA\n"a,b",99,c,1e3\nhttp://x.test,0,zz,\n'
IDS = ["007", "=1+1", "a,b", "http://x.test"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text(NEW)
    fitted = bh.ols("y ~ x + g", simulated())
    fitted.save("m.json")
    return fitted


def predict(*arguments):
    return cli("predict", "m.json", *arguments)


def test_to_csv(model):
    done = predict("new.csv", "-o", "out.csv", "--keep", "id,amount", "--interval", "prediction")
    assert "4 rows: 2 without an estimate and 1 with a caution" in done.err
    out = pl.read_csv("out.csv", infer_schema=False)
    assert out.columns == ["id", "amount", "estimate", "low", "high", "note"]
    assert (out["id"].to_list(), out["amount"].to_list()) == (IDS, ["1.50", " NA", "1e3", None])
    intercept, slope, *_ = column(model)
    assert float(out["estimate"][0]) == near(intercept + slope / 2)
    assert out["note"][1] == "x is missing"


def test_to_standard_output(model):
    lines = predict("new.csv", "--keep", ".").out.splitlines()
    assert lines[0] == "id,x,g,amount,estimate,note"
    assert lines[2] == "=1+1,,b, NA,,x is missing"


@pytest.mark.parametrize("name", ["gaps.csv", "gaps.xlsx"])
def test_a_row_of_empty_cells_keeps_its_place(model, name):
    data = pl.DataFrame({"x": [0.5, None, 1.0], "g": ["a", None, "b"]})
    data.write_csv(name) if name.endswith("csv") else data.write_excel(name)
    assert "3 rows: 1 without an estimate" in predict(name, "-o", "out.csv", "--keep", "g").err
    out = pl.read_csv("out.csv")
    assert out["g"].equals(data["g"])
    assert out["estimate"].is_null().to_list() == [False, True, False]
    assert bh.read(name).height == 2


def test_a_blank_line_is_no_row_and_is_reported(model, tmp_path):
    (tmp_path / "gaps.csv").write_text("x,g\n0.5,a\n\n1,b\n")
    with pytest.warns(bh.BetahatWarning, match="no row for 1 blank line"):
        assert model.write_predictions("out.csv", "gaps.csv").rows == 2


def test_text_stays_text_in_a_workbook(model):
    predict("new.csv", "-o", "out.xlsx", "--keep", "id")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet["A"][1:]] == [
        (i, "s", None) for i in IDS
    ]
    assert sheet["B2"].value == near(model.predict("new.csv")["estimate"][0])


@pytest.mark.parametrize("source", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("target", ["out.csv", "out.parquet", "parts/"])
def test_many_blocks_keep_their_order(model, monkeypatch, source, target):
    monkeypatch.setattr(text, "BLOCK_BYTES", 30_000)
    monkeypatch.setattr(streamed, "KEPT_BYTES", 10_000)
    monkeypatch.setattr(streamed, "FRAME_ROWS", 700)
    data, path = simulated(2_000, seed=1), f"big.{source}"
    getattr(data, "write_ndjson" if source == "jsonl" else f"write_{source}")(path)
    assert predict(path, "-o", target, "--keep", "t").status == 0
    out = bh.read(target)
    assert out["t"].cast(pl.Int64).equals(data["t"])
    assert out["estimate"].to_numpy() == near(model.predict(data)["estimate"].to_numpy())


@pytest.mark.parametrize(
    ("levels", "written"),
    [
        (["01", "02", "A3"], "01"),
        (["NA", "Europe", "Asia"], "NA"),
        (["true", "false", "maybe"], "true"),
        (["1.10", "1.1", "beta"], "1.10"),
        (["2024-01-31", "none", "later"], "2024-01-31"),
        ([7, 8, 9], "007"),
        ([True, False, False], "TRUE"),
    ],
)
def test_labels_are_read_as_the_model_has_them(tmp_path, levels, written):
    fitted = bh.ols("y ~ C(g)", {"g": levels * 2, "y": [1, 5, 9, 3, 6, 8]})
    (tmp_path / "new.csv").write_text(f"g\n{written}\n")
    assert fitted.predict(tmp_path / "new.csv").rows() == [(near(2), None)]


def test_numbers_do_not_pass_for_dates(tmp_path):
    (tmp_path / "old.csv").write_text("t,y\n2024-01-01,1\n2024-01-02,3\n2024-01-03,2\n")
    fitted = bh.ols("y ~ t", tmp_path / "old.csv")
    (tmp_path / "new.csv").write_text("t\n45293\n")
    assert fitted.predict(tmp_path / "new.csv")["estimate"][0] == near(2)
    (tmp_path / "new.csv").write_text("t\n20240102\n")
    with pytest.raises(bh.DataError, match="fitted on dates"):
        fitted.predict(tmp_path / "new.csv")


def test_a_saved_knn_and_a_kept_column_named_note(model):
    data = simulated().rename({"h": "note"})
    knn = bh.knn("y ~ x", data, k=5)
    with pytest.warns(bh.BetahatWarning):
        knn.save("m.json")
    data.write_csv("new.csv")
    predict("new.csv", "-o", "out.parquet", "--keep", "note")
    out = pl.read_parquet("out.parquet")
    assert out.columns == ["note", "estimate", "predicted_note"]
    assert out["estimate"].to_numpy() == near(knn.predict(data)["estimate"].to_numpy())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new.csv", "-o", "new.csv"], "also the input"),
        (["n*.csv", "-o", "./new.csv"], "also the input"),
        (["new.csv", "-o", "model.csv"], "also the input"),
        (["new.csv", "-o", "m.json"], "must end in"),
        (["new.csv", "-o", "./"], "there already"),
        (["new.csv", "-o", "none/out.csv"], "cannot be written"),
        (["new.csv", "-o", "old.csv", "--keep", "di"], "no column 'di'"),
        (["new.csv", "-o", "old.xlsx"], "Write CSV or Parquet"),
        (["bad.csv", "-o", "old.csv"], "8O"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(model, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    (tmp_path / "model.csv").symlink_to("m.json")
    (tmp_path / "old.csv").write_text("precious")
    (tmp_path / "bad.csv").write_text("x,g\n1,a\n8O,a\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = predict(*arguments)
    assert done.status == 2
    assert cause in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_workers_parse_text_and_write_their_own_parts(model, tmp_path):
    from distributed import Client

    data = simulated().with_columns(id=pl.format("0{}0", "t"), day=pl.col("t").cast(pl.Date))
    for number, part in enumerate(data.iter_slices(100)):
        part.write_csv(f"part{number}.csv", separator=";", decimal_comma=True)
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, **settings) as client:
        remote = bh.ols("y ~ x + g", "part*.csv", client=client)
        address = client.scheduler.address
        predict("part*.csv", "-o", "out", "--keep", "id,day,z", "--scheduler", address)
    assert column(remote) == near(column(model))
    assert len(list((tmp_path / "out").iterdir())) == 3
    out = bh.read("out")
    assert out["id", "day", "z"].equals(data["id", "day", "z"])
    assert out["estimate"].to_numpy() == near(remote.predict()["estimate"].to_numpy())
