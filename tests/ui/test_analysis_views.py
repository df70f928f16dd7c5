"""The heat map, the waterfall and the similar rows, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

pytestmark = pytest.mark.browser

ODD = "<img src=x onerror=alert(1)> $$x$$ @{x}"


@pytest.fixture(scope="module")
def concrete():
    model = ee.demo()
    return replace(model, features=(replace(model.features[0], label=ODD), *model.features[1:]))


def open_tab(visit, model, name):
    tab = visit(lambda: ee.explore(model))
    for label in "Explain", name:
        tab.page.get_by_role("button", name=label, exact=True).click()
    return tab, tab.page, tab.view.state


def test_the_heat_map_tells_and_moves_both_inputs_but_no_locked_one(visit, concrete):
    tab, page, state = open_tab(visit, concrete, "Two inputs")
    page.get_by_role("combobox", name="Across").select_option(label=ODD)
    page.get_by_role("combobox", name="Up").select_option(label="Water")
    chart = page.get_by_role("img", name=f"The prediction by {ODD} and Water")
    area = chart.bounding_box()
    corner = {"x": area["width"] * 0.9, "y": area["height"] * 0.9}
    chart.hover(position=corner)
    tab.settle()
    promised = page.locator(".map .tip b").inner_text()
    chart.click(position=corner)
    tab.settle()
    assert state.point["cement"] > 480 and state.point["water"] < 140
    assert concrete.output_info[0].format(state.prediction) == promised

    water = state.point["water"]
    tab.run(lambda: state.lock("water"))
    chart.click(position={"x": 3, "y": 3})
    tab.settle()
    assert state.point["cement"] < 110 and state.point["water"] == water


def test_the_waterfall_and_the_similar_rows_follow_the_point(visit, concrete):
    tab, page, state = open_tab(visit, concrete, "Why this value")
    show = concrete.output_info[0].format
    rows = page.locator(".waterfall tr")
    expect(rows.first).to_contain_text(show(concrete.predict(concrete.data).mean()))
    page.get_by_role("button", name="Keep this setting").click()
    tab.settle()
    before = state.prediction
    tab.run(lambda: state.move("cement", 500))
    expect(rows).to_have_count(3)
    expect(rows.nth(1)).to_contain_text(ODD)
    assert float(rows.nth(1).locator(".number").inner_text().split()[0]) == pytest.approx(
        state.prediction - before, abs=0.05
    )

    page.get_by_role("button", name="Similar rows", exact=True).click()
    nearest = ee.similar_rows(concrete, state.point, 1)
    expect(page.get_by_role("row", name="Real outcome")).to_contain_text(
        show(nearest.strength.item())
    )
    page.get_by_role("button", name=f"Row {nearest.index[0] + 1}", exact=True).click()
    tab.settle()
    assert state.point == concrete.row(nearest.index[0])


@pytest.mark.parametrize(
    ("view", "words"),
    [("HeatMapView", "needs two"), ("WaterfallView", "No input"), ("SimilarRowsView", "its data")],
)
def test_a_view_with_nothing_to_show_says_why(view, words):
    state = ee.ExplorerState(random_model(0, numeric=1, categorical=0))
    surface = getattr(ee, view)(state).body
    assert state.jobs.wait(60)
    surface.refresh()
    assert words in surface.tree


def test_choosing_the_other_sides_feature_swaps_the_map():
    view = ee.HeatMapView(ee.ExplorerState(random_model(0)), x="x0", y="x1")
    view.x = "x1"
    assert (view.x, view.y) == ("x1", "x0")
    assert view.state.jobs.wait(60)


def test_a_sampled_waterfall_still_starts_from_the_average_of_all_rows(monkeypatch):
    monkeypatch.setattr("ensemble_explorer.analysis.density._WALKS", 1)
    model = random_model(1, link="sigmoid")
    view = ee.WaterfallView(ee.ExplorerState(model.with_data(every_point(model))))
    assert view.state.jobs.wait(60)
    assert view.answer.start == pytest.approx(model.predict(every_point(model)).mean())
    assert view.answer.start + view.answer.shares.sum() == pytest.approx(view.state.prediction)
