import json
import re
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from ensemble_explorer.cli import main

APP = Path(__file__).parents[2] / "apps" / "explorer.py"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("demo --address 0.0.0.0", "without a login"),
        ("demo --allow-websocket-origin example.org", "without a login"),
        ("demo --basic-auth users.jsn", "Cannot open the users file"),
        ("demo --oauth-provider gogle", "did you mean 'google'"),
        ("demo --oauth-provider google", "PANEL_OAUTH_KEY"),
        ("demo concret", "did you mean 'concrete'"),
        ("demo --port {taken}", "choose another with --port"),
        ("serve absent.json", "no file or folder absent.json"),
        ("serve {models}/broken.json", "broken.json"),
        ("serve {models}/concrete.json --data {models}/penguins.csv", "cement"),
        ("serve --data {models}/penguins.csv", "--target"),
        ("serve {models}/.. --description {models}/concrete.toml", "NAME.toml"),
        ("serve --target price", "--data"),
    ],
)
def test_the_command_refuses_in_one_line_before_it_listens(
    arguments, cause, models, capsys, monkeypatch
):
    def listen(*_, **__):
        raise AssertionError("The server was about to listen.")

    monkeypatch.setattr("ensemble_explorer.server.listening.get_server", listen)
    monkeypatch.setattr("socket.create_server", on_loopback(socket.create_server))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(arguments.format(models=models, taken=taken.getsockname()[1]).split()) != 0
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


def on_loopback(create_server):
    def checked(address, **options):
        assert address[0] == "127.0.0.1"
        return create_server(address, **options)

    return checked


@pytest.mark.browser
def test_panel_serve_runs_the_app(running, free_port, models, new_tab):
    host = f"127.0.0.1:{free_port()}"
    options = f"--address 127.0.0.1 --port {host[10:]} --allow-websocket-origin {host} --liveness"
    arguments = ["--args", models / "concrete.json", "--data", models / "concrete.csv"]
    command = [sys.executable, "-m", "panel", "serve", APP, *options.split(), *arguments]
    with running(command, f"http://{host}/liveness"):
        page = new_tab()
        page.goto(f"http://{host}/explorer")
        expect(page.get_by_role("slider", name="Cement")).to_be_visible(timeout=60_000)


class Provider(BaseHTTPRequestHandler):
    """An OAuth provider that lets everyone in."""

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path != "/authorize":
            return self.answer({"email": "visitor@example.org"})
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        granted = urlencode({"code": "granted", "state": query["state"]})
        self.send_response(302)
        self.send_header("Location", f"{query['redirect_uri']}?{granted}")
        return self.end_headers()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"access_token": "token", "expires_in": 600})

    def answer(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.browser
def test_oauth_guards_a_model_trained_at_start(running, free_port, models, new_tab, provider):
    port = free_port()
    url = f"http://127.0.0.1:{port}/explorer/"
    variables = {
        "PANEL_OAUTH_KEY": "key",
        "PANEL_OAUTH_SECRET": "secret",
        "PANEL_OAUTH_REDIRECT_URI": url,
        **{
            f"PANEL_OAUTH_{n.upper()}_URL": f"{provider}/{n}"
            for n in ("authorize", "token", "user")
        },
    }
    options = f"--target sex --no-show --port {port} --prefix /explorer --oauth-provider generic"
    command = [
        sys.executable,
        "-m",
        "ensemble_explorer",
        "serve",
        "--data",
        models / "penguins.csv",
    ]
    with running([*command, *options.split()], f"{url}health", **variables):
        page = new_tab()
        assert page.request.get(url, max_redirects=0).status == 302
        page.goto(url)
        expect(page.get_by_text(re.compile("named the right sex"))).to_be_visible(timeout=60_000)
