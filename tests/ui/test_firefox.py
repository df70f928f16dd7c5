"""The main flow in a second browser."""

import pytest

import ensemble_explorer as ee
from tests.random_models import every_point, random_model
from tests.ui.firefox import firefox

pytestmark = pytest.mark.browser


def test_drag_lock_search_apply_explain_and_reload(program, site, tmp_path):
    model = random_model(3)
    rows, show = every_point(model), model.output_info[0].format
    site.build = lambda: ee.explore(model)
    with firefox(program("firefox-esr", "firefox"), tmp_path) as tab:
        tab.send("browsingContext.navigate", url=f"http://{site.host}/", wait="complete")
        tab.press("[role=slider][aria-label=x0]", path=(0.5, 0.7, 0.89))
        tab.press("[aria-label='Lock x0']")
        tab.find("[aria-label='Lock x0'][aria-pressed=true]")
        state = site.built.pop()[0].state
        assert state.point["x0"] > model.feature("x0").cuts[-1]

        best = show(model.predict(rows[rows.x0 == 5]).max())
        tab.press("button", "Highest")
        tab.find("[aria-label=Result] [role=status]")
        tab.press("button", "Apply")
        tab.find("output[aria-label=Prediction]", best)
        assert tab.find("button", "Highest")["bottom"] < 900

        tab.press("nav button", "Explain")
        tab.find(".waterfall .end", best)
        tab.press("button", "Two inputs")
        assert tab.find(".map")["height"] > 300
        tab.press("nav button", "Scenarios")
        tab.find(".comparison", best)
        tab.send("browsingContext.reload", wait="complete")
        tab.find(".comparison", best)
        assert not tab.faults
