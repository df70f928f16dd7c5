"""A real JupyterLab on loopback, with its settings in a folder of its own."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

CHECKOUT = Path(__file__).parents[2]
# CatBoost's extension fails without ipywidgets, and the offer of news covers part of the page.
_UNWANTED = ("catboost-widget", "@jupyterlab/apputils-extension:announcements")


@contextmanager
def jupyter_lab(folder):
    """Serve ``folder``, and yield the server's address and token."""
    token, private = secrets.token_hex(), folder / ".jupyter"
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(places, str(private))
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(CHECKOUT)}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    (private / "labconfig").mkdir(parents=True)
    (private / "labconfig" / "page_config.json").write_text(
        json.dumps({"disabledExtensions": dict.fromkeys(_UNWANTED, True)})
    )
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=output)
    try:
        while "is running at" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        (info,) = private.glob("jpserver-*.json")
        yield f"127.0.0.1:{json.loads(info.read_text())['port']}", token
    finally:
        server.terminate()
        server.wait(60)


class Notebook:
    """A notebook that is open in Chromium. No other host can be reached from it."""

    def __init__(self, page, folder, server, cells):
        self.page, self.faults = page, []
        host, token = server
        nbformat.write(
            nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_code_cell(cell) for cell in cells],
                metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            ),
            folder / "notebook.ipynb",
        )

        def refuse(route):
            self.faults.append(f"asked for {route.request.url}")
            route.abort()

        page.route(lambda url: urlsplit(url).netloc != host, refuse)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.set_default_timeout(120_000)
        page.goto(f"http://{host}/doc/tree/notebook.ipynb?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
        )

    def run(self, first, stop=None):
        """Run a cell, or all from ``first`` up to ``stop`` at once; see `show` for the result."""
        self.page.evaluate(
            """([first, stop]) => {
                const notebook = jupyterapp.shell.currentWidget.content
                notebook.deselectAll()
                notebook.activeCellIndex = first
                notebook.extendContiguousSelectionTo(stop - 1)
                return jupyterapp.commands.execute("notebook:run-cell")
            }""",
            [first, stop or first + 1],
        )
        return self.show(first)

    def show(self, index):
        """Scroll to a cell, as JupyterLab draws only those in view, and return its output."""
        self.page.evaluate(
            "(index) => jupyterapp.shell.currentWidget.content.scrollToItem(index, 'start')", index
        )
        return self.page.locator(f'[data-windowed-list-index="{index}"] .jp-OutputArea')
