"""Real servers on loopback, started as their users start them."""

import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from ensemble_explorer.training.demos import demo_files

from .visiting import any_certificate

MANUAL = Path(__file__).parents[2] / "docs" / "server.md"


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
    handlers = (
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=any_certificate()),
    )
    try:
        with urllib.request.build_opener(*handlers).open(url, timeout=60):
            return True
    except OSError:
        return False


@pytest.fixture(scope="session")
def nginx(running, program, tmp_path_factory):
    """``with nginx(outer, inner)`` runs the manual's block over HTTPS, between two ports."""
    folder = tmp_path_factory.mktemp("nginx")
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    subprocess.run([program("openssl"), *certificate.split(), *files], check=True)
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"

    def nginx(outer, inner):
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
            + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
            + f"server {{ listen 127.0.0.1:{outer} ssl; ssl_certificate cert.pem;"
            + f"ssl_certificate_key key.pem;\n{block.replace('5006', str(inner))} }} }}"
        )
        command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        return running(command, f"https://127.0.0.1:{outer}/explorer/health")

    return nginx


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
    """A new visitor's tab, or one ``beside`` a page in the same browser.

    Script errors, dialogs and requests to other hosts fail the test.
    """
    faults, contexts = [], []

    def check_host(request):
        if request.url.startswith("http") and "://127.0.0.1:" not in request.url[:18]:
            faults.append(f"asked for {request.url}")

    def new_tab(beside=None, **options):
        usual = {"viewport": {"width": 1440, "height": 900}, "ignore_https_errors": True}
        contexts.append(beside.context if beside else browser.new_context(**usual | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("request", check_host)
        return page

    yield new_tab
    for context in set(contexts):
        context.close()
    assert not faults
