"""Real servers on loopback, started as their users start them."""

import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest

from ensemble_explorer.training.demos import demo_files


@pytest.fixture(scope="session")
def free_port():
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return free_port


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """``with running(command, url, **variables)`` waits for the URL; our tracebacks fail it."""

    @contextmanager
    def running(command, url, **variables):
        log = tmp_path_factory.mktemp("server") / "log"
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, env=os.environ | variables
            )
        try:
            deadline = time.monotonic() + 120
            while not answers(url):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield process
        finally:
            process.terminate()
            process.wait(30)
        # Bokeh logs one of its own when a tab closes while a message is on its way.
        assert not re.search(r'File ".*ensemble_explorer', log.read_text()), log.read_text()

    return running


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60):
            return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder with both demos and a broken model."""
    folder = tmp_path_factory.mktemp("models")
    for path in (*demo_files("concrete"), *demo_files("penguins")):
        shutil.copy(path, folder)
    (folder / "broken.json").write_text('{"learner": ')
    return folder


@pytest.fixture
def new_tab(browser):
    """``new_tab()`` is a new visitor's. Script errors, dialogs and outside requests fail."""
    faults, contexts = [], []

    def check_host(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            faults.append(f"asked for {request.url}")

    def new_tab():
        contexts.append(browser.new_context(viewport={"width": 1440, "height": 900}))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("request", check_host)
        return page

    yield new_tab
    for context in contexts:
        context.close()
    assert not faults
