"""Just enough WebDriver BiDi to use a page in a stock Firefox, which Playwright cannot drive."""

import json
import re
import subprocess
import threading
from contextlib import closing, contextmanager

import websocket

# Looks through shadow roots for a visible element that holds a text, until there is one.
FIND = """async (selector, text) => {
  const within = (root) => [...root.querySelectorAll("*")].flatMap(
    (element) => [element, ...(element.shadowRoot ? within(element.shadowRoot) : [])])
  for (;;) {
    const all = within(document)
    const found = all.find((element) => element.matches(selector) && element.checkVisibility()
      && element.textContent.includes(text))
    if (found && !all.some((element) => element.dataset?.busy === "true")) {
      return JSON.stringify(found.getBoundingClientRect())
    }
    await new Promise((resume) => setTimeout(resume, 100))
  }
}"""


class Firefox:
    """One tab. ``faults`` collects the errors of its scripts."""

    def __init__(self, socket):
        self._socket, self.faults = socket, []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", viewport={"width": 1440, "height": 900})

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv()))["type"] == "event":
            if reply["params"]["type"] == "javascript":
                self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def send(self, method, **params):
        return self._call(method, context=self._tab, **params)

    def find(self, selector, text=""):
        """Wait for an element, and give its box."""
        expression = f"({FIND})(...{json.dumps([selector, text])})"
        options = {"target": {"context": self._tab}, "awaitPromise": True}
        reply = self._call("script.evaluate", expression=expression, **options)
        return json.loads(reply["result"]["value"])

    def press(self, selector, text="", path=(0.5,)):
        """Click an element, or drag through some shares of its width."""
        box = self.find(selector, text)
        y = round(box["y"] + box["height"] / 2)
        first, *rest = (
            {"type": "pointerMove", "x": round(box["x"] + share * box["width"]), "y": y}
            for share in path
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [first, down, *rest, up]}
        self.send("input.performActions", actions=[mouse])


@contextmanager
def firefox(path, profile):
    command = [path, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            socket = websocket.create_connection(f"{address}/session", 120, suppress_origin=True)
            with closing(socket):
                yield Firefox(socket)
        finally:
            process.terminate()
