"""Results in a real notebook."""

import html
import pickle

import pytest

from biasvar.estimate import Result

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("ipykernel")


def test_every_result_shows_its_chart_in_one_output(results, tmp_path):
    shown = [result for result in results if isinstance(result, Result)]
    (tmp_path / "results.pickle").write_bytes(pickle.dumps(shown))
    sources = [
        "import pandas; results = pandas.read_pickle('results.pickle')",
        *(f"results[{index}]" for index in range(len(shown))),
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, cwd=str(tmp_path))
    for result, cell in zip(shown, notebook.cells[1:], strict=True):
        (output,) = cell.outputs
        page = html.unescape(output.data["text/html"])
        has_slider = 'type="range"' in page
        assert ('class="live"' if has_slider else "role-mark") in page, type(result)
        assert has_slider or "NaN" not in page, type(result)
        assert "<script src" not in page
