"""The set-up of docs/server.md: two processes behind nginx, under a prefix, with a login."""

import asyncio
import json
import pickle
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import ensemble_explorer as ee

pytestmark = pytest.mark.browser

MANUAL = Path(__file__).parents[2] / "docs" / "server.md"
HOSTILE = "<img src=x onerror=alert(1)> $$x$$ @{x} =1+1"


@pytest.fixture(scope="module")
def url(models, running, free_port, program, tmp_path_factory):
    folder, inner, outer = tmp_path_factory.mktemp("nginx"), free_port(), free_port()
    shutil.copy(models / "concrete.json", models / f"{HOSTILE}.json")
    (folder / "users.json").write_text(json.dumps({"guest": "open sesame"}))
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{outer}; {location.replace('5006', str(inner))} }} }}"
    )
    nginx = program("nginx")
    options = (
        f"--no-show --port {inner} --num-procs 2 --prefix /explorer --upload-limit 3 "
        f"--allow-websocket-origin 127.0.0.1:{outer} --basic-auth"
    )
    serve = [sys.executable, "-m", "ensemble_explorer", "serve", models, *options.split()]
    address = f"http://127.0.0.1:{outer}/explorer/"
    with (
        running([*serve, folder / "users.json"], f"http://127.0.0.1:{inner}/explorer/health"),
        running([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], f"{address}health"),
    ):
        yield address


@pytest.fixture
def enter(new_tab, url):
    def enter(query="", password="open sesame"):
        page = new_tab()
        page.goto(url + query)
        page.get_by_label("Name").fill("guest")
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        return page

    return enter


def drop(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def test_nothing_but_health_answers_without_the_password(enter, url):
    page = enter("?model=concrete", password="wrong")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    assert page.request.get(f"{url}health").json() == {"status": "ok"}
    for path in "", "?model=concrete", "autoload.js?bokeh-autoload-element=1", "metadata":
        assert "login" in page.request.get(url + path, max_redirects=0).headers["location"]


def test_the_websocket_needs_the_login_even_with_a_valid_token(enter, url):
    page = enter("#kept=1")
    expect(page.get_by_role("heading", name="Models")).to_be_visible()
    assert page.url == f"{url}#kept=1"
    token = re.search(r'"token":\s*"([^"]+)"', page.request.get(url).text())[1]
    cookies = "; ".join(f"{c['name']}={c['value']}" for c in page.context.cookies())

    async def status(**headers):
        request = HTTPRequest(
            f"ws{url[4:]}ws", headers={"Origin": f"http://{urlsplit(url).netloc}", **headers}
        )
        try:
            connection = await websocket_connect(request, subprotocols=["bokeh", token])
        except HTTPClientError as error:
            return error.code
        greeting = await connection.read_message()
        connection.close()
        return json.loads(greeting)["msgtype"]

    with ThreadPoolExecutor() as pool:  # Playwright's event loop occupies this thread.
        assert pool.submit(asyncio.run, status()).result() == 403
        assert pool.submit(asyncio.run, status(Cookie=cookies)).result() == "ACK"
    assert page.request.get(f"{url}?bokeh-session-id=chosen").status == 403


def test_visitors_share_a_model_and_nothing_else(enter):
    first, second = enter("?model=concrete"), enter("?model=concrete")
    sliders = [page.get_by_role("slider", name="Cement") for page in (first, second)]
    start = sliders[1].get_attribute("aria-valuetext")
    sliders[0].press("End")
    expect(sliders[0]).not_to_have_attribute("aria-valuetext", start)
    second.get_by_role("slider", name="Water").press("Home")
    expect(second.get_by_role("button", name="Undo")).to_be_enabled()
    expect(sliders[1]).to_have_attribute("aria-valuetext", start)


def test_a_broken_model_a_path_and_a_hostile_name_harm_nothing(enter, url, models):
    page = enter("?model=broken")
    expect(page.get_by_role("alert")).to_contain_text("broken.json")
    assert str(models) not in page.get_by_role("alert").inner_text()
    page.goto(f"{url}?model={models / 'concrete.json'}")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")
    page.get_by_label(f"Compare {HOSTILE}").check()
    page.get_by_label("Compare concrete").check()
    page.get_by_role("link", name="Open 2 together").click()
    expect(page.get_by_role("slider", name="Cement")).to_be_visible()
    expect(page.get_by_text(f"{HOSTILE} and Concrete strength")).to_be_visible()
    page.get_by_role("link", name="All models").click()
    expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()


def test_a_dropped_table_is_settled_trained_on_and_explored(enter):
    page = enter()
    drop(page, "model.pkl", pickle.dumps([1]))
    expect(page.get_by_role("alert")).to_contain_text("never opens from a browser")
    drop(page, "large.csv", bytes(3_000_001))
    expect(page.get_by_role("alert")).to_contain_text("limit of 3 MB")

    rows = [
        f"{n % 7 + 1}.{n % 10}00;{HOSTILE if n % 2 else 'b'};{n % 3};{n % 7 + n % 2}"
        for n in range(70)
    ]
    drop(page, "sales.csv", "\n".join([f"stock;{HOSTILE};junk;sold", *rows]).encode())
    expect(page.get_by_role("alert")).to_contain_text("could mark decimals or thousands")
    page.get_by_label("Decimal mark").select_option(label="Comma (1,5)")
    expect(page.get_by_label("Predict")).to_have_value("sold")
    page.get_by_text("Columns to learn from").click()
    page.get_by_label("junk", exact=True).uncheck()
    page.get_by_role("button", name="Train and open").click()
    stock = page.get_by_role("slider", name="stock")
    expect(stock).to_have_attribute("aria-valuetext", re.compile(r"^\d\d00$"))
    expect(page.get_by_role("slider", name=HOSTILE)).to_be_visible()
    expect(page.get_by_text("On unseen rows")).to_be_visible()
    expect(page.get_by_text("junk (as asked)")).to_be_visible()


def test_a_dropped_model_opens_with_a_table_of_several_pieces(enter, models):
    page, table = enter(), ee.demo("penguins").data.to_csv(index=False)
    header, _, rows = table.partition("\n")
    drop(page, "birds.csv", f"{header}\n{rows * 80}".encode())
    drop(page, "birds.json", (models / "penguins.json").read_bytes())
    expect(page.get_by_text("27,520 rows")).to_be_visible()
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page.get_by_role("slider", name="bill_length")).to_be_visible()
