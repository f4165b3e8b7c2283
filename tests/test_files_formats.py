"""Workbooks, JSON Lines, Parquet, Arrow, and the files of Stata, SPSS and SAS."""

from datetime import date

import openpyxl
import polars as pl
import pyreadstat
import pytest
from helpers import simulated

import betahat as bh
from betahat.data.files import text
from betahat.data.sources import open_table

TABLE = [
    ["id", "day", "x", "ok"],
    *([f"00{i}", date(2024, 1, i), i / 3e7, i > 2] for i in range(1, 6)),
]
ROWS = [tuple(row) for row in TABLE[1:]]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def rounded(rows):
    return [tuple(float(f"{c:.14g}") if isinstance(c, float) else c for c in row) for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Title"], [], ["Made:", date(2024, 5, 1)], *TABLE],
        [[], *([None, *row] for row in TABLE)],
        [*TABLE[:3], [], *TABLE[3:], ["Total", None, 5], [], ["Source: us"]],
        [TABLE[0], [None, None, "(m)"], *TABLE[1:]],
    ],
)
def test_the_table_on_a_sheet(workbook, rows):
    frame = bh.read(workbook(data=rows))
    assert frame.columns == TABLE[0]
    assert rounded(frame.rows()) == rounded(ROWS)


def test_numbers_among_text_keep_their_digits(workbook):
    path = workbook(data=[["i", "x"], [1, 1.2345678e-12], [2, "-"], [3, "2.5"]])
    assert bh.read(path)["x"].to_list() == [1.2345678e-12, None, 2.5]


def test_a_number_cell_does_not_depend_on_the_decimal_mark_of_text(workbook):
    rows = [["x", "y", "z"], [1.234, "1,5", 0.5], ["-", "2,5", "1,234"], [2.345, "3,5", 7]]
    assert bh.read(workbook(data=rows))["x", "z"].rows() == [
        (1.234, 0.5),
        (None, 1.234),
        (2.345, 7),
    ]


def test_choosing_a_sheet(workbook):
    path = workbook(About=[["Read me"], ["Author", "us"]], Data=TABLE, More=[[], ["a"], [1]])
    assert bh.read(path).height == 5
    assert (
        bh.read(path, sheet="More").rows() == bh.read(path, sheet=3, header_row=2).rows() == [(1,)]
    )
    with pytest.raises(bh.DataError, match="Did you mean 'More'"):
        bh.read(path, sheet="more")
    with pytest.raises(bh.DataError, match=r"no column 'a'.*sheet="):
        bh.ols("a ~ x", path)


def test_bad_workbooks(workbook):
    with pytest.raises(bh.DataError, match="named 'x'"):
        bh.read(workbook(data=[["x", "x"], [1, 2]]))
    with pytest.raises(bh.DataError, match="is empty"):
        bh.read(workbook(data=[]))
    with pytest.raises(bh.BetahatError, match="separator= does not apply"):
        bh.read(workbook(data=TABLE), separator=";")


WRITERS = {
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
    "xlsx": pl.DataFrame.write_excel,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_each_format_whole_and_cut_short(tmp_path, ending):
    data, path = simulated(200), tmp_path / f"data.{ending}"
    WRITERS[ending](data, path)
    assert bh.read(path)["x"].to_list() == pytest.approx(data["x"].to_list(), rel=1e-14)
    assert bh.scan(path).select("g").collect().equals(data.select("g"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 3])
    with pytest.raises(bh.DataError, match=f"data.{ending}"):
        bh.read(path)


def test_json_lines_whose_types_and_keys_change(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4_096)
    monkeypatch.setattr(text, "_HEAD_BYTES", 1_024)
    path = tmp_path / "late.jsonl"
    lines = '{"a":1,"b":1,"c":null,"d":"2024-01-31"}\n' * 500 + '\n{"a":2.5,"b":"x","c":3,"e":4}\n'
    path.write_text(lines)
    assert bh.read(path)[[0, -1]].rows() == [
        (1, "1", None, date(2024, 1, 31), None),
        (2.5, "x", 3, None, 4),
    ]


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_labels(tmp_path, ending):
    path = tmp_path / f"survey.{ending}"
    data = pl.DataFrame({"size": [3, 1, 2, 1, 3, 2], "age": [30, 99, 41, 25, 60, 35]})
    labels = {"size": {1: "small", 2: "medium", 3: "large"}, "age": {99: "refused"}}
    WRITERS[ending](data, path, column_labels={"age": "Age in years"}, variable_value_labels=labels)
    model = bh.ols("age ~ size", path)
    assert model.coefficients()["term"].to_list() == ["Intercept", "size[medium]", "size[large]"]
    assert "99 is 'refused'" in model.notes[0].text
    assert open_table(path).descriptions == {"age": "Age in years"}
    assert bh.read(path, missing=99)["age"].null_count() == 1
