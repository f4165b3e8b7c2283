"""Runs the manual's code, and holds each shown output to what the code prints.

REWRITE_OUTPUT=1 writes the current output into the pages instead.
"""

import contextlib
import io
import os
import re
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl
import pytest
from helpers import near

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r'```python\n(.*?)```\n(?:\n```text title="Output"\n(.*?)```\n)?', re.DOTALL)


def numbers(text):
    return [
        float(found) for found in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text.replace(",", ""))
    ]


@pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "90")
    names = {"__name__": "__main__"}

    def run(example):
        code, shown = example.groups()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, page.name, "exec"), names)
        if shown is None:
            return example[0]
        if "REWRITE_OUTPUT" not in os.environ:
            assert numbers(output.getvalue()) == near(numbers(shown), 2e-3, 1e-9), code
        return f'```python\n{code}```\n\n```text title="Output"\n{output.getvalue()}```\n'

    with pl.Config(
        tbl_width_chars=130,
        tbl_cols=-1,
        tbl_rows=30,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        rewritten = EXAMPLE.sub(run, page.read_text("utf-8"))
    plt.close("all")
    if "REWRITE_OUTPUT" in os.environ:
        page.write_text(rewritten, "utf-8")
