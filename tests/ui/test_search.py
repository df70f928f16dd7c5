"""The search panel in Chromium. Opening a tab is the dear part, so each test tells a story."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from ensemble_explorer.model.scenario_files import parse_link, scenarios_in
from ensemble_explorer.wording.recommendations import expectation
from tests.random_models import every_point, random_model

pytestmark = pytest.mark.browser

MODEL = random_model(3)
ROWS = every_point(MODEL)
PREDICTIONS = MODEL.predict(ROWS)
show = MODEL.output_info[0].format


def card(tab):
    return tab.page.get_by_label("Result", exact=True)


def says(tab, words):
    expect(card(tab)).to_contain_text(words, timeout=120_000)


def alerts(tab, words):
    expect(tab.page.get_by_role("alert")).to_contain_text(words)


def choose(tab, label, option):
    tab.page.get_by_label(label, exact=True).select_option(label=option)
    tab.settle()


def query_in(address):
    texts = parse_qs(urlsplit(address).query).get("s")
    return texts and scenarios_in(parse_link(texts[0]))[0].query


def report(tab):
    tab.press("Scenarios")
    with tab.page.expect_download(timeout=120_000) as started:
        tab.press("Report")
    tab.press("Inputs")
    return started.value.path().read_text("utf-8")


def test_one_click_recommends_and_one_more_gives_the_models_best(visit):
    model = ee.demo()
    tab = visit(lambda: ee.explore(model))
    page, state, output = tab.page, tab.view.state, model.output_info[0]
    limits = ee.Constraints(free=["cement", "water", "age"])
    tab.run(lambda: state.change(constraints=limits))
    expect(page.get_by_label("Locks and limits")).to_contain_text("Only Cement, Water, Age")

    tab.press("Highest")
    advised = ee.recommend(model, limits, start=state.point)
    says(tab, expectation(output, advised.expected).replace("expect", "Expect"))
    says(tab, "most similar real rows reached")
    expect(card(tab).get_by_text("contributes")).to_have_count(len(advised.changes))
    expect(card(tab)).not_to_contain_text("roved")
    for name in "Highest", "Find", "Apply":
        expect(tab.button(name)).to_be_in_viewport(ratio=1)

    tab.press("The model's best")
    best = ee.optimize(model, limits, start=state.point)
    says(tab, f"{output.format(best.prediction)} is proved")
    says(tab, expectation(output, best.expected))

    tab.press("More limits")
    tab.press("Laws")
    page.get_by_role("checkbox", name="Age is always").uncheck()
    expect(page.get_by_label("Locks and limits")).to_contain_text("1 law lifted")
    assert state.constraints.lifted == ("values:age",)

    page.set_viewport_size({"width": 1366, "height": 640})
    expect(page.locator(".column .sentence")).to_have_count(1)
    expect(tab.button("Highest")).to_be_in_viewport(ratio=1)


def test_nothing_misleads(visit):
    tab = visit(lambda: ee.explore(MODEL))
    page, state = tab.page, tab.view.state
    worst = dict(ROWS.iloc[PREDICTIONS.argmin()])
    tab.run(lambda: state.change(point=worst))

    tab.enter("Target", str(PREDICTIONS.min() - 1))
    says(tab, "Already met")
    tab.enter("Target", str(PREDICTIONS.max() - 1e-6))
    says(tab, "Proved smallest change")
    tab.press("Fewer changes")
    page.locator(".variant", has_text="misses").first.click()
    says(tab, "Out of reach")
    expect(card(tab)).not_to_contain_text("Proved")

    tab.press("Highest")
    says(tab, "Proved highest")
    tab.enter("Value of x0", "0.123")
    says(tab, "The inputs have changed")
    expect(card(tab)).not_to_contain_text("roved")
    expect(tab.button("Apply").or_(page.locator(".proposal"))).to_have_count(0)
    tab.press("Undo")
    says(tab, "Proved highest")
    level = min("abcd", key=lambda level: PREDICTIONS[ROWS.c0 == level].max())
    tab.run(lambda: state.constrain(locked={"c0": level}))
    says(tab, "Out of date")
    text = report(tab)
    assert f"{show(PREDICTIONS[ROWS.c0 == level].max())} is proved" in text
    assert f"{show(PREDICTIONS.max())} is proved" not in text

    tab.enter("Target", str(PREDICTIONS.max() + 1))
    says(tab, "No single limit is the cause")
    expect(tab.button("Release it and try again")).to_have_count(0)
    tab.enter("Target", str(PREDICTIONS.max() - 1e-6))
    tab.press("Release it and try again")
    says(tab, "Proved smallest change")

    relations = ["x2 <= x1 + 9", "x0 + x1 <= 1", "x0 + x1 >= 3"]
    tab.run(lambda: state.constrain(relations=relations, ranges={"x2": (0, 4)}))
    tab.press("Search again")
    alerts(tab, "x0 + x1 >= 3")
    assert "x0 + x1 <= 1" in state.message and "x2" not in state.message


def test_a_search_that_runs_or_was_stopped_claims_nothing(visit):
    tab = visit(lambda: ee.explore(random_model(0, numeric=60, trees=150, depth=6)))
    tab.enter("Target", "1e6")
    says(tab, "The target is not reached")
    expect(tab.button("Apply")).to_have_count(0)

    tab.press("Highest")
    says(tab, "Best so far")
    tab.press("Cancel")
    says(tab, "not proved")
    tab.press("Alternatives")
    tab.press("Cancel")
    says(tab, "there may be others")


def test_real_decisions_by_keyboard_on_a_phone_and_through_a_link(visit):
    tab = visit(lambda: ee.explore(MODEL), viewport={"width": 390, "height": 844})
    page, state, name = tab.page, tab.view.state, MODEL.outputs[0]
    target, formula = float(np.quantile(PREDICTIONS, 0.9).round(2)), "2 * x0 + x1 + x2"
    whole = ee.Constraints(levels=dict.fromkeys(["x1", "x2"], range(6)))
    tab.run(lambda: state.change(constraints=whole))
    tab.button("More").press("Enter")
    tab.press("More limits")
    tab.press("Steps")
    tab.enter("Allowed numbers of x0", "0, 2,4")
    assert state.constraints.levels["x0"] == (0, 2, 4)
    before = state.query
    tab.enter("Step of x1", "0")
    alerts(tab, "must be a number above 0")
    tab.press("Prices")
    tab.enter("x1: Per unit more", "-1")
    alerts(tab, "from 0 up")
    choose(tab, "What to find", "the lowest cost")
    tab.enter("Formula", "2 * x0 + x9")
    alerts(tab, "no feature or output 'x9'")
    expect(page.get_by_label("Formula", exact=True)).to_have_value("2 * x0 + x9")
    assert state.query == before

    page.get_by_label("Formula", exact=True).fill(formula)
    tab.enter("Target", str(target))
    allowed = ROWS.x0.isin([0, 2, 4])
    says(tab, f"Cost {ROWS[allowed & (target <= PREDICTIONS)].eval(formula).min():g} ")

    choose(tab, "What to find", "the trade-off")
    tab.button("Find").press("Enter")
    front = ee.trade_off(MODEL, {name: "max", formula: "min"}, state.constraints, start=state.point)
    says(tab, "There are no others")
    dots = card(tab).locator("circle")
    expect(dots).to_have_count(len(front))
    dots.last.click(force=True)
    says(tab, f"Point {len(front)} of")
    tab.button("Previous point").press("Enter")
    says(tab, f"Point {len(front) - 1} of")
    tab.button("Apply").press("Enter")
    tab.settle()
    assert state.prediction == pytest.approx(front[-2].prediction)
    assert "The chosen point" in report(tab)

    tab.press("More limits")
    tab.enter("c0: to b", "80")
    tab.press("Tolerances")
    tab.enter("Tolerance of x0", "99")
    ends = MODEL.predict([state.point | {"x0": value} for value in range(6)])
    worst_and_best = page.get_by_label("Worst and best case")
    expect(worst_and_best).to_contain_text(f"from {show(ends.min())} to {show(ends.max())}")
    expect(worst_and_best).to_contain_text("of simulated batches")

    choose(tab, "What to find", "the cheapest changes")
    choose(tab, "Direction", "at most")
    tab.enter("Target", "3")
    while not (linked := query_in(page.url)) or linked.at_most is None:
        page.wait_for_event("framenavigated")
    assert (linked.at_most, linked.prices) == (3, {"c0": {"b": 80}})
    again = visit(lambda: ee.explore(MODEL), page.url.split("/", 3)[3])
    says(again, f"Find the cheapest changes such that {name} is at most 3")
    expect(again.page.get_by_label("Direction")).to_have_value("at_most")
    assert again.view.state.query == state.query
