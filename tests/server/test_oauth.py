"""OAuth against a mock provider, through the manual's nginx block, for a model trained at start."""

import base64
import json
import random
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from bokeh.util.token import get_token_payload
from playwright.sync_api import expect

import ensemble_explorer as ee

from .visiting import SALES, alert, move_to_end, open_menu

pytestmark = pytest.mark.browser


def token(seed):
    """As long as Azure's, so that the cookies together overflow nginx's usual buffers."""
    claims = {"email": "visitor@example.org", "groups": random.Random(seed).randbytes(750).hex()}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


class Provider(BaseHTTPRequestHandler):
    """Lets everyone in who presses the button of its form."""

    def do_GET(self):
        action = f"/granted?{urlsplit(self.path).query}".replace("&", "&amp;")
        self.answer(f'<form method="post" action="{action}"><button>Allow</button>', "text/html")

    def do_POST(self):
        body = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            assert (body["code"], body["client_secret"]) == ("granted", "secret")
            tokens = {f"{kind}_token": token(kind) for kind in ("access", "id", "refresh")}
            return self.answer(json.dumps(tokens), "application/json")
        query = dict(parse_qsl(urlsplit(self.path).query))
        granted = urlencode({"code": "granted", "state": query["state"]})
        self.send_response(303)
        self.send_header("Location", f"{query['redirect_uri']}?{granted}")
        return self.end_headers()

    def answer(self, text, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def url(running, nginx, free_port, tmp_path):
    inner, outer = free_port(), free_port()
    url = f"https://127.0.0.1:{outer}/explorer/"
    (tmp_path / "sales.csv").write_bytes(SALES)
    options = (
        f"--target sold --no-show --port {inner} --prefix /explorer --oauth-provider generic "
        f"--allow-websocket-origin 127.0.0.1:{outer}"
    )
    files = ["--data", tmp_path / "sales.csv", "--store", tmp_path / "store"]
    command = [sys.executable, "-m", "ensemble_explorer", "serve", *files, *options.split()]
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        variables = {
            "PANEL_OAUTH_KEY": "key",
            "PANEL_OAUTH_SECRET": "secret",
            "PANEL_OAUTH_REDIRECT_URI": url,
            **{
                f"PANEL_OAUTH_{name.upper()}_URL": f"http://127.0.0.1:{provider.server_port}/{name}"
                for name in ("authorize", "token", "user")
            },
        }
        health = f"http://127.0.0.1:{inner}/explorer/health"
        with running(command, health, **variables), nginx(outer, inner):
            yield url
        provider.shutdown()


def test_oauth_lets_in_keeps_a_link_and_logs_out(url, new_tab, tmp_path):
    page = new_tab()
    assert page.request.get(url, max_redirects=0).status == 302
    page.goto(url)
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_title("Logged in as visitor@example.org")).to_be_visible()
    cookies = page.context.cookies()
    assert sum(len(cookie["value"]) for cookie in cookies) > 8192
    embedded = re.search(r'"token":\s*"([^"]+)"', page.request.get(url).text())[1]
    assert list(get_token_payload(embedded)["cookies"]) == ["user"]  # No script gets the tokens.
    stock = move_to_end(page, "stock")

    with page.expect_download() as download:
        open_menu(page).get_by_role("button", name="Download the model").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert ee.load(tmp_path / "sales.json", tmp_path / "sales.csv").target == "sold"

    # A long scenario stands after the #, which the provider's form would drop.
    scenario = dict(parse_qsl(urlsplit(page.url).query))["s"]
    elsewhere = new_tab()
    elsewhere.goto(f"{url}#{urlencode({'s': scenario})}")
    elsewhere.get_by_role("button", name="Allow").click()
    expect(elsewhere.get_by_role("slider", name="stock")).to_have_attribute("aria-valuetext", stock)

    elsewhere.get_by_role("link", name="Log out").click()
    expect(alert(page, "logged out")).to_be_visible()
    assert page.context.cookies() == cookies
    assert page.request.get(url, max_redirects=0).status == 302
