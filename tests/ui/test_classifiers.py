"""A classifier is explained in percentage points that add up, for the class that is chosen."""

import calendar
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.random_models import every_point, random_model
from tests.rules.test_fitting import small_samples  # noqa: F401

pytestmark = pytest.mark.browser

CLASSES = ["stays with us for another year", "leaves for a competitor", "moves to a cheaper plan"]
MONTHS = calendar.month_name[1:5]


def classifier():
    plain = random_model(3, outputs=3, link="softmax", trees=6)
    month = replace(plain.features[-1], levels=tuple(sorted(MONTHS)))
    outputs = [replace(o, label=name) for o, name in zip(plain.output_info, CLASSES, strict=True)]
    model = replace(plain, features=(*plain.features[:-1], month), output_info=tuple(outputs))
    return model.with_data(every_point(model))


def numbers(locator):
    texts = (text.replace("−", "-") for text in locator.all_inner_texts())
    return [float(re.search(r"[-+]?[\d.]+(e-\d+)?", text)[0]) for text in texts]


def test_flags_months_waterfall_rules_and_steps(visit):
    model = classifier()
    tab = visit(lambda: ee.explore(model), viewport={"width": 1440, "height": 1800})
    page, state = tab.page, tab.view.state

    expect(page.get_by_label("c0", exact=True).locator(".ticks span")).to_have_text(MONTHS)
    expect(page.get_by_label("Value of c0").locator("option")).to_have_text([*MONTHS, "missing"])
    tab.drag(tab.slider("c0"), 0.9, 0.1)
    assert state.point["c0"] == "January"

    tab.press("Lowest")
    expect(page.locator(".proposal").first).to_be_visible(timeout=120_000)
    column = (state.output_index + 1) % 3
    page.locator(".outputs button.grow").nth(column).click()
    expect(page.locator(".proposal")).to_have_count(0)

    def chance(point):
        return 100 * model.predict(point)[..., column].mean()

    tab.press("Explain")
    expect(page.locator(".waterfall .number").nth(1)).to_contain_text("points")
    average, *steps, _ = numbers(page.locator(".waterfall .number"))
    assert average == pytest.approx(chance(model.data), abs=0.051)
    assert average + sum(steps) == pytest.approx(chance(state.point), abs=0.1)

    kept = state.point
    tab.run(lambda: (state.keep("Spring"), state.move("c0", "April"), state.keep("Later")))
    page.get_by_label("Compared with").select_option(label="“Spring”")
    expect(page.locator(".waterfall .end").first).to_have_text(f"Spring{chance(kept):.1f}%")

    tab.press("Rules")
    expect(page.locator(".rule").first).to_contain_text("points")
    start, added = numbers(page.locator(".term output"))[:2]
    page.get_by_label("Only true or false rules").select_option(label="Only true")
    tab.settle()
    assert 0 < start < 100
    assert sum(numbers(page.locator(".effect b"))) == pytest.approx(added, abs=0.3)

    # The step runs from where the visitor was, and rules that turn off count against it.
    tab.press("Inputs")
    tab.enter("Value of x0", "0")
    before = state.point
    track = tab.slider("x0")
    track.dblclick(position={"x": track.bounding_box()["width"] - 5, "y": 40})
    expect(page.get_by_text("exactly the model's step")).to_be_visible()
    expect(page.locator(".rule").first).to_contain_text("turns o")
    assert state.step == ("x0", 0, 5)
    change = chance(state.point) - chance(before)
    assert sum(numbers(page.locator(".effect b"))) == pytest.approx(change, abs=0.3)
    notes = page.locator(".effect .small")
    assert re.search(f"turns off.*({'|'.join(CLASSES)})", " ".join(notes.all_inner_texts()))
    assert notes.evaluate_all("all => all.every((e) => e.scrollWidth <= e.clientWidth)")
