"""The set-up of docs/server.md: two processes behind nginx and HTTPS, with a prefix and a login."""

import asyncio
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from .visiting import alert, any_certificate, move_to_end, open_menu, train_on_sales

pytestmark = pytest.mark.browser

PASSWORD = "open sesame"


@pytest.fixture(scope="module")
def team(models, running, nginx, free_port, tmp_path_factory):
    folder, inner, outer = tmp_path_factory.mktemp("team"), free_port(), free_port()
    (folder / "users.json").write_text(json.dumps(dict.fromkeys(["owner", "client"], PASSWORD)))
    options = (
        f"--no-show --port {inner} --num-procs 2 --prefix /explorer --login-hours 8 "
        f"--allow-websocket-origin 127.0.0.1:{outer}"
    )
    files = ["--basic-auth", folder / "users.json", "--store", folder / "store"]
    serve = [sys.executable, "-m", "ensemble_explorer", "serve", models, *options.split(), *files]
    with ExitStack() as server:

        def start():
            server.enter_context(running(serve, f"http://127.0.0.1:{inner}/explorer/health"))

        start()
        with nginx(outer, inner):
            url = f"https://127.0.0.1:{outer}/explorer/"
            yield SimpleNamespace(url=url, store=folder / "store", start=start, stop=server.close)


@pytest.fixture
def enter(new_tab, team):
    def enter(address=team.url, user="owner", password=PASSWORD, process=0):
        page = new_tab()
        use_process(page, team.url, process)
        page.goto(address)
        log_in(page, user, password)
        return page

    return enter


def use_process(page, url, index):
    """Panel keeps a browser on one process by this cookie."""
    where = {"domain": urlsplit(url).hostname, "path": "/explorer"}
    page.context.add_cookies([{"name": "panel_worker", "value": str(index), **where}])


def log_in(page, user="owner", password=PASSWORD):
    page.get_by_label("Name").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()


def is_let_in(new_tab, url, cookies):
    """Whether either process answers to these cookies."""
    page, answers = new_tab(), set()
    page.context.add_cookies(cookies)
    for process in 0, 1:
        use_process(page, url, process)
        answers.add(page.request.get(f"{url}metadata", max_redirects=0).status)
    (status,) = answers
    return {200: True, 302: False}[status]


def greeting(url, token, cookies=()):
    """What the websocket says first, or the status with which it is refused."""
    headers = {
        "Origin": f"https://{urlsplit(url).netloc}",
        "Cookie": "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in cookies),
    }

    async def connect():
        request = HTTPRequest(f"ws{url[4:]}ws", headers=headers, ssl_options=any_certificate())
        try:
            connection = await websocket_connect(request, subprotocols=["bokeh", token])
        except HTTPClientError as error:
            return error.code
        message = await connection.read_message()
        connection.close()
        return json.loads(message)["msgtype"]

    with ThreadPoolExecutor() as pool:  # Playwright's event loop occupies this thread.
        return pool.submit(asyncio.run, connect()).result()


def test_a_scenario_link_survives_a_login_and_a_typo_and_tabs_share_nothing_else(enter, team):
    first = enter(f"{team.url}?model=concrete")
    cement = move_to_end(first, "Cement")
    link = first.url.partition("#")[0] + "#kept="
    second = enter(link, "client", "wrong", process=1)
    expect(alert(second, "do not match")).to_be_visible()
    assert second.request.get(f"{team.url}health").json() == {"status": "ok"}
    for path in "", "?model=concrete", "autoload.js?bokeh-autoload-element=1", "metadata":
        assert "login" in second.request.get(team.url + path, max_redirects=0).headers["location"]
    with second.expect_navigation() as arrival:
        log_in(second, "client")
    assert arrival.value.request.url == link.partition("#")[0]
    assert second.evaluate("performance.getEntriesByType('navigation')[0].name") == link
    expect(second.get_by_role("slider", name="Cement")).to_have_attribute("aria-valuetext", cement)
    expect(second.get_by_title("Logged in as client")).to_be_visible()
    water = move_to_end(second, "Water")
    expect(first.get_by_role("slider", name="Water")).not_to_have_attribute("aria-valuetext", water)


def test_logging_out_ends_the_users_tabs_and_cookies_in_every_process(enter, team, new_tab):
    url = team.url
    page, elsewhere = enter(), enter(f"{url}?model=concrete", process=1)
    other_user = enter(user="client")
    expect(elsewhere.get_by_role("slider", name="Cement")).to_be_visible()
    cookies = page.context.cookies()
    assert all(
        cookie["secure"] and cookie["httpOnly"]
        for cookie in cookies
        if cookie["name"] != "panel_worker"
    )
    token = re.search(r'"token":\s*"([^"]+)"', page.request.get(url).text())[1]
    assert page.request.get(f"{url}?bokeh-session-id=chosen").status == 403
    assert (greeting(url, token), greeting(url, token, cookies)) == (403, "ACK")
    assert is_let_in(new_tab, url, cookies)

    page.get_by_role("link", name="Log out").click()
    expect(page.get_by_text("You are logged out")).to_be_visible()
    expect(alert(elsewhere, "logged out")).to_be_visible()
    expect(elsewhere.get_by_text("Cement")).to_have_count(0)
    assert not is_let_in(new_tab, url, cookies)
    other_user.get_by_label("Compare concrete").check()
    other_user.get_by_label("Compare penguins").check()
    expect(other_user.get_by_role("link", name="Open 2 together")).to_be_visible()

    page.get_by_role("link", name="Log in again").click()
    log_in(page)
    expect(page.get_by_role("heading", name="Models")).to_be_visible()
    assert greeting(url, token, cookies) == 403


def test_an_expired_login_ends_its_tab_which_comes_back_as_it_was(enter, team, new_tab):
    page = enter(f"{team.url}?model=concrete")
    cement, cookies = move_to_end(page, "Cement"), page.context.cookies()

    def age_logins(hours):
        for login in team.store.glob("logins/*/*"):
            os.utime(login, (login.stat().st_mtime - hours * 3600,) * 2)

    age_logins(7)
    assert is_let_in(new_tab, team.url, cookies)
    age_logins(1)
    assert not is_let_in(new_tab, team.url, cookies)
    alert(page, "logged out").get_by_role("button", name="Log in again").click()
    log_in(page)
    expect(page.get_by_role("slider", name="Cement")).to_have_attribute("aria-valuetext", cement)


def test_a_trained_model_outlives_a_restart_and_is_its_owners_unless_shared(enter, team, new_tab):
    client = enter(user="client")
    expect(client.get_by_role("heading", name="Models")).to_be_visible()
    ended = client.context.cookies()
    client.get_by_role("link", name="Log out").click()
    page = enter()
    train_on_sales(page)
    stock = move_to_end(page, "stock")

    team.stop()
    expect(alert(page, "connection to the server is lost")).to_be_visible()
    use_process(page, team.url, 1)
    team.start()
    expect(alert(page, "connection")).to_have_count(0)
    expect(page.get_by_role("slider", name="stock")).to_have_attribute("aria-valuetext", stock)
    assert not is_let_in(new_tab, team.url, ended)

    client = enter(page.url, "client")
    expect(alert(client, "not shared")).to_be_visible()
    expect(client.get_by_text("sales")).to_have_count(0)
    share = open_menu(page).get_by_label("Share by link")
    share.check()
    expect(page.get_by_text("sees the model and its rows")).to_be_visible()
    client.reload()
    expect(client.get_by_role("slider", name="stock")).to_have_attribute("aria-valuetext", stock)
    expect(client.get_by_role("button", name="Model", exact=True)).to_have_count(0)
    share.uncheck()
    expect(alert(client, "not shared")).to_be_visible()
    expect(client.get_by_role("slider")).to_have_count(0)
