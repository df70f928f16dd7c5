"""The tab for a whole table, from a chosen file to a downloaded spreadsheet."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import ensemble_explorer as ee
from tests.random_models import every_point, random_model

pytestmark = pytest.mark.browser

MODEL = random_model(4, link="sigmoid", trees=20)
NAMES = ["<img src=x onerror=alert(1)>", "=1+1", "007", *(f"c{n}" for n in range(37))]
ROWS = every_point(MODEL).sample(40, random_state=0, ignore_index=True).assign(who=NAMES)


def enter(tab, label, text):
    field = tab.page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")
    tab.settle()


def open_tab(visit):
    tab = visit(lambda: ee.explore(MODEL))
    tab.page.get_by_role("button", name="Whole table").click()
    expect(tab.page.get_by_role("button", name="Advise every row")).to_be_disabled()
    choose(tab, "clients.csv", ROWS.to_csv(index=False))
    expect(tab.page.get_by_text("40 rows", exact=True)).to_be_visible()
    for name in ("x0", "c0"):
        tab.page.locator(".levers").get_by_label(name, exact=True).check()
        tab.settle()
    return tab


def choose(tab, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    tab.page.locator(".form input[type=file]").set_input_files(file)


def test_a_table_goes_in_and_a_priced_call_list_comes_out(visit):
    tab = open_tab(visit)
    page, state = tab.page, tab.view.state
    page.get_by_label("Goal for the table").select_option("at_least")
    enter(tab, "Value to reach", "80")
    enter(tab, "x0: Cost per unit", "2")
    enter(tab, "x0: Down by", "50%")
    enter(tab, "c0: Cost of a change", "a: 4; b: 1")
    page.get_by_role("button", name="Advise every row").click()
    enter(tab, "Budget", "6")
    advice = ee.advise_rows(
        MODEL,
        ROWS,
        ee.Constraints(free=["x0", "c0"]),
        at_least=0.8,
        prices={"x0": 2, "c0": {"a": 4, "b": 1}},
        relative={"x0": ("-50%", None)},
    )
    plan = advice.plan(6)
    expect(page.get_by_text(advice.summary())).to_be_visible()
    expect(page.get_by_text(plan.summary())).to_be_visible()
    expect(page.locator(".curve canvas").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    sheet = pd.read_excel(download.value.path(), engine="openpyxl")
    assert sheet["who"].tolist() == NAMES
    assert set(sheet.index[sheet["Treat"]]) == set(plan.treated.index)

    first = plan.treated.index[0]
    enter(tab, "Value to reach", "70")
    expect(page.get_by_text("For your earlier question")).to_be_visible()
    page.locator(".listing tbody tr").first.click()
    expect(page.locator("nav [aria-current]")).to_have_text(["Inputs"])
    assert state.jobs.wait(60)
    assert tab.run(lambda: state.point) == MODEL.parse_point(ROWS.iloc[first])
    assert tab.run(lambda: state.result.point) == MODEL.parse_point(advice.points.iloc[first])


def test_a_policy_says_who_loses_and_a_wrong_file_costs_nothing(visit):
    tab = open_tab(visit)
    page = tab.page
    page.get_by_role("button", name="All rows alike").click()
    page.get_by_role("button", name="Find one setting for all").click()
    policy = ee.best_policy(MODEL, ROWS, ee.Constraints(free=["x0", "c0"]))
    expect(page.get_by_text(policy.summary())).to_be_visible()
    expect(page.locator(".listing tbody tr")).to_have_count(policy.losers)
    page.get_by_role("button", name="All 40").click()
    expect(page.locator(".listing tbody tr").first).to_contain_text(NAMES[0])
    choose(tab, "other.csv", "a,b\n1,2\n3,4\n")
    expect(page.get_by_text("lacks the model's features")).to_be_visible()
    expect(page.get_by_text(policy.summary())).to_be_visible()
