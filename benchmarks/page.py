"""Input to paint and first plot, in Chromium against the real ``serve`` command.

Run ``python -m benchmarks.page [MODEL...]``. The first run also trains and caches the models.
"""

import pickle
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, Page, expect, sync_playwright

import ensemble_explorer as ee

from . import suite, tables

STEPS, OPENINGS = 30, 3

# Times each pointer move from the event to the frame that shows both Python's answer and the
# repainted plot. `firstPlot` is the first such frame with bars in it.
PROBE = """
window.latencies = []
const afterFrame = (note) => requestAnimationFrame(() => setTimeout(note))
let moved = null
addEventListener("pointermove", (event) => (moved = event.buttons ? event.timeStamp : null), true)
const finder = setInterval(() => {
  const plot = window.Bokeh && [...(Bokeh.index?.all_views() ?? [])].find((view) => view.repainted)
  if (!plot) return
  clearInterval(finder)
  const hasBars = () => plot.model.renderers[0].data_source.get_length() > 0
  const noteFirst = () => hasBars() && afterFrame(() => (window.firstPlot ??= performance.now()))
  noteFirst()
  plot.repainted.connect(() => {
    if (!window.firstPlot) noteFirst()
    const start = moved
    moved = null
    // Bokeh paints inside an animation frame, which is on screen once that task has ended.
    if (start) setTimeout(() => latencies.push(performance.now() - start))
  })
}, 10)
"""


def _suite_model(name: str) -> ee.Model:
    return ee.load(suite.model_file(name), suite.table(name)[0])


def _made_up(rows: int, columns: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns))
    weights = 1 / np.sqrt(np.arange(1, columns + 1))
    target = np.sin(values) @ weights + values[:, 0] * values[:, 1] + rng.normal(size=rows) / 3
    return pd.DataFrame(values).add_prefix("input "), target


def _wide_model() -> ee.Model:
    from xgboost import XGBRegressor

    frame, target = _made_up(3_000, 500)
    return ee.load(XGBRegressor(n_estimators=300, learning_rate=0.05).fit(frame, target), frame)


def _forest() -> ee.Model:
    from sklearn.ensemble import RandomForestRegressor

    frame, target = _made_up(20_000, 12)
    forest = RandomForestRegressor(500, max_features=2, random_state=0)
    return ee.load(forest.fit(frame, target), frame)


MODELS: dict[str, Callable[[], ee.Model]] = {
    "concrete-500x6": lambda: _suite_model("concrete-500x6"),
    "ames-500x6": lambda: _suite_model("ames-500x6"),
    "wide-300x6": _wide_model,
    "forest-500": _forest,
}


def model_file(name: str) -> Path:
    path = suite.CACHE / f"page-{name}.pickle"
    if not path.exists():
        model = MODELS[name]()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(model))
    return path


@contextmanager
def serving(path: Path) -> Iterator[str]:
    """The address of a server for one model."""
    command = ["serve", str(path), "--allow-pickle", "--no-show", "--port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "ensemble_explorer", *command], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
        finally:
            server.terminate()


def open_page(browser: Browser, url: str) -> tuple[Page, float]:
    """A tab with an empty cache, and the milliseconds to its first plot."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.add_init_script(PROBE)
    page.goto(url)
    return page, page.wait_for_function("window.firstPlot", polling=100).json_value()


def drag_latencies(page: Page) -> list[float]:
    """Milliseconds from each step of a drag to its picture."""
    area: Any = page.get_by_role("slider").first.bounding_box()
    y = area["y"] + area["height"] / 2
    page.mouse.move(area["x"] + 1, y)
    page.mouse.down()
    page.wait_for_timeout(300)
    page.evaluate("latencies.length = 0")
    for step in range(STEPS):
        # Long jumps, so that every step lands on another bar and every chart must be redrawn.
        share = (0.55 if step % 2 == 0 else 0.05) + 0.3 * step / STEPS
        page.mouse.move(area["x"] + share * area["width"], y)
        page.wait_for_timeout(150)
    page.mouse.up()
    return page.evaluate("latencies")


def measure(browser: Browser, name: str) -> list[Any]:
    path = model_file(name)
    with serving(path) as url:
        openings = []
        for _ in range(OPENINGS):
            page, milliseconds = open_page(browser, url)
            openings.append(milliseconds)
            expect(page.get_by_text("Comparing with the data")).to_have_count(0, timeout=120_000)
            if len(openings) < OPENINGS:
                page.close()
        plain = drag_latencies(page)
        page.get_by_role("button", name="Average").click()
        page.locator(".average").first.wait_for()
        overlaid = drag_latencies(page)
        charts = page.get_by_role("slider").evaluate_all(
            "all => all.filter((e) => e.getBoundingClientRect().bottom < innerHeight).length"
        )
        page.close()
    model = pickle.loads(path.read_bytes())
    times = (
        *(statistics.median(plain), np.percentile(plain, 95), statistics.median(overlaid)),
        *(openings[0], statistics.median(openings[1:])),
    )
    sizes = len(model.features), f"{model.trees.offsets[-1]:,}", charts
    return [name, *sizes, *(f"{time:.0f}" for time in times)]


def main() -> None:
    print("Milliseconds, at 1440×900 with realism shown.")
    tables.header(
        *("Model", "Features", "Segments", "Charts in view"),
        *("Input to paint, median", "95th percentile", "With averages, median"),
        *("First plot, first visitor", "First plot, later visitors"),
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in sys.argv[1:] or MODELS:
            tables.row(*measure(browser, name))


if __name__ == "__main__":
    main()
