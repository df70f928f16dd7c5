"""The page by touch on a phone, at every width, and by keyboard alone."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.random_models import random_model
from tests.rules.test_fitting import small_samples  # noqa: F401

pytestmark = pytest.mark.browser

# What can be seen of each control, within the scrolling areas around it.
SEEN = """(all) => all
.filter((e) => e.checkVisibility({visibilityProperty: true})).map((element) => {
  let {left, top, right, bottom} = element.getBoundingClientRect()
  for (let e = element.parentElement; e; e = e.parentElement) {
    if (getComputedStyle(e).overflowY === "visible") continue
    const frame = e.getBoundingClientRect()
    ;[left, top] = [Math.max(left, frame.left), Math.max(top, frame.top)]
    ;[right, bottom] = [Math.min(right, frame.right), Math.min(bottom, frame.bottom)]
  }
  return [element.ariaLabel ?? element.textContent, left, top, right, bottom]
}).filter(([, left, top, right, bottom]) => left < right && top < bottom)"""
PARTS = "button, input, select, output, h1, h2, h3, .track, .legend > *, .words, .now, .effect"


def assert_nothing_overlaps(page, width):
    boxes = page.locator(PARTS).evaluate_all(SEEN)
    assert [box[0] for box in boxes if box[1] < 0 or box[3] > width] == []
    for first, second in combinations(boxes, 2):
        shared = [min(first[i + 2], second[i + 2]) - max(first[i], second[i]) for i in (1, 2)]
        assert min(shared) < 5, (width, first, second)


def test_by_touch_on_a_phone_and_at_every_width(visit):
    phone = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
    tab = visit(lambda: ee.explore(ee.demo("penguins")), **phone)
    page, state = tab.page, tab.view.state
    assert page.evaluate("innerWidth") == 390

    area, fingers = tab.slider("Bill length").bounding_box(), page.context.new_cdp_session(page)
    for kind, share in ("touchStart", 0.5), ("touchMove", 0.3), ("touchMove", 0), ("touchEnd", 0):
        points = [{"x": area["x"] + share * area["width"], "y": area["y"] + 30}]
        touch = {"type": kind, "touchPoints": points * (kind != "touchEnd")}
        fingers.send("Input.dispatchTouchEvent", touch)
    expect(tab.slider("Bill length")).to_have_attribute("aria-valuenow", "0")
    # Chromium spends a tap that comes soon after a swipe on stopping the swipe's momentum.
    for _ in range(5):
        if not page.locator("[aria-label=Result]").count():
            tab.button("Highest").tap()
            tab.settle()
    expect(page.locator("[aria-label=Result] [role=status]")).to_be_visible(timeout=120_000)
    tab.button("Apply").tap()
    tab.settle()
    assert state.point == state.result.point

    for view, drawn in ("Rules", ".rule"), ("Inputs", ".card"):
        tab.button(view).tap()
        for width in 390, 820, 1024, 1280:
            page.set_viewport_size({"width": width, "height": 768})
            expect(page.get_by_label("More about the prediction")).to_have_count(int(width < 820))
            expect(page.locator(drawn).first).to_be_visible()
            page.locator(".column").evaluate("e => e.scrollTo(0, e.scrollHeight)")
            tab.settle()
            tab.settle()  # A new width can change the height too, which is a second message.
            assert_nothing_overlaps(page, width)
            for always in tab.button("Highest"), page.get_by_label("Prediction", exact=True):
                expect(always).to_be_in_viewport(ratio=1)


def test_tab_reaches_every_input(visit):
    model = random_model(0, numeric=13)
    tab = visit(lambda: ee.explore(model), viewport={"width": 1024, "height": 520})
    assert tab.page.locator(".card").count() < len(model.features) / 2
    tab.page.evaluate("addEventListener('keyup', (e) => (window.reached = e.composedPath()[0]))")
    tab.page.get_by_label("Find an input").focus()
    reached = set()
    while "Highest" not in reached:
        tab.page.keyboard.press("Tab")
        reached.add(tab.page.evaluate("reached.ariaLabel ?? reached.textContent"))
    assert reached >= set(model.names)
