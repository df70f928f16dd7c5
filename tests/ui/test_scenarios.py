import csv
import json
from dataclasses import replace

import panel as pn
import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from ensemble_explorer.model.scenario_files import file_text, link_text
from ensemble_explorer.ui.shell.address import AddressBar
from tests.random_models import every_point, random_model

pytestmark = pytest.mark.browser

NAMES = ["<img src=x onerror=alert(1)>", "$$x$$", "@{x}", "=1+1"]
PLAIN = random_model(0).with_data(every_point(random_model(0)))
MODEL = replace(
    PLAIN,
    features=tuple(replace(f, name=name) for f, name in zip(PLAIN.features, NAMES, strict=True)),
    data=PLAIN.data.set_axis(NAMES, axis=1),
)


class Page(pn.viewable.Viewer):
    def __init__(self):
        self.state = ee.ExplorerState(MODEL)
        self.layout = pn.Column(
            ee.ScenarioView(self.state), AddressBar(self.state), height=700, width=1100
        )

    def __panel__(self):
        return self.layout


def keep(tab, name):
    tab.page.get_by_label("Name of the scenario").fill(name)
    tab.page.get_by_role("button", name="Keep").click()
    expect(tab.page.get_by_label(f"Rename {name}", exact=True)).to_be_visible()


def download(tab, button):
    with tab.page.expect_download(timeout=120_000) as started:
        tab.page.get_by_role("button", name=button, exact=True).click()
    return started.value.path()


def test_scenarios_are_kept_compared_downloaded_and_loaded(visit):
    tab = visit(Page)
    page, state = tab.page, tab.view.state
    first = dict(state.point)
    keep(tab, NAMES[0])
    tab.run(lambda: state.change(point={"@{x}": 5}, locked=["$$x$$"]))
    keep(tab, "=1+1")
    expect(page.locator("td.differs")).to_have_text([str(first["@{x}"])])
    expect(page.locator("tbody th")).to_contain_text(NAMES)
    assert page.locator("img, mjx-container").count() == 0

    saved = download(tab, "Save")
    assert ee.load_scenarios(saved, MODEL) == list(state.scenarios)
    rows = list(csv.reader(download(tab, "CSV").read_text("utf-8-sig").splitlines()))
    assert rows[0] == ["item", NAMES[0], "'=1+1"]
    assert rows[4] == ["'@{x}", str(first["@{x}"]), "5"]
    report = download(tab, "Report").read_text("utf-8")
    assert "Find the highest" in report and "<img" not in report

    page.get_by_label(f"Go to {NAMES[0]}").click()
    page.get_by_label("Remove =1+1").click()
    expect(page.get_by_role("button", name="Bring back")).to_be_visible()
    assert (state.point, state.locked, len(state.scenarios)) == (first, frozenset(), 1)
    page.locator("[type=file]").set_input_files(saved)
    expect(page.get_by_label("Rename =1+1")).to_be_visible()
    assert len(state.scenarios) == 2

    other = json.loads(file_text(MODEL, ee.Scenario("Old", first)))
    other["scenarios"][0]["point"]["gone"] = 1
    file = {"name": "old.json", "mimeType": "text/plain", "buffer": json.dumps(other).encode()}
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("The model has no 'gone'")


def test_the_address_carries_everything_to_a_new_session(visit):
    tab = visit(Page, "?model=kept")
    state = tab.view.state
    keep(tab, "First")
    limits = ee.Constraints(locked={"=1+1": "c"}, ranges={"@{x}": (1, 4)})
    tab.run(lambda: state.change(point={"$$x$$": None}, constraints=limits, hidden=["@{x}"]))
    tab.page.wait_for_function('location.search.includes("s=")')
    tab.page.wait_for_url("**/?model=kept&s=*#kept=*")

    again = visit(Page, tab.page.url.split("/", 3)[3])
    expect(again.page.get_by_label("Rename First")).to_be_visible()
    for name in ("point", "constraints", "hidden", "scenarios"):
        assert getattr(again.view.state, name) == getattr(state, name)


def test_a_damaged_link_says_so_and_leaves_a_working_page(visit):
    tab = visit(Page, "?s=" + link_text([ee.Scenario("Now", MODEL.typical_point())])[:-9])
    expect(tab.page.get_by_role("alert")).to_contain_text("cut short")
    keep(tab, "Still works")
