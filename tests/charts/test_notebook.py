"""Runs the example notebook in a real kernel."""

from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

TOUR = Path(__file__).parents[2] / "docs" / "tour.ipynb"
FIGURE = "application/vnd.plotly.v1+json"


def test_the_tour_draws_each_result_and_keeps_its_words(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("PLOTLY_RENDERER", raising=False)
    notebook = nbformat.read(TOUR, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "the notebook is kept without its outputs"

    kernel = AsyncKernelManager(transport="ipc", ip=str(tmp_path / "k"))
    NotebookClient(notebook, km=kernel, resources={"metadata": {"path": TOUR.parent}}).execute(cleanup_kc=True)

    for cell in cells[1:]:
        shown = [output.data for output in cell.outputs if "data" in output]
        [figure] = [data[FIGURE] for data in shown if FIGURE in data]
        assert figure["data"][0]["x"] and figure["layout"]["title"]["text"]
        if ".plot(" not in cell.source:
            assert FIGURE not in shown[-1] and shown[-1]["text/html"].startswith(("<p>", "<table>"))
    assert "Not Markovian" in cells[1].outputs[-1].data["text/html"]
