"""Bringing one's own files to a server without a login."""

import pickle
import re
from argparse import Namespace
from urllib.parse import quote

import pytest
import xgboost
from playwright.sync_api import expect

import ensemble_explorer as ee
from ensemble_explorer.server.site import Site

from .visiting import HOSTILE, SALES, alert, drop, move_to_end, open_menu, train_on_sales

pytestmark = pytest.mark.browser


@pytest.fixture
def start(visit, tmp_path):
    def start(query="", models=(), **options):
        served = Site(Namespace(models=list(map(str, models)), store=tmp_path, upload_limit=3))
        return visit(served.visit, query, **options).page

    return start


def test_a_trained_model_survives_reload_and_back_until_it_is_deleted(start, tmp_path):
    page = start()
    train_on_sales(page)
    stock, link = move_to_end(page, "stock"), page.url
    page.reload()
    expect(page.get_by_role("slider", name="stock")).to_have_attribute("aria-valuetext", stock)
    page.go_back()
    page.get_by_role("link", name=re.compile("sales.*Predicts sold.*kept until")).click()

    stranger = start("?" + link.partition("?")[2])
    expect(alert(stranger, "not shared")).to_be_visible()
    expect(stranger.get_by_text("Your uploads")).to_have_count(0)

    with page.expect_download() as download:
        open_menu(page).get_by_role("button", name="Download the model").click()
    booster = xgboost.Booster(model_file=bytearray(download.value.path().read_bytes()))
    assert download.value.suggested_filename == "sales.json"
    assert "stock" in booster.feature_names

    page.get_by_role("button", name="Train with other choices").click()
    expect(page.get_by_role("combobox", name="Predict")).to_have_value("sold")
    page.get_by_role("button", name="Remove the table").click()
    page.get_by_role("button", name="Delete sales").dblclick()
    page.get_by_role("button", name="Keep it").click()
    page.get_by_role("link", name="sales").click()
    open_menu(page).get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_role("heading", name="Your own")).to_be_visible()
    expect(page).to_have_url(link.partition("?")[0])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_choices_outlast_another_reading_and_a_reload_and_the_preview_follows(start):
    page = start()
    drop(page, "model.pkl", pickle.dumps([1]))
    expect(alert(page, "never opens from a browser")).to_be_visible()
    drop(page, "large.csv", bytes(3_000_001))
    expect(alert(page, "limit of 3 MB")).to_be_visible()

    shops = ["shut", "later", HOSTILE[:30], "b"]
    rows = [
        f"{n % 7 + 1}.{n % 10}00;{shops[n % 4]};{n % 3};{n % 7 + n % 2};{n % 5}" for n in range(80)
    ]
    drop(page, "sales.csv", "\n".join([f"stock;{HOSTILE};junk;sold;last", *rows]).encode())
    expect(alert(page, "could mark decimals or thousands")).to_be_visible()
    page.get_by_label("Decimal mark").select_option(label="Point (1.5)")
    preview = page.get_by_role("region", name="The table as read")
    expect(preview.get_by_role("cell", name="2.1", exact=True)).to_be_visible()
    page.get_by_role("combobox", name="Predict").select_option("sold")
    page.get_by_text("Columns to learn from").click()
    page.get_by_label("junk", exact=True).uncheck()

    page.get_by_label("Decimal mark").select_option(label="Comma (1,5)")
    page.get_by_label("Missing").fill("shut, later")
    page.get_by_label("Missing").press("Enter")
    for look in lambda: None, page.reload:
        look()
        expect(preview.get_by_text("text, 40 missing")).to_be_visible()
        expect(preview.get_by_role("cell", name="2100")).to_be_visible()
        expect(page.get_by_role("combobox", name="Predict")).to_have_value("sold")
        expect(page.get_by_text("(1 left out)")).to_be_visible()
    page.get_by_role("button", name="Train and open").click()
    stock = page.get_by_role("slider", name="stock")
    expect(stock).to_have_attribute("aria-valuetext", re.compile(r"^\d,?\d00$"))
    expect(page.get_by_role("slider", name=HOSTILE)).to_be_visible()
    expect(page.get_by_role("slider", name="junk")).to_have_count(0)


def test_notes_show_and_several_targets_train_with_an_input_that_only_lowers(start, tmp_path):
    page = start()
    rows = [f"{n % 10},{n % 7},{n % 10 * 3 + n % 7 * 2.5},{n % 7 * 1.5 + n % 3}" for n in range(90)]
    sums = ",".join(str(sum(float(row.split(",")[i]) for row in rows)) for i in range(1, 4))
    text = "\n".join(["heat,time,yield,cost", *rows, f"Total,{sums}"])
    drop(page, "runs.csv", text.encode())
    expect(page.get_by_role("listitem").filter(has_text="“Rows of totals”")).to_be_visible()
    page.get_by_role("combobox", name="Target 2").select_option("yield")
    page.get_by_text("Columns to learn from").click()
    page.get_by_label("Effect of heat").select_option(label="Only lowers")
    page.get_by_role("button", name="Train and open").click()
    expect(page.get_by_role("slider", name="heat")).to_be_visible()
    model = ee.load(*tmp_path.glob("uploads/*/*/trained/runs.json"))
    assert model.outputs == ("cost", "yield")
    yields = [model.predict({"heat": heat, "time": 3})[0, 1] for heat in range(10)]
    assert yields == sorted(yields, reverse=True)  # Against the data, as asked.


def test_a_dropped_model_opens_with_a_table_of_several_pieces(start, models):
    page, table = start(), ee.demo("penguins").data.to_csv(index=False)
    header, _, rows = table.partition("\n")
    drop(page, "birds.csv", f"{header}\n{rows * 40}".encode())
    drop(page, "birds.json", (models / "penguins.json").read_bytes())
    expect(page.get_by_text("13,760 rows")).to_be_visible()
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page.get_by_role("slider", name="bill_length")).to_be_visible()
    expect(open_menu(page).get_by_role("button")).to_have_text(["Delete"])


def test_a_phone_fits_the_page_and_the_keyboard_reaches_all_of_it(start, models):
    page = start(models=[models], viewport={"width": 390, "height": 800}, is_mobile=True)
    drop(page, f"{'long' * 15}.csv", SALES)
    expect(page.get_by_role("combobox", name="Predict")).to_have_value("sold")
    for summary in page.locator("summary").all():
        summary.press("Enter")
    assert page.evaluate("innerWidth") == 390
    assert page.locator("main").evaluate("main => main.parentElement.scrollWidth") <= 390
    controls = page.locator("main").locator("a, button, input, select, summary, [tabindex]")
    controls.first.focus()
    for control in controls.all():
        expect(control).to_be_focused()
        page.keyboard.press("Tab")


def test_a_broken_model_a_path_and_a_hostile_name_harm_nothing(start, models):
    (models / "concrete.json").copy(models / f"{HOSTILE}.json")
    page = start("?model=broken", [models])
    assert str(models) not in alert(page, "broken.json").inner_text()
    page.goto(f"{page.url.partition('?')[0]}?model={quote(str(models / 'concrete.json'))}")
    expect(alert(page, "There is no model")).to_be_visible()
    page.get_by_label(f"Compare {HOSTILE}").check()
    page.get_by_label("Compare concrete").check()
    page.get_by_role("link", name="Open 2 together").click()
    expect(page.get_by_text(f"{HOSTILE} and Concrete strength")).to_be_visible()
    page.get_by_role("link", name="All models").click()
    expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()


def test_a_network_that_falls_silent_is_noticed_and_the_page_comes_back(start):
    page, is_cut = start(), False

    def relay(browser):
        server = browser.connect_to_server()
        server.on_message(lambda message: is_cut or browser.send(message))

    page.route_web_socket("**/ws*", relay)
    page.clock.install()
    page.get_by_role("link", name="Concrete").click()
    cement = move_to_end(page, "Cement")
    is_cut = True
    page.route("**/metadata", lambda route: route.abort())
    page.clock.fast_forward(2_000)
    page.clock.fast_forward(3_000)
    expect(page.get_by_text("connection to the server is lost")).to_be_visible()
    page.clock.fast_forward(20_000)
    with page.expect_request(lambda request: request.is_navigation_request()):
        page.unroute("**/metadata")
    is_cut = False
    expect(page.get_by_text("connection")).to_have_count(0)
    expect(page.get_by_role("slider", name="Cement")).to_have_attribute("aria-valuetext", cement)
