"""The whole page in Chromium. Opening a tab is the dear part, so each test tells a story."""

import gc
import math
import time
import weakref
from dataclasses import replace

import numpy as np
import panel as pn
import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

pytestmark = pytest.mark.browser

# The rectangles that the browser's plot holds, in pixels of the page.
BARS = """() => {
  const plot = [...Bokeh.index.all_views()].find((view) => view.repainted)
  const {left, top, width, height} = plot.el.getBoundingClientRect()
  const data = plot.model.renderers[0].data_source.data
  return [...data.left].map((_, i) => [
    left + data.left[i] * width, left + data.right[i] * width,
    top + (1 - Math.max(data.top[i], data.bottom[i])) * height,
  ])
}"""


def shown_prediction(tab):
    return tab.page.get_by_label("Prediction", exact=True)


def drawn_heights(tab, name, shares):
    """How far above its chart's floor the bar at each share of the width reaches."""
    area, bars = tab.slider(name).bounding_box(), np.array(tab.page.evaluate(BARS))
    floor = area["y"] + area["height"]
    bars = bars[(bars[:, 2] > area["y"] - 2) & (bars[:, 2] < floor)]
    xs = area["x"] + area["width"] * np.array(shares)
    return [floor - bars[(bars[:, 0] <= x) & (x < bars[:, 1]), 2].min() for x in xs]


def test_drag_lock_limit_search_apply(visit):
    model = random_model(3)
    rows = every_point(model)
    model = model.with_data(rows)
    tab = visit(lambda: ee.explore(model))
    page, state, output = tab.page, tab.view.state, model.output_info[0]

    tab.drag(tab.slider("x0"), 0.5, 0.95)
    assert state.point["x0"] == 5
    expect(shown_prediction(tab)).to_have_text(output.format(model.predict(state.point)[0]))
    truth = model.predict([state.point | {"x1": value} for value in range(6)])
    heights = drawn_heights(tab, "x1", (np.arange(6) + 0.5) / 6)
    slope, floor = np.polyfit(truth, heights, 1)
    assert slope > 0
    assert heights == pytest.approx(slope * truth + floor, abs=1)

    tab.press("Lock x0")
    tab.drag(tab.slider("x0"), 0.95, 0.1)
    assert state.point["x0"] == 5

    tab.press("Limit x1")
    tab.enter("At least", "2")
    tab.drag(tab.slider("Upper limit of x1"), 0.5, -5)
    low, high = state.constraints.ranges["x1"]
    assert 2 == low <= high < 5
    tab.press("Limit c0")
    page.get_by_role("checkbox", name="a", exact=True).uncheck()
    page.keyboard.press("Escape")
    page.get_by_label("Stay realistic").uncheck()

    allowed = rows[(rows.x0 == 5) & rows.x1.between(low, high) & (rows.c0 != "a")]
    best, result = model.predict(allowed).max(), page.get_by_label("Result", exact=True)
    tab.press("Highest")
    tab.press("The model's best")
    expect(result).to_contain_text("Proved highest", timeout=120_000)
    expect(result).to_contain_text(output.format(best))
    expect(result.get_by_label("Search again without")).to_have_count(len(state.result.changes))
    tab.press("Apply")
    assert state.prediction == pytest.approx(best)
    expect(shown_prediction(tab)).to_have_text(output.format(best))
    tab.press("Undo")
    assert state.prediction < best

    tab.press("Fewer changes")
    expect(page.locator(".variant").first).to_contain_text("1 change")
    tab.enter("Target", str(best + 0.01))
    expect(result).to_contain_text("Out of reach")
    expect(result).to_contain_text("would help most")
    tab.press("Reset")
    expect(result).to_contain_text("Out of date")
    tab.enter("Target", str(best - 0.01))
    tab.press("The model's best")
    expect(result).to_contain_text("Proved smallest change")
    tab.press("Apply")
    assert state.prediction >= best - 0.01
    tab.press("Lock all")
    tab.press("Lock x1")
    assert state.locked == set(model.names) - {"x1"}


def test_typing_keys_hovering_and_refusals(visit):
    model = ee.demo()
    tab = visit(lambda: ee.explore(model))
    page, state = tab.page, tab.view.state
    expect(page.get_by_text(model.notes[0])).to_be_visible()
    expect(page.get_by_text("Typical", exact=True)).to_be_visible()

    tab.enter("Value of Cement", "9000")
    expect(page.get_by_text("Outside the data", exact=True)).to_be_visible()
    tab.enter("Value of Cement", "plenty")
    expect(page.get_by_role("alert")).to_contain_text("needs a number")
    expect(page.get_by_label("Value of Cement")).to_have_value("9000")
    tab.enter("Value of Cement", "")
    tab.press("Lock Cement")
    assert math.isnan(state.constraints.locked["cement"])

    tab.slider("Age").press("End")
    tab.slider("Age").press("ArrowLeft")
    tab.settle()
    age = model.feature("age")
    assert age.segment(state.point["age"]) == age.segment(age.high) - 1

    tab.slider("Water").hover(position={"x": 1, "y": 40})
    there = model.predict(state.point | {"water": model.feature("water").low})[0]
    expect(page.get_by_role("tooltip")).to_contain_text(model.output_info[0].format(there))
    tab.press("Hide Water")
    expect(tab.slider("Water")).to_have_count(0)
    page.get_by_label("Show a hidden input").select_option("all")
    page.get_by_label("Find an input").fill("AGGREG")
    expect(page.locator(".card")).to_have_count(2)
    tab.press("Average")
    expect(page.locator(".average")).to_have_count(2)

    tab.press("More limits")
    tab.enter("Relation between inputs", "water <= 0.5 * slug")
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'slag'")
    tab.enter("Relation between inputs", "water <= 2 * slag")
    assert state.constraints.relations == ("water <= 2 * slag",)

    tab.run(lambda: state.move("fine_aggregate", 700))
    expect(page.get_by_label("Value of Fine aggregate")).to_have_value("700")
    tab.slider("Fine aggregate").dblclick()
    expect(page.get_by_role("button", name="Rules", exact=True)).to_have_attribute(
        "aria-current", "page"
    )
    assert state.step.feature == "fine_aggregate"
    for name in ("Explain", "Two inputs", "Why this value", "Similar rows", "Scenarios", "Inputs"):
        tab.press(name)
        expect(shown_prediction(tab)).to_be_in_viewport()
    expect(page.locator(".card")).to_have_count(2)


def test_hostile_names_stay_text_and_two_explorers_stay_apart(visit):
    names = ["<img src=x onerror=alert(1)>", "$$x$$", "@{x}", "=1+1"]
    model = random_model(0, outputs=2)
    features = [replace(f, name=name) for f, name in zip(model.features, names, strict=True)]
    features[3] = replace(features[3], levels=tuple(names))
    outputs = [replace(o, name=name) for o, name in zip(model.output_info, names, strict=False)]
    model = replace(
        model, features=tuple(features), output_info=tuple(outputs), name=names[0], notes=names
    )
    first = []

    def build():
        first[:] = [ee.explore(model, height=700), ee.ExplorerState(model)]
        own = pn.Row(ee.FeatureView(first[1]), ee.SearchPanel(first[1]), height=600)
        return pn.Column(first[0], own, sizing_mode="stretch_width")

    tab = visit(build, viewport={"width": 1280, "height": 1400}, has_touch=True)
    page, before = tab.page, first[0].state.point
    for name in names:
        expect(page.get_by_role("heading", name=name, level=3, exact=True)).to_have_count(2)
    tab.slider("$$x$$").last.tap(position={"x": 2, "y": 20})
    tab.settle()
    assert first[1].point["$$x$$"] < features[1].cuts[0]
    assert first[0].state.point == before
    page.get_by_role("button", name="Lowest").first.tap()
    expect(page.get_by_text("Proved lowest")).to_have_count(1, timeout=120_000)
    expect(page.locator("img, mjx-container")).to_have_count(0)


def test_a_wide_model_scrolls_stays_live_in_a_long_search_and_fills_a_wall(visit):
    model = random_model(0, numeric=60, trees=150, depth=6)
    tab = visit(lambda: ee.explore(model), color_scheme="dark")
    page = tab.page
    page.get_by_label("Order of inputs").select_option(label="In model order")
    expect(tab.slider("x11")).to_be_in_viewport(ratio=1)
    assert page.locator(".card").count() <= 18
    expect(page.locator("header.bar")).to_have_css("background-color", "rgb(26, 32, 42)")
    tab.press("Use the light theme")
    expect(page.locator("header.bar")).to_have_css("background-color", "rgb(255, 255, 255)")

    page.mouse.move(500, 500)
    page.mouse.wheel(0, 100_000)
    expect(tab.slider("c0")).to_be_in_viewport(ratio=1)
    expect(shown_prediction(tab)).to_be_in_viewport(ratio=1)

    tab.press("Highest")
    result = page.get_by_label("Result", exact=True)
    expect(result.get_by_role("img")).to_be_visible(timeout=120_000)
    expect(result).to_contain_text("Nothing can beat")
    tab.drag(tab.slider("c0"), 0.1, 0.8)
    assert tab.view.state.point["c0"] == "d"
    tab.press("Undo")
    tab.press("Cancel")
    expect(result).to_contain_text("not proved")
    found = tab.view.state.result
    assert found.start_prediction < found.prediction < found.bound

    page.set_viewport_size({"width": 2560, "height": 1000})
    expect(page.locator("nav [aria-current]")).to_have_text(["Inputs", "Rules"])
    expect(page.locator(".scroller:visible")).to_have_count(2)


def test_a_closed_tab_stops_its_work_and_is_freed(visit):
    # A function of its own, because Playwright keeps a copy of its callers' variables.
    def come_and_go():
        tab = visit(lambda: ee.explore(random_model(0)))
        expect(tab.slider("x0")).to_be_visible()
        state = tab.view.state
        state.jobs.run("endless", lambda job: job.cancel.wait(60), print)
        tab.page.close()
        tab.document.session_context.session.request_expiration()
        assert state.jobs.wait(50)
        return weakref.ref(state)

    gone = come_and_go()
    deadline = time.monotonic() + 60  # The server lets go of a session a moment after it ends.
    while gone() is not None:
        assert time.monotonic() < deadline
        time.sleep(0.5)
        gc.collect()
