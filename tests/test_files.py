"""Text files as people save them give the clean file's frame, or a message that says why not."""

import bz2
import contextlib
import gzip
import io
import json
from datetime import date, datetime

import polars as pl
import pytest
from helpers import cli, column, example_file, near, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.data import streamed
from betahat.data.files import text
from betahat.data.sources import open_table

HEADER, ROWS = "city,x,y\n", "Köln,1.5,2\nSão Paulo,2.25,7\nKöln,-3.5,1\nSão Paulo,4,9\n"
CLEAN = HEADER + ROWS
EXPECTED = {"city": ["Köln", "São Paulo"] * 2, "x": [1.5, 2.25, -3.5, 4], "y": [2, 7, 1, 9]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def cells(saved):
    """Reads one column from its cells, beside another that numbers the rows."""

    def read(values, **options):
        lines = "".join(f'{i},"{value}"\n' for i, value in enumerate(values))
        return bh.read(saved("i,v\n" + lines), **options)["v"].to_list()

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """A few thousand rows then take the path of a huge file."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 8_192)
    monkeypatch.setattr(streamed, "KEPT_BYTES", 8_000)
    monkeypatch.setattr(streamed, "FRAME_ROWS", 200)


def notes(path, *names):
    return " ".join(note.text for note in open_table(path).prepare(names))


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": 'city   x  y\nKöln 1.5  2\n"São Paulo" 2.25 7\n Köln -3.5 1\n"São Paulo" 4 9\n',
    "spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace("1.5,2", '"1.5", "2"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "decomposed": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "title": "Sales by city\n\n" + CLEAN,
    "title with commas": "Sales, by city, 2024\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-05-01\nYear:,2024\n\n" + CLEAN,
    "comments": "# one, two, three\n#\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Place,Values,\n" + CLEAN,
    "codes above names": "V1,V2,V3\n" + CLEAN,
    "merged headings": "city,Values,\n,x,y\n" + ROWS,
    "units": HEADER + ",(m),kg\n" + ROWS,
    "empty rows": HEADER + "\n" + ROWS.replace("7\n", "7\n,,\n  \n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separators after rows": HEADER + ROWS.replace("\n", ",\n"),
    "separator after header": "city,x,y,\n" + ROWS,
    "source": CLEAN + "Source: IBGE, 2020, table 3\n",
    "notes": CLEAN + ",,\nProvisional,,\n1) revised,,\n",
    "source in two cells": CLEAN + "Source:,IBGE,\n",
    "sentence": CLEAN + "All figures are provisional,,\n",
    "total and mean": CLEAN + "Total,4.25,19\nAverage,1.06,4.75\n",
    "total": CLEAN + "Total,4.25,19\n\n* rounded\n",
}


@pytest.mark.parametrize("name", SAME)
def test_layouts(saved, name):
    assert bh.read(saved(SAME[name])).to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Bevölkerung", "München", "Düsseldorf", "Gießen"]),
        ("cp1252", ["Região", "São Paulo", "Brasília", "Maranhão"]),
        ("cp932", ["都道府県", "北海道", "東京都", "大阪府"]),
        ("cp949", ["지하철역", "서울역", "시청", "종각"]),
    ],
)
def test_legacy_encodings(saved, encoding, words):
    path = saved("".join(f"{word},{i or 'n'}\n" for i, word in enumerate(words)).encode(encoding))
    assert bh.read(path)[words[0]].to_list() == words[1:]
    assert "encoding=" in notes(path, "n")


@pytest.mark.parametrize(
    ("encoding", "words"), [("cp1252", "München und Köln"), ("cp932", "東京都と大阪府")]
)
def test_the_first_accent_may_come_late(saved, encoding, words):
    path = saved(("g,x\n" + "Berlin,1\n" * 300_000 + f"{words},2\n").encode(encoding))
    assert bh.read(path)["g"][-1] == words


def test_an_accent_beyond_the_sample_asks_for_the_encoding(saved, monkeypatch):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 100)
    path = saved(("g,x\n" + "Berlin,1\n" * 300 + "Köln,2\n").encode("cp1252"))
    with pytest.raises(bh.DataError, match="encoding="):
        bh.read(path)
    assert bh.read(path, encoding="cp1252")["g"][-1] == "Köln"


def test_what_was_assumed_is_in_the_models_notes(saved):
    path = saved("Title\n\n" + SAME["semicolons and decimal commas"] + "Total;4,25;19\n")
    codes = {note.code for note in bh.ols("y ~ x", path).notes}
    assert codes == {"header_row", "separator", "decimal_comma", "footer"}
    assert not bh.ols("y ~ x", saved(CLEAN)).notes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x\n007,100\n008,\n", [("007", 100), ("008", None)]),
        ("g,x\na,1\nNew York City,\n", [("a", 1), ("New York City", None)]),
        ("g,x\nTotal,3\nMen,1\nTotal,4\n", [("Total", 3), ("Men", 1), ("Total", 4)]),
        ("x,y\nNA,NA\n1,2\nNA,NA\n", [(None, None), (1, 2), (None, None)]),
        ("x\n1\n\n3\n\n", [(1,), (None,), (3,)]),
        ('x\n1\n""\n', [(1,), (None,)]),
        ("g,2019,2020\na,1,2\nb,3,4\n", [("a", 1, 2), ("b", 3, 4)]),
        ("g,2020-01-31\na,1\nb,3\n", [("a", 1), ("b", 3)]),
        ("a,b\nu,v\nw,\n", [("u", "v"), ("w", None)]),
        ("a,b,c,d\n1,,,\n2,,,\n3,4,5,6\n", [(1, *[None] * 3), (2, *[None] * 3), (3, 4, 5, 6)]),
        ('g,x\n5" pipe,1\n"a,\n""b""",2\n', [('5" pipe', 1), ('a,\n"b"', 2)]),
        ("g,x\nx^2,1\nb,2\n", [("x^2", 1), ("b", 2)]),
        ("g,x\n#1,1\n* b,2\n", [("#1", 1), ("* b", 2)]),
        ("g,x\nNote: a,1\nb,2\nNote: c,3\n", [("Note: a", 1), ("b", 2), ("Note: c", 3)]),
        ("g,x\na,8O\nb,2\nc,3\nd,4\n", [("a", "8O"), ("b", "2"), ("c", "3"), ("d", "4")]),
        ("g,x\nTotal,3\n", [("Total", 3)]),
        ("# of rooms,Price:\n3,100\n", [(3, 100)]),
        ("g,x\na,1\nb,2\n---,3\n", [("a", 1), ("b", 2), ("---", 3)]),
        ("g,x\na,(none)\nb,2\nc,3\n", [("a", "(none)"), ("b", "2"), ("c", "3")]),
        ("floor area\n1 200\n1 300\n", [(1200,), (1300,)]),
        ("g,x\n", []),
    ],
)
def test_data_is_never_taken_for_headings_or_notes(saved, content, expected):
    assert bh.read(saved(content)).rows() == expected


def test_a_total_without_a_label_warns(saved):
    with pytest.warns(bh.BetahatWarning, match="sum of the others"):
        bh.ols("y ~ x", saved("x,y\n1,2\n2,1\n3,5\n4,4\n5,9\n15,21\n"))


def test_a_total_that_is_not_the_sum_warns(saved):
    with pytest.warns(bh.BetahatWarning, match="'Total'.*not the sum"):
        bh.ols("y ~ x", saved("firm,x,y\nShell,3,5\nBP,2,4\nEni,1,1\nTotal,4,6\n"))


def test_two_header_rows_over_one_column_of_numbers(saved):
    assert bh.read(saved("V1,V2\ng,y\n" + "a,1\nb,2\n" * 3)).columns == ["g", "y"]
    assert bh.read(saved("g,y\na,none\n" + "a,1\nb,2\n" * 3)).columns == ["g", "y"]


def test_unnamed_columns(saved):
    assert bh.read(saved(",x\n0,5\n1,6\n")).columns == ["Unnamed: 0", "x"]
    assert bh.read(saved("y,,\n1,5,3\n2,6,4\n")).shape == (2, 3)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1.299,50", "15,25", "-"], [1299.5, 15.25, None]),
        (["1,299.50", "15", "."], [1299.5, 15, None]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["12,34,567", "5"], [1234567, 5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["2\u00a0128,10", "1 000"], [2128.1, 1000]),
        (["1'234.5", "2"], [1234.5, 2]),
        (["R$ 1.299,50", "-R$ 3,00", "R$ -4,00"], [1299.5, -3, -4]),
        (["$1,200.50", "($3.00)", "4"], [1200.5, -3, 4]),
        (["12,5 %", "3%", "0"], [12.5, 3, 0]),
        (["−1.5", "2.5-", "１２"], [-1.5, -2.5, 12]),
        (["1e3", "n/a", "null", "#N/A", "?", "NaN", "–"], [1000, *[None] * 6]),
        (["1.5", "NaN"], [1.5, None]),
        (["01", "12"], [1, 12]),
        (["007", "123"], ["007", "123"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1,2,3", "1,23,4"], ["1,2,3", "1,23,4"]),
        (["TRUE", "false", " True", "NA"], [True, False, True, None]),
        (["a", "-", "NA", "Na", "None"], ["a", "-", None, "Na", "None"]),
        (["2024-01-31", "NA"], [date(2024, 1, 31), None]),
        (["31/01/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/24", "1/2/99"], [date(2024, 1, 31), date(1999, 1, 2)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024年1月31日", "2024. 2. 1."], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1 Feb 2024", "3. März 2024"], [date(2024, 2, 1), date(2024, 3, 3)]),
        (["February 1, 2024"], [date(2024, 2, 1)]),
        (["1/31/2024 12:30 AM"], [datetime(2024, 1, 31, 0, 30)]),
        (["2024-01-31T10:00:00"], [datetime(2024, 1, 31, 10)]),
        (["2024-01-31T10:00:00.5-03:00"], [datetime(2024, 1, 31, 13, 0, 0, 500_000)]),
        (["2020-02", "2020-03"], ["2020-02", "2020-03"]),
    ],
)
def test_spellings(cells, written, expected):
    assert cells(written) == expected


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["1,234", "12"], "decimal="),
        (["01/02/2024", "03/04/2024"], "dates="),
        (["1,5", "2.5", "3.5"], "mixes decimal points and commas"),
        (["$1", "€2"], "different units"),
        (["50%", "0.5"], "different units"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "2024-02-30"),
    ],
)
def test_a_doubt_stops_only_a_model_that_uses_the_column(saved, written, cause):
    lines = (f'{i},{i * i % 7},"{written[i % len(written)]}"\n' for i in range(9))
    path = saved("x,y,v\n" + "".join(lines))
    assert bh.ols("y ~ x", path).stats()["n"] == 9
    with pytest.raises(bh.DataError, match=cause):
        bh.ols("y ~ v", path)
    with pytest.warns(bh.BetahatWarning, match=cause):
        assert bh.read(path)["v"][0] == written[0]


def test_options_settle_doubts(cells):
    assert cells(["1,234"], decimal=",") == [1.234]
    assert cells(["1,234"], decimal=".") == [1234]
    assert cells(["1.234"], decimal=",") == [1234]
    assert cells(["01/02/2024"], dates="mdy") == [date(2024, 1, 2)]
    assert cells(["24/01/31"], dates="ymd") == [date(2024, 1, 31)]
    assert cells(["-99.0", "1.5", "NA"], missing=-99) == [None, 1.5, None]
    assert cells(["k.A.", "1,5"], missing=["k.A."]) == [None, 1.5]
    assert cells(["?", "a", ""], missing="") == ["?", "a", None]


def test_other_columns_settle_the_decimal_mark(saved):
    assert bh.read(saved("a;b\n1.234;0,5\n12;1\n"))["a"].to_list() == [1234, 12]
    assert bh.read(saved("a;b\n1,234;0,5\n12;1\n"))["a"].to_list() == [1.234, 12]
    assert bh.read(saved('a,b\n"1,234",0.5\n12,1\n'))["a"].to_list() == [1234, 12]
    with pytest.raises(bh.DataError, match="decimal="):
        notes(saved("a;b\n1.234;5\n12;1\n"), "a")
    both = saved('a,b\n25.461,"27,3"\n28.972,24\n')
    assert bh.read(both)["a"][0] == 25.461
    assert 'decimal=","' in notes(both, "a")


def test_na_among_codes_is_a_level(saved):
    path = saved("g,y\nNA,1\nBR,2\nNA,4\nBR,7\nPT,1\n")
    with pytest.warns(bh.BetahatWarning, match="missing="):
        assert bh.ols("y ~ g", path).stats()["n"] == 5
    assert bh.ols("y ~ g", bh.scan(path, missing="NA")).stats()["n"] == 3
    assert bh.ols("y ~ g", bh.scan(path, missing="")).stats()["n"] == 5


def test_serial_dates_in_a_column_named_date(saved):
    frame = bh.read(saved("date,pay to date\n45292,45292\n45293,45293\n"))
    assert frame.row(0) == (date(2024, 1, 1), 45292)


@pytest.mark.parametrize("spelling", ["{}-{:02}", "{}M{}", "{}Q{}", "{1}/{0}"])
def test_months_and_quarters_order_time(saved, spelling):
    data = simulated(40)
    periods = data.with_columns(
        t=pl.Series([spelling.format(2000 + t // 4, t % 4 + 1) for t in data["t"]])
    )
    got = bh.ols("y ~ x", saved(periods.write_csv()), se="HAC", time="t")
    expected = bh.ols("y ~ x", data, se="HAC", time="t")
    assert column(got, "std_error") == near(column(expected, "std_error"))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b" \n\n", {}, "is empty"),
        (bytes(range(256)) * 9, {}, "binary"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], {}, "damaged or incomplete"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (ROWS, {}, "no header"),
        ("1,2\n3,4\n5,6\n", {}, "no header.*header_row=1"),
        ("a,2001\nb,2002\nc,2003\n", {}, "no header"),
        ("x,y,x\n1,2,3\n", {}, "named 'x'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "Line 3 .* has 3 cells"),
        ("Title\n\nx,y,z\n1,2,3\n4,5,6\n7,8", {}, "Line 6 .* has 2 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "Line 2 .* has 4 cells"),
        ('g,y\na,1\n"b,2\nc,3\n', {}, "Line 3 .* quotation mark"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "encoding must be"),
        (CLEAN, {"header_row": 9}, "Row 9"),
        (CLEAN, {"header_row": 0}, "header_row must be"),
        (CLEAN, {"sheet": 1}, "does not apply"),
        (CLEAN, {"separator": ";;"}, "one ASCII character"),
        (CLEAN, {"decimal": "x"}, "decimal must be"),
    ],
)
def test_bad_files_and_options(saved, content, options, cause):
    with pytest.raises(bh.BetahatError, match=cause):
        bh.read(saved(content), **options)


def test_a_ragged_row_is_found_though_its_columns_are_unused(saved, small_blocks):
    rows = "".join(f"{i},{i % 7},a\n" for i in range(3000))
    for odd in ("1,2,a,b", "1,2"):
        with pytest.raises(bh.DataError, match="Line 3,002"):
            bh.ols("y ~ x", saved(f"x,y,g\n{rows}{odd}\n{rows}"))


def test_header_row_counts_from_one(saved):
    assert bh.read(saved(SAME["codes above names"]), header_row=1).columns == ["V1", "V2", "V3"]
    assert bh.read(saved("g,10,20\na,5,1\n"), header_row=1).columns == ["g", "10", "20"]
    assert bh.read(saved("a,b\n\nc,d\ne,f\n"), header_row=3).rows() == [("e", "f")]


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", [1, 2.5]),
        ("1", " n/a", [1, None]),
        ("1", '"2,5"', [1, 2.5]),
        ('"0,5"', "1.234", [0.5, 1234]),
        ("", "3", [None, 3]),
        ("1.50", "abc", ["1.50", "abc"]),
        ("123", "007", ["123", "007"]),
        ("1.234", "1.234.567", [1234, 1234567]),
        ("1/2/2024", "1/13/2024", [date(2024, 1, 2), date(2024, 1, 13)]),
    ],
)
def test_a_type_that_changes_late(saved, small_blocks, early, late, expected):
    path = saved("v,i\n" + f"{early},1\n" * 5000 + f"{late},1\n")
    assert bh.read(path)["v"].gather([0, -1]).to_list() == expected


def test_a_file_too_large_to_keep_fits_the_same(saved, small_blocks):
    data = simulated(600).with_columns(remark=pl.lit('two\n"lines", quoted'))
    lines = data.write_csv(separator=";", decimal_comma=True)
    path, formula = saved(f"Title\n\n{lines}\nSource: us\n"), "y ~ x + g + pos"
    got, expected = (bh.ols(formula, each, cluster="firm") for each in (path, data))
    assert column(got, "std_error") == near(column(expected, "std_error"))
    assert got.effects("x", by="h")["h"].to_list() == ["u", "v"]
    assert bh.read(path).equals(data)
    query = bh.scan(path).filter(pl.col("x") > 0).select("g").head(250)
    assert query.collect().equals(data.filter(pl.col("x") > 0).select("g").head(250))


def test_a_changed_file_gives_the_first_answer_or_an_error(saved, monkeypatch):
    path = saved(simulated().write_csv())
    kept = bh.ols("y ~ x", path)
    monkeypatch.setattr("betahat.data.files.BLOCK_BYTES", 0)
    reread = bh.ols("y ~ x", path)
    path.write_text("x,y,h\n1,2,w\n")
    assert kept.effects(by="h")["h"].to_list() == ["u", "v"]
    with pytest.raises(bh.DataError, match="has changed"):
        reread.effects(by="h")


def test_a_glob_of_files(saved, tmp_path):
    data, parts = simulated(), tmp_path / "part*.csv"
    saved(data[:100].write_csv(), "part1.csv")
    saved(data[:0].write_csv(), "part2.csv")
    saved("", "part3.csv")
    saved(data[100:, ::-1].write_csv(), "part10.csv")
    assert bh.read(parts).equals(data)
    saved(data.with_columns(x=pl.lit("high")).write_csv(), "part4.csv")
    assert bh.ols("y ~ z", parts).stats()["n"] == 600
    with pytest.raises(bh.DataError, match=r"text in .*part4\.csv"):
        bh.ols("y ~ x", parts)
    saved(data.drop("z").write_csv(), "part4.csv")
    with pytest.raises(bh.DataError, match=r"part4\.csv.*'z'"):
        bh.read(parts)


def test_standard_input_and_options_on_the_command_line(monkeypatch):
    content = example_file("Auto").read_text().replace(",", "\t").encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    done = cli("fit", "-", "mpg ~ horsepower", "--separator", "tab", "--missing", "46", "--json")
    assert json.loads(done.out)["stats"]["n"] == (bh.example("Auto")["horsepower"] != 46).sum()


PIECES = st.sampled_from(
    [*',,,;\t\n\n\r"" -.%$#:()', "1", "23", "4.5", "1,234", "007", "x", "y", "NA", "Total", "true",
     "1/2/2024", "2024-01-31", "Source:", "é", "\0", '{"x":', "}", "[", "x,y\n", "1,2\n"]
)  # fmt: skip


@settings(max_examples=300, deadline=2_000, derandomize=True)
@given(
    st.binary(max_size=200)
    | st.lists(PIECES, max_size=40).map(lambda each: "".join(each).encode()),
    st.sampled_from(["csv", "csv", "csv", "jsonl", "xlsx", "dta", "sav", "sas7bdat", "parquet"]),
)
@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
def test_any_bytes_give_a_frame_or_an_error(tmp_path_factory, content, ending):
    path = tmp_path_factory.getbasetemp() / f"any.{ending}"
    path.write_bytes(content)
    with contextlib.suppress(bh.BetahatError):
        assert isinstance(bh.read(path), pl.DataFrame)


WORDS = st.text('bcé ,;"\n', max_size=5).map(lambda middle: f"b{middle}c")
NUMBERS = st.floats(-1e12, 1e12)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(WORDS, NUMBERS, st.none() | NUMBERS), min_size=1), st.sampled_from(",;\t")
)
def test_what_polars_writes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame = pl.DataFrame(rows, {"g": pl.String, "x": pl.Float64, "y": pl.Float64}, orient="row")
    frame.write_csv(path, separator=separator)
    assert bh.read(path, decimal=".").equals(frame)
