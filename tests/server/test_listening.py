import socket
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ensemble_explorer.cli import main

from .visiting import drop

APP = Path(__file__).parents[2] / "apps" / "explorer.py"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("demo --address 0.0.0.0", "without a login"),
        ("demo --allow-websocket-origin example.org", "without a login"),
        ("demo --basic-auth users.jsn", "Cannot open the users file"),
        ("demo --oauth-provider gogle", "did you mean 'google'"),
        ("demo --oauth-provider google", "PANEL_OAUTH_KEY"),
        ("demo --oauth-provider google --login-hours 0", "--login-hours"),
        ("serve --keep-days 0", "--keep-days"),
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
def test_panel_serve_runs_the_app_and_keeps_an_upload(
    running, free_port, models, new_tab, tmp_path
):
    host = f"127.0.0.1:{free_port()}"
    options = f"--address 127.0.0.1 --port {host[10:]} --allow-websocket-origin {host} --liveness"
    arguments = ["--args", models, "--store", tmp_path]
    command = [sys.executable, "-m", "panel", "serve", APP, *options.split(), *arguments]
    with running(command, f"http://{host}/liveness"):
        page = new_tab()
        page.goto(f"http://{host}/explorer")
        drop(page, "mix.json", (models / "concrete.json").read_bytes())
        page.get_by_role("button", name="Open", exact=True).click()
        expect(page.get_by_role("slider", name="cement")).to_be_visible()
        # The page asks here whether the server is back.
        assert page.request.get(f"http://{host}/explorer/metadata").ok
    expect(page.get_by_role("alert").filter(has_text="connection")).to_be_visible()
