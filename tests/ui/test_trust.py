import pandas as pd
import pytest
import xgboost
from playwright.sync_api import expect

import ensemble_explorer as ee

pytestmark = pytest.mark.browser


def upload(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button, exact=True).click()
    chooser.value.set_files(path)


def test_findings_lead_to_their_settings_and_take_files(visit, tmp_path):
    rows = ee.demo().data
    train, test = rows[::2].drop_duplicates(), rows[1::2].assign(water=rows.water + 0.01)
    for name, trees in ("old", 5), ("new", 30):
        estimator = xgboost.XGBRegressor(n_estimators=trees, max_depth=3)
        estimator.fit(train.drop(columns="strength"), train.strength)
        estimator.save_model(tmp_path / f"{name}.json")
    test.to_csv(tmp_path / "test.csv", index=False)
    test.drop(columns="strength").to_csv(tmp_path / "blank.csv", index=False)
    model = ee.load(estimator, train)
    tab = visit(lambda: ee.explore(model))
    page, state = tab.page, tab.view.state
    page.get_by_role("button", name="Trust", exact=True).click()
    expect(page.get_by_role("button", name="Check again")).to_be_visible()
    expect(page.get_by_text("Its error on new rows is not known")).to_be_visible()

    finding = page.locator(".findings li").filter(has=page.get_by_text("Before")).first
    points = []
    for button in finding.get_by_text("Before"), finding.locator("h3 button"):
        button.click()
        tab.settle()
        points.append(state.point)
    expect(finding.get_by_text("After")).to_have_attribute("aria-pressed", "true")
    assert (pd.DataFrame(points).nunique() > 1).sum() == 1
    first, second = map(model.output_info[0].format, model.predict(points))
    expect(finding).to_contain_text(f"from {first} to {second}")

    upload(page, "Test table", tmp_path / "blank.csv")
    expect(page.get_by_text("no real outcomes")).to_be_visible()
    upload(page, "Test table", tmp_path / "test.csv")
    expect(page.get_by_text(f"On {len(test)} new rows")).to_be_visible()
    upload(page, "Earlier version", tmp_path / "old.json")
    expect(page.get_by_text("It differs from the earlier version")).to_be_visible()

    page.get_by_role("button", name="Error", exact=True).click()
    expect(page.locator("figure canvas").first).to_be_visible()
    page.get_by_role("button", name="Leans on").click()
    expect(page.get_by_text("Strongest pairs")).to_be_visible()
    page.get_by_role("button", name="One input").click()
    page.get_by_label("Input", exact=True).select_option("age")
    page.get_by_label("Lower or raise").select_option("rise")
    page.get_by_label("Largest step").fill("7")
    page.get_by_role("button", name="Find out").click()
    expect(page.get_by_text("Raising age by up to 7 alone can raise")).to_be_visible()
