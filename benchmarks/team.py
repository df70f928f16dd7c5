"""A team on one server: 20 open tabs, three dragging and one searching; then 200 come and go.

Run ``python -m benchmarks.team [--quick] [PROCESSES...]``; ``--quick`` lets only 8 come and go.
The browsers share the server's cores.
"""

import asyncio
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import xgboost
from playwright.sync_api import Browser, Page, expect, sync_playwright
from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from . import suite
from .page import open_page
from .startup import serving
from .tables import header, row

OPEN_TABS, DRAGGING, PASSING_TABS = 20, 3, 200
DRAG_SECONDS = 10
SECONDS_TO_FREE = 18
DRAGGED, SEARCHED = "concrete-100x6", "noise"

# Moves the held pointer as soon as the last answer has been painted, as a steady drag does.
_DRAG = """(slider, seconds) => {
  const root = slider.closest("[data-busy]")
  const {left, top, width} = slider.getBoundingClientRect()
  const answered = () => new Promise((resolve) => {
    const watcher = new MutationObserver(() => {
      if (root.dataset.busy === "false") resolve(watcher.disconnect())
    })
    watcher.observe(root, {attributeFilter: ["data-busy"]})
  })
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))
  window.dragged = (async () => {
    const times = []
    for (const end = performance.now() + 1000 * seconds; performance.now() < end; ) {
      const start = performance.now()
      const clientX = left + width * ((0.37 * (times.length + 1)) % 1)
      slider.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY: top, bubbles: true}))
      await answered()
      await painted()
      times.push(performance.now() - start)
    }
    return times
  })()
}"""


def fill(folder: Path) -> None:
    source = suite.model_file(DRAGGED)
    shutil.copy(source, folder / f"{DRAGGED}{source.suffix}")
    suite.table(DRAGGED)[0].to_parquet(folder / f"{DRAGGED}.parquet")
    # Trees fitted to noise have no structure that could shorten a proof.
    noise = np.random.default_rng(0).normal(size=(3_000, 61))
    booster = xgboost.train({"max_depth": 6}, xgboost.DMatrix(noise[:, 1:], noise[:, 0]), 300)
    booster.save_model(folder / f"{SEARCHED}.json")


def megabytes(pid: int) -> int:
    """The memory of all the server's processes, counting shared pages once."""
    server = psutil.Process(pid)
    infos = [process.memory_full_info() for process in (server, *server.children())]
    return round(sum(getattr(info, "pss", info.uss) for info in infos) / 1e6)


def open_tab(browser: Browser, url: str, model: str, errors: list[Any]) -> Page:
    page, _ = open_page(browser, f"{url}?model={model}")
    page.on("pageerror", errors.append)
    expect(page.get_by_text("Comparing with the data")).to_have_count(0, timeout=120_000)
    return page


def drag_during_search(dragging: list[Page], searching: Page) -> list[float]:
    searching.get_by_role("button", name="Highest").click()
    cancel = searching.get_by_role("button", name="Cancel")
    cancel.wait_for()
    sliders = [page.get_by_role("slider").first for page in dragging]
    for page, slider in zip(dragging, sliders, strict=True):
        slider.hover()
        page.mouse.down()
    for slider in sliders:
        slider.evaluate(_DRAG, DRAG_SECONDS)
    times = [time for page in dragging for time in page.evaluate("dragged")]
    assert cancel.is_visible(), "The search ended before the drags; choose a harder model."
    return times


async def come_and_go(url: str) -> None:
    """What a browser does, up to its first charts, without the cost of one."""
    page = await AsyncHTTPClient().fetch(f"{url}?model={DRAGGED}")
    (token,) = re.findall(r'"token":\s*"([^"]+)"', page.body.decode())
    socket = await websocket_connect(f"ws{url[4:]}ws", subprotocols=["bokeh", token])

    def next_frame() -> Any:
        return asyncio.wait_for(socket.read_message(), 30)

    async def ask(kind: str, content: dict[str, Any], sign: str) -> str:
        for frame in {"msgid": kind, "msgtype": kind}, {}, content:
            await socket.write_message(json.dumps(frame))
        while not (isinstance(answer := await next_frame(), str) and sign in answer):
            assert answer is not None, "The server hung up."
        return answer

    await next_frame()
    document = await ask("PULL-DOC-REQ", {}, '"roots"')
    above_board = document.partition('"class_name":"Board"')[0]
    board = re.findall(r'ReactiveESM","id":"(\w+)"', above_board)[-1]
    viewport = {"type": "map", "entries": [["event", "viewport"], ["call", ["", 1090, 800, 0]]]}
    values = {"type": "map", "entries": [["model", {"id": board}], ["data", viewport]]}
    events = [_event("document_ready", {"type": "map"}), _event("data_event", values)]
    await ask("PATCH-DOC", {"events": events}, '"attr":"tree"')
    socket.close()


def _event(name: str, values: dict[str, Any]) -> dict[str, Any]:
    event = {"type": "event", "name": name, "values": values}
    return {"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}


async def pass_by(url: str, tabs: int) -> None:
    for _ in range(tabs // 4):
        await asyncio.gather(*(come_and_go(url) for _ in range(4)))


def measure(folder: str, processes: str, passing: int) -> None:
    errors: list[Any] = []
    store = str(Path(folder, ".store"))
    with serving("serve", folder, "--num-procs", processes, "--store", store) as (url, server):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            searching = open_tab(browser, url, SEARCHED, errors)
            tabs = [open_tab(browser, url, DRAGGED, errors)]
            start = megabytes(server.pid)
            tabs += [open_tab(browser, url, DRAGGED, errors) for _ in range(OPEN_TABS - 2)]
            times = drag_during_search(tabs[:DRAGGING], searching)
            busy = megabytes(server.pid)
            errors += [
                tab
                for tab in (searching, *tabs)
                if "".join(tab.get_by_role("alert").all_inner_texts())
            ]
        asyncio.run(pass_by(url, passing))
        time.sleep(SECONDS_TO_FREE)
        idle = psutil.Process(server.pid)
        family = [idle, *idle.children()]
        before = sum(process.cpu_times().user for process in family)
        time.sleep(2)
        load = (sum(process.cpu_times().user for process in family) - before) / 2
        row(
            processes,
            len(times),
            *(f"{value:.0f}" for value in np.percentile(times, [50, 95])),
            len(errors),
            f"{start} / {busy} / {megabytes(server.pid)}",
            f"{load:.0%}",
        )


def main() -> None:
    passing = 8 if "--quick" in sys.argv else PASSING_TABS
    header(
        "Processes",
        "Updates",
        "Input to paint, median ms",
        "95th percentile",
        "Errors",
        f"MB at start / with {OPEN_TABS} tabs / after {passing} more have gone",
        "CPU once all have gone",
    )
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        for processes in [word for word in sys.argv[1:] if word != "--quick"] or ["1"]:
            measure(folder, processes, passing)


if __name__ == "__main__":
    main()
