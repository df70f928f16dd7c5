"""What a visitor has set survives a reload, a double click and a slip of the hand."""

import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.rules.test_fitting import small_samples  # noqa: F401

pytestmark = pytest.mark.browser


def test_limits_rows_and_scenarios_survive_slips_and_a_reload(visit):
    tab = visit(lambda: ee.explore(ee.demo()))
    page, state = tab.page, tab.view.state

    # A field takes what the page prints, and a range can be moved past its own end.
    tab.enter("Value of Cement", "19,598 kg/m³")
    assert state.point["cement"] == 19_598
    tab.press("Limit Cement")
    for low, high in (100, 300), (350, 500):
        tab.enter("At least", str(low))
        tab.enter("At most", str(high))
    assert state.constraints.ranges == {"cement": (350, 500)}
    page.keyboard.press("Escape")

    tab.run(lambda: state.constrain(steps={"water": 25}))
    tab.drag(tab.slider("Water"), 0.3, 0.6)
    assert state.point["water"] == 200

    # The row that is in the field can be picked again, by Enter or by its button.
    row = page.get_by_label("Start from row")
    row.fill("1,001")
    row.press("Enter")
    for pick_again in lambda: row.press("Enter"), page.get_by_label("Back to row 1,001").click:
        tab.enter("Value of Water", "201.5")
        pick_again()
        tab.settle()
        assert state.point == state.model.row(1000)

    # The second click of a double click lands on the next ×, and must not remove it.
    tab.run(lambda: state.constrain(ranges={"cement": (100, 200), "water": (150, 190)}))
    tab.slow_double_click(page.get_by_label("Remove Cement"), page.get_by_label("Remove Water"))
    assert state.constraints.ranges == {"water": (150, 190)}
    tab.press("Bring back")
    assert len(state.constraints.ranges) == 2

    tab.run(lambda: [state.keep(name) for name in "ABC"])
    tab.press("Scenarios")
    tab.slow_double_click(*(page.get_by_label(f"Remove {name}", exact=True) for name in "AB"))
    assert [scenario.name for scenario in state.scenarios] == ["B", "C"]
    tab.press("Undo")
    tab.press("Undo")  # This one takes back a limit, and leaves the scenarios alone.
    assert [scenario.name for scenario in state.scenarios] == ["A", "B", "C"]

    tab.press("Use the dark theme")
    tab.press("Rules")
    tab.press("10")
    expect(page.get_by_text("10 rules,")).to_be_visible()
    page.reload()
    expect(page.get_by_text("10 rules,")).to_be_visible()
    expect(row).to_have_value("1001")
    expect(page.locator("header.bar")).to_have_css("background-color", "rgb(26, 32, 42)")
