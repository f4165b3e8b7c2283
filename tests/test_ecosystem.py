"""Notebooks, shell completion and optional extras."""

import os
import subprocess
import sys

import nbformat
import pytest
from helpers import example_file
from nbclient import NotebookClient

import betahat as bh


def test_results_show_in_a_real_notebook():
    shown_as_html = [
        "m",
        "m.coefficients()",
        "m.check()",
        "m.explain()",
        "m.select()",
        "bh.evaluate(m)",
        "bh.knn(m.formula, d)",
    ]
    cells = [
        "import betahat as bh\nd = bh.example('Auto')\nm = bh.ols('mpg ~ weight + year', d)",
        *shown_as_html,
        "m.plot('fit')",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=60, kernel_name="python3").execute()
    outputs = [
        [set(output.get("data", ())) for output in cell.outputs] for cell in notebook.cells[1:]
    ]
    assert outputs == [[{"text/plain", "text/html"}]] * len(shown_as_html) + [
        [{"text/plain", "image/png"}]
    ]


@pytest.mark.parametrize(
    ("typed", "completion"), [("betahat eva", "evaluate"), ("betahat fit --clu", "--cluster")]
)
def test_shell_completion(typed, completion):
    asked = {
        "_BETAHAT_COMPLETE": "complete_bash",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(typed.count(" ")),
    }
    done = subprocess.run(
        [sys.executable, "-m", "betahat"], env=os.environ | asked, capture_output=True, text=True
    )
    assert done.stdout.split() == [completion]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(bh.BetahatError, match=r"betahat\[dask\]"):
        bh.ols("mpg ~ year", example_file("Auto"), client=object())
