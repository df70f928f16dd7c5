"""The tutorial, run and then used in a real JupyterLab that can reach no other host."""

import nbformat
import pytest
from playwright.sync_api import expect

from .lab import CHECKOUT, Notebook, jupyter_lab

pytestmark = pytest.mark.browser

TUTORIAL = nbformat.read(CHECKOUT / "docs" / "tutorial.ipynb", 4)
CELLS = [cell.source for cell in TUTORIAL.cells if cell.cell_type == "code"]
FIRST = next(index for index, cell in enumerate(CELLS) if "ee.explore(" in cell)
PLOTS = [index for index, cell in enumerate(CELLS) if "ee.plot_" in cell]
OWN_LAYOUT = len(CELLS) - 1
SECOND, READ, NAMES = range(len(CELLS), len(CELLS) + 3)
CELLS += [
    "second = ee.explore(ee.demo('penguins'))\nsecond",
    "print(state.point['cement'], second.state.point['island'])",
    "from dataclasses import replace\nreplace(model, name='<img src=x> $$x$$')",
]


@pytest.fixture(scope="module")
def running(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with jupyter_lab(folder) as server:
        page = browser.new_page(viewport={"width": 1440, "height": 1200})
        notebook = Notebook(page, folder, server, CELLS)
        notebook.run(0, FIRST + 1)
        expect(notebook.show(FIRST).get_by_text("Typical")).to_be_visible()
        assert not notebook.faults
        notebook.run(FIRST + 1, len(CELLS))
        for index in PLOTS:
            expect(notebook.show(index).locator("canvas").first).to_be_visible()
        # HoloViews links Panel's style sheets from a bare plot, which draws without them.
        notebook.faults[:] = [fault for fault in notebook.faults if ".css" not in fault]
        yield notebook
        page.close()


@pytest.fixture
def notebook(running):
    yield running
    assert not running.faults


def test_the_tutorial_is_stored_clean_and_runs_without_error_or_warning(notebook):
    assert not any(cell.get("outputs") for cell in TUTORIAL.cells)
    cells = notebook.page.evaluate(
        """() => jupyterapp.shell.currentWidget.content.model.toJSON().cells.map(
            (cell) => cell.outputs.map((out) => out.evalue ?? out.name ?? out.output_type))"""
    )
    for kinds in cells:
        assert kinds and set(kinds) <= {"execute_result", "display_data", "stdout"}


def test_two_explorers_are_live_and_apart(notebook):
    first, second = notebook.show(FIRST), notebook.show(SECOND)
    island = second.get_by_role("slider", name="Island")
    island.press("End")
    expect(island).to_have_attribute("aria-valuetext", "Torgersen")

    notebook.show(FIRST)
    cement = first.get_by_role("slider", name="Cement")
    expect(cement).to_have_attribute("aria-valuetext", "300")  # A later cell set it.
    before = first.get_by_label("Prediction", exact=True).inner_text()
    cement.click(position={"x": 5, "y": 40})
    expect(first.get_by_label("Prediction", exact=True)).not_to_have_text(before)
    cement.press("End")
    expect(cement).to_have_attribute("aria-valuetext", "540")
    expect(notebook.run(READ)).to_have_text("540.0 Torgersen")


def test_background_work_reaches_the_notebook_and_a_layout_of_ones_own(notebook):
    first = notebook.show(FIRST)
    first.get_by_role("button", name="Explain").click()
    first.get_by_role("button", name="Two inputs").click()
    expect(first.get_by_role("img", name="The prediction by")).to_be_visible()
    first.get_by_role("button", name="Inputs", exact=True).click()
    first.get_by_role("slider", name="Water").press("End")

    own = notebook.show(OWN_LAYOUT)
    expect(own.get_by_role("row", name="Water")).to_contain_text("247")
    own.get_by_role("button", name="Lowest").click()
    own.get_by_role("button", name="Apply").first.click()
    expect(own.get_by_role("row", name="Water")).not_to_contain_text("247")


def test_names_stay_text_in_a_models_display(notebook):
    expect(notebook.show(NAMES).locator("b")).to_have_text("<img src=x> $$x$$")
