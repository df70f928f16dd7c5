"""The rule view in Chromium."""

import re
from dataclasses import replace

import holoviews as hv
import panel as pn
import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from ensemble_explorer.state import rules as rule_state
from tests.random_models import random_model
from tests.rules.test_fitting import small_samples  # noqa: F401

pytestmark = pytest.mark.browser

# The colour that the plot has painted at a place on the page.
PAINTED = """([x, y]) => {
  const plot = [...Bokeh.index.all_views()].find((v) => v.repainted && v.el.offsetParent)
  const {canvas} = plot.canvas_view.primary, area = canvas.getBoundingClientRect()
  return [...canvas.getContext("2d").getImageData(x - area.left, y - area.top, 1, 1).data]
}"""


def number(page, label):
    text = page.get_by_label(re.compile(label)).inner_text().replace("−", "-")
    return float(re.search(r"[-+]?[\d.]+", text)[0])


def test_from_a_bar_to_its_rules_then_drag_lock_hide_and_sort(visit):
    tab = visit(lambda: ee.explore(ee.demo()))
    page, state, cards = tab.page, tab.view.state, tab.page.locator(".rule")

    page.get_by_role("slider", name="Cement").hover()
    tab.button("Rules behind Cement").click()
    expect(page.get_by_text("exactly the model's step")).to_be_visible()
    expect(cards.first).to_contain_text(re.compile("Cement.*turns o"))
    ends = page.get_by_label(re.compile("^At ")).all_inner_texts()
    before, after = (float(text.split()[0]) for text in ends)
    assert number(page, "switch") == pytest.approx(after - before, abs=0.02)
    tab.button("Back to the charts").click()
    expect(page.locator(".card").first).to_be_visible()

    tab.button("Rules").click()
    expect(page.get_by_text("25 rules,")).to_be_visible()
    expect(page.get_by_text(re.compile("on real rows.*on random settings"))).to_be_visible()
    ages, true_counts = cards.get_by_role("slider", name="Age"), set()
    for place in (0.0, 0.9):
        tab.drag(ages.first, 0.5, place)
        assert {age.get_attribute("aria-valuetext") for age in ages.all()} == {
            str(state.point["age"])
        }
        rules = ee.extract_rules(state.model, max_rules=25)
        assert number(page, "rules say") == pytest.approx(rules.predict(state.point)[0], abs=0.01)
        total = number(page, "^Start$") + number(page, "true rule") + number(page, "Remainder")
        assert total == pytest.approx(state.prediction, abs=0.03)
        true_counts.add(page.locator(".rule.true").count())
        for card in cards.all()[:6]:
            area = card.bounding_box()
            red, green, _, alpha = page.evaluate(PAINTED, [area["x"] + 8, area["y"] + 8])
            assert (alpha > 0 and green > red) == ("true" in card.get_attribute("class"))
    assert len(true_counts) == 2

    tab.run(lambda: state.lock("age"))
    expect(page.get_by_text("locks rule out")).to_be_visible()
    expect(ages.first).to_be_disabled()
    tab.run(lambda: state.hide("age"))
    expect(ages).to_have_count(0)
    expect(page.get_by_text("on hidden inputs: met").first).to_be_visible()

    page.get_by_label("Only rules about an input").select_option(label="About Water")
    page.get_by_label("Order of rules").select_option(label="By value")
    tab.settle()
    assert all("Water" in text for text in cards.all_inner_texts())
    texts = cards.locator(".effect b").all_inner_texts()
    values = [float(text.split()[0].replace("−", "-")) for text in texts]
    assert len(values) > 1
    assert values == sorted(values, reverse=True)


def test_alone_with_odd_names_by_keyboard_through_every_rule(visit, monkeypatch):
    names = ["<img src=x onerror=alert(1)>", "$$x$$", "@{x}", "=1+1"]
    model = random_model(0, trees=60, depth=5)
    features = tuple(replace(f, name=n) for f, n in zip(model.features, names, strict=True))
    model = replace(model, features=features)

    def layout():
        view = ee.RuleView(ee.ExplorerState(model), size=None)
        views.append(view)
        return pn.Column(view, height=700, sizing_mode="stretch_width")

    views = []
    tab = visit(layout)
    page, (view,), cards = tab.page, views, tab.page.locator(".rule")
    expect(cards.first).to_be_visible()
    assert set(cards.locator(".name").all_inner_texts()) == set(names)
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_label("Remainder")).to_have_text("none")

    assert cards.count() < 30 < len(view.options.rules)
    page.locator(".scroller").evaluate("e => e.scrollTo(0, e.scrollHeight)")
    expect(page.get_by_label(f"Rule {len(view.options.rules)},")).to_be_in_viewport()

    # A rule that turns false under the keys stays, with its focus, until the list is sorted.
    page.get_by_label("Only true or false rules").select_option(label="Only true")
    tab.settle()
    expect(page.locator(".rule:not(.true)")).to_have_count(0)
    handle = cards.get_by_role("slider", name="$$x$$").first
    handle.press("Home")
    tab.settle()
    expect(handle).to_be_focused()
    assert view.state.point["$$x$$"] == model.feature("$$x$$").low
    assert page.locator(".rule:not(.true)").count() > 0
    tab.button("Sort again from here").press("Enter")
    expect(page.locator(".rule:not(.true)")).to_have_count(0)

    tab.button("Advanced").click()
    page.get_by_label("Impact").fill("0.4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("typically")).to_be_visible()
    assert len(view.options.rules) == len(ee.extract_rules(model, impact=0.4))

    tab.button("Compare sizes").click()
    page.wait_for_function("[...Bokeh.index.all_views()].filter((v) => v.repainted).length == 2")
    tab.button("Hide the plot").click()

    monkeypatch.setattr(
        rule_state, "extract_rules", lambda *_, cancel, **__: cancel.wait(30) and shown
    )
    shown = view.options.rules
    tab.button("250").click()
    tab.button("Cancel").click()
    expect(tab.button("250")).to_have_attribute("aria-pressed", "false")
    assert view.state.jobs.wait(10)
    assert view.options.rules is shown


def test_the_fidelity_plot_shows_the_table():
    model = random_model(0)
    sets = [ee.extract_rules(model, impact=impact) for impact in (0.8, 0.4, 0)]
    plot, table = ee.plot_rule_fidelity(sets), ee.rule_fidelity(sets)
    (line,) = plot.traverse(specs=[hv.Curve])
    assert list(line["rules"]) == list(table.rules)
    assert list(line["deviation"]) == pytest.approx(list(100 * table.deviation_uniform))
    assert hv.render(plot).renderers
